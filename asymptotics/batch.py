"""Many data sets on one design, all solved at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowsnr.asymptotics.posterior import exact
from lowsnr.asymptotics.setting import Setting, law
from lowsnr.reference import MeanField, Problem, mean_field
from lowsnr.reference.designs import Design
from lowsnr.reference.numerics.inputs import Array


@dataclass(frozen=True)
class Batch:
    setting: Setting
    design: Design
    beta: Array
    """One vector that all the data sets share, or a row for each."""
    noise: Array

    @staticmethod
    def draw(setting: Setting, rng: np.random.Generator, coefficients: Callable[[tuple[int, int]], Array]) -> "Batch":
        """`coefficients` takes the shape of the noise, and gives beta*."""
        rows = (setting.data_sets or 1) * int(np.clip(128 // setting.p, 1, 8))
        design, noise = setting.build(rng), rng.standard_normal((rows, setting.p))
        return Batch(setting, design, coefficients(noise.shape), noise)

    @cached_property
    def problem(self) -> Problem:
        return self.design.problem(
            law(self.setting.prior), self.design.field(self.beta, self.noise), self.setting.gamma
        )

    @cached_property
    def fit(self) -> MeanField:
        return mean_field(self.problem, tolerance=1e-3 / self.setting.p)

    @cached_property
    def estimates(self) -> Array:
        """q'u."""
        return self.setting.q @ self.fit.mean

    @cached_property
    def upsilons(self) -> Array:
        return self.problem.prior.cumulants(self.problem.d, self.problem.field.T, 2)[2] @ self.setting.q**2

    def bayes(self, rng: np.random.Generator) -> tuple[Array, float]:
        """The posterior mean delta of each data set, and the KS distance that its error could cause.

        It is q'u plus the first correction: half of each third cumulant times the variance of (A beta)_i.
        Its error is measured on the first data set, against the exact law.
        """
        problem, setting = self.problem, self.setting
        _, _, second, third = problem.prior.cumulants(problem.d, self.fit.theta.T, 3)
        variance = second.mean(axis=1)
        weights = setting.q * problem.gram.compact.squares(np.ones(setting.p))
        shrink = 1 - setting.gamma * setting.spectrum[0] * variance
        means = self.estimates + third @ weights * variance / (2 * shrink**2)
        first = Problem.from_statistics(problem.gram, problem.field[:, 0], problem.prior)
        return means, abs(exact(setting, first, rng).mean - means[0]) / math.sqrt(
            2 * math.pi * setting.limits.varsigma2
        )
