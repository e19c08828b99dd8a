"""A design of any low rank, with uneven eigenvectors and unequal columns."""

from dataclasses import dataclass

import numpy as np

from lowsnr.asymptotics.designs import Design, Spectrum
from lowsnr.asymptotics.directions import Direction
from lowsnr.reference import LowRank
from lowsnr.reference import designs as matrices
from lowsnr.reference.numerics.inputs import Array

PERIODS_IN_THE_LIMIT = 840  # Overlaps are taken at this many periods. Every period up to 8 divides it.
ROUNDING = 1e-6  # Of a residual, which is the square root of a difference.


@dataclass(frozen=True, eq=False)
class _Scaled(matrices.Design):
    """Its `root` is that of the gram with each row and column divided by its scale."""

    scales: Array

    def field(self, beta: Array, noise: Array) -> Array:
        assert isinstance(self.root, LowRank)
        return self.gram.times(beta) + self.scales * self.root.times(noise)


@dataclass(frozen=True)
class Patterned(Design):
    """A is V diag(eigenvalues) V' without its diagonal. V is the repeated patterns, made orthonormal in their order.

    So the first pattern is an eigenvector, up to a residual of order 1 / p.
    """

    patterns: tuple[tuple[float, ...], ...]
    eigenvalues: tuple[float, ...]
    excess: tuple[float, ...] = (0.0,)
    """Repeated too, and d_i is d0 (1 + excess_i p^-decay)."""
    decay: float = 0.5
    """At 1/2, sum (d_i - d0)^2 is of order 1, as Assumption 2.3 allows. Above it, the sum vanishes."""

    def period(self, p: int) -> int:
        return min(self._period, p)

    @property
    def _period(self) -> int:
        return int(np.lcm.reduce([len(pattern) for pattern in (*self.patterns, self.excess)]))

    def vectors(self, p: int) -> Array:
        return np.linalg.qr(np.column_stack([np.resize(pattern, p) for pattern in self.patterns])).Q

    def build(self, p: int, sigma2: float, rng: np.random.Generator) -> matrices.Design:
        d0, vectors, eigenvalues = self.d0(sigma2), self.vectors(p), np.array(self.eigenvalues)
        d = d0 * (1 + np.resize(self.excess, p) * p**-self.decay)
        base = d + vectors**2 @ eigenvalues
        if base.min() <= 0:
            raise ValueError(f"the eigenvalues {self.eigenvalues} are too far below 0 for d0 = {d0:g} at p = {p}")
        scales = np.sqrt(base)
        basis, triangle = np.linalg.qr(vectors / scales[:, None])
        strengths, rotation = np.linalg.eigh(triangle * eigenvalues @ triangle.T)
        if strengths.max() > 1:
            raise ValueError(f"no real design has the eigenvalues {self.eigenvalues} with d0 = {d0:g} at p = {p}")
        root = LowRank(1.0, basis @ rotation, 1 - np.sqrt(1 - strengths))
        return _Scaled(LowRank(base, vectors, eigenvalues), d0, root, scales)

    def spectrum(self, direction: Direction, sigma2: float) -> Spectrum:
        p = PERIODS_IN_THE_LIMIT * self._period
        shares = (direction.limit(p) @ self.vectors(p)) ** 2
        found = Spectrum.of(zip(self.eigenvalues, shares, strict=True))
        return found._replace(residual=0.0) if found.residual < ROUNDING else found
