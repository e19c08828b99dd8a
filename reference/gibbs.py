"""Compiled Gibbs moves. A state holds one chain in each column, and `labels` the piece of each value.

Every move ends in `_draw`, an exact draw from a tilt of the prior. It shares no quadrature with `tilt.py`.
"""

import math

import numpy as np
from numpy.random import Generator

from lowsnr.reference.inputs import Array
from lowsnr.reference.pieces import (
    HIGH,
    LOW,
    PRECISION,
    WOBBLE,
    compiled,
    inlined,
    log_height,
    peak,
    remainder,
)

BLOCK = 64
_FLAT, _NORMAL, _HALF_NORMAL, _EXPONENTIAL = range(4)


@inlined
def _envelope(width: float, slope: float, precision: float, inside: bool) -> tuple[int, float]:
    """The cheapest shape that covers a piece whose peak has height 1, and that shape's area."""
    shape, area = _NORMAL, math.sqrt(2 * math.pi / precision)
    if not inside:
        shape, area = (_HALF_NORMAL, area / 2) if abs(slope) * area < 2 else (_EXPONENTIAL, 1 / abs(slope))
    return (_FLAT, width) if width <= 1.5 * area else (shape, area)


@inlined
def _draw(
    table: Array, d: float, theta: float, floor: float, ceiling: float, rng: Generator, work: Array
) -> tuple[float, int]:
    """A draw from the tilt on [floor, ceiling], by rejection from a mixture of envelopes, and its piece."""
    pieces, total = len(table), 0.0
    if pieces > 1:
        best = -np.inf
        for k in range(pieces):
            low, high = max(table[k, LOW], floor), min(table[k, HIGH], ceiling)
            top, area = low, 1.0
            if table[k, LOW] < table[k, HIGH]:
                top, slope = peak(table, k, d, theta, low, high)
                area = _envelope(high - low, slope, d + table[k, PRECISION], low < top < high)[1]
            height = log_height(table, k, top) + table[k, WOBBLE] + top * (theta - 0.5 * d * top)
            work[0, k], work[1, k] = (height, area) if low <= high else (-np.inf, 0.0)
            best = max(best, work[0, k])
        for k in range(pieces):
            total += work[1, k] * math.exp(work[0, k] - best)
            work[0, k] = total
    for _ in range(100_000):
        k = 0
        if pieces > 1:
            point = total * rng.random()
            for j in range(pieces - 1):
                k += work[0, j] <= point
        if table[k, LOW] == table[k, HIGH]:
            return table[k, LOW], k
        low, high = max(table[k, LOW], floor), min(table[k, HIGH], ceiling)
        top, slope = peak(table, k, d, theta, low, high)
        precision = d + table[k, PRECISION]
        shape = _envelope(high - low, slope, precision, low < top < high)[0]
        if shape == _FLAT:
            step = low + (high - low) * rng.random() - top
            deficit = step * (0.5 * precision * step - slope)
        elif shape == _EXPONENTIAL:
            step = -rng.standard_exponential() / slope
            deficit = 0.5 * precision * step * step
        else:
            step, deficit = rng.standard_normal() / math.sqrt(precision), 0.0
            if shape == _HALF_NORMAL:
                step = abs(step) if top == low else -abs(step)
                deficit = -slope * step
        z = top + step
        if low <= z <= high:
            if table[k, WOBBLE] > 0:
                deficit += table[k, WOBBLE] - remainder(table, k, z)
            if deficit <= 0 or rng.standard_exponential() > deficit:
                return z, k
    return np.nan, 0  # Reached only once a chain has diverged.


@compiled
def redraw(
    table: Array,
    d: Array,
    theta: Array,
    bounds: Array,
    rng: Generator,
    work: Array,
    values: Array,
    labels: Array,
) -> None:
    for c in range(len(theta)):
        values[c], labels[c] = _draw(table, d[min(c, len(d) - 1)], theta[c], bounds[0], bounds[1], rng, work)


def independent(table: Array, d: Array, theta: Array, rng: Generator) -> tuple[Array, Array]:
    """One draw from each tilt, and its piece."""
    values, labels = np.empty(len(theta)), np.empty(len(theta), np.int32)
    redraw(table, d, theta, np.array([-np.inf, np.inf]), rng, np.empty((2, len(table))), values, labels)
    return values, labels


@compiled
def dense_sweeps(
    table: Array,
    gram: Array,
    d: Array,
    field: Array,
    state: Array,
    labels: Array,
    rng: Generator,
    sweeps: int,
) -> None:
    """Single-site sweeps. One matrix product gives the fields of a block of coordinates in every chain."""
    p, chains = state.shape
    bounds, work = np.array([-np.inf, np.inf]), np.empty((2, len(table)))
    theta, change = np.empty(chains), np.empty((BLOCK, chains))
    for _ in range(sweeps):
        for start in range(0, p, BLOCK):
            pull = np.dot(gram[start : start + BLOCK], state)
            for i in range(start, min(start + BLOCK, p)):
                for c in range(chains):
                    theta[c] = field[i] + d[i] * state[i, c] - pull[i - start, c]
                    change[i - start, c] = state[i, c]
                for j in range(start, i):
                    for c in range(chains):
                        theta[c] -= gram[i, j] * change[j - start, c]
                redraw(table, d[i : i + 1], theta, bounds, rng, work, state[i], labels[i])
                for c in range(chains):
                    change[i - start, c] = state[i, c] - change[i - start, c]


@compiled
def factored_sweeps(
    table: Array,
    vectors: Array,
    eigenvalues: Array,
    d: Array,
    field: Array,
    state: Array,
    labels: Array,
    rng: Generator,
    sweeps: int,
) -> None:
    """Single-site sweeps on a LowRank gram, which keep V' beta up to date."""
    p, chains = state.shape
    bounds, work, theta = np.array([-np.inf, np.inf]), np.empty((2, len(table))), np.empty(chains)
    sums = np.dot(vectors.T, state)
    for _ in range(sweeps):
        for i in range(p):
            theta[:] = field[i]
            for k in range(len(eigenvalues)):
                for c in range(chains):
                    sums[k, c] -= vectors[i, k] * state[i, c]
                    theta[c] += eigenvalues[k] * vectors[i, k] * sums[k, c]
            redraw(table, d[i : i + 1], theta, bounds, rng, work, state[i], labels[i])
            for k in range(len(eigenvalues)):
                for c in range(chains):
                    sums[k, c] += vectors[i, k] * state[i, c]
