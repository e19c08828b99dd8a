"""The mean-field fixed point u = psi'(c + A u) of (2.7).

The solver iterates (2.7), with momentum, while that contracts quickly, as Remark 2.3 says that it does at
high temperature. Otherwise it takes Newton steps, cut back until the ELBO rises, which converge at any
temperature. Either way it stops on the residual of (2.7).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.compiler import compiled
from lowsnr.reference.numerics.errors import NotConverged
from lowsnr.reference.numerics.gram import Gram
from lowsnr.reference.numerics.inputs import Array, Seed, columns, count, number
from lowsnr.reference.numerics.krylov import respond
from lowsnr.reference.prior import Prior
from lowsnr.reference.problem import Problem

SLOW = 0.6  # An iteration that shrinks the residual by less than this factor calls for Newton steps.


@dataclass(frozen=True, eq=False)
class MeanField:
    """The product law of Lemma 2.1. Arrays have the shape of the problem's field."""

    problem: Problem
    theta: Array
    """Coordinate i follows the prior's tilt by d_i and theta_i."""
    mean: Array
    variance: Array
    iterations: int
    residual: float

    @cached_property
    def elbo(self) -> float | Array:
        """The objective of (2.6). It is at most log Z, the log of the integral of (2.2)."""
        problem, theta, u = self.problem, self.theta.T, self.mean.T
        psi = problem.prior.tilt(problem.d, theta).log_normalizer
        pull = u * problem.d - problem.gram.times(u)
        return np.sum(psi + u * (problem.field.T + pull / 2 - theta), axis=-1)

    @property
    def unique(self) -> bool:
        """True if this is certified to be the only solution. False means only that there may be others."""
        return self.problem.temperature < 1

    def sample(self, draws: int, rng: Seed = None) -> Array:
        """Independent draws from the mean-field posterior, of shape (draws, p)."""
        problem = self.problem.single("MeanField.sample")
        return problem.prior.draw((count("draws", draws), problem.p), rng, problem.d, self.theta)

    def __repr__(self) -> str:
        mean = np.array2string(self.mean, precision=4, threshold=8, edgeitems=2)
        return f"MeanField(mean={mean}, iterations={self.iterations}, residual={self.residual:.1e})"


def mean_field(
    problem: Problem, start: ArrayLike | None = None, tolerance: float = 1e-10, max_iterations: int = 2000
) -> MeanField:
    """Solves (2.7) for each response, to a residual of `tolerance` times the largest |mean| + sd."""
    field = np.ascontiguousarray(problem.field.T).reshape(-1, problem.p)
    # Forming X'X costs about as much as p / 50 products with X.
    gram = problem.gram.compact if 500 * len(field) > problem.p + 400 else problem.gram
    theta: Array = field
    if start is not None:
        theta = field + problem.coupling(columns("start", start, problem.p, "the problem").T)
    tolerance, max_iterations = number("tolerance", tolerance, 0), count("max_iterations", max_iterations)
    *rows, iterations, residual = solve(problem.prior, gram, problem.d, field, theta, tolerance, max_iterations)
    theta, mean, variance = (row.T.reshape(problem.field.shape) for row in rows)
    return MeanField(problem, theta, mean, variance, iterations, residual)


def solve(
    prior: Prior,
    gram: Gram,
    d: Array,
    field: Array,
    theta: Array,
    tolerance: float = 1e-10,
    max_iterations: int = 2000,
) -> tuple[Array, Array, Array, int, float]:
    """The fixed point for the split Sigma = diag(d) - A, with any d. Each row of `field` is a response.

    Returns theta, the means, the variances, the number of iterations and the residual.
    """
    u, target, out = tilt.cumulants(prior.table, d, theta)[1], np.empty_like(field), np.empty((4, field.size))
    arguments = prior.table, *tilt.rules(2), d, field, u, u.copy(), target, out
    length, state = 0.0, None
    for iteration in range(1, max_iterations + 1):
        previous = length
        residual, length = _iterate(*arguments, gram.times(u), previous, tolerance)
        if residual <= tolerance:
            return target, u, out[3].reshape(u.shape), iteration, residual
        if not math.isfinite(length):
            break
        if state is None and iteration > 1 and length > SLOW * previous:
            gram, theta, state = gram.compact, target.copy(), tilt.cumulants(prior.table, d, target)
        if state is not None:
            theta, state = _newton(prior, gram, d, field, theta, state)
            u[:] = state[1]
    raise NotConverged(
        f"the residual of (2.7) is {residual:.2g} after {iteration} iterations, above the tolerance {tolerance:g}. "
        "Check that the gram is positive semidefinite; then raise max_iterations, or scale and centre the columns"
    )


@compiled
def _iterate(
    table: Array,
    window: Array,
    short: Array,
    normal: Array,
    d: Array,
    field: Array,
    u: Array,
    before: Array,
    target: Array,
    out: Array,
    product: Array,
    previous: float,
    tolerance: float,
) -> tuple[float, float]:
    """Returns the relative residual of (2.7) at u, and its length. Unless that is small enough, moves u on."""
    for row in range(len(u)):
        for i in range(len(d)):
            target[row, i] = field[row, i] + d[i] * u[row, i] - product[row, i]
    tilt.moments(table, d, target.ravel(), d[:0], window, short, normal, out)
    mean, variance = out[2].reshape(u.shape), out[3].reshape(u.shape)
    residual = length = 0.0
    for row in range(len(u)):
        gap = size = spread = 0.0
        for i in range(len(d)):
            length += (mean[row, i] - u[row, i]) ** 2
            gap = max(gap, abs(mean[row, i] - u[row, i]))
            size, spread = max(size, abs(u[row, i])), max(spread, variance[row, i])
        residual = max(residual, gap / (size + math.sqrt(spread) + 1e-300))
    length = math.sqrt(length)
    if residual <= tolerance and math.isfinite(length):
        return residual, length
    # Chebyshev's momentum, for the rate just seen, halves the rate of the plain iteration on white noise.
    momentum = min(length / previous, SLOW) ** 2 if previous else 0.0
    for row in range(len(u)):
        for i in range(len(d)):
            before[row, i], u[row, i] = u[row, i], mean[row, i] + momentum * (mean[row, i] - before[row, i])
    return residual if math.isfinite(length) else np.inf, length


def _newton(prior: Prior, gram: Gram, d: Array, field: Array, theta: Array, state: Array) -> tuple[Array, Array]:
    """One damped Newton step in theta for each row."""

    def elbo(theta: Array, state: Array, product: Array) -> tuple[Array, Array]:
        terms = np.array([state[0], state[1] * (field - theta), state[1] * (d * state[1] - product) / 2])
        return terms.sum(axis=(0, 2)), 1e-14 * np.abs(terms).sum(axis=(0, 2))

    product = gram.times(state[1])
    gradient = field + d * state[1] - product - theta
    variance = np.maximum(state[2], 1e-12 / (d + 1 / prior.variance))
    step = respond(lambda rows: rows * d - gram.times(rows), variance, gradient, 1e-3)[0]
    value, rounding = elbo(theta, state, product)
    for _ in range(60):
        trial = tilt.cumulants(prior.table, d, theta + step)
        product = gram.times(trial[1])
        promised = np.abs(np.vecdot(gradient, trial[1] - state[1]))
        failed = ~(elbo(theta + step, trial, product)[0] - value >= 1e-4 * promised - rounding)
        if not failed.any():
            break
        step[failed] /= 2
    else:
        step[failed] *= 2
    return theta + step, trial
