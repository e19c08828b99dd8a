"""Gibbs moves along conjugate directions, for designs whose columns are nearly collinear.

Coordinates are visited in a given order. When one moves, those visited before it that are not on an atom
move too, so as to keep the fit. Along that line the posterior is again a tilt of the prior, cut off where
one of the others would leave its part. The line depends only on which parts the others are in, which the
move does not change, so the move is exact. Under a normal prior one sweep gives an independent draw.
"""

import numpy as np
from numpy.random import Generator

from lowsnr.reference.mcmc import parts
from lowsnr.reference.mcmc.draws import redraw, scratch_for
from lowsnr.reference.numerics.compiler import compiled, inlined
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import (
    CEILING,
    CENTRE,
    FLOOR,
    HIGH,
    JOINED,
    LOW,
    PART,
    PRECISION,
    locate,
)
from lowsnr.reference.problem import Problem

MAX_P = 4096  # A sweep holds two more p by p matrices, and costs p^3.


def affordable(problem: Problem, sweeps: int) -> int:
    """How many of these sweeps cost as much as so many single-site ones. The costs are fitted to timings."""
    if problem.prior.discrete_only or problem.p > MAX_P:
        return 0
    cost = 3 + problem.p / 16
    if problem.prior.parts > 1:  # Each chain then has its own lines.
        cost += problem.p**2 / 400
    return int(sweeps / cost)


def ridges(problem: Problem, state: Array) -> Array:
    """The precision of each part of the prior, and more for a coordinate that is pressed against a bound."""
    stand_ins = parts.stand_ins(problem.prior)
    with np.errstate(divide="ignore"):
        own = 1 / stand_ins[:, parts.VARIANCE]
    # Away from a bound, the slope at the chains' average is noise of variance d / chains. Two sd of it are discounted.
    slope = problem.field - problem.gram.compact.times(state.mean(axis=1))
    pressed = np.maximum(slope**2 - 4 * problem.d / state.shape[1], 0)
    return own + np.outer(pressed, np.isfinite(stand_ins[:, parts.HIGHEST] - stand_ins[:, parts.LOWEST]))


@inlined
def _aim(gram: Array, i: int, free: Array, lines: Array, pulls: Array, stiffness: Array) -> None:
    """Gram-Schmidt: lines[i] is e_i made conjugate to the earlier free lines, and pulls[i] is G times it."""
    for j in range(len(gram)):
        lines[i, j], pulls[i, j] = 1.0 * (i == j), gram[i, j]
    for other in free:
        share = pulls[other, i] / stiffness[other]
        for j in range(len(gram)):
            lines[i, j] -= share * lines[other, j]
        for j in range(len(gram)):
            pulls[i, j] -= share * pulls[other, j]


@compiled
def sweep(
    table: Array,
    gram: Array,
    field: Array,
    ridges: Array,
    order: Array,
    state: Array,
    labels: Array,
    rng: Generator,
) -> None:
    """One sweep of every chain. ridges[j, part] is the prior's assumed precision, which only aims the lines."""
    p, chains = state.shape
    lines, pulls, stiffness = np.empty((p, p)), np.empty((p, p)), np.empty(p)
    free, ridge, scratch = np.empty(p, np.int64), np.empty(p), scratch_for(table)
    theta, value, label = np.empty(1), np.empty(1), np.empty(1, np.int32)
    pull, gradient = np.dot(gram, state), np.empty(p)
    for c in range(chains):
        aiming = c == 0 or ridges.shape[1] > 1  # With one part, every chain has the same lines.
        for j in range(p):
            gradient[j] = field[j] - pull[j, c]
        size = 0
        for i in order:
            if aiming:
                _aim(gram, i, free[:size], lines, pulls, stiffness)
            curvature, slope, back, forth = pulls[i, i], gradient[i], -np.inf, np.inf
            for j in free[:size]:
                v, k = lines[i, j], labels[j, c]
                precision = 0.0 if table[k, JOINED] else table[k, PRECISION]
                curvature += v * (pulls[i, j] + precision * v)
                slope += v * (gradient[j] - precision * (state[j, c] - table[k, CENTRE]))
                if v != 0:
                    ends = (table[k, FLOOR] - state[j, c]) / v, (table[k, CEILING] - state[j, c]) / v
                    back, forth = max(back, min(ends)), min(forth, max(ends))
            d = max(curvature, 0.0)
            theta[0] = slope + d * state[i, c]
            redraw(table, d, theta, state[i, c] + back, state[i, c] + forth, rng, scratch, value, label)
            step, gain = value[0] - state[i, c], 0.0
            for j in free[:size]:
                if table[labels[j, c], JOINED]:
                    gain += locate(table, labels[j, c], state[j, c] + step * lines[i, j])[1]
                    gain -= locate(table, labels[j, c], state[j, c])[1]
            if np.isfinite(step) and gain >= -rng.standard_exponential():
                state[i, c], labels[i, c] = value[0], label[0]
                for j in free[:size]:
                    k = labels[j, c]
                    state[j, c] = min(max(state[j, c] + step * lines[i, j], table[k, FLOOR]), table[k, CEILING])
                    if table[k, JOINED]:
                        labels[j, c] = locate(table, k, state[j, c])[0]
                for j in range(p):
                    gradient[j] -= step * pulls[i, j]
            if table[labels[i, c], LOW] < table[labels[i, c], HIGH]:
                free[size], ridge[i] = i, ridges[i, int(table[labels[i, c], PART])]
                size += 1
                if aiming:
                    stiffness[i] = 0.0
                    for j in free[:size]:
                        stiffness[i] += lines[i, j] * (pulls[i, j] + ridge[j] * lines[i, j])
