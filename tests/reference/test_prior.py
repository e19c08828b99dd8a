import json

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from support import PRIORS, spiked

from lowsnr.reference import Prior
from lowsnr.reference.numerics import pieces

mpmath.mp.dps = 60
DS = [0, 1e-8, 1, 37, 1e4]
THETAS = [0, 1e-9, -0.7, 3, -41, 5e3, 1e4, 1e6, -1e6]


def exact_part(part, d, theta):
    """Mass, first and second moment of one tilted part, in closed form at high precision."""
    if part.kind == "atom":
        at = mpmath.mpf(part.at)
        mass = mpmath.exp(theta * at - d * at**2 / 2)
        return mpmath.matrix([mass, mass * at, mass * at**2])
    a, b = mpmath.mpf(part.low), mpmath.mpf(part.high)
    if part.kind == "uniform":
        return gaussian_integrals(d or mpmath.mpf(10) ** -40, theta, a, b) / (b - a)
    precision = mpmath.mpf(part.sd) ** -2
    own = precision * part.mean
    return gaussian_integrals(d + precision, theta + own, a, b) / gaussian_integrals(precision, own, a, b)[0]


def gaussian_integrals(d, theta, a, b):
    """The integrals of 1, z and z^2 times exp(theta z - d z^2 / 2) over [a, b]."""
    left, right = ((end - theta / d) * mpmath.sqrt(d / 2) for end in (a, b))
    area = mpmath.erfc(left) - mpmath.erfc(right) if left > 0 else mpmath.erfc(-right) - mpmath.erfc(-left)
    mass = mpmath.sqrt(mpmath.pi / (2 * d)) * mpmath.exp(theta**2 / (2 * d)) * area

    def edges(k):
        return sum(s * z**k * mpmath.exp(theta * z - d * z**2 / 2) for s, z in ((1, b), (-1, a)) if mpmath.isfinite(z))

    first = (theta * mass - edges(0)) / d
    return mpmath.matrix([mass, first, (theta * first + mass - edges(1)) / d])


def assert_tilt(prior, d, theta, integrals):
    with mpmath.workdps(400):
        mass, first, second = integrals(mpmath.mpf(d), mpmath.mpf(theta))
        mean, variance = float(first / mass), float(second / mass - (first / mass) ** 2)
        psi = float(mpmath.log(mass / integrals(mpmath.mpf(d), mpmath.mpf(0))[0]))
    found = prior.tilt(d, theta)
    assert found.mean == pytest.approx(mean, abs=1e-11, rel=1e-14)
    assert found.variance == pytest.approx(variance, rel=1e-10, abs=1e-300)
    assert found.log_normalizer == pytest.approx(psi, rel=1e-13, abs=1e-11)


def mixed(prior):
    return lambda d, theta: sum(
        (part.weight * exact_part(part, d, theta) for part in prior.components), mpmath.zeros(3, 1)
    )


HARD = {
    "tiny weight on the favoured atom": Prior.discrete([-1, 1], [1, 1e-250]),
    "atom on the edge": Prior.mixture([(0.5, Prior.discrete([1])), (0.5, Prior.uniform())]),
    "far in a normal's tail": Prior.normal(0, 0.01, 1, 2),
    "three slabs": Prior.mixture([(1, Prior.normal(0, 0.05)), (2, Prior.normal(0.5, 2)), (3, Prior.uniform(-3, -2))]),
}


@pytest.mark.parametrize("name", [*(name for name in PRIORS if name != "beta"), *HARD])
def test_tilt_matches_mpmath(name):
    prior = (PRIORS | HARD)[name]
    for d in DS:
        for theta in THETAS:
            assert_tilt(prior, d, theta, mixed(prior))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(["uniform", "truncated", "spike-uniform"]),
    st.floats(0, 30) | st.floats(0, 1e4),
    st.floats(-20, 20) | st.floats(-1e6, 1e6),
)
def test_tilt_matches_mpmath_between_the_grid_points(name, d, theta):
    assert_tilt(PRIORS[name], round(d, 6), round(theta, 6), mixed(PRIORS[name]))


