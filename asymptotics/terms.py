"""The terms that limits are stated in, for one problem, from the implementation under test."""

from typing import NamedTuple

from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.implementation import Tilt, current_implementation
from lowsnr.reference import Problem
from lowsnr.reference.numerics.inputs import Array


class AtTheField(NamedTuple):
    """The tilts at the field c itself, summed along a unit q. Each has a value for each response."""

    centre: Array
    """q'Psi'(c)."""
    upsilon: Array
    """upsilon_p of Definition 3.2."""


def at_the_field(problem: Problem, q: Array) -> AtTheField:
    tilt = current_implementation().tilt(problem.prior, problem.d, problem.field.T)
    return AtTheField(tilt.mean @ q, upsilon_of(tilt, q))


def upsilon_of(tilt: Tilt, q: Array) -> Array:
    """`Problem.upsilon`, for any implementation's tilts."""
    return tilt.variance @ q**2


def eigenvalue(setting: Setting, problem: Problem) -> float:
    """lambda_p, tempered as the problem is. Where A tends to 0, Theorem 3.1 has 0 in its place."""
    return float(problem.eigenvalue(setting.q)) if setting.coupled else 0.0
