"""Single-site Gibbs sweeps, for each way that a gram or a state is stored.

`state` has a chain in each column, and `labels` holds the piece of each value. The likelihood is raised to `power`.
"""

import numpy as np
from numpy.random import Generator

from lowsnr.reference.mcmc.draws import redraw, scratch_for
from lowsnr.reference.numerics.compiler import compiled
from lowsnr.reference.numerics.inputs import Array

ROWS = 32  # Of the gram in one BLAS product. More rows cost more in corrections, and fewer in calls, by measurement.


@compiled
def dense(
    table: Array, gram: Array, field: Array, power: float, state: Array, labels: Array, rng: Generator, sweeps: int
) -> None:
    """One product gives Sigma beta on a few coordinates of every chain, and is corrected as each of them moves.

    The products are taken in the precision of `gram`, with a copy of the state.
    """
    (p, chains), scratch = state.shape, scratch_for(table)
    rounded, products, change = (
        state.astype(gram.dtype),
        np.empty((ROWS, chains), gram.dtype),
        np.empty(chains, gram.dtype),
    )
    theta, values, pieces = np.empty(chains), np.empty(chains), np.empty(chains, np.int32)
    for _ in range(sweeps):
        for top in range(0, p, ROWS):
            end = min(top + ROWS, p)
            np.dot(gram[top:end], rounded, products[: end - top])
            for i in range(top, end):
                d = np.float64(gram[i, i])
                for c in range(chains):
                    theta[c] = power * (field[i] + d * rounded[i, c] - products[i - top, c])
                redraw(table, power * d, theta, -np.inf, np.inf, rng, scratch, values, pieces)
                for c in range(chains):
                    change[c] = values[c] - rounded[i, c]
                for c in range(chains):
                    state[i, c], labels[i, c], rounded[i, c] = values[c], pieces[c], values[c]
                for j in range(i + 1, end):
                    entry = gram[i, j]
                    for c in range(chains):
                        products[j - top, c] += entry * change[c]


@compiled
def sparse(
    table: Array, gram: Array, slopes: Array, power: float, state: Array, labels: Array, rng: Generator, sweeps: int
) -> None:
    """For states in which few values change. `slopes` holds c - Sigma beta for each chain, and is kept up to date."""
    (p, chains), scratch = state.shape, scratch_for(table)
    theta, values, pieces = np.empty(chains), np.empty(chains), np.empty(chains, np.int32)
    for _ in range(sweeps):
        for i in range(p):
            d = gram[i, i]
            for c in range(chains):
                theta[c] = power * (slopes[c, i] + d * state[i, c])
            redraw(table, power * d, theta, -np.inf, np.inf, rng, scratch, values, pieces)
            for c in range(chains):
                if values[c] != state[i, c]:
                    change = values[c] - state[i, c]
                    state[i, c], labels[i, c] = values[c], pieces[c]
                    for j in range(p):
                        slopes[c, j] -= change * gram[i, j]


@compiled
def sparse_slopes(gram: Array, field: Array, state: Array) -> Array:
    """c - Sigma beta for each chain, from the rows of the gram at which beta is not 0."""
    p, chains = state.shape
    slopes = np.empty((chains, p))
    for c in range(chains):
        for j in range(p):
            slopes[c, j] = field[j]
    for i in range(p):
        for c in range(chains):
            if state[i, c] != 0:
                value = state[i, c]
                for j in range(p):
                    slopes[c, j] -= value * gram[i, j]
    return slopes


@compiled
def factored(
    table: Array,
    vectors: Array,
    eigenvalues: Array,
    d: Array,
    field: Array,
    power: float,
    state: Array,
    labels: Array,
    rng: Generator,
    sweeps: int,
) -> None:
    """For a LowRank gram. It keeps V' beta up to date."""
    (p, chains), scratch = state.shape, scratch_for(table)
    theta, sums = np.empty(chains), np.dot(vectors.T, state)
    for _ in range(sweeps):
        for i in range(p):
            values = state[i]
            for c in range(chains):
                theta[c] = power * field[i]
            for k in range(len(eigenvalues)):
                entry, pull = vectors[i, k], power * eigenvalues[k] * vectors[i, k]
                for c in range(chains):
                    sums[k, c] -= entry * values[c]
                    theta[c] += pull * sums[k, c]
            redraw(table, power * d[i], theta, -np.inf, np.inf, rng, scratch, values, labels[i])
            for k in range(len(eigenvalues)):
                entry = vectors[i, k]
                for c in range(chains):
                    sums[k, c] += entry * values[c]
