"""The true coefficients beta*, as a family over p."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowsnr.asymptotics.hypotheses import Hypotheses, Hypothesis
from lowsnr.reference import Prior
from lowsnr.reference.numerics.inputs import Array

Shape = int | tuple[int, ...]


class Truth(ABC):
    law: Prior
    """The limit of the coefficients' empirical law, which the theorems' constants average over."""

    @abstractmethod
    def draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        """beta*, along the last axis."""

    @property
    def broken(self) -> Hypotheses:
        return frozenset() if self.law.symmetric else frozenset({Hypothesis.SYMMETRIC_TRUTH})


@dataclass(frozen=True)
class Independent(Truth):
    """Example 3.1: independent draws from one law."""

    law: Prior

    def draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.law.draw(shape, rng)


@dataclass(frozen=True)
class Tied(Truth):
    """A fixed beta* that repeats `values`, beside a direction that repeats `weights`.

    Theorem 3.1 averages over beta*_i with the weights q_i^2, so its law is not that of the values alone.
    """

    values: tuple[float, ...]
    weights: tuple[float, ...]

    @cached_property
    def law(self) -> Prior:  # type: ignore[override]
        return Prior.discrete(np.resize(self.values, self._period), np.resize(self.weights, self._period) ** 2)

    @property
    def _period(self) -> int:
        return math.lcm(len(self.values), len(self.weights))

    def draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return np.broadcast_to(self._vector(np.atleast_1d(shape)[-1]), shape)

    def _vector(self, p: int) -> Array:
        return np.resize(self.values, p)


@dataclass(frozen=True)
class Leaning(Tied):
    """Like a typical draw from a symmetric law, but without its sampling error.

    The values change sign from one period to the next, so that they cancel. Only the first sqrt(p) do not: they have
    the sign of q_i. So sum q_i g(beta*_i) is of order 1 for an odd g, as it is for independent signs.
    """

    @cached_property
    def law(self) -> Prior:  # type: ignore[override]
        unsigned = Tied(self.values, self.weights).law
        return Prior.mixture([(1, unsigned), (1, unsigned.scaled(-1))])

    def _vector(self, p: int) -> Array:
        index = np.arange(p)
        signs = np.where(index < math.sqrt(p), np.sign(np.resize(self.weights, p)), (-1.0) ** (index // self._period))
        return signs * np.resize(self.values, p)
