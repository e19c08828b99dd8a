"""The problems keep the contract's promises, and the exact answers are exact."""

from types import SimpleNamespace

import numpy as np
import pytest

from implementations.driver import outcomes
from lowsnr.harness.adapters.reference import Reference, native_prior


@pytest.fixture(scope="module")
def problems():
    """Every problem that an implementation is offered."""
    seen = []
    spy = SimpleNamespace(supports=seen.append, mean_field=print, sample=print, interval=print)
    assert {outcome.verdict for outcome in outcomes(spy)} == {"skipped"}
    return seen


def coupling(problem):
    return np.diag(problem.gram.diagonal()) - problem.gram


def test_problems_are_fair(problems):
    for problem in problems:
        d, steps = np.quantile(problem.gram.diagonal(), [0, 0.5, 1]), np.geomspace(1e-2, 3e3, 600)
        variance = native_prior(problem.prior).tilt(d, np.r_[-steps, 0, steps][:, None]).variance.max()
        assert np.abs(np.linalg.eigvalsh(coupling(problem))).max() * variance <= 0.9


def test_problems_are_varied_but_have_few_shapes(problems):
    assert {problem.X.shape[1] for problem in problems} == {1, 2, 12, 96, 520}
    assert {0.1, 10} <= {problem.sigma2 for problem in problems}
    fields = np.concatenate([problem.field for problem in problems])
    assert fields.min() < -999 and fields.max() > 999
    assert any(not problem.field.any() for problem in problems)
    assert any(len(p.y) < len(p.field) and not p.X.any(axis=0).all() and p.y.min() > 0 for p in problems)


def test_intervals_are_asked_only_inside_the_theorem():
    asked = []

    def interval(problem, q, level):
        asked.append((coupling(problem), q, native_prior(problem.prior)))
        return Reference().interval(problem, q, level)

    list(outcomes(SimpleNamespace(interval=interval)))
    assert {np.sign(q @ A @ q) for A, q, _ in asked} == {-1, 1}
    for A, q, prior in asked:
        assert prior.symmetric
        assert np.abs(q).max() < 0.1 and q @ q == pytest.approx(1, abs=1e-12)
        assert A @ q == pytest.approx(q @ A @ q * q, abs=1e-12)
