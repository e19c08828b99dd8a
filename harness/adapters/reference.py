"""The reference implementation, behind the same contract as any other."""

from importlib.metadata import version

import numpy as np

from lowsnr import reference
from lowsnr.harness.contract import FAMILIES, SHRINKAGE, Prior, Problem
from lowsnr.harness.implementation import REFERENCE, Regression

DELOCALISED = 0.1  # The largest entry of a unit vector that spreads over a hundred coordinates or more.


class Reference:
    name = REFERENCE.name
    version = version("lowsnr")
    tolerance = REFERENCE.tolerance
    priors = FAMILIES + SHRINKAGE
    regime = REFERENCE.declared.regime

    def tilt(self, prior: Prior, d: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tilted = REFERENCE.tilt(native_prior(prior), d, theta)
        return tilted.mean, tilted.variance

    def mean_field(self, problem: Problem) -> np.ndarray:
        return REFERENCE.mean_field(_native(problem)).mean

    def sample(self, problem: Problem, draws: int, seed: int) -> np.ndarray:
        return REFERENCE.sample(_native(problem), draws, seed)

    def interval(self, problem: Problem, q: np.ndarray, level: float) -> tuple[float, float]:
        native = _native(problem)
        return REFERENCE.interval(native, q, level, formula=_under_theorem_3_4(native.problem, q))

    def limits(self, prior: Prior, truth: Prior, d0: float, eigenvalue: float) -> tuple[float, float, float]:
        found = REFERENCE.limits(native_prior(prior), native_prior(truth), d0, eigenvalue)
        return found.upsilon, found.varsigma2, found.tau2


def _under_theorem_3_4(problem: reference.Problem, q: np.ndarray) -> bool:
    """There the formula is nearer to the exact interval than the default, which promises each tail only to 0.005."""
    q = q / np.linalg.norm(q)
    image = problem.coupling(q)
    eigenvalue = q @ image
    on_eigenvector = eigenvalue != 0 and np.allclose(image / eigenvalue, q)
    if not on_eigenvector or np.abs(q).max() > DELOCALISED:
        return False
    return np.allclose(problem.d, problem.d[0]) and problem.prior.symmetric and problem.temperature < 1


def native_prior(prior: Prior) -> reference.Prior:
    return reference.Prior.from_parameters(map(vars, prior.components))


def _native(problem: Problem) -> Regression:
    return Regression(problem.X, problem.y, problem.sigma2, native_prior(problem.prior))