@pytest.mark.parametrize(("a", "b"), [(2, 5), (0.5, 0.5), (60, 40)])
@pytest.mark.parametrize("theta", [0, 2.5, -300, 1e6])
def test_scipy_beta_matches_its_generating_function(a, b, theta):
    def integrals(_, theta):
        raw = [mpmath.rf(a, k) / mpmath.rf(a + b, k) * mpmath.hyp1f1(a + k, a + b + k, 2 * theta) for k in range(3)]
        return mpmath.exp(-theta) * mpmath.matrix([raw[0], 2 * raw[1] - raw[0], 4 * raw[2] - 4 * raw[1] + raw[0]])

    assert_tilt(Prior.from_scipy(stats.beta(a, b, loc=-1, scale=2)), 0, theta, integrals)


class Bowl(stats.rv_continuous):
    """A density proportional to exp((k z)^2)."""

    def _pdf(self, z, k):
        return np.exp((k * z) ** 2) * k / np.sqrt(np.pi) / special.erfi(k)

    def _cdf(self, z, k):
        return (1 + special.erfi(k * z) / special.erfi(k)) / 2


BOWL = Bowl(a=-1, b=1)
HISTOGRAM = stats.rv_histogram(([1, 0, 3], [-1, -0.3, 0.2, 0.9]), density=False)


@pytest.mark.parametrize(
    ("law", "same"),
    [
        (stats.uniform(-1, 2), Prior.uniform()),
        (stats.truncnorm(-17 / 6, 0.5, 0.7, 0.6), PRIORS["truncated"]),
        (HISTOGRAM, Prior.mixture([(1, Prior.uniform(-1, -0.3)), (3, Prior.uniform(0.2, 0.9))])),
        (stats.Uniform(a=-1, b=1), Prior.uniform()),
        (2 * stats.Uniform(a=-1, b=1) + 0.5, Prior.uniform(-1.5, 2.5)),
        (stats.truncate(stats.Normal(), -1, 1), Prior.normal(0, 1, -1, 1)),
        (
            stats.Mixture([stats.Uniform(a=-1, b=0), stats.Uniform(a=0.5, b=2)], weights=[0.3, 0.7]),
            Prior.mixture([(0.3, Prior.uniform(-1, 0)), (0.7, Prior.uniform(0.5, 2))]),
        ),
        (stats.bernoulli(0.5, loc=0.4), Prior.discrete([0.4, 1.4])),
        (stats.bernoulli(0.25, 0.4), Prior.discrete([0.4, 1.4], [3, 1])),
        (stats.randint(low=2, high=5, loc=-3.1), Prior.discrete([-1.1, -0.1, 0.9])),
        (stats.binom(2, 0.25, loc=-1), Prior.discrete([-1, 0, 1], [9, 6, 1])),
        (stats.rv_discrete(values=([0.25, 1.5], [0.4, 0.6]))(loc=1), Prior.discrete([1.25, 2.5], [0.4, 0.6])),
    ],
)
def test_scipy_law_tilts_like_the_same_prior(law, same):
    d, theta = np.meshgrid(DS, THETAS[:6])
    found, expected = Prior.from_scipy(law).tilt(d, theta), same.tilt(d, theta)
    np.testing.assert_allclose(found.mean, expected.mean, atol=1e-11)
    np.testing.assert_allclose(found.variance, expected.variance, rtol=1e-9)
    np.testing.assert_allclose(found.log_normalizer, expected.log_normalizer, atol=1e-9)


