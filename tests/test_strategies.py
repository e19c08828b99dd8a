"""The strategies keep to the paper's hypotheses and shrink to the simplest case, and the oracles are right."""

import importlib

import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, seed, settings
from hypothesis import strategies as st

from lowsnr.harness.oracles import Blocks
from lowsnr.harness.search import EXAMPLES, HUNT, configure, hunt
from lowsnr.properties import strategies
from lowsnr.reference import Prior, Problem, diagnose

FIXED = settings(
    max_examples=100, database=None, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
SPINS = Prior.discrete([-1, 1])


@FIXED
@given(prior=strategies.priors, symmetric=strategies.symmetric_priors, truth=strategies.truths)
def test_laws_meet_the_hypotheses(prior, symmetric, truth):
    assert prior.support == symmetric.support == (-1, 1)
    for law in (symmetric, truth):
        np.testing.assert_allclose(law.cumulants(0, 0, 5)[1::2], 0, atol=1e-9)


@FIXED
@given(case=strategies.cases(), data=strategies.datasets())
def test_problems_are_real_and_at_high_temperature(case, data):
    for drawn in (case, data):
        assert np.linalg.eigvalsh(np.asarray(drawn.problem.gram))[0] > -1e-12
        assert diagnose(drawn.problem, drawn.q).high_temperature == "certified"
        assert np.linalg.norm(drawn.q) == pytest.approx(1)


@FIXED
@given(prior=strategies.priors)
def test_scaling_a_prior_scales_its_cumulants(prior):
    expected = prior.cumulants(0, 0, 3) * (-2.0) ** np.arange(4)
    np.testing.assert_allclose(prior.scaled(-2).cumulants(0, 0, 3), expected, atol=1e-10)


def test_a_failure_shrinks_to_a_case_that_can_be_worked_by_hand():
    case = find(strategies.cases(), lambda case: case.field.max() > 1, settings=FIXED)
    assert (case.prior, case.p, case.rho) == (SPINS, 2, 0.05)
    assert sorted(case.field) == [0, 1.1]


@pytest.mark.parametrize("kind", ["atom", "uniform", "normal"])
def test_priors_of_every_kind_are_drawn(kind):
    prior = find(strategies.priors, lambda prior: prior.components[0].kind == kind, settings=FIXED)
    assert {part.kind for part in prior.components} == {kind}


def test_blocks_agree_with_the_same_design_written_out():
    counts, coupling = np.array([2, 3]), np.array([[0.2, -0.1], [-0.1, -0.3]])
    d, beta, gamma, index = np.array([1, 1.5]), np.array([0.5, -2]), np.array([1, -0.5]), np.repeat([0, 1], counts)
    A = coupling[index][:, index] * (1 - np.eye(5))
    grouped, single = (
        Blocks(SPINS, 1.2, counts, coupling, d, beta),
        Blocks(SPINS, 1.2, np.ones(5), A, d[index], beta[index]),
    )
    gram = np.diag(d[index]) - A
    assert grouped.gram_norm == pytest.approx(np.linalg.norm(gram, 2))
    assert grouped.alpha == pytest.approx(diagnose(Problem.from_statistics(gram, np.zeros(5), SPINS), 0).alpha)
    assert grouped.square(1, gamma) == pytest.approx(single.square(1, gamma[index]))

    fields = np.random.default_rng(0).multivariate_normal(gram @ beta[index], gram, 400_000)
    sums = np.tanh(fields) @ gamma[index]
    for exact, draws in [(grouped.square(1, gamma), sums**2), (grouped.variance(1, gamma), (sums - sums.mean()) ** 2)]:
        assert exact == pytest.approx(draws.mean(), abs=5 * draws.std() / np.sqrt(len(draws)))


def examples_drawn(effort=lambda check: check):
    seen = []

    @effort
    @seed(0)
    @given(st.lists(st.integers(0, 10**6), min_size=9))
    def check(numbers):
        seen.append(numbers)

    with pytest.MonkeyPatch.context() as patch:
        configure(check, "quick", patch)
        assert settings().max_examples != EXAMPLES["quick"], "other tests must keep their own settings"
        check()
    return seen


def test_the_private_hook_for_settings_sets_the_number_of_examples():
    assert len(examples_drawn()) == EXAMPLES["quick"]
    assert len(examples_drawn(hunt)) == HUNT * EXAMPLES["quick"]


def test_the_private_hook_for_literals_keeps_examples_apart_from_what_is_imported(tmp_path, monkeypatch):
    before = examples_drawn()
    (tmp_path / "many_literals.py").write_text(f"NUMBERS = {list(range(1000, 1200))}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_literals")
    assert examples_drawn() == before
