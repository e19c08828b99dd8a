"""The mean-field posterior of Lemma 2.1: the product of tilts whose means u solve (2.7), u = psi'(c + A u)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.numerics import solver, tilt
from lowsnr.reference.numerics.inputs import Array, Seed, columns, count, number
from lowsnr.reference.numerics.tilt import Integrals
from lowsnr.reference.problem import Problem


def step(problem: Problem, u: Array) -> Integrals:
    """One iteration of (2.7). The new u is the mean of the result. Rows are responses."""
    theta = problem.field.T + problem.d * u - problem.gram.times(u)  # c + A u
    return tilt.integrals(problem.prior.table, problem.d, theta)


def elbo(problem: Problem, tilts: Integrals) -> Array:
    """The objective of (2.6) at a product Q of tilts: u'A u / 2 + c'u - sum KL(Q_i | mu_i)."""
    u = tilts.mean
    energy = np.vecdot(u, problem.d * u - problem.gram.times(u)) / 2 + np.vecdot(u, problem.field.T)
    psi = tilts.log_mass.sum(axis=-1) - problem.log_z_offset
    divergence = np.vecdot(u, tilts.theta) - psi
    return energy - divergence


@dataclass(frozen=True, eq=False)
class MeanField:
    """Arrays have the shape of the problem's field."""

    problem: Problem
    theta: Array
    """Coordinate i follows the prior's tilt by d_i and theta_i."""
    mean: Array
    variance: Array
    iterations: int
    residual: float

    @cached_property
    def elbo(self) -> float | Array:
        """It is at most log Z, the log of the integral of (2.2)."""
        return elbo(self.problem, self.problem.prior.integrals(self.problem.d, self.theta.T))

    @property
    def unique(self) -> bool:
        """True if this is certified to be the only solution. If not, it is a local maximum, and there may be others."""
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
    """Solves (2.7) for each response, to a residual of `tolerance` times the largest |mean| + sd.

    It repeats `step` while that contracts quickly, as Remark 2.3 says that it does at high temperature.
    Otherwise it climbs the `elbo` by Newton's method, which converges at any temperature.
    """
    first = None if start is None else columns("start", start, problem.p, "the problem").T
    tolerance, max_iterations = number("tolerance", tolerance, 0), count("max_iterations", max_iterations)
    found = solver.solve(problem, step, elbo, first, tolerance, max_iterations)
    return MeanField(problem, found.theta.T, found.mean.T, found.variance.T, found.iterations, found.residual)
