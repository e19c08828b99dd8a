"""Compiled Gibbs moves. A state holds one of LANES chains in each column, and `labels` the piece of each value.

Every move ends in `redraw`, an exact draw from a tilt of the prior. It shares no quadrature with `tilt.py`.
"""

import math

import numpy as np
from numpy.random import Generator

from lowsnr.reference.numerics.compiler import compiled, inlined
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import (
    CENTRE,
    HEIGHT,
    HIGH,
    LANES,
    LOW,
    PRECISION,
    WOBBLE,
    exp,
    log_height,
    peak,
    remainder,
)
from lowsnr.reference.numerics.products import ROWS, multiply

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
            sd = 1 / math.sqrt(d + table[k, PRECISION])
            for c in range(count):
                top, slope = peak(table, k, d, theta[c], low, high)
                shape, area = _NORMAL, math.sqrt(2 * math.pi) * sd
                if not low < top < high:
                    shape, area = (_HALF_NORMAL, area / 2) if abs(slope) * area < 2 else (_EXPONENTIAL, 1 / abs(slope))
                if high - low <= 1.2 * area:
                    shape, area = _FLAT, max(high - low, 0.0)
                height = log_height(table, k, top) + table[k, WOBBLE] + top * (theta[c] - 0.5 * d * top)
                row[_WEIGHT + c], row[_SD + c] = height if low <= high else -np.inf, sd
                row[_AREA + c], row[_SHAPE + c], row[_TOP + c], row[_SLOPE + c] = area, shape, top, slope
        for c in range(count):
            totals[_TOP + c] = max(totals[_TOP + c], row[_WEIGHT + c])
    for k in range(len(table) if len(table) > 1 else 0):
        row = facts[k]
        for c in range(count):
            totals[_WEIGHT + c] += row[_AREA + c] * exp(row[_WEIGHT + c] - totals[_TOP + c])
            row[_WEIGHT + c] = totals[_WEIGHT + c]


@inlined
def _propose(
    table: Array, k: int, d: float, floor: float, ceiling: float, rng: Generator, facts: Array
) -> tuple[float, bool]:
    """A draw from piece k's envelope, and whether it is accepted."""
    low, high, precision = max(table[k, LOW], floor), min(table[k, HIGH], ceiling), d + table[k, PRECISION]
    shape, top, slope = facts[_SHAPE], facts[_TOP], facts[_SLOPE]
    if shape == _FLAT:
        step = low + (high - low) * rng.random() - top
        deficit = step * (0.5 * precision * step - slope)
    elif shape == _EXPONENTIAL:
        step = -rng.standard_exponential() / slope
        deficit = 0.5 * precision * step * step
    elif shape == _HALF_NORMAL:
        step = abs(rng.standard_normal()) * (facts[_SD] if top == low else -facts[_SD])
        deficit = -slope * step
    else:
        step, deficit = rng.standard_normal() * facts[_SD], 0.0
    z = top + step
    inside = (low <= z) & (z <= high)
    if table[k, WOBBLE] > 0:
        deficit += table[k, WOBBLE] - remainder(table, k, z - table[k, CENTRE])
    return z, inside if deficit == 0 else inside & (rng.standard_exponential() > deficit)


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
    # Lanes that are not yet done are listed without a branch, which the processor could not predict.
    last, waiting, lanes = len(table) - 1, len(theta), facts[len(table), _SHAPE:]
    for place in range(waiting):
        lanes[place], labels[place] = place, 0
    for _ in range(100_000):
        if last or table[0, LOW] == table[0, HIGH]:
            count, waiting = waiting, 0
            for place in range(count):
                c, k = np.uint64(lanes[place]), 0
                point = facts[last, _WEIGHT:][c] * rng.random()
                for j in range(last):
                    k += facts[j, _WEIGHT:][c] <= point
                values[c], labels[c], lanes[waiting] = table[k, LOW], k, c
                waiting += table[k, LOW] < table[k, HIGH]
        count, waiting = waiting, 0
        for place in range(count):
            c = np.uint64(lanes[place])
            values[c], accepted = _propose(table, labels[c], d, floor, ceiling, rng, facts[labels[c], c:])
            lanes[waiting] = c
            waiting += not accepted
        if not waiting:
            return
    values[:] = np.nan  # Only a chain that has diverged gets here.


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
    """Single-site sweeps. One product gives the fields of a few coordinates in every chain."""
    p, facts = len(d), np.empty((len(table) + 1, FACTS))
    pull, theta, old = np.empty((ROWS, LANES)), np.empty(LANES), np.empty(LANES)
    for _ in range(sweeps):
        for top in range(0, p, ROWS):
            multiply(gram, top, state, pull)
            for i in range(top, min(top + ROWS, p)):
                values, own = state[i], pull[i - top]
                for c in range(LANES):
                    theta[c], old[c] = field[i] + d[i] * values[c] - own[c], values[c]
                redraw(table, d[i], theta, -np.inf, np.inf, rng, facts, values, labels[i])
                for j in range(i + 1, min(top + ROWS, p)):
                    entry, later = gram[j, i], pull[j - top]
                    for c in range(LANES):
                        later[c] += entry * (values[c] - old[c])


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
