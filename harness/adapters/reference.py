"""The reference implementation, behind the same contract as any other."""

import numpy as np

from lowsnr import reference
from lowsnr.harness.contract import Component, Prior, Problem


class Reference:
    name = "lowsnr.reference"
    tolerance = 1e-8

    def tilt(self, prior: Prior, d: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tilted = native_prior(prior).tilt(d, theta)
        return tilted.mean, tilted.variance

    def mean_field(self, problem: Problem) -> np.ndarray:
        return reference.mean_field(_native(problem)).mean

    def sample(self, problem: Problem, draws: int, seed: int) -> np.ndarray:
        return reference.sample(_native(problem), draws, seed)

    def interval(self, problem: Problem, q: np.ndarray, level: float) -> tuple[object, object]:
        found = reference.credible_interval(_native(problem), q, level, method="clt")
        return found.low, found.high

    def limits(self, prior: Prior, truth: Prior, d0: float, eigenvalue: float) -> tuple[float, float, float]:
        found = reference.limits(native_prior(prior), native_prior(truth), d0, eigenvalue)
        return found.upsilon, found.varsigma2, found.tau2


def native_prior(prior: Prior) -> reference.Prior:
    return reference.Prior.mixture((part.weight, _part(part)) for part in prior.components)


def _part(part: Component) -> reference.Prior:
    if part.kind == "atom":
        return reference.Prior.discrete([part.at])
    if part.kind == "uniform":
        return reference.Prior.uniform(part.low, part.high)
    return reference.Prior.normal(part.mean, part.sd, part.low, part.high)


def _native(problem: Problem) -> reference.Problem:
    return reference.Problem.from_data(problem.X, problem.y, native_prior(problem.prior), problem.sigma2)
