"""The true coefficients beta*, as a family over p."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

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
