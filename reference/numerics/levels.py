"""The level of an interval, and how accurately its tails are promised."""

from typing import NamedTuple

from scipy.special import ndtri

from lowsnr.reference.numerics.inputs import number

# A tail is right to a fifth of itself, but within these bounds. The first keeps a run under a million draws.
LEAST_ERROR, LARGEST_ERROR = 1e-4, 0.005


class Level(NamedTuple):
    level: float
    tail: float
    z: float
    """The normal critical value."""
    tolerance: float

    @staticmethod
    def of(level: float) -> "Level":
        level = number("level", level, 0, 1)
        tail = (1 - level) / 2
        return Level(level, tail, float(-ndtri(tail)), min(LARGEST_ERROR, max(tail / 5, LEAST_ERROR)))
