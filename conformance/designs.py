"""Design matrices of the kinds that people have. Each function takes (n, p, rng), for any p of at least 1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

Design = Callable[[int, int, Generator], np.ndarray]

MOST_CORRELATED = 0.99  # The correlated regime's limit, for a pair of columns.
BLOCK = 6  # Genotypes in a block of linkage, at most.


def standardised(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)


def with_correlation(column: np.ndarray, correlation: float, rng: Generator) -> np.ndarray:
    """A column with the same mean and sd as a standardised one, and exactly this sample correlation with it."""
    noise = standardised(rng.standard_normal(len(column)))
    noise = standardised(noise - column * np.mean(noise * column))
    return correlation * column + np.sqrt(1 - correlation**2) * noise


def independent(n: int, p: int, rng: Generator) -> np.ndarray:
    return rng.standard_normal((n, p))


def common_factor(n: int, p: int, rng: Generator) -> np.ndarray:
    """Every pair of columns has about the same correlation, from 0.6 to 0.85."""
    shared = rng.uniform(0.6, 0.85)
    return np.sqrt(shared) * rng.standard_normal((n, 1)) + np.sqrt(1 - shared) * rng.standard_normal((n, p))


def genotypes(n: int, p: int, rng: Generator) -> np.ndarray:
    """Standardised counts of 0, 1 or 2. In a block, each variant is its neighbour with a few alleles flipped."""
    alleles = np.empty((p, 2 * n), bool)
    for j in range(p):
        if j % BLOCK == 0:
            alleles[j] = rng.permutation(2 * n) < max(1, 2 * n * rng.uniform(0.1, 0.5))
        else:
            alleles[j] = alleles[j - 1] ^ (rng.permutation(2 * n) < max(1, 2 * n * rng.uniform(0.015, 0.06)))
    counts = alleles.reshape(p, 2, n).sum(axis=1).T
    return standardised(counts)


def long_run(n: int, p: int, rng: Generator) -> np.ndarray:
    """Each column has a correlation of 0.9 to 0.98 with the one before, as lags and spectra have."""
    correlation = rng.uniform(0.9, 0.98)
    columns = [standardised(rng.standard_normal(n))]
    while len(columns) < p:
        columns.append(with_correlation(columns[-1], correlation, rng))
    return np.column_stack(columns)


def near_copies(n: int, p: int, rng: Generator) -> np.ndarray:
    """Pairs of columns, far apart in the order, with correlations of 0.97 to 0.99 in size and of both signs."""
    X = standardised(rng.standard_normal((n, p)))
    for j in range(max(p // 3, min(p - 1, 1))):
        X[:, p - 1 - j] = with_correlation(X[:, j], (-1) ** j * rng.uniform(0.97, MOST_CORRELATED), rng)
    return X


def totals(n: int, p: int, rng: Generator) -> np.ndarray:
    """The last column is exactly the sum of the first two. If there is room, another is nearly the sum of three."""
    X = rng.standard_normal((n, p))
    if p >= 3:
        X[:, -1] = X[:, 0] + X[:, 1]
    if p >= 7:
        X[:, -2] = X[:, 2:5].sum(axis=1) + 0.05 * X[:, -2]
    return X


def dummies(n: int, p: int, rng: Generator) -> np.ndarray:
    """A column of ones, and a column for every level of one or two factors. Each factor's columns sum to the first."""
    columns = [np.ones((n, 1))]
    for levels in [p - 1] if p < 7 else [3, p - 4]:
        if levels:
            sizes = np.linspace(1, 3, max(levels, 2))
            level = np.searchsorted(np.cumsum(sizes) / sizes.sum(), (rng.permutation(n) + 0.5) / n)
            columns.append(level[:, None] == np.arange(levels))
    return np.hstack(columns)


def large_means(n: int, p: int, rng: Generator) -> np.ndarray:
    """Uncentred columns, whose means are 4 to 8 times their sds."""
    return (standardised(rng.standard_normal((n, p))) + rng.uniform(4, 8, p)) * rng.uniform(5, 12, p)


def unequal_scales(n: int, p: int, rng: Generator) -> np.ndarray:
    """Mildly correlated columns in units from 0.01 to 100."""
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    return X * rng.permutation(np.geomspace(100, 0.01, p))


def barely_correlated(n: int, p: int, rng: Generator) -> np.ndarray:
    """Each column's correlations with the others sum to 0.3 in size.

    Below 0.5, moving the worst coordinate to its true value always fits better. So even with no noise and a discrete
    prior, single-site updates reach the truth.
    """
    signs = np.triu(rng.choice([-1, 1], (p, p)), 1)
    correlation = np.eye(p) + 0.3 * (signs + signs.T) / max(p - 1, 1)
    basis = np.linalg.qr(rng.standard_normal((n, p)))[0]
    return np.sqrt(n) * basis @ np.linalg.cholesky(correlation).T
