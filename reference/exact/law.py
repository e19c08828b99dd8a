"""What the exact routes return."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtr

from lowsnr.reference.numerics.inputs import Array, number, real

ROUNDING = 1e-14  # Of a sum of order 1, with room for its length.
SLOPE_STEP = 1e-5  # In sd. A central difference then loses as little to curvature as to rounding.


class Moments(NamedTuple):
    mean: Array
    covariance: Array
    log_z: float


@dataclass(frozen=True, eq=False)
class Law:
    """A law on the line: atoms, and a continuous part given by its share of the distribution function."""

    mean: float
    variance: float
    error: float
    """An estimate of the largest error of `cdf`."""
    method: str
    log_z: float = field(default=math.nan, repr=False)
    """The log of the integral of (2.2)."""
    continuous: Callable[[Array], Array] | None = field(default=None, repr=False)
    atoms: Array = field(default_factory=lambda: np.empty(0), repr=False)
    """In increasing order."""
    masses: Array = field(default_factory=lambda: np.empty(0), repr=False)

    @staticmethod
    def normal(mean: float | Array, variance: float | Array) -> "Law":
        mean, variance = float(mean), float(variance)
        return Law(mean, variance, 0.0, "normal", continuous=Normals(*np.array([[1], [mean], [variance**0.5]])))

    def cdf(self, x: ArrayLike, strict: bool = False) -> Array:
        """P(T <= x), or P(T < x) if strict. An x within rounding of an atom counts as that atom."""
        points = real("x", x)
        slack = 1e-12 * np.abs(self.atoms).max(initial=0)
        index = np.searchsorted(self.atoms, points - slack if strict else points + slack, "left" if strict else "right")
        total = np.append(0, np.cumsum(self.masses))[index]
        if self.continuous:
            total = total + self.continuous(points.ravel()).reshape(points.shape)
        return np.where(np.isnan(points), np.nan, np.clip(total, 0, 1))[()]

    def pdf(self, x: ArrayLike) -> Array:
        """The density of the continuous part, which integrates to 1 less the atoms' `masses`."""
        points = real("x", x)
        if not self.continuous:
            return np.where(np.isnan(points), np.nan, 0.0)[()]
        density = getattr(self.continuous, "density", self._slope)(points.ravel()).reshape(points.shape)
        return np.where(np.isnan(points), np.nan, np.maximum(density, 0))[()]

    def _slope(self, x: Array) -> Array:
        """For a continuous part that has no `density` of its own."""
        assert self.continuous
        step = SLOPE_STEP * math.sqrt(self.variance)
        return (self.continuous(x + step) - self.continuous(x - step)) / (2 * step)

    def ppf(self, probability: ArrayLike) -> Any:
        """The least x with P(T <= x) >= probability, which is strictly between 0 and 1."""
        levels = real("probability", probability)
        at_atoms = self.cdf(self.atoms)
        found = [self._quantile(number("probability", level, 0, 1), at_atoms) for level in levels.ravel().tolist()]
        return np.reshape(found, levels.shape) if levels.ndim else found[0]

    quantile = ppf

    def _quantile(self, probability: float, at_atoms: Array) -> float:
        at = int(np.searchsorted(at_atoms, probability))
        if at < len(self.atoms) and self.cdf(self.atoms[at], strict=True) <= probability:
            return float(self.atoms[at])
        if not self.continuous:
            return float(self.atoms[min(at, len(self.atoms) - 1)])
        reach = 2 * math.sqrt(self.variance / min(probability, 1 - probability))  # By Chebyshev's inequality.
        return brentq(lambda x: self.cdf(x) - probability, self.mean - reach, self.mean + reach, xtol=1e-13 * reach)

    def distance(self, other: "Law") -> float:
        """The Kolmogorov-Smirnov distance, on a grid of 1/64 sd and at both sides of every atom."""
        grids = [law.mean + math.sqrt(law.variance) * np.linspace(-6, 6, 769) for law in (self, other)]
        jumps = np.concatenate([self.atoms, other.atoms])
        points = np.concatenate([*grids, jumps])
        gaps = np.abs(self.cdf(points) - other.cdf(points))
        nearby = points[gaps.argmax()] + math.sqrt(min(self.variance, other.variance)) * np.linspace(-1, 1, 65) / 64
        polished = np.abs(self.cdf(nearby) - other.cdf(nearby)).max()
        return float(
            np.abs(self.cdf(jumps, strict=True) - other.cdf(jumps, strict=True)).max(initial=max(gaps.max(), polished))
        )


@dataclass(frozen=True, eq=False)
class Normals:
    """The distribution function of a weighted sum of normal laws."""

    weights: Array
    means: Array
    sds: Array

    def __call__(self, x: Array) -> Array:
        return np.concatenate([ndtr(z) @ self.weights for z in self._scores(x)])

    def density(self, x: Array) -> Array:
        heights = self.weights / (self.sds * math.sqrt(2 * math.pi))
        return np.concatenate([np.exp(-z * z / 2) @ heights for z in self._scores(x)])

    def _scores(self, x: Array) -> Iterator[Array]:
        for chunk in np.array_split(x, 1 + x.size * self.means.size // 2**20):
            yield (chunk[:, None] - self.means) / self.sds


def merged(points: Array, masses: Array) -> tuple[Array, Array]:
    """Sorted atoms, with those that differ by rounding joined."""
    if not points.size:
        return points, masses
    order = np.argsort(points)
    points = points[order]
    starts = np.flatnonzero(np.diff(points, prepend=-np.inf) > 1e-13 * np.abs(points).max())
    return points[starts], np.add.reduceat(masses[order], starts)
