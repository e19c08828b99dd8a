"""The posterior law of T = q'beta from the sampler, where no exact route converges.

Given the other coefficients, beta_i has a known mean m_i, and T - q_i beta_i is fixed. So for any f and any weights w,

    C_f = sum_i w_i (beta_i - m_i) f(T - q_i beta_i)

has mean 0 under the posterior. With the weights of linear response, C_f is close to T f(T) - Var(T) f'(T), and by
Stein's equation some f makes that any centred function of T. So the C_f, for f piecewise linear, are control variates
that remove most of the noise. Regressing on them weights the draws. A poor w leaves more noise, and adds no bias.
"""

import math
from dataclasses import dataclass

import numpy as np

from lowsnr.reference import Law, NotConverged, Problem, TooLarge, chains, projection
from lowsnr.reference.exact.law import merged
from lowsnr.reference.mcmc.estimates import SIGMAS, UNSEEN
from lowsnr.reference.mcmc.population import CHAINS
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.krylov import respond

COEFFICIENTS = 2**23  # Drawn in all, which takes about a second under a simple prior,
LENGTHS = 256, 1024  # but with each chain's length in this range.
KNOTS = np.linspace(-3, 3, 49)  # Of f, in sd. The outermost pieces still get a few of the fewest draws.
PROBES = np.linspace(0.01, 0.99, 50)  # The quantiles at which the error is measured.
RESPONSE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class SampledLaw(Law):
    mean_error: float = math.nan


def exact_or_sampled(problem: Problem, q: Array, tolerance: float, rng: np.random.Generator) -> Law:
    try:
        return projection(problem, q, tolerance, rng)
    except (NotConverged, TooLarge):
        return sampled(problem, q, rng)


def mean_error(law: Law) -> float:
    """For an exact law, it is the shift that would move a normal distribution function by the law's error."""
    return law.mean_error if isinstance(law, SampledLaw) else math.sqrt(2 * math.pi * law.variance) * law.error


def sampled(problem: Problem, q: Array, rng: np.random.Generator) -> SampledLaw:
    """Each error is SIGMAS standard errors, from the spread between chains, plus what so many draws could miss."""
    length = int(np.clip(COEFFICIENTS // (CHAINS * problem.p), *LENGTHS))
    beta = np.asarray(chains(problem, length, rng).beta)
    values = (beta @ q).ravel()
    sd, unseen = float(values.std()), UNSEEN / values.size
    controls = _controls(problem, q, beta, sd) if sd else np.zeros((values.size, 1))

    # Least squares on 1 and the controls. Its intercept is a weighted mean, with the same weights for any function.
    regressors = np.column_stack([np.ones(values.size), controls])
    inverse = np.linalg.pinv(regressors.T @ regressors, rcond=1e-10, hermitian=True)
    weights = regressors @ inverse[0]
    weights /= weights.sum()
    mean = float(weights @ values)

    functions = np.column_stack([values - mean, values[:, None] <= np.quantile(values, PROBES)])
    residuals = functions - regressors @ (inverse @ (regressors.T @ functions))
    by_chain = (weights[:, None] * residuals).reshape(CHAINS, length, -1).sum(axis=1)
    errors = SIGMAS * math.sqrt(CHAINS) * by_chain.std(axis=0, ddof=1)

    atoms, masses = merged(values, weights)
    variance = max(float(weights @ (values - mean) ** 2), 0.0)
    error, of_mean = float(errors[1:].max()) + unseen, float(errors[0]) + unseen * sd
    return SampledLaw(mean, variance, error, "sampler", atoms=atoms, masses=masses, mean_error=of_mean)


def _controls(problem: Problem, q: Array, beta: Array, sd: float) -> Array:
    """C_f for each draw, where each f is 1 at one knot and 0 at the others."""
    centre = beta.mean(axis=(0, 1))
    variances = problem.prior.integrals(problem.d, problem.field + problem.coupling(beta[:, -1])).variance
    response, solved = respond(problem.coupling, variances.mean(axis=0), q[None], RESPONSE_TOLERANCE)
    w = response[0] if solved else q
    found = []
    for draws in beta:
        means = problem.prior.integrals(problem.d, problem.field + problem.coupling(draws)).mean
        terms = w * (draws - means) / sd
        parts = q * (draws - centre) / sd
        others = parts.sum(axis=1, keepdims=True) - parts
        places = np.clip((others - KNOTS[0]) / (KNOTS[1] - KNOTS[0]), 0, len(KNOTS) - 1)
        left = np.minimum(places.astype(int), len(KNOTS) - 2)
        to_the_right = terms * (places - left)
        bins, size = (left + len(KNOTS) * np.arange(len(draws))[:, None]).ravel(), len(draws) * len(KNOTS)
        sums = np.bincount(bins, (terms - to_the_right).ravel(), size)
        sums += np.bincount(bins + 1, to_the_right.ravel(), size)
        found.append(sums.reshape(len(draws), -1))
    return np.concatenate(found)
