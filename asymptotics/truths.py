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
    random_signs: bool = False

    @cached_property
    def law(self) -> Prior:  # type: ignore[override]
        period = math.lcm(len(self.values), len(self.weights))
        law = Prior.discrete(np.resize(self.values, period), np.resize(self.weights, period) ** 2)
        return Prior.mixture([(1, law), (1, law.scaled(-1))]) if self.random_signs else law

    def draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        signs = rng.choice([-1.0, 1.0], shape) if self.random_signs else np.ones(shape)
        return signs * np.resize(self.values, signs.shape[-1])
