"""Posteriors with two modes that single-site Gibbs does not cross. Enumeration gives the mass of each.

Each problem has two sets of coefficients that explain the data about as well. The response is moved along the
difference of their fits until the first has the mass that was asked for.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

from lowsnr.conformance import designs
from lowsnr.conformance.cases import Case, Modes
from lowsnr.conformance.priors import PRIORS, slabs
from lowsnr.harness.contract import MULTIMODAL
from lowsnr.reference import Prior, projection

RARE = 2**-13  # About 1e-4. Gibbs changes mode through a state with one more effect, which costs this factor.
SPARSE = {
    "spike-normal": slabs(1 - RARE, (RARE, 1.25)),
    "normal-mixture": slabs(1 - 2 * RARE, (RARE, 0.5), (RARE, 1.5)),
    "mixture": Prior.mixture([(1 - RARE, Prior.normal(0, 2**-8)), (RARE, Prior.normal(0.25, 1))]),
}
MULTIMODAL_PRIORS = {"ising": PRIORS["ising"].symmetric, "discrete": PRIORS["discrete"].symmetric} | SPARSE

BARRIER = 400.0  # d_i times the square of an effect. Dropping the effect costs a factor of exp(-200).
CANCELLING_BARRIER = 2500.0  # Opposite effects on near-copies leave a fiftieth of this, which pays for two effects.
STEPS = (-1.0, 2.0)  # Of the response, from midway between the modes. The first mode's own fit is at 0.5.
HEAVIER = (0.72, 0.85)  # The range of the heavier mode's mass: far from the half that counting starts would give.


def near_copies(prior: Prior, n: int, p: int, rng: Generator) -> Case:
    X, (absent, present) = _with_copy(n, p, rng), _two_values(prior)
    return _balanced("either of two near-copies", X, prior, [present, absent], [absent, present], BARRIER, rng)


def total(prior: Prior, n: int, p: int, rng: Generator) -> Case:
    X, (absent, present) = designs.standardised(rng.standard_normal((n, p))), _two_values(prior)
    X[:, 2] = X[:, 0] + X[:, 1] + 0.25 * X[:, 2]
    parts, whole = [present, present, absent], [absent, absent, present]
    return _balanced("two columns or their total", X, prior, parts, whole, BARRIER, rng)


def cancelling(prior: Prior, n: int, p: int, rng: Generator) -> Case:
    """For a sparse prior."""
    return _balanced(
        "effects that cancel, or none", _with_copy(n, p, rng), prior, [1, -1], [0, 0], CANCELLING_BARRIER, rng
    )


def _with_copy(n: int, p: int, rng: Generator) -> np.ndarray:
    X = designs.standardised(rng.standard_normal((n, p)))
    X[:, 1] = designs.with_correlation(X[:, 0], designs.MOST_CORRELATED, rng)
    return X


def _two_values(prior: Prior) -> tuple[float, float]:
    """A coefficient without an effect and with one, or the top two atoms."""
    absent, present = np.sort(prior.atoms)[-2:] if prior.discrete_only else (0.0, 1.0)
    return absent, present


def _balanced(
    name: str, X: np.ndarray, prior: Prior, first: list[float], second: list[float], barrier: float, rng: Generator
) -> Case:
    """The two modes give the values of the leading coefficients. The columns are then shuffled."""
    (n, p), (absent, present) = X.shape, _two_values(prior)
    order = rng.permutation(p)
    X = X[:, order]
    one, other = (np.r_[mode, np.full(p - len(mode), absent)][order] for mode in (first, second))
    sigma2 = float(f"{n * (present - absent) ** 2 / barrier:.3g}")
    q, middle = one - other, (one + other) / 2
    noise = np.sqrt(sigma2) * rng.standard_normal(n)
    noise -= X @ np.linalg.lstsq(X, noise)[0]  # No noise along the columns leaves no room for a third mode.

    def moved(step: float) -> Case:
        return Case(X, X @ (middle + step * q) + noise, sigma2, prior, name, MULTIMODAL, start=one, unique=False)

    def share(step: float) -> float:
        return 1 - float(projection(moved(step).exact, q).cdf(q @ middle))

    heavier = rng.uniform(*HEAVIER)
    wanted = rng.choice([heavier, 1 - heavier])
    step = brentq(lambda step: share(step) - wanted, *STEPS, xtol=1e-4)
    return replace(moved(step), modes=Modes(q, q @ middle, share(step)))
