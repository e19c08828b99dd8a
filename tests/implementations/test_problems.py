"""The problems keep the contract's promises, and the exact answers are exact."""

from types import SimpleNamespace

import mpmath
import numpy as np
import pytest

from implementations.driver import SEED, outcomes
from lowsnr.conformance import oracle
from lowsnr.conformance.conditional import place
from lowsnr.conformance.priors import PRIORS
from lowsnr.harness.adapters.reference import Reference, native_prior
from lowsnr.reference import Prior

EVERY_PRIOR = list(dict.fromkeys(prior for family in PRIORS.values() for prior in family))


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


def closed_form(prior, d, theta, upper=mpmath.inf):
    """The tilt's mass below `upper`, from the error function."""
    total = 0
    for part in prior.components:
        if part.kind == "atom":
            total += part.weight * mpmath.exp(part.at * (theta - d * part.at / 2)) * (part.at < upper)
            continue
        own, centre = (mpmath.mpf(part.sd) ** -2, part.mean) if part.kind == "normal" else (0, 0)

        def integral(precision, pull, high, low=part.low):
            a, b = ((end - pull / precision) * mpmath.sqrt(precision) for end in (low, max(high, low)))
            share = mpmath.ncdf(-a) - mpmath.ncdf(-b) if a > 0 else mpmath.ncdf(b) - mpmath.ncdf(a)
            return share * mpmath.exp(pull**2 / (2 * precision)) * mpmath.sqrt(2 * mpmath.pi / precision)

        whole = integral(own, own * centre, part.high) if own else part.high - part.low
        total += part.weight * integral(d + own, theta + own * centre, min(part.high, upper)) / whole
    return total


@pytest.mark.parametrize("prior", EVERY_PRIOR)
@mpmath.workdps(80)
def test_tilt_agrees_with_high_precision(prior):
    for d, theta in [(1e-9, 1e-3), (1e-9, -1e3), (0.7, 2.0), (1.0, 1e3), (1e3, 300.0), (30.0, -25.0)]:
        logs = [
            mpmath.log(closed_form(prior, mpmath.mpf(d), mpmath.mpf(theta) + k / mpmath.mpf(1e15))) for k in (-1, 0, 1)
        ]
        expected = np.array([logs[1], (logs[2] - logs[0]) * 5e14, (logs[0] + logs[2] - 2 * logs[1]) * 1e30], float)
        assert oracle.tilt(prior, d, theta) == pytest.approx(expected, rel=oracle.ERROR / 10, abs=oracle.ERROR / 10)


@pytest.mark.parametrize("prior", [prior for prior in EVERY_PRIOR if not prior.discrete_only])
@mpmath.workdps(60)
def test_conditional_quantiles_agree_with_high_precision(prior):
    rng = np.random.default_rng(SEED)
    d, theta = np.array([1e-10, 0.7, 1.0, 1.0, 400.0]), np.array([0, 2.0, 1e3, -1e3, 100.0])
    beta = prior.draw(5, rng, d, theta)
    beta[np.isin(beta, prior.atoms)] += 0.01
    points = [tuple(map(mpmath.mpf, point)) for point in zip(d, theta, beta, strict=True)]
    expected = [float(closed_form(prior, *point) / closed_form(prior, *point[:2])) for point in points]
    assert place(prior, d, theta[None], beta[None], rng).quantile[0] == pytest.approx(expected, abs=1e-7)


def test_limits_agree_with_independent_quadrature():
    """These values were computed before, and apart from, both the oracle and the reference."""
    truth = Prior.mixture([(0.5, Prior.discrete([0])), (0.5, Prior.normal())])
    expected = [0.2466624945, 0.0411391008, 0.4211817580]
    assert oracle.limits(Prior.uniform(), truth, 1.0, 0.5) == pytest.approx(expected, abs=1e-10)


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
