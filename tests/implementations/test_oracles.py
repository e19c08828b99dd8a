"""The exact answers are exact."""

import mpmath
import numpy as np
import pytest

from implementations.driver import SEED
from lowsnr.conformance import oracle
from lowsnr.conformance.conditional import place
from lowsnr.conformance.priors import PRIORS
from lowsnr.harness import tilts
from lowsnr.harness.contract import FAMILIES
from lowsnr.reference import Prior

EVERY_PRIOR = list(dict.fromkeys(prior for family in FAMILIES for prior in PRIORS[family]))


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
@mpmath.workdps(90)
def test_tilt_agrees_with_high_precision(prior):
    rng = np.random.default_rng(SEED)
    drawn = zip(10 ** rng.uniform(-3, 3, 12), rng.choice([-1, 1], 12) * 10 ** rng.uniform(-2, 2.5, 12), strict=True)
    for d, theta in [(1e-9, 1e-3), (1e-9, -1e3), (1.0, 1e3), (1e3, 300.0), (1.0, 6.01), (2.5e7, 2e7), *drawn]:
        logs = [
            mpmath.log(closed_form(prior, mpmath.mpf(d), mpmath.mpf(theta) + k / mpmath.mpf(1e15))) for k in (-1, 0, 1)
        ]
        expected = np.array([logs[1], (logs[2] - logs[0]) * 5e14, (logs[0] + logs[2] - 2 * logs[1]) * 1e30], float)
        assert tilts.tilt(prior, d, theta) == pytest.approx(expected, rel=tilts.ERROR / 10, abs=tilts.ERROR / 10)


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


@pytest.mark.parametrize(("d", "theta"), [(0.8, -254.0), (0.1, 1e3), (2.0, 0.7), (0.0, 1.5)])
@mpmath.workdps(30)
def test_a_laplace_tilt_is_exact_however_far_out(d, theta):
    mode = np.sign(theta) * max(abs(theta) - 4, 0) / (d or 1)
    points = [-mpmath.inf, *sorted({0, mode - 30, mode, mode + 30}), mpmath.inf]

    def moment(k):
        def log_density(z):
            return theta * z - d * z * z / 2 - 4 * abs(z)

        return mpmath.quad(lambda z: (z - mode) ** k * mpmath.exp(log_density(z) - log_density(mode)), points)

    shift = moment(1) / moment(0)
    expected = np.array([mode + shift, moment(2) / moment(0) - shift**2], float)
    assert tilts.tilt(Prior.laplace(0.25), d, theta)[1:] == pytest.approx(expected, rel=tilts.ERROR / 10)


def test_a_flat_prior_needs_no_curvature():
    theta = np.array([1e-7, 0.3, 0.6, 40])
    with mpmath.workdps(40):
        langevin = [float(mpmath.coth(t) - 1 / mpmath.mpf(t)) for t in theta]
    assert tilts.tilt(Prior.uniform(), 0, theta).mean == pytest.approx(langevin, abs=1e-14)
    assert tilts.tilt(Prior.uniform(), 0, 0) == pytest.approx((0, 0, 1 / 3), abs=1e-14)


@pytest.mark.parametrize("prior", EVERY_PRIOR)
def test_the_rule_has_the_moments_of_the_closed_form(prior):
    (z, w), (_, mean, variance) = tilts.rule(prior), tilts.tilt(prior, 0, 0)
    assert [w.sum(), w @ z, w @ (z - mean) ** 2] == pytest.approx(np.array([1, mean, variance]), abs=1e-12)


def test_limits_agree_with_independent_quadrature():
    """These values were computed before, and apart from, both the oracle and the reference."""
    truth = Prior.mixture([(0.5, Prior.discrete([0])), (0.5, Prior.normal())])
    expected = [0.2466624945, 0.0411391008, 0.4211817580]
    assert oracle.limits(Prior.uniform(), truth, 1.0, 0.5) == pytest.approx(expected, abs=1e-10)