@pytest.mark.parametrize(
    "law",
    [stats.triang(0.3), stats.cosine(), stats.semicircular(), stats.loguniform(0.01, 5), stats.trapezoid(0.2, 0.7)],
)
def test_scipy_law_keeps_its_mass_and_moments(law):
    prior = Prior.from_scipy(law)
    assert (prior.cumulants(0, 0, 2)[0], prior.mean, prior.variance) == pytest.approx((0, *law.stats()), abs=1e-11)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 12), st.floats(0.05, 0.95), st.floats(-30, 30))
def test_a_shifted_discrete_law_keeps_every_atom(n, chance, shift):
    prior = Prior.from_scipy(stats.binom(n, chance, loc=shift))
    assert (len(prior.atoms), prior.mean) == (n + 1, pytest.approx(shift + n * chance, abs=1e-10))


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs scipy 1.16")
def test_a_discrete_law_of_the_newer_interface():
    prior = Prior.from_scipy(stats.Binomial(n=5, p=0.3))
    assert (list(prior.atoms), prior.variance) == (list(range(6)), pytest.approx(1.05))


@pytest.mark.parametrize("name", [*(name for name in PRIORS if name != "beta"), *HARD])
def test_a_prior_survives_its_parameters_and_scales(name):
    prior = (PRIORS | HARD)[name]
    again = Prior.from_parameters(json.loads(json.dumps(prior.parameters(), allow_nan=False))).scaled(-2.5)
    found, expected = again.tilt(0.16, 0.3), prior.tilt(1, -0.75)
    assert (found.mean, found.variance) == pytest.approx((-2.5 * expected.mean, 6.25 * expected.variance))


@pytest.mark.parametrize("name", ["uniform", "ising", "spike-normal"])
@pytest.mark.parametrize("order", [6, 12])
def test_cumulants_are_the_derivatives_of_psi(name, order):
    series = mpmath.taylor(
        lambda theta: mpmath.log(mixed(PRIORS[name])(mpmath.mpf(2), theta)[0]), mpmath.mpf(0.6), order
    )
    expected = [float(term * mpmath.factorial(r)) for r, term in enumerate(series)]
    np.testing.assert_allclose(PRIORS[name].cumulants(2, 0.6, order), expected, rtol=1e-8)


@pytest.mark.parametrize("nodes", [7, 40, 130])
def test_a_rule_of_any_size_integrates_the_prior(nodes):
    points, weights = PRIORS["spike-uniform"].rule(nodes=nodes)
    assert weights @ points**2 == pytest.approx(0.7 * 0.25, abs=1e-14)


def test_a_strongly_convex_log_density_is_cut_into_pieces():
    assert Prior.from_scipy(BOWL(1.6)).cumulants(0, 0, 2)[0] == pytest.approx(0, abs=1e-12)


def test_exp_is_accurate_over_its_range():
    x = np.r_[np.linspace(-707, 700, 2001), 0, -1e-300]
    np.testing.assert_allclose([pieces.exp(value) for value in x], np.exp(x), rtol=6e-16)
    assert pieces.exp(-np.inf) == pieces.exp(-709.0) == 0


@pytest.mark.parametrize(
    ("d", "theta"), [((), ()), ((3, 1), (4,)), ((4,), (3, 1)), ((2, 1, 3), (5, 1)), ((), (0,)), ((0,), ())]
)
def test_tilt_broadcasts(d, theta):
    rng = np.random.default_rng(0)
    d, theta = rng.random(d), rng.normal(size=theta)
    found = Prior.normal().tilt(d, theta)
    assert found.mean.shape == found.log_normalizer.shape == np.broadcast_shapes(np.shape(d), np.shape(theta))
    np.testing.assert_allclose(found.mean, theta / (1 + d), rtol=1e-13)
    np.testing.assert_allclose(found.log_normalizer, theta**2 / (2 + 2 * d), atol=1e-14)


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize(
    ("d", "theta"), [(0, 0), (1, 0.8), (1, -2.2), (30, 31), (30, -33), (400, 10), (0.1, 1e3), (9, -1e3)]
)
def test_draws_follow_the_tilt(name, d, theta):
    """The draws come by rejection, and the moments by quadrature."""
    _, mean, variance, third, fourth = PRIORS[name].cumulants(d, theta, 4)
    draws = PRIORS[name].draw(n := 60_000, 1, d, theta) - mean
    rare = (
        min(np.ptp(PRIORS[name].support), 4) * 6 / n * bool(PRIORS[name].atoms.size) + 1e-12
    )  # Bernstein's term, for atoms of tiny mass.
    assert abs(draws.mean()) <= 5 * np.sqrt(variance / n) + rare
    assert (
        abs(np.mean(draws**2) - variance) <= 5 * np.sqrt(abs(fourth + 2 * variance**2) / n) + 2 * rare + 1e-8 * variance
    )
    assert abs(np.mean(draws**3) - third) <= 6 * np.std(draws**3) / np.sqrt(n) + 4 * rare


