"""The sampler against exact laws, in Monte Carlo standard errors."""

import re
from dataclasses import replace
from functools import cache

import mpmath
import numpy as np
import pytest
from scipy import stats
from support import PRIORS, effective_size, spiked

from lowsnr.reference import (
    LowRank,
    NotConverged,
    Prior,
    Problem,
    credible_interval,
    designs,
    mean_field,
    moments,
    projection,
    sample,
)
from lowsnr.reference.exact import quadrature
from lowsnr.reference.mcmc import attention, conjugate, jumps, neighbours, starts, warmup
from lowsnr.reference.mcmc.population import CHAINS, Plan, Population, Source
from lowsnr.reference.numerics import truncated
from lowsnr.reference.numerics.interrupts import Guard
from lowsnr.reference.sampler import step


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


def population_for(problem):
    rng = np.random.default_rng(0)
    near = neighbours.find(problem)
    return Population(problem, starts.pushed(problem, designs.flat(problem.p), rng), Source(rng, Guard({})), near)


def draws_under(population, plan, steps):
    """Of one kind of move, after single-site sweeps have brought the chains to the posterior."""
    population.sweep(200)
    draws = []
    for _ in range(steps):
        step(population, plan)
        draws.append(population.state.T.copy())
    return np.stack(draws, axis=1).reshape(-1, population.problem.p)


@pytest.mark.parametrize("name", [name for name in PRIORS if not PRIORS[name].discrete_only])
def test_conjugate_sweeps_alone_match_exact_moments(name):
    problem = (
        small(PRIORS[name]) if name != "beta" else Problem.from_statistics([[9, 7], [7, 6]], [1, -2], PRIORS[name])
    )
    population = population_for(problem)
    plan = Plan(sweeps=0, conjugate_sweeps=1, ridges=conjugate.ridges(problem, population.state))
    assert_moments(draws_under(population, plan, 1_500), moments(problem))


MIXTURES = {name: PRIORS[name] for name in ("ising", "atoms", "spike-normal", "spike-uniform")} | {
    "two normals": Prior.mixture([(0.8, Prior.normal(0.1, 0.2)), (0.2, Prior.normal(-0.5, 1.5))]),
    "three kinds": Prior.mixture(
        [(0.5, Prior.discrete([0.2])), (0.3, Prior.normal(0, 1, low=0)), (0.2, Prior.uniform(-2, -1))]
    ),
    "spike-exponential": spiked(Prior.from_scipy(stats.truncexpon(2, loc=-1)), 0.3),
}


def mixture_problem(name):
    """With companions outside the block where enumeration can check it, and otherwise small enough for quadrature."""
    if name in ("spike-uniform", "three kinds", "spike-exponential"):
        return small(MIXTURES[name])
    rng = np.random.default_rng(3)
    X = (rng.normal(size=(5, 7)) + rng.normal(size=(5, 1))) * rng.uniform(0.3, 0.7, 7)
    return Problem.from_data(X, rng.normal(size=5), MIXTURES[name])


@cache
def exact_moments(name):
    """Quadrature with 16 nodes is right to 1e-6 on these gentle problems, far within the draws' error."""
    problem = mixture_problem(name)
    return quadrature.moments(problem, 16) if problem.p == 3 else moments(problem)


@pytest.mark.parametrize("name", MIXTURES)
def test_block_moves_alone_match_exact_moments(name):
    population = population_for(problem := mixture_problem(name))
    focus = attention.learned(population, np.linspace(0, 1, problem.p), np.arange(problem.p) > 0)
    assert_moments(draws_under(population, Plan(sweeps=0, blocks=4, attention=focus), 2_000), exact_moments(name))


@pytest.mark.parametrize("name", MIXTURES)
def test_swaps_match_exact_moments(name):
    """Swaps keep the number of coefficients in each part, so a step has a sweep too."""
    population = population_for(problem := mixture_problem(name))
    focus = attention.learned(population, np.zeros(problem.p), np.ones(problem.p, bool))
    assert_moments(draws_under(population, Plan(swaps=20, attention=focus), 1_000), exact_moments(name))


