"""The limiting variances of Theorems 3.4 and 4.1, and the coverage that follows from them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from lowsnr.reference.numerics.errors import NotConverged, limit_size
from lowsnr.reference.numerics.inputs import Array, finite, number
from lowsnr.reference.prior import Prior, nondegenerate

TOLERANCE = 1e-12


def critical_value(level: float) -> float:
    return float(-ndtri((1 - number("level", level, 0, 1)) / 2))


@dataclass(frozen=True)
class Limits:
    upsilon: float
    posterior_variance: float
    """upsilon / (1 - gamma lambda upsilon): of q'beta under the posterior."""
    varsigma2: float
    """Of the posterior mean, given the true coefficients."""
    vartheta2: float
    """Of the bias (3.9), over the true coefficients."""
    tau2: float
    """Of q'(u - beta*), over both."""

    def coverage(self, level: float = 0.95) -> float:
        """(4.2), with its sign corrected."""
        return self._covers(level, self.posterior_variance)

    def naive_coverage(self, level: float = 0.95) -> float:
        return self._covers(level, self.upsilon)

    def _covers(self, level: float, variance: float) -> float:
        return float(2 * ndtr(critical_value(level) * math.sqrt(variance / self.tau2)) - 1)


class Smoothed(NamedTuple):
    phi1: Array
    phi2: Array
    variance: Array


def smoothed(prior: Prior, d: float, means: ArrayLike, noise: float) -> Smoothed:
    """E psi'(C), E psi''(C) and Var psi'(C) for C ~ N(mean, noise), as in Definition A.3, for each mean."""
    centres, sd = finite("means", means), math.sqrt(noise)
    step, previous = sd / 2, np.array(np.inf)
    while True:
        # The trapezoid rule, on one grid of fields that all the means share.
        reach = math.ceil(9 * sd / step)
        limit_size("the quadrature over the field", centres.size * reach + np.ptp(centres) / step, 3e7)
        index = np.rint(centres / step).astype(int)[..., None] + np.arange(-reach, reach + 1)
        _, mean, variance = prior.cumulants(d, step * np.arange(index.min(), index.max() + 1), 2)
        weights = np.exp(-((step * index - centres[..., None]) ** 2) / (2 * noise))
        weights /= weights.sum(axis=-1, keepdims=True)
        index -= index.min()
        phi1 = np.vecdot(weights, mean[index])
        values = np.array(
            [
                phi1,
                np.vecdot(weights, variance[index]),
                np.vecdot(weights, (mean[index] - phi1[..., None]) ** 2),
            ]
        )
        if np.abs(values - previous).max() <= 1e-8 * np.abs(values).max():  # Halving the step squares the error.
            return Smoothed(*values)
        step, previous = step / 2, values


def limits(prior: Prior, truth: Prior, d0: float, eigenvalue: float, gamma: float = 1.0) -> Limits:
    """The constants for coefficients drawn from `truth`. d0 and the eigenvalue of A are untempered.

    They are limits of the stated laws under Theorem 3.4's hypotheses, which include symmetry.
    """
    nondegenerate(prior)
    if not isinstance(truth, Prior):
        raise TypeError(f"truth must be a Prior, got {truth!r}")
    d0, eigenvalue, gamma = number("d0", d0, 0), number("eigenvalue", eigenvalue), number("gamma", gamma, 0)
    if eigenvalue > d0:
        raise ValueError(f"eigenvalue must be at most d0 = {d0}, as it is for every real design, got {eigenvalue}")
    upsilon, noise, bias, error = _averages(prior, truth, d0, gamma)
    shrink = 1 - gamma * eigenvalue * upsilon
    if shrink <= 0:
        raise ValueError(
            f"eigenvalue must be below 1 / (gamma upsilon) = {1 / (gamma * upsilon):.6g}, got {eigenvalue}"
        )
    cross = gamma**2 * eigenvalue * upsilon**2
    return Limits(upsilon, upsilon / shrink, (noise - cross) / shrink**2, bias / shrink**2, (error - cross) / shrink**2)


def _averages(prior: Prior, truth: Prior, d0: float, gamma: float) -> list[float]:
    """E psi''(C), E Var(psi'(C) | B), Var(E[psi'(C) | B] - B) and Var(psi'(C) - B), for C = gamma (d0 B + W)."""
    previous = np.array(np.inf)
    for level in range(10):
        b, weights = truth.rule(nodes=20 * 2**level)
        given = smoothed(prior, gamma * d0, gamma * d0 * b, gamma**2 * d0)
        offset = given.phi1 - b - weights @ (given.phi1 - b)
        values = np.array([given.phi2, given.variance, offset**2, given.variance + offset**2]) @ weights
        if truth.discrete_only or np.abs(values - previous).max() <= TOLERANCE * values.max():
            return values.tolist()
        previous = values
    raise NotConverged(f"the quadrature over the true law did not converge at d0 = {d0}, which is far from low SNR")
