"""Experiments on the exact posterior of one simulated data set."""

import math
from typing import Literal

import numpy as np
from scipy.special import erf

from lowsnr.asymptotics.measurement import Measurement
from lowsnr.asymptotics.setting import Setting, law
from lowsnr.reference import Law, LowRank, Problem, mean_field, projection
from lowsnr.reference.numerics.inputs import Array

Centring = Literal["mean-field", "explicit", "uncorrected"]


def simulate(setting: Setting, rng: np.random.Generator, data_sets: int = 1) -> Problem:
    """A design, and the posterior for fresh coefficients and noise."""
    beta = law(setting.truth).draw((data_sets, setting.p), rng)
    return setting.build(rng).simulate(law(setting.prior), beta, rng, setting.gamma)


def exact(setting: Setting, problem: Problem, rng: np.random.Generator) -> Law:
    """The posterior law of q'beta, to well below any distance that is measured with it."""
    return projection(problem, setting.q, 0.02 / setting.p if setting.white else 1e-4 / setting.p, rng)


def normal_limit(setting: Setting, problem: Problem, centring: Centring, naive: bool = False) -> tuple[Array, Array]:
    """The centre and the variance of W_p in Lemmas A.1 and A.2, for each response.

    The variance uses upsilon_p, not its limit. Past lambda upsilon_p = 1 the paper has no limit law,
    and the size of its formula stands in.
    """
    q, (_, mean, variance) = setting.q, problem.prior.cumulants(problem.d, problem.field.T, 2)
    upsilon = variance @ q**2
    shrink = 1 - upsilon * (0.0 if setting.white else q @ problem.coupling(q))
    if centring == "mean-field":
        centre = q @ mean_field(problem).mean
    else:
        centre = mean @ q / (shrink if centring == "explicit" else 1)
    return centre, upsilon / (1 if naive else np.abs(shrink))


def posterior(
    setting: Setting, rng: np.random.Generator, centring: Centring = "mean-field", naive: bool = False
) -> Measurement:
    """The KS distance of q'beta under the posterior from its normal limit, and the shift of its mean in sd."""
    problem = simulate(setting, rng)
    found, limit = exact(setting, problem, rng), Law.normal(*normal_limit(setting, problem, centring, naive))
    shift = abs(found.mean - limit.mean) / math.sqrt(limit.variance)
    return Measurement(found.distance(limit), found.error, setting.rate, {"shift": shift})


def explicit(setting: Setting, rng: np.random.Generator, product: bool = False) -> Measurement:
    """The same distance with the explicit centring, averaged over data sets.

    Most of it comes from the gap between the two centrings, which is random and cheap. So the exact distance
    is taken on one data set, and the gap's share of it is replaced by that share's mean over many.
    """
    many = simulate(setting, rng, max(min(2**16 // setting.p, 256), 2))
    centres, variances = normal_limit(setting, many, "explicit")
    shares = erf(np.abs(centres - normal_limit(setting, many, "mean-field")[0]) / np.sqrt(8 * variances))
    problem = Problem.from_statistics(many.gram, many.field[:, 0], many.prior)
    found = exact(setting, _uncoupled(problem) if product else problem, rng)
    distance = found.distance(Law.normal(centres[0], variances[0])) - shares[0] + shares.mean()
    return Measurement(max(float(distance), 0.0), found.error, setting.rate)


def product(setting: Setting, rng: np.random.Generator, naive: bool = True) -> Measurement:
    """The KS distance of q'beta under the mean-field posterior from N(q'u, upsilon_p)."""
    problem = simulate(setting, rng)
    found = exact(setting, _uncoupled(problem), rng)
    return Measurement(
        found.distance(Law.normal(*normal_limit(setting, problem, "mean-field", naive))), found.error, setting.rate
    )


def _uncoupled(problem: Problem) -> Problem:
    """The problem whose posterior is this one's mean-field posterior."""
    return Problem.from_statistics(
        LowRank(problem.d, np.empty((problem.p, 0)), []), mean_field(problem).theta, problem.prior
    )


def upsilon(setting: Setting, rng: np.random.Generator) -> Measurement:
    """The root mean square of upsilon_p - upsilon over data sets."""
    many = simulate(setting, rng, max(min(2**16 // setting.p, 64), 2))
    gaps = many.prior.cumulants(many.d, many.field.T, 2)[2] @ setting.q**2 - setting.limits.upsilon
    return Measurement(math.sqrt(np.mean(gaps**2)), 1e-11, setting.rate)


def _alpha(problem: Problem) -> float:
    return float(problem.gram.compact.squares(np.ones(problem.p)).max()) or 1 / problem.p


def regret(setting: Setting, rng: np.random.Generator) -> Measurement:
    """|delta - q'u| of (2.10), against sqrt(p) alpha_p."""
    problem = simulate(setting, rng)
    found = exact(setting, problem, rng)
    gap = abs(found.mean - setting.q @ mean_field(problem).mean)
    return Measurement(
        float(gap), math.sqrt(2 * math.pi * found.variance) * found.error + 1e-9, math.sqrt(setting.p) * _alpha(problem)
    )


def divergence(setting: Setting, rng: np.random.Generator) -> Measurement:
    """KL(mean field | posterior) / p of Lemma 2.2, against alpha_p, which bounds tr(A^2) / p."""
    problem = simulate(setting, rng)
    found = exact(setting, problem, rng)
    kl = found.log_z - float(mean_field(problem).elbo)
    return Measurement(abs(kl) / setting.p, 10 * found.error / setting.p + 1e-13, _alpha(problem), {"kl": kl})
