"""The paper's own checks, on outside code."""

import json
import sys
from pathlib import Path

import pytest

from lowsnr.harness import paper

FILE = Path(__file__).with_name("approximate.py")
CENTRE = "general_design.posterior_mean_tends_to_the_centre"


@pytest.fixture
def verify(pytester):
    def run(name, *options):
        command = ["verify", f"--implementation={FILE}:{name}", "--json=out.json", "--workers=1", *options]
        done = pytester.run(sys.executable, "-m", "lowsnr.cli", *command)
        stored = json.loads((pytester.path / "out.json").read_text())
        return done.ret, {result["check"]: result for result in stored["results"]}

    return run


def test_a_tap_solver_is_good_enough_at_the_sizes_and_priors_that_it_takes(verify):
    others = ["general_design.upsilon_converges", "general_design.false_posterior[mean-field-variance]"]
    status, results = verify("SmallTap", *(f"--check={check}" for check in [CENTRE, *others]))
    evidence = results[CENTRE]["evidence"]
    assert (status, evidence["sizes"][-1], evidence["setting"]["prior"]) == (0, 128, "0.5*atom(-1) + 0.5*atom(1)")
    assert "does not call the implementation" in results[others[0]]["message"]
    assert "about the paper" in results[others[1]]["message"]


def test_a_sampler_of_the_mean_field_fails_the_theorem(verify):
    status, results = verify("ProductSampler", "--check=sampling.draws_are_normal")
    assert (status, results["sampling.draws_are_normal"]["verdict"]) == (1, "refuted")


def test_a_solver_that_skips_the_coupling_fails_through_pytest(pytester):
    options = [f"--lowsnr-implementation={FILE}:Uncoupled", "--lowsnr-claim=theorem-3.4a", "-k", "tends_to_the_centre"]
    pytester.runpytest_subprocess(*options).assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("claims", "checks", "asked"),
    [
        (["theorem"], [], True),
        (["Lemma-A.9"], [], True),
        (["theorm-3.4a"], [], True),
        ([], ["growth.centring_at_large_p"], True),
        (["limits", "sample", "fit"], ["tilt.large_fields"], False),
    ],
)
def test_the_checks_of_the_paper_are_collected_only_when_named(claims, checks, asked):
    assert paper.is_asked_for(claims, checks) == asked
