"""Which columns can stand in for one another, or cancel. That depends on the design and the prior, and not on y."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import spotrf, spotri

from lowsnr.reference.mcmc.parts import widest_variance
from lowsnr.reference.numerics.errors import MAX_NUMBERS, TooLarge
from lowsnr.reference.numerics.gram import LowRank
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.problem import Problem

NEAREST = 32  # So many are kept for each column, which bounds the cost of a move.
LEAST_AFFINITY = 0.15  # Under a slab of weight 1e-4, two such columns make a barrier of about exp(2).
RELATED = 0.1  # A column with less affinity than this makes up for under 1% of another.
LEAST_BARRIER = 0.5  # Of affinity times d times the largest psi'', which is about half the log of a pair's barrier.
MAX_INVERTED = 8192  # Columns for which partial correlations are found. The inverse then takes about 5 s.
LEAST_RIDGE = 1e-3  # Keeps that inverse within single precision. It only ranks the columns.
CHUNK = 256  # Rows of the affinities that are held at once.


class Neighbours(NamedTuple):
    """Row i lists the columns with the largest affinity to column i, the largest first.

    Affinity is the larger of the absolute correlation and the absolute partial correlation. The second finds a column
    that is the total of others, though it is not close to any one of them.
    """

    nearest: Array
    affinity: Array
    related: Array
    """How many of them have an affinity that is worth a move's while."""
    close: Array
    """Whether the column is so close to another that single-site moves alone may not cross between their modes."""


def find(problem: Problem) -> Neighbours | None:
    """None if the gram's low rank shows that no two columns are close."""
    p, gram, d = problem.p, problem.gram.compact, problem.d
    scale = 1 / np.sqrt(d + 1 / widest_variance(problem.prior))
    if isinstance(gram, LowRank) and np.max(gram.vectors**2 @ np.abs(gram.eigenvalues) * scale**2) < LEAST_AFFINITY:
        return None
    if p * p > MAX_NUMBERS:
        raise TooLarge(
            f"p = {p} is too large: the posterior may have several modes, and weighing them takes a dense gram, for "
            f"which the limit is p = {math.isqrt(MAX_NUMBERS)}. Split the columns into blocks that are not correlated"
        )
    matrix, count = gram.dense.matrix, min(NEAREST, p - 1)
    partial = _partial_correlations(matrix, scale) if p <= MAX_INVERTED else None
    index, affinity = np.empty((p, count), np.int64), np.empty((p, count))
    for start in range(0, p, CHUNK):
        rows = slice(start, start + CHUNK)
        block = np.abs(matrix[rows] * scale * scale[rows, None]).astype(np.float32)
        if partial is not None:
            np.maximum(block, np.abs(partial[rows] + partial[:, rows].T), out=block)
        np.fill_diagonal(block[:, start:], -1)
        nearest = np.argpartition(-block, count - 1, axis=1)[:, :count]
        ranks = np.argsort(-np.take_along_axis(block, nearest, axis=1), axis=1)
        index[rows] = np.take_along_axis(nearest, ranks, axis=1)
        affinity[rows] = np.take_along_axis(block, index[rows], axis=1)
    stiffness = np.sqrt(problem.prior.max_variance(d)) / scale
    barrier = affinity * stiffness[:, None] * stiffness[index]
    close_pairs = (affinity >= LEAST_AFFINITY) & (barrier >= LEAST_BARRIER)
    return Neighbours(index, affinity, np.sum(affinity >= RELATED, axis=1), close_pairs.sum(axis=1) > 0)


def _partial_correlations(matrix: Array, scale: Array) -> Array | None:
    """One triangle of them, under the prior's widest part. None if the gram is indefinite."""
    scale = scale.astype(np.float32)
    correlations = np.multiply(matrix, scale, dtype=np.float32)
    correlations *= scale[:, None]
    np.fill_diagonal(correlations, 1 + LEAST_RIDGE)
    factor, failed_at = spotrf(correlations.T, overwrite_a=True)
    if failed_at:
        return None
    inverse = spotri(factor, overwrite_c=True)[0].T
    root = 1 / np.sqrt(inverse.diagonal())
    inverse *= root
    inverse *= root[:, None]
    return inverse
