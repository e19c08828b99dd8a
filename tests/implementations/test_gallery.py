"""Every planted fault is caught, and no sound implementation is."""

import re
from types import SimpleNamespace

import pytest

from implementations.driver import SEED, alarms, outcomes
from implementations.gallery import FAULTS, couplings, noise, sampler
from implementations.sound import SOUND, Autoregressive, Chain
from lowsnr.conformance.sampling import MOST_PROBLEMS
from lowsnr.harness.contract import FAMILIES


def assert_caught(name, seed):
    implementation, family, says = FAULTS[name]
    failures = (seen for seen in alarms(implementation, [family], seed) if seen.verdict != "inconclusive")
    seen = next((seen for seen in failures if says in seen.message), None)
    assert seen, f"no failure says {says!r}"
    assert seen.evidence["problem"]
    assert seen.verdict == "error" or {"observed", "expected"} <= seen.evidence.keys()


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_caught(name):
    assert_caught(name, SEED)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_caught_on_other_seeds(name, seed):
    assert_caught(name, seed)


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("independent", "normal"),
        ("autoregressive-50", "normal"),
        ("antithetic", "normal"),
        ("gibbs", "mixture"),
        ("random-scan", "discrete"),
        ("lazy-50", "ising"),
        ("holding-50", "spike-normal"),
        ("metropolis", "normal"),
        ("random-walk", "uniform"),
        ("rounded", "uniform"),
        ("float32-draws", "normal-mixture"),
        ("float32-solver", None),
        ("exact-interval", None),
        ("linear-response", "ising"),
    ],
)
def test_sound_implementation_passes(name, family):
    seen = list(outcomes(SOUND[name], family and [family]))
    assert {outcome.verdict for outcome in seen} - {"skipped"} == {"holds"}, seen
    assert all(outcome.evidence["detectable"] for outcome in seen if outcome.verdict == "holds")


def test_declined_problems_are_counted_and_the_rest_are_judged():
    seen = {outcome.check: outcome for outcome in outcomes(SOUND["choosy"], ["ising"])}
    small, large = seen["sample.small_problems[ising]"], seen["sample.large_problems[ising]"]
    assert (small.verdict, small.evidence["declined"]) == ("holds", 2)
    assert (large.verdict, large.evidence["declined"]) == ("skipped", 2)


def test_single_precision_must_declare_its_tolerance():
    undeclared = type("Undeclared", (type(SOUND["float32-solver"]),), {"tolerance": 1e-9})()
    assert "declare a tolerance" in next(alarms(undeclared, ["normal"], only="mean_field")).message


def test_a_very_slow_chain_is_no_pass():
    (seen,) = outcomes(Autoregressive(3000), only="sample.fine_errors")
    assert seen.verdict == "inconclusive"


@pytest.mark.parametrize(("parameter", "fault"), [("noise variance", noise), ("couplings", couplings)])
def test_a_pass_states_an_error_that_it_would_have_caught(parameter, fault):
    def run(implementation):
        return next(outcomes(implementation, ["ising"], only="sample.fine_errors"))

    error = float(re.search(rf"{parameter} ([\d.]+)% off", run(Chain()).evidence["detectable"])[1]) / 100
    assert run(sampler(fault(1 + 1.5 * error))).verdict == "refuted"
    assert run(sampler(fault(1 + error / 20))).verdict == "holds"


def test_the_false_alarms_are_shared_among_all_the_problems():
    shy = SimpleNamespace(sample=print, supports=lambda problem: False)
    assert 10 * len(FAMILIES) < sum(seen.evidence["declined"] for seen in outcomes(shy)) <= MOST_PROBLEMS
