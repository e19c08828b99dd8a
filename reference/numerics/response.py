"""The Gaussian approximation by linear response, and an estimate of how far off its tails are.

With D = diag psi''(c + A u) and w = (I - A D)^-1 q, the sum q'(beta - u) is close to sum w_i x_i for
independent x_i that follow the mean-field tilts. So its variance is q'Dw, for any q and any prior. This is
not from the paper, but is upsilon / (1 - lambda upsilon) under Theorem 3.4.
"""

import math
from typing import NamedTuple

import numpy as np

from lowsnr.reference.meanfield import mean_field
from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.krylov import respond
from lowsnr.reference.numerics.pieces import HIGH, LOW
from lowsnr.reference.problem import Problem

SAFETY = 2.0  # The estimate has the first neglected terms only.
MAX_SHARE = 0.05  # Of the variance, from one coordinate. Beyond it the expansion is not trusted.
MAX_REACTION = 0.05  # Of Var(A beta)_i psi_i''. Beyond it the mean field is not trusted.
MAX_TEMPERATURE = 0.95  # The terms of the error grow as 1 / (1 - temperature).


class Gaussian(NamedTuple):
    mean: Array
    sd: Array
    error: Array
    """Of the tail probability beyond z sd. It is infinite where the approximation cannot be trusted."""


def linear_response(problem: Problem, rows: Array, z: float) -> Gaussian:
    """For each row q."""
    fit = mean_field(problem)
    _, _, second, third, fourth = problem.prior.cumulants(problem.d, fit.theta, 4)
    w, solved = respond(problem.coupling, second, rows, 1e-8)
    variance = np.abs(np.vecdot(rows * second, w))
    mean, sd = rows @ fit.mean, np.sqrt(variance)
    # The variance of each coordinate's local field, to first order. The mean field takes it to be 0.
    reaction = problem.gram.compact.squares(second)
    if not solved or (reaction * second).max() > MAX_REACTION or not sd.all() or problem.temperature >= MAX_TEMPERATURE:
        return Gaussian(mean, sd, np.full(len(rows), np.inf))
    reaction /= 1 - problem.temperature
    w /= sd[:, None]
    squares = w * w
    bias = np.abs(w @ (third * reaction)) / 2 + np.sqrt(squares @ (third * reaction) ** 2)
    stretch = squares @ (reaction * (np.abs(fourth) + third**2 / (second + 1e-300))) / 2
    skew = np.abs((squares * w) @ third)
    induced = np.abs(np.vecdot(problem.coupling(squares * third), squares * third)) / (1 - problem.temperature)
    kurtosis = squares**2 @ (np.abs(fourth) + second**2) + 3 * induced
    edgeworth = skew * max(abs(z**2 - 1), 1) / 6 + kurtosis * max(abs(z**3 - 3 * z), 2) / 24
    edgeworth += skew**2 * max(abs(z**5 - 10 * z**3 + 15 * z), 6) / 72
    error = SAFETY * (bias + stretch * z / 2 + edgeworth) + _lattice_error(problem, fit.theta, rows / sd[:, None])
    share = (squares * second).max(axis=1) / (squares @ second)
    return Gaussian(
        mean, sd, np.where(share <= MAX_SHARE, error * math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi), np.inf)
    )


def _lattice_error(problem: Problem, theta: Array, rows: Array) -> Array:
    """Half the largest step, in sd, that separate modes of the prior could put in the law.

    It fades as a lattice does when blurred by the variance within the prior's continuous pieces.
    """
    table, whole = problem.prior.table, problem.prior.integrals(problem.d, theta).log_mass
    within = np.zeros(problem.p)
    for k in np.flatnonzero(table[:, LOW] < table[:, HIGH]):
        log_mass, _, variance = tilt.cumulants(table[k : k + 1], problem.d, theta)
        within += np.exp(log_mass - whole) * variance
    half = (np.abs(rows) * np.sqrt(problem.prior.max_variance(problem.d))).max(axis=1)
    return half * np.exp(-((np.pi / half) ** 2) * (rows**2 @ within) / 2)
