"""Experiments on the exact posterior of one simulated data set."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from lowsnr.asymptotics import names
from lowsnr.asymptotics.measurement import Measurement
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.terms import at_the_field, eigenvalue
from lowsnr.harness.implementation import current_implementation
from lowsnr.reference import Law, LowRank, Problem, projection
from lowsnr.reference.numerics.inputs import Array

# Over p, the error allowed in an exact law. The smallest distances, under smooth symmetric priors, fall as 1 / p.
# The dense route is by Monte Carlo, so it is asked for less.
LOW_RANK_TOLERANCE = 1e-4
DENSE_TOLERANCE = 0.02

# An average over data sets takes as many as fit in this many coefficients, which cost less than one exact law.
COEFFICIENTS = 2**16
MAX_DATA_SETS_FOR_A_CENTRE = 256
MAX_DATA_SETS_FOR_UPSILON = 64

TILT_ERROR = 1e-11  # The accuracy of the reference's tilts.
SOLVER_ERROR = 1e-9  # In q'u: ten times the solver's residual.
ELBO_ERROR = 1e-13  # Rounding, for each coordinate.
LOG_Z_ERROR = 10  # A law reports only the error of its distribution function. That of log Z is taken as this multiple.


class Normal(NamedTuple):
    """A normal law for each response."""

    centre: Array
    variance: Array


Centring = Callable[[Setting, Problem, Array, Array], Array]
"""From the setting, the problem, q'Psi'(c) and 1 - lambda_p upsilon_p."""

CENTRINGS: dict[str, Centring] = {
    "mean-field": lambda setting, problem, uncorrected, shrink: _estimate(setting, problem),
    "explicit": lambda setting, problem, uncorrected, shrink: uncorrected / shrink,
    "uncorrected": lambda setting, problem, uncorrected, shrink: uncorrected,
}


def simulate(setting: Setting, rng: np.random.Generator, data_sets: int = 1) -> Problem:
    """A design, and the posterior for fresh coefficients and noise."""
    beta = setting.truth.draw((data_sets, setting.p), rng)
    return setting.build(rng).simulate(setting.prior, beta, rng, setting.gamma)


def first_response(problem: Problem) -> Problem:
    return Problem.from_statistics(problem.gram, problem.field[:, 0], problem.prior)


def exact(setting: Setting, problem: Problem, rng: np.random.Generator) -> Law:
    """The posterior law of q'beta, to well below any distance that is measured with it."""
    tolerance = DENSE_TOLERANCE if setting.design.dense else LOW_RANK_TOLERANCE
    return projection(problem, setting.q, tolerance / setting.p, rng)


def normal_limit(setting: Setting, problem: Problem, centring: str, naive: bool = False) -> Normal:
    """W_p of Lemmas A.1 and A.2, about one of CENTRINGS. With `naive` it has the mean field's variance.

    The variance uses upsilon_p, not its limit. Past lambda upsilon_p = 1 the paper has no limit law,
    and the size of its formula stands in.
    """
    centre = names.choice("centring", centring, CENTRINGS)
    uncorrected, upsilon = at_the_field(problem, setting.q)
    shrink = 1 - upsilon * eigenvalue(setting, problem)
    variance = upsilon if naive else upsilon / np.abs(shrink)
    return Normal(centre(setting, problem, uncorrected, shrink), variance)


def posterior(
    setting: Setting, rng: np.random.Generator, centring: str = "mean-field", naive: bool = False
) -> Measurement:
    """The KS distance of q'beta under the posterior from its normal limit, and the shift of its mean in sd."""
    problem = simulate(setting, rng)
    limit = Law.normal(*normal_limit(setting, problem, centring, naive))
    found = exact(setting, problem, rng)
    shift = abs(found.mean - limit.mean) / math.sqrt(limit.variance)
    return Measurement(found.distance(limit), found.error, setting.rate, {"shift": shift})


def explicit(setting: Setting, rng: np.random.Generator, product: bool = False) -> Measurement:
    """The same distance with the explicit centring, averaged over data sets.

    Most of it comes from the gap between the two centrings, which is random and cheap. So the exact distance
    is taken on one data set, and the gap's share of it is replaced by that share's mean over many.
    """
    many = _simulate_many(setting, rng, MAX_DATA_SETS_FOR_A_CENTRE)
    centres, variances = normal_limit(setting, many, "explicit")
    gaps = np.abs(centres - _estimate(setting, many))
    shares = erf(gaps / np.sqrt(8 * variances))  # The KS distance between two normal laws that far apart.
    problem = first_response(many)
    found = exact(setting, _uncoupled(problem) if product else problem, rng)
    distance = found.distance(Law.normal(centres[0], variances[0])) - shares[0] + shares.mean()
    return Measurement(max(float(distance), 0.0), found.error, setting.rate)


def product(setting: Setting, rng: np.random.Generator, naive: bool = True) -> Measurement:
    """The KS distance of q'beta under the mean-field posterior from N(q'u, upsilon_p)."""
    problem = simulate(setting, rng)
    found = exact(setting, _uncoupled(problem), rng)
    limit = Law.normal(*normal_limit(setting, problem, "mean-field", naive))
    return Measurement(found.distance(limit), found.error, setting.rate)


def upsilon(setting: Setting, rng: np.random.Generator) -> Measurement:
    """The root mean square of upsilon_p - upsilon over data sets."""
    many = _simulate_many(setting, rng, MAX_DATA_SETS_FOR_UPSILON)
    gaps = at_the_field(many, setting.q).upsilon - setting.limits.upsilon
    return Measurement(math.sqrt(np.mean(gaps**2)), TILT_ERROR, setting.rate)


def regret(setting: Setting, rng: np.random.Generator) -> Measurement:
    """|delta - q'u| of (2.10), against sqrt(p) alpha_p."""
    problem = simulate(setting, rng)
    found = exact(setting, problem, rng)
    gap = abs(found.mean - _estimate(setting, problem))
    # The error of the exact mean is the shift that would move a normal distribution function by the law's error.
    error = math.sqrt(2 * math.pi * found.variance) * found.error + SOLVER_ERROR
    return Measurement(float(gap), error, math.sqrt(setting.p) * _alpha(problem))


def divergence(setting: Setting, rng: np.random.Generator) -> Measurement:
    """KL(mean field | posterior) / p of Lemma 2.2, against alpha_p, which bounds tr(A^2) / p."""
    problem = simulate(setting, rng)
    found = exact(setting, problem, rng)
    kl = found.log_z - float(current_implementation().mean_field(problem).elbo)
    error = LOG_Z_ERROR * found.error / setting.p + ELBO_ERROR
    return Measurement(abs(kl) / setting.p, error, _alpha(problem), {"kl": kl})


def _simulate_many(setting: Setting, rng: np.random.Generator, most: int) -> Problem:
    return simulate(setting, rng, int(np.clip(COEFFICIENTS // setting.p, 2, most)))


def _estimate(setting: Setting, problem: Problem) -> Array:
    """q'u, for each response."""
    return setting.q @ current_implementation().mean_field(problem).mean


def _uncoupled(problem: Problem) -> Problem:
    """The problem whose posterior is this one's mean-field posterior."""
    diagonal = LowRank(problem.d, np.empty((problem.p, 0)), [])
    return Problem.from_statistics(diagonal, current_implementation().mean_field(problem).theta, problem.prior)


def _alpha(problem: Problem) -> float:
    """alpha_p. If A = 0 the bounds are 0, which has no slope, so the 1 / p of the low-rank designs stands in."""
    return float(problem.gram.compact.squares(np.ones(problem.p)).max()) or 1 / problem.p