@pytest.mark.parametrize("name", MIXTURES)
def test_jumps_from_misleading_sightings_match_exact_moments(name):
    """One sweep a step keeps the chains from sticking. Wrong odds would still pull them toward the sightings."""
    population, rng = population_for(problem := mixture_problem(name)), np.random.default_rng(1)
    kinds = len(problem.prior.components)
    sightings = np.repeat(rng.integers(kinds, size=(9, problem.p, 1), dtype=np.int32), jumps.SNAPSHOTS, axis=2)
    sightings[:, :, 0] = rng.integers(kinds, size=(9, problem.p))
    plan = Plan(jumps=12, modes=(jumps.learn(sightings, kinds, population.neighbours),) * 2)
    assert len(plan.modes[0].groups) > 1
    assert_moments(draws_under(population, plan, 1_500), exact_moments(name))


def test_sparse_sweeps_match_exact_moments():
    problem = replace(mixture_problem("spike-normal"), prior=spiked(Prior.normal(0.5, 1), 0.08))
    draws = draws_under(population_for(problem), Plan(), 4_000)
    assert np.mean(draws != 0) < 0.08
    assert_moments(draws, moments(problem))


@pytest.mark.parametrize(
    ("low", "high"),
    [(-1, 2), (0.3, np.inf), (-np.inf, -45), (29.9, 30.2), (3, 3.00001), (1e3, 1e3 + 0.01), (-0.2, 0.1)],
)
def test_truncated_normal_has_the_right_mass_and_draws(low, high):
    def mass(a, b):
        return mpmath.ncdf(-a) - mpmath.ncdf(-b) if a > 0 else mpmath.ncdf(b) - mpmath.ncdf(a)

    assert truncated.log_mass_between(float(low), float(high)) == pytest.approx(
        float(mpmath.log(mass(low, high))), abs=1e-8
    )
    rng = np.random.default_rng(0)
    draws = [(truncated.draw_between(1.0, 2.0, 1 + 2.0 * low, 1 + 2.0 * high, rng) - 1) / 2 for _ in range(1_000)]
    assert stats.kstest([float(mass(low, z) / mass(low, high)) for z in draws], "uniform").pvalue > 1e-4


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
    problem = Problem.from_statistics(np.eye(2), [101, 0], PRIORS["uniform"])
    assert conjugate.ridges(problem, sample(problem, CHAINS, 0).T).ravel() == pytest.approx([100**2, 3], rel=0.05)


def test_first_draws_are_already_warm():
    """One draw from each chain, where the starts are far out along a slow direction."""
    p = 400
    problem = Problem.from_statistics(LowRank(1, designs.flat(p), [0.99]), np.zeros(p), Prior.normal(0, 4))
    law = projection(problem, designs.flat(p))
    values = np.concatenate([sample(problem, CHAINS, seed) @ designs.flat(p) for seed in range(8)])
    assert stats.kstest(values, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("dense", [False, True])
def test_modes_that_cannot_be_weighed_raise_with_a_remedy_that_works(dense, monkeypatch):
    """All 130 spins flip together, which is more than a jump can move."""
    monkeypatch.setattr(warmup, "MAX_UPDATES", 1e7)
    design = designs.planted(130, 2.5, 3)
    problem = Problem.from_statistics(np.asarray(design.gram) if dense else design.gram, np.zeros(130), PRIORS["ising"])
    with pytest.raises(NotConverged, match=r"disagree about the coefficients \[\d+, .*effort=8") as refusal:
        credible_interval(problem, np.ones(130), method="sampler")
    gamma = float(re.search(r"gamma=([\d.]+)", str(refusal.value))[1])
    assert gamma >= 0.25
    assert sample(design.problem(problem.prior, problem.field, gamma), 10, 0).shape == (10, 130)


def test_more_effort_answers_what_less_refuses(monkeypatch):
    monkeypatch.setattr(warmup, "MAX_SWEEPS", 8)
    problem = designs.planted(90, 1.2, 3).problem(PRIORS["ising"], np.full(90, 0.002))
    with pytest.raises(NotConverged, match="effort=8"):
        sample(problem, 10, 0)
    sums = sample(problem, 640, 0, effort=8).sum(axis=1)
    assert sums.mean() == pytest.approx(projection(problem, np.ones(90)).mean, abs=4.5 * sums.std() / np.sqrt(640 / 4))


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
