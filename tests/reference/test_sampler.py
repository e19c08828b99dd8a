"""The sampler against exact laws, in Monte Carlo standard errors."""

import numpy as np
import pytest
from scipy import stats
from support import PRIORS, effective_size, spiked

from lowsnr.reference import LowRank, NotConverged, Prior, Problem, designs, mean_field, moments, projection, sample
from lowsnr.reference.sampler import CHAINS, Chains


def assert_moments(draws, exact):
    """Means and second moments, each within 5 standard errors."""
    centred, pairs = draws - exact.mean, np.triu_indices(draws.shape[1])
    terms = np.hstack([centred, centred[:, pairs[0]] * centred[:, pairs[1]] - exact.covariance[pairs]])
    scores = terms.mean(axis=0) / terms.std(axis=0) * np.sqrt(effective_size(terms))
    assert np.abs(scores).max() < 5


def small(prior):
    X = np.array([[1, 0.9, -0.5], [0.5, 0.2, 0.9], [0, 1.1, 0.4], [0.6, 0.3, 0]])
    return Problem.from_data(X, [0.8, -0.4, 1.2, 0.5], prior, sigma2=0.7)


@pytest.mark.parametrize("name", PRIORS)
def test_single_site_sweeps_match_exact_moments(name):
    problem = (
        small(PRIORS[name]) if name != "beta" else Problem.from_statistics([[3, 2], [2, 2]], [1, -2], PRIORS[name])
    )
    assert_moments(sample(problem, 40_000, 0), moments(problem))


@pytest.mark.parametrize("name", [name for name in PRIORS if not PRIORS[name].discrete_only])
def test_conjugate_sweeps_alone_match_exact_moments(name):
    problem = (
        small(PRIORS[name]) if name != "beta" else Problem.from_statistics([[9, 7], [7, 6]], [1, -2], PRIORS[name])
    )
    chains = Chains(problem, np.random.default_rng(0))
    chains.stride, chains.conjugate, chains.ridges = 0, 1, chains._ridges()
    draws = np.array([chains.step().copy() for _ in range(1_500)])
    assert_moments(draws.transpose(2, 0, 1).reshape(-1, problem.p), moments(problem))


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("name", ["truncated", "ising"])
def test_projections_match_the_low_rank_law(name, dense):
    p, rng = 203, np.random.default_rng(1)
    vectors = np.column_stack([designs.flat(p), rng.normal(size=p) / np.sqrt(p)])
    problem = Problem.from_statistics(
        LowRank(rng.uniform(1, 2, p), vectors, [0.9, -1.5]), rng.normal(size=p), PRIORS[name]
    )
    draws = sample(
        Problem.from_statistics(np.asarray(problem.gram), problem.field, problem.prior) if dense else problem, 20_000, 2
    )
    for q in vectors.T:
        law, values = projection(problem, q, 1e-6), draws @ q
        probes = law.mean + np.sqrt(law.variance) * np.array([-1.5, -0.5, 0.5, 1.5])
        below = 1.0 * (values[:, None] <= probes)
        assert np.all(
            np.abs(below.mean(axis=0) - law.cdf(probes))
            < 4.5 * below.std(axis=0) / np.sqrt(effective_size(below)) + law.error
        )


@pytest.mark.parametrize("prior", [Prior.normal(0, 3), spiked(Prior.normal(0, 3))])
def test_collinear_columns_mix(prior):
    """Single-site sweeps alone would need about 10^6 for each independent draw here."""
    rng = np.random.default_rng(0)
    X = 100 * rng.normal(size=(50, 1)) + rng.normal(size=(50, 5)) / 10
    problem = Problem.from_data(X, X @ [1, 0, -2, 0, 0.5] + rng.normal(size=50), prior)
    draws = sample(problem, 10_000, 0)
    assert_moments(draws, moments(problem))
    assert effective_size(draws).min() > 1_000


def test_a_coordinate_pressed_against_a_bound_is_held_stiff():
    chains = Chains(Problem.from_statistics(np.eye(2), [101, 0], PRIORS["uniform"]), np.random.default_rng(0))
    assert chains._ridges().ravel() == pytest.approx([100**2, 3], rel=0.05)


def test_the_watched_direction_is_the_slowest():
    rng, p = np.random.default_rng(0), 200
    d, slow = rng.uniform(1, 9, p), rng.choice([-1, 1], p) / np.sqrt(p)
    problem = Problem.from_statistics(LowRank(d, np.sqrt(d) * slow, [0.8]), np.zeros(p), Prior.normal(0, 99))
    watched = Chains(problem, rng).slowest / np.sqrt(d)
    assert abs(watched @ slow) / np.linalg.norm(watched) > 0.999


def test_first_draws_are_already_warm():
    """One draw from each chain, where the starts are far out along a slow direction."""
    p = 400
    problem = Problem.from_statistics(LowRank(1, designs.flat(p), [0.99]), np.zeros(p), Prior.normal(0, 4))
    law = projection(problem, designs.flat(p))
    values = np.concatenate([sample(problem, CHAINS, seed) @ designs.flat(p) for seed in range(8)])
    assert stats.kstest(values, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("gram", "prior", "cause"),
    [
        (LowRank(3, designs.flat(60), [2.5]), "ising", "chains from spread-out starts disagree"),
        ([[30, 30], [30, 30]], "ising", "of the variance of .* lies between them"),
        ([[1, 9], [9, 1]], "normal", "improper"),
    ],
)
def test_unmixed_chains_are_not_handed_back(gram, prior, cause, monkeypatch):
    monkeypatch.setattr("lowsnr.reference.sampler.MAX_UPDATES", 1e7)
    with pytest.raises(NotConverged, match=cause), np.errstate(all="ignore"):
        sample(Problem.from_statistics(gram, np.zeros(len(np.asarray(gram))), PRIORS[prior]), 10, 0)


@pytest.mark.parametrize("draws", [1, 31, 32, 77, 1e2])
def test_shape_and_seed(draws):
    problem = small(PRIORS["uniform"])
    first = sample(problem, draws, 5)
    assert first.shape == (draws, 3)
    assert len(np.unique(first)) == first.size
    np.testing.assert_array_equal(first, sample(problem, draws, np.random.default_rng(5)))
    assert not np.isin(first, sample(problem, draws, 6)).any()


def test_frozen_coordinates_do_not_stall_the_warm_up():
    draws = sample(Problem.from_statistics(np.eye(2), [1e3, -1e3], PRIORS["ising"]), 5, 0)
    np.testing.assert_array_equal(draws, [[1, -1]] * 5)


def test_mean_field_draws_are_independent_tilts():
    fit = mean_field(small(PRIORS["spike-uniform"]))
    assert_moments(
        fit.sample(40_000, 0), moments(fit.problem)._replace(mean=fit.mean, covariance=np.diag(fit.variance))
    )
