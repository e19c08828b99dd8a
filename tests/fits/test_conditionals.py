"""The judges' own numbers, against quadrature and closed forms."""

import numpy as np
import pytest
from implementations.driver import SEED
from scipy import integrate, stats

from lowsnr.conformance import shrinkage
from lowsnr.conformance.conditional import Conditionals
from lowsnr.conformance.fits import answers, lattice
from lowsnr.conformance.fits.model import Data, Model
from lowsnr.conformance.fits.rounding import Rounding
from lowsnr.reference import Prior, Problem, moments

PRIORS = [Prior.laplace(0.7), Prior.student(1, 2.0), Prior.student(40, 0.3), Prior.horseshoe(0.2)]


@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: str(prior.components[0]))
@pytest.mark.parametrize(
    ("d", "theta", "z"), [(3.0, 2.0, 0.3), (0.01, -0.2, -9.0), (900.0, 4e4, 44.4), (1e6, 50.0, 1e-4)]
)
def test_a_tilt_agrees_with_the_reference_and_with_quadrature(prior, d, theta, z):
    (part,) = prior.components
    found = Conditionals([part], [1.0], *(np.array([each]) for each in (d, theta, z, 0.5)))
    expected, tilted = prior.integrals(d, theta), found.tilted()
    assert tilted.log_mass == pytest.approx(expected.log_mass, abs=1e-4)
    assert tilted.mean == pytest.approx(expected.mean, abs=1e-4 * expected.variance**0.5)
    assert tilted.variance == pytest.approx(expected.variance, rel=1e-3)

    def density(x):
        own = shrinkage.log_density(part, np.array(x / part.scale)) - np.log(part.scale)
        return np.exp(own + theta * x - d * x**2 / 2 - expected.log_mass)

    start = min(theta / d, z) - 12 / d**0.5
    below = integrate.quad(density, start, z, points=[0.0] if start < 0 < z else None, limit=200)[0]
    assert found.placed().quantile == pytest.approx(below, abs=1e-4)


LAWS = {
    "narrow": stats.norm(3, 1e-7),
    "skewed": stats.loggamma(0.3),
    "with a jump": stats.truncexpon(2, loc=-5, scale=0.01),
}


@pytest.mark.parametrize("name", LAWS)
def test_quantiles_on_a_lattice_are_uniform_only_under_the_right_law(name):
    law, rng, count = LAWS[name], np.random.default_rng(SEED), 4000
    ends = np.clip(law.support(), -80, 40)
    density = lattice.Density(law.logpdf, *(np.full((count, 1), end) for end in ends))
    draws = law.rvs(count, rng)
    with np.errstate(all="ignore"):
        right, shifted = (lattice.locate(density, each, rng) for each in (draws, draws - 0.2 * law.std()))
        imputed = lattice.draw(density, rng)
    assert stats.kstest(right.quantile, "uniform").pvalue > 1e-5
    assert stats.kstest(shifted.quantile, "uniform").pvalue < 1e-5
    assert stats.kstest(imputed, law.cdf).pvalue > 1e-5


@pytest.mark.parametrize("n", [4, 30])
def test_the_exact_posterior_agrees_with_the_reference_and_its_slopes_with_differences(n):
    rng = np.random.default_rng(SEED)
    X, y, scales = rng.normal(1, 1, (n, 5)), rng.normal(2, 2, n), rng.uniform(0.5, 2, 5)
    prior = Prior.mixture([(0.5, Prior.discrete([0])), (0.5, Prior.normal(0, 0.7))])

    def exact(sigma2=1.3, column_scales=scales):
        stated = {"prior": prior, "sigma2": sigma2, "intercept": 0.4, "column_scales": column_scales}
        return answers.exact(Model.read(stated, 5), Data(X, y))

    found, expected = exact(), moments(Problem.from_data(X * scales, y - 0.4, prior, 1.3))
    assert found.mean == pytest.approx(expected.mean * scales, abs=1e-8)
    assert found.variance == pytest.approx(expected.covariance.diagonal() * scales**2, abs=1e-8)
    step = 1e-6
    assert (exact(1.3 * np.exp(2 * step)).log_value - found.log_value) / step == pytest.approx(
        found.noise_slope, abs=1e-3
    )
    moved = exact(column_scales=scales * np.exp(step * np.eye(5)[2]))
    assert (moved.log_value - found.log_value) / step == pytest.approx(found.column_slopes[2], abs=1e-3)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (lambda x: x, Rounding()),
        (lambda x: x.round(4), Rounding(absolute=1e-4)),
        (lambda x: np.array([float(f"{each:.6g}") for each in x]), Rounding(relative=1e-5)),
        (lambda x: x.astype(np.float32).astype(float), Rounding(relative=2.0**-23)),
        (np.sign, Rounding()),
    ],
)
def test_rounding_is_recognised(written, expected):
    rng = np.random.default_rng(SEED)
    assert Rounding.of(written(rng.standard_normal(500) * 10 ** rng.uniform(-4, 1, 500))) == expected
