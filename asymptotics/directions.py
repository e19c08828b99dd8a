"""The direction q of the projection q'beta, as a family over p."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lowsnr.asymptotics.hypotheses import Hypotheses, Hypothesis
from lowsnr.reference.numerics.inputs import Array


class Shares(NamedTuple):
    """The limits of (q'v)^2 for the two eigenvectors v that the low-rank designs have."""

    flat: float = 0.0
    contrast: float = 0.0


class Direction(ABC):
    shares: Shares
    broken: Hypotheses
    """The hypotheses that it breaks on any design."""

    @abstractmethod
    def weights(self, p: int) -> Array:
        """A vector along q, of any norm."""

    def unit(self, p: int) -> Array:
        weights = self.weights(p)
        return weights / np.linalg.norm(weights)

    def limit(self, p: int) -> Array:
        """q without any part whose length vanishes as p grows."""
        return self.unit(p)

    def rate(self, p: int) -> float:
        """The order of that part's length, which is that of |Aq - lambda q| in (3.5)."""
        return 0.0


@dataclass(frozen=True)
class Pattern(Direction):
    """A direction given by a formula in the indexes 0 to p - 1."""

    formula: Callable[[Array], Array]
    shares: Shares = field(default=Shares())
    broken: Hypotheses = frozenset()

    def weights(self, p: int) -> Array:
        return self.formula(np.arange(p))


@dataclass(frozen=True)
class Periodic(Direction):
    """A pattern, repeated. Its first `flips` p^growth entries change sign, so that an eigenvector becomes approximate.

    The sizes of the entries stay as they are, so a lattice prior still gives a lattice law.
    """

    pattern: tuple[float, ...]
    flips: int = 0
    growth: float = 0.0
    broken = frozenset()

    @property
    def shares(self) -> Shares:  # type: ignore[override]
        return Shares(flat=float(np.mean(self.pattern) ** 2 / np.mean(np.square(self.pattern))))

    def weights(self, p: int) -> Array:
        weights = np.resize(np.array(self.pattern, float), p)
        weights[: round(self.flips * p**self.growth)] *= -1
        return weights

    def limit(self, p: int) -> Array:
        return Periodic(self.pattern).unit(p)

    def rate(self, p: int) -> float:
        flipped = self.weights(p)[: round(self.flips * p**self.growth)]
        return float(np.linalg.norm(flipped / self.pattern[0])) * p**-0.5


def _flat(i: Array) -> Array:
    return np.ones(len(i))


def _half(i: Array) -> Array:
    return np.where(i < len(i) // 2, 1.0, 0.0)


def _contrast(i: Array) -> Array:
    return 2 * _half(i) - 1


def _alternating(i: Array) -> Array:
    return (-1.0) ** i


def _uneven(i: Array) -> Array:
    return np.resize([1.0, -1.0, 2.0, -2.0], len(i))


def _single(i: Array) -> Array:
    return np.where(i == 0, 1.0, 0.0)


FLAT = Pattern(_flat, Shares(flat=1.0))
CONTRAST = Pattern(_contrast, Shares(contrast=1.0))
ALTERNATING = Pattern(_alternating)
UNEVEN = Pattern(_uneven)
HALF = Pattern(_half, Shares(flat=0.5, contrast=0.5))
SINGLE = Pattern(_single, broken=frozenset({Hypothesis.DELOCALISED}))
