"""Compiled Gibbs moves. A state holds one of LANES chains in each column, and `labels` the piece of each value.

Every move ends in `redraw`, an exact draw from a tilt of the prior. It shares no quadrature with `tilt.py`.
"""

import math

import numpy as np
from numpy.random import Generator

from lowsnr.reference.inputs import Array
from lowsnr.reference.pieces import (
    HEIGHT,
    HIGH,
    LANES,
    LOW,
    PRECISION,
    WOBBLE,
    compiled,
    exp,
    inlined,
    log_height,
    peak,
    remainder,
)

BLOCK = 64
_FLAT, _NORMAL, _HALF_NORMAL, _EXPONENTIAL = 0.0, 1.0, 2.0, 3.0
# Each piece has a row of facts about its envelopes, one for each lane. Fixed offsets let loops vectorise.
_WEIGHT, _AREA, _SHAPE, _TOP, _SLOPE, _SD, FACTS = range(0, 7 * LANES, LANES)


@inlined
def _cover(table: Array, d: float, theta: Array, floor: float, ceiling: float, facts: Array, totals: Array) -> None:
    """For each piece and tilt, finds the cheapest envelope. _WEIGHT sums their areas up to that piece."""
    count = len(theta)
    for c in range(count):
        totals[_TOP + c], totals[_WEIGHT + c] = -np.inf, 0.0
    for k in range(len(table)):
        row, low, high = facts[k], max(table[k, LOW], floor), min(table[k, HIGH], ceiling)
        if table[k, LOW] == table[k, HIGH]:
            own = table[k, HEIGHT] - 0.5 * d * low * low if low <= high else -np.inf
            for c in range(count):
                row[_WEIGHT + c], row[_AREA + c] = own + low * theta[c], 1.0
        else:
            row[_SD] = sd = 1 / math.sqrt(d + table[k, PRECISION])
            for c in range(count):
                top, slope = peak(table, k, d, theta[c], low, high)
                shape, area = _NORMAL, math.sqrt(2 * math.pi) * sd
                if not low < top < high:
                    shape, area = (_HALF_NORMAL, area / 2) if abs(slope) * area < 2 else (_EXPONENTIAL, 1 / abs(slope))
                if high - low <= 1.2 * area:
                    shape, area = _FLAT, max(high - low, 0.0)
                height = log_height(table, k, top) + table[k, WOBBLE] + top * (theta[c] - 0.5 * d * top)
                row[_WEIGHT + c] = height if low <= high else -np.inf
                row[_AREA + c], row[_SHAPE + c], row[_TOP + c], row[_SLOPE + c] = area, shape, top, slope
        for c in range(count):
            totals[_TOP + c] = max(totals[_TOP + c], row[_WEIGHT + c])
    for k in range(len(table) if len(table) > 1 else 0):
        row = facts[k]
        for c in range(count):
            totals[_WEIGHT + c] += row[_AREA + c] * exp(row[_WEIGHT + c] - totals[_TOP + c])
            row[_WEIGHT + c] = totals[_WEIGHT + c]


@compiled
def redraw(
    table: Array,
    d: float,
    theta: Array,
    floor: float,
    ceiling: float,
    rng: Generator,
    facts: Array,
    values: Array,
    labels: Array,
) -> None:
    """Draws from up to LANES tilts on [floor, ceiling], by rejection from a mixture of envelopes."""
    _cover(table, d, theta, floor, ceiling, facts, facts[len(table)])
    last = len(table) - 1
    for c in range(len(theta)):
        z, k = np.nan, 0
        for _ in range(100_000):  # Only a chain that has diverged runs out.
            k = 0
            if last:
                point = facts[last, _WEIGHT + c] * rng.random()
                for j in range(last):
                    k += facts[j, _WEIGHT + c] <= point
            if table[k, LOW] == table[k, HIGH]:
                z = table[k, LOW]
                break
            low, high = max(table[k, LOW], floor), min(table[k, HIGH], ceiling)
            shape, top, slope = facts[k, _SHAPE + c], facts[k, _TOP + c], facts[k, _SLOPE + c]
            if shape == _FLAT:
                step = low + (high - low) * rng.random() - top
                deficit = step * (0.5 * (d + table[k, PRECISION]) * step - slope)
            elif shape == _EXPONENTIAL:
                step = -rng.standard_exponential() / slope
                deficit = 0.5 * (d + table[k, PRECISION]) * step * step
            else:
                step, deficit = facts[k, _SD] * rng.standard_normal(), 0.0
                if shape == _HALF_NORMAL:
                    step = abs(step) if top == low else -abs(step)
                    deficit = -slope * step
            if low <= top + step <= high:
                if table[k, WOBBLE] > 0:
                    deficit += table[k, WOBBLE] - remainder(table, k, top + step)
                if deficit <= 0 or rng.standard_exponential() > deficit:
                    z = top + step
                    break
        values[c], labels[c] = z, k


@compiled
def independent(table: Array, d: Array, theta: Array, rng: Generator) -> tuple[Array, Array]:
    """One draw from each tilt, and its piece. Row i of theta goes with d[i]."""
    values, labels = np.empty(theta.shape), np.empty(theta.shape, np.int32)
    facts = np.empty((len(table) + 1, FACTS))
    for i in range(len(d)):
        for start in range(0, theta.shape[1], LANES):
            lanes = slice(start, start + LANES)
            redraw(table, d[i], theta[i][lanes], -np.inf, np.inf, rng, facts, values[i][lanes], labels[i][lanes])
    return values, labels


@compiled
def dense_sweeps(
    table: Array, gram: Array, d: Array, field: Array, state: Array, labels: Array, rng: Generator, sweeps: int
) -> None:
    """Single-site sweeps. One matrix product gives the fields of a block of coordinates in every chain."""
    p, facts = len(d), np.empty((len(table) + 1, FACTS))
    theta, change = np.empty(LANES), np.empty((BLOCK, LANES))
    for _ in range(sweeps):
        for start in range(0, p, BLOCK):
            pull = np.dot(gram[start : start + BLOCK], state)
            for i in range(start, min(start + BLOCK, p)):
                for c in range(LANES):
                    theta[c] = field[i] + d[i] * state[i, c] - pull[i - start, c]
                    change[i - start, c] = state[i, c]
                for j in range(i - start):
                    entry = gram[i, start + j]
                    for c in range(LANES):
                        theta[c] -= entry * change[j, c]
                redraw(table, d[i], theta, -np.inf, np.inf, rng, facts, state[i], labels[i])
                for c in range(LANES):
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
    facts, theta = np.empty((len(table) + 1, FACTS)), np.empty(LANES)
    sums = np.dot(vectors.T, state)
    for _ in range(sweeps):
        for i in range(len(d)):
            for c in range(LANES):
                theta[c] = field[i]
            for k in range(len(eigenvalues)):
                entry, pull = vectors[i, k], eigenvalues[k] * vectors[i, k]
                for c in range(LANES):
                    sums[k, c] -= entry * state[i, c]
                    theta[c] += pull * sums[k, c]
            redraw(table, d[i], theta, -np.inf, np.inf, rng, facts, state[i], labels[i])
            for k in range(len(eigenvalues)):
                entry = vectors[i, k]
                for c in range(LANES):
                    sums[k, c] += entry * state[i, c]