def test_draws_follow_a_scipy_law_within_its_pieces():
    """This log density is convex, so all its shape is in the remainder of one piece."""

    law = BOWL(0.9)
    assert stats.kstest(Prior.from_scipy(law).draw(50_000, 0), law.cdf).pvalue > 1e-4


def test_draws_keep_each_tilt_in_its_place():
    d, theta = np.array([[1e8], [4e8]]), np.array([1e7, -3e7, 2e7])
    np.testing.assert_allclose(Prior.uniform().draw((2, 3), 0, d, theta), theta / d, atol=1e-3)
    np.testing.assert_allclose(Prior.uniform().draw((3, 2), 0, d.T[0], theta[:, None]), (theta / d).T, atol=1e-3)


@pytest.mark.parametrize(
    "prior",
    [
        *PRIORS.values(),
        spiked(Prior.normal(0, 3), 1e-3),
        spiked(Prior.normal(-0.1, 3, high=0), 0.01),
        HARD["three slabs"],
    ],
)
@pytest.mark.parametrize("count", [3, 80])
def test_max_variance_bounds_every_tilt(prior, count):
    d = np.r_[0, np.geomspace(0.01, 50, count)]
    largest = prior.tilt(
        d, np.linspace(-200, 200, 2001 if len(prior.table) < 9 else 41)[:, None] ** 3 / 4e4
    ).variance.max(axis=0)
    assert np.all(largest <= prior.max_variance(d) * (1 + 1e-12))


def test_max_variance_is_sharp_where_it_can_be():
    assert PRIORS["ising"].max_variance(5) == 1
    assert PRIORS["uniform"].max_variance([0, 10]) == pytest.approx([1 / 3, 0.1])
    largest = PRIORS["spike-normal"].tilt(1, np.linspace(0, 9, 900)).variance.max()
    assert PRIORS["spike-normal"].max_variance(1) == pytest.approx(largest, rel=0.03)


def test_mixtures_flatten_merge_and_normalise():
    inner = Prior.discrete([0, 1, 0, 5], [1, 2, 1, 0])
    prior = Prior.mixture([(2, inner), (6, Prior.normal(1, 2, high=3)), (0, Prior.uniform())])
    assert [(part.kind, part.weight) for part in prior.components] == [
        ("atom", 0.125),
        ("atom", 0.125),
        ("normal", 0.75),
    ]
    assert (prior.support, list(prior.atoms), prior.discrete_only) == ((-np.inf, 3), [0, 1], False)
    assert "Normal(weight=0.75, mean=1.0, sd=2.0, low=-inf, high=3.0)" in repr(prior)
    assert repr(Prior.discrete(range(100))).endswith("at=5.0), ... 100 parts)")


def test_symmetry_is_recognised():
    assert {name for name, prior in PRIORS.items() if prior.symmetric} == {"uniform", "ising", "spike-normal"}
    assert Prior.discrete([0]).symmetric
    assert not Prior.discrete([-1, 2], [2, 1]).symmetric
