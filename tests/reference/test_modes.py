"""Sparse posteriors on correlated columns, whose modes single-site moves do not cross, against enumeration."""

import collections

import numpy as np
import pytest
from enumerated import dense_problems, enumerate_posterior
from hypothesis import assume, given, settings
from scipy import linalg
from support import spiked

from lowsnr.reference import NotConverged, Prior, Problem, credible_interval, projection, sample, summary

LEAST_ORACLE_SIZE = 10_000  # Below it, effects press on a bound, and the oracle's weights are too uneven to trust.


def slab(weight, sd):
    return spiked(Prior.normal(0, sd), weight)


def assert_right(found, exact, columns=slice(None)):
    """Within the stated errors, which are within the promised ones."""
    assert 0 < found.inclusion_error.min() <= found.inclusion_error.max() <= 0.02
    assert 0 < found.tail_error.min() <= found.tail_error.max() <= 0.01
    for name, values in ("inclusion", exact.beta != 0), ("mean", exact.beta):
        expected, error = exact.mean(values)
        assert np.all(
            np.abs(getattr(found, name)[columns] - expected) <= getattr(found, f"{name}_error")[columns] + error
        )
    assert np.all(exact.tail_error(exact.beta, found.low[columns], found.high[columns]) <= found.tail_error[columns])


def study(examples):
    outcomes = collections.Counter()

    @settings(max_examples=examples, deadline=None, derandomize=True, database=None)
    @given(dense_problems())
    def run(drawn):
        problem, rng = drawn.problem(), np.random.default_rng(drawn.seed)
        exact = enumerate_posterior(problem, rng)
        assume(exact.size > LEAST_ORACLE_SIZE)
        q = rng.normal(size=problem.p)
        try:
            found, interval = summary(problem, rng=rng), credible_interval(problem, q, method="sampler", rng=rng)
        except NotConverged:
            outcomes["refused"] += 1
            return
        assert_right(found, exact)
        assert exact.tail_error(exact.beta @ q, *interval) <= interval.error
        outcomes["right"] += 1

    run()
    return outcomes


def test_drawn_dense_designs():
    assert study(6) == {"right": 6}


@pytest.mark.slow
def test_a_thousand_drawn_dense_designs():
    outcomes = study(1000)
    print(dict(outcomes))
    assert outcomes["right"] >= 990


def test_a_column_that_is_the_total_of_two():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1000, 30))
    X[:, 8] = X[:, 6] + X[:, 7] + 0.02 * X[:, 8]
    y = 2 * X[:, 8] + rng.normal(size=1000)
    assert tuple(credible_interval(Problem.from_data(X, y, slab(0.01, 1)), 8)) == pytest.approx(
        (1.998 - 1.96 * 0.022, 1.998 + 1.96 * 0.022), abs=0.003
    )


def pair(rng, effects, prior):
    X = rng.normal(size=(200, 2)) @ np.linalg.cholesky([[1, 0.99], [0.99, 1]]).T
    return Problem.from_data(X, X @ effects + rng.normal(size=200), prior)


def two_totals(rng, prior):
    """Three columns add up to the same as three others, so two modes differ in six coefficients."""
    X = rng.normal(size=(300, 6))
    X[:, 0] = X[:, 3:].sum(axis=1) - X[:, 1:3].sum(axis=1) + 0.08 * X[:, 0]
    return Problem.from_data(X, X[:, 3:].sum(axis=1) + rng.normal(size=300), prior)


NARROW = Prior.mixture([(0.99, Prior.normal(0, 0.01)), (0.01, Prior.normal(0, 1))])
BLOCKS = {
    "near-copies": lambda rng: pair(rng, [1, 0], slab(0.001, 1)),
    "effects that cancel": lambda rng: pair(rng, [2, -2], NARROW),
    "bounded slab": lambda rng: pair(rng, [0, 0.6], spiked(Prior.uniform(-0.5, 1), 1e-4)),
    "atoms": lambda rng: pair(rng, [0.5, 0], spiked(Prior.discrete([-0.5, 0.5, 1]), 1e-3)),
    "two totals": lambda rng: two_totals(rng, slab(1e-4, 1)),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_many_groups_in_any_order(name):
    """The groups are independent, so each is enumerated alone. Together they have thousands of modes."""
    rng = np.random.default_rng(0)
    groups = [BLOCKS[name](rng) for _ in range(4 if name == "two totals" else 10)]
    gram, field = (
        linalg.block_diag(*(group.gram for group in groups)),
        np.concatenate([group.field for group in groups]),
    )
    order = rng.permutation(len(field))
    found = summary(Problem.from_statistics(gram[np.ix_(order, order)], field[order], groups[0].prior))
    for group, columns in zip(groups, np.split(np.argsort(order), len(groups)), strict=True):
        assert_right(found, enumerate_posterior(group, rng), columns)


def test_a_sticky_pair_beside_orthogonal_nulls():
    block, prior = 5000 * np.array([[1, 0.99], [0.99, 1]]), slab(0.01, 0.2)
    field = np.full(2, 10 * np.sqrt(5000))
    problem = Problem.from_statistics(linalg.block_diag(block, 5000 * np.eye(38)), np.r_[field, np.zeros(38)], prior)
    law, found = projection(Problem.from_statistics(block, field, prior), 0), credible_interval(problem, 0)
    assert (found.low, law.cdf(found.high)) == (0, pytest.approx(0.975, abs=found.error))
    assert np.mean(sample(problem, 4_000, 0)[:, 0] != 0) == pytest.approx(
        1 - law.masses[0], abs=4.5 * np.sqrt(1 / 4_000)
    )


def test_effects_pressed_against_a_bound():
    """An effect of 1.3 needs two near-copies under a slab that ends at 1, and one of 1.06 may do with one."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1)) + 0.1 * rng.normal(size=(400, 3))
    for effect in 1.3, 1.06:
        problem = Problem.from_data(X, effect * X[:, 0] + rng.normal(size=400), spiked(Prior.uniform(), 1e-3))
        found = summary(problem)
        for i in range(3):
            law = projection(problem, i)
            assert found.inclusion[i] == pytest.approx(1 - law.masses[0], abs=found.inclusion_error[i] + law.error)


def test_more_columns_than_rows():
    """Two of the effects cancel. The exact answer leaves out every set of columns that lacks one of the three."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 300))
    X[:, 7] = 0.99 * X[:, 200] + 0.14 * X[:, 7]
    y, used = 9 * (X[:, 7] - X[:, 200]) + 2 * X[:, 50] + rng.normal(size=100), [7, 50, 200]
    found = summary(Problem.from_data(X, y, slab(1e-4, 6)))
    exact = np.linalg.solve(X[:, used].T @ X[:, used] + np.eye(3) / 36, X[:, used].T @ y)
    assert np.flatnonzero(found.inclusion > 0.5).tolist() == used
    assert np.all(np.abs(found.mean[used] - exact) < found.mean_error[used] + 0.05 * found.sd[used])
