"""Moments of functions of the field c ~ N(Sigma beta*, Sigma), by quadrature, for the lemmas of Appendix A.2."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial

from lowsnr.reference import Prior
from lowsnr.reference.constants import Smoothed, smoothed
from lowsnr.reference.numerics.inputs import Array

# The trapezoid rule for a standard normal. Under a prior on [-1, 1], psi is analytic within pi / 2 of the
# real line, so for a field of sd at most 3 the rule's error is of order exp(-pi^2 / 0.3), or 5e-15.
NODES = np.linspace(-12, 12, 241)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()

ACCURACY = 1e-10
"""What a quadrature of a quantity of order 1 is held to: ten times the accuracy of the reference's tilts."""

MAX_CORRELATION = 0.5  # Mehler's series then leaves out at most 2^-40 of a covariance.
ORDERS = np.arange(1, 41)
HERMITE = hermevander(NODES, ORDERS[-1])[:, 1:] * WEIGHTS[:, None] / np.sqrt(factorial(ORDERS))


@dataclass(frozen=True, eq=False)
class Blocks:
    """A design and true coefficients whose coordinates come in blocks of equal ones, so that p can be huge.

    A vector has one entry for each block. With one coordinate in each, this is any design.
    """

    prior: Prior
    d0: float
    counts: Array
    coupling: Array
    """Entry [k, l] is A_ij for two different coordinates, one in block k and one in block l."""
    d: Array
    beta: Array

    @staticmethod
    def equicorrelated(
        prior: Prior, p: float, eigenvalue: float, beta: Sequence[float], d0: float = 1.0, excess: float = 0.0
    ) -> "Blocks":
        """The planted design with d_i = d0 + excess. Each value in `beta` has an equal share of the coordinates."""
        k = len(beta)
        coupling = np.full((k, k), eigenvalue / (p - 1))
        return Blocks(prior, d0, np.full(k, p / k), coupling, np.full(k, d0 + excess), np.array(beta, float))

    @property
    def p(self) -> float:
        return float(self.counts.sum())

    def total(self, values: Array) -> float:
        """The sum over all p coordinates."""
        return float(self.counts @ values)

    def couple(self, vector: Array) -> Array:
        """A times a vector."""
        return self.coupling @ (self.counts * vector) - self.coupling.diagonal() * vector

    @property
    def alpha(self) -> float:
        return float(np.max(self.coupling**2 @ self.counts - self.coupling.diagonal() ** 2))

    @property
    def e1(self) -> float:
        return self.total((self.d - self.d0) ** 2)

    @property
    def gram_norm(self) -> float:
        within, root = self.d + self.coupling.diagonal(), np.sqrt(self.counts)
        between = np.linalg.eigvalsh(np.diag(within) - np.outer(root, root) * self.coupling)
        return float(within[self.counts > 1].max(initial=between[-1]))

    @cached_property
    def surrogate(self) -> Smoothed:
        """E psi_0'(c*), E psi_0''(c*) and Var psi_0'(c*), for the independent fields of Definition A.2."""
        return smoothed(self.prior, self.d0, self.d0 * self.beta - self.couple(self.beta), self.d0)

    @cached_property
    def _derivatives(self) -> Array:
        centres = self.d * self.beta - self.couple(self.beta)
        return self.prior.cumulants(self.d[:, None], centres[:, None] + np.outer(np.sqrt(self.d), NODES), 2)

    def mean(self, a: int) -> Array:
        """The mean of the a-th derivative of psi_j at c_j."""
        return self._derivatives[a] @ WEIGHTS

    def variance(self, a: int, gamma: Array) -> float:
        """The variance of sum_j gamma_j psi_j^(a)(c_j), with the covariances from Mehler's series."""
        correlation = -self.coupling / np.sqrt(np.outer(self.d, self.d))
        if np.abs(correlation).max() > MAX_CORRELATION:
            raise ValueError(f"the fields' correlations must be at most {MAX_CORRELATION}, got {correlation}")
        terms = gamma[:, None] * (self._derivatives[a] - self.mean(a)[:, None])
        series = terms @ HERMITE
        covariance = np.sum(series[:, None] * series * correlation[..., None] ** ORDERS, axis=-1)
        pairs = np.outer(self.counts, self.counts) - np.diag(self.counts)
        return self.total(terms**2 @ WEIGHTS) + float(np.sum(pairs * covariance))

    def square(self, a: int, gamma: Array, u: float = 0.0) -> float:
        """The second moment of sum_j gamma_j (psi_j^(a)(c_j) - u)."""
        return self.variance(a, gamma) + self.total(gamma * (self.mean(a) - u)) ** 2
