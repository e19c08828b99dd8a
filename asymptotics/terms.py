"""The terms that limits are stated in, for one problem, from the implementation under test."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lowsnr.asymptotics.providers import provider
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import require
from lowsnr.harness.implementation import REFERENCE, Solution, Tilt
from lowsnr.reference import Problem
from lowsnr.reference.numerics.inputs import Array

AGREEMENT = 1e-10  # Between two sums of the same tilts: ten times the tilts' accuracy.


class AtTheField(NamedTuple):
    """The tilts at the field c itself, summed along a unit q. Each has a value for each response."""

    centre: Array
    """q'Psi'(c)."""
    upsilon: Array
    """upsilon_p of Definition 3.2."""


def at_the_field(problem: Problem, q: Array) -> AtTheField:
    tilt = provider("tilt").tilt(problem.prior, problem.d, problem.field.T)
    return AtTheField(tilt.mean @ q, upsilon_of(tilt, q))


def upsilon_of(tilt: Tilt, q: Array) -> Array:
    """`Problem.upsilon`, for any implementation's tilts."""
    return tilt.variance @ q**2


def eigenvalue(setting: Setting, problem: Problem) -> float:
    """lambda_p, tempered as the problem is. Where A tends to 0, Theorem 3.1 has 0 in its place."""
    return float(problem.eigenvalue(setting.q)) if setting.coupled else 0.0


@dataclass(frozen=True, eq=False)
class Terms:
    """Each has a value for each response, and is found only if a limit asks for it."""

    setting: Setting
    problem: Problem

    @cached_property
    def fit(self) -> Solution:
        return provider("mean_field").mean_field(self.problem)

    @cached_property
    def estimate(self) -> Array:
        """q'u."""
        return self.setting.q @ self.fit.mean

    @cached_property
    def _at_the_field(self) -> AtTheField:
        found = at_the_field(self.problem, self.setting.q)
        if provider("tilt") is REFERENCE:  # Its intervals use its own upsilon_p, so a theorem vouches for that too.
            own = self.problem.upsilon(self.setting.q)
            agree = np.allclose(own, found.upsilon, rtol=AGREEMENT, atol=0)
            require(agree, f"Problem.upsilon is {own}, and the sum of Definition 3.2 is {found.upsilon}")
        return found

    @property
    def uncorrected(self) -> Array:
        """q'Psi'(c)."""
        return self._at_the_field.centre

    @property
    def upsilon(self) -> Array:
        """upsilon_p."""
        return self._at_the_field.upsilon

    @cached_property
    def eigenvalue(self) -> float:
        return eigenvalue(self.setting, self.problem)

    @property
    def shrink(self) -> Array:
        """1 - lambda_p upsilon_p."""
        return 1 - self.eigenvalue * self.upsilon
