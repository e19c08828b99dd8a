"""The limiting variances of Theorems 3.4 and 4.1, and the coverage (4.2) that follows from them.

B is a true coefficient, W is N(0, d0), and C = gamma (d0 B + W) is its field. The paper has gamma = 1.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from lowsnr.reference.numerics import averages
from lowsnr.reference.numerics.inputs import Array, number
from lowsnr.reference.numerics.levels import Level
from lowsnr.reference.prior import Prior, nondegenerate


def critical_value(level: float) -> float:
    return Level.of(level).z


class Smoothed(NamedTuple):
    phi1: Array
    phi2: Array
    variance: Array


def smoothed(prior: Prior, d: float, means: ArrayLike, noise: float) -> Smoothed:
    """Definition A.3: E psi'(C) and E psi''(C), and also Var psi'(C), for C ~ N(mean, noise) and each mean."""
    return Smoothed(*averages.over_normal_fields(prior, d, means, noise))


@dataclass(frozen=True)
class Limits:
    upsilon: float
    posterior_variance: float
    """Of q'beta under the posterior."""
    varsigma2: float
    """Of the posterior mean, given the true coefficients."""
    vartheta2: float
    """Of the bias (3.9), over the true coefficients."""
    tau2: float
    """Of q'(u - beta*), over both."""

    def coverage(self, level: float = 0.95) -> float:
        """(4.2), with its sign corrected."""
        return float(2 * ndtr(critical_value(level) * math.sqrt(self.posterior_variance / self.tau2)) - 1)

    def naive_coverage(self, level: float = 0.95) -> float:
        return float(2 * ndtr(critical_value(level) * math.sqrt(self.upsilon / self.tau2)) - 1)


def limits(prior: Prior, truth: Prior, d0: float, eigenvalue: float, gamma: float = 1.0) -> Limits:
    """The constants for B drawn from `truth`. d0 and the eigenvalue lambda of A are untempered.

    They are limits of the stated laws under Theorem 3.4's hypotheses, which include symmetry.
    """
    nondegenerate(prior)
    if not isinstance(truth, Prior):
        raise TypeError(f"truth must be a Prior, got {truth!r}")
    d0, eigenvalue, gamma = number("d0", d0, 0), number("eigenvalue", eigenvalue), number("gamma", gamma, 0)
    if eigenvalue > d0:
        raise ValueError(f"eigenvalue must be at most d0 = {d0}, as it is for every real design, got {eigenvalue}")

    def expectations(b: Array, weights: Array) -> Array:
        """E psi''(C), E Var(psi'(C) | B), Var(E[psi'(C) | B] - B) and Var(psi'(C) - B), over the values b of B."""
        given = smoothed(prior, gamma * d0, gamma * d0 * b, gamma**2 * d0)
        offset = given.phi1 - b - weights @ (given.phi1 - b)
        return np.array([given.phi2, given.variance, offset**2, given.variance + offset**2]) @ weights

    upsilon, noise, bias, error = averages.over_law(truth, expectations).tolist()
    shrink = 1 - gamma * eigenvalue * upsilon
    if shrink <= 0:
        raise ValueError(f"eigenvalue must be below 1 / (gamma upsilon) = {1 / gamma / upsilon:.6g}, got {eigenvalue}")
    varsigma2 = (noise - gamma**2 * eigenvalue * upsilon**2) / shrink**2
    vartheta2 = bias / shrink**2
    tau2 = (error - gamma**2 * eigenvalue * upsilon**2) / shrink**2
    return Limits(upsilon, upsilon / shrink, varsigma2, vartheta2, tau2)
