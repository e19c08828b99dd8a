"""A law's distribution function, tabulated once so that it is cheap to compare with many normal limits."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from lowsnr.asymptotics.measurement import Measurement
from lowsnr.reference import Law
from lowsnr.reference.numerics.inputs import Array

# In sd. A normal law has 2e-9 outside it, and steps of 1/64 find the top of a smooth gap to a relative 2e-4.
GRID = np.linspace(-6, 6, 769)


class Normal(NamedTuple):
    """A normal law, or one for each response."""

    centre: Any
    variance: Any


@dataclass(frozen=True, eq=False)
class Table:
    points: Array
    values: Array
    before_jump: Array
    """Each atom is a point twice. This marks the one whose value is that just before it."""
    mean: float
    variance: float
    error: float

    @staticmethod
    def of(law: Law, further_error: float = 0.0) -> "Table":
        points = np.concatenate([law.mean + math.sqrt(law.variance) * GRID, law.atoms])
        values = law.cdf(points)
        if law.atoms.size:
            points, values = np.append(points, law.atoms), np.append(values, law.cdf(law.atoms, strict=True))
        before_jump = np.arange(len(points)) >= len(points) - law.atoms.size
        return Table(points, values, before_jump, law.mean, law.variance, law.error + further_error)

    def distance(self, centre: float, variance: float) -> float:
        """The KS distance from a normal law."""
        return float(np.abs(self.values - ndtr((self.points - centre) / math.sqrt(variance))).max())

    def measured(self, limit: Normal, bound: float) -> Measurement:
        centre, variance = (np.asarray(value).item() for value in limit)
        if_wrong = {
            "variance": lambda error: self.distance(centre, variance * (1 + error)),
            "centre": lambda error: self.distance(centre + error * math.sqrt(variance), variance),
        }
        return Measurement(self.distance(centre, variance), self.error, bound, if_wrong=if_wrong)
