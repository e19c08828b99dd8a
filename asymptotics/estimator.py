"""Experiments on the point estimate over fresh data: Theorems 3.1(b), 3.4(b) and 4.1, and Lemma A.3."""

import math
from collections.abc import Callable

import numpy as np

from lowsnr.asymptotics import names, terms
from lowsnr.asymptotics.batch import Batch
from lowsnr.asymptotics.coupling import Coupling, Expansion
from lowsnr.asymptotics.measurement import ROUNDING, Measurement
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.implementation import current_implementation
from lowsnr.reference import Law, Limits, Prior
from lowsnr.reference.constants import critical_value, smoothed
from lowsnr.reference.numerics.inputs import Array

LEVEL = 0.95  # That of Figure 2.
LEVELS = np.append(np.linspace(0.05, 0.99, 48), LEVEL)  # Steps of 0.02, and last the level that is reported.
SIGN_PATTERNS = 32  # Draws of beta* in `bias`, which give its root mean square to about an eighth.
WASSERSTEIN_GRID = np.linspace(-6, 6, 481)  # In standard deviations. A normal law has 2e-9 outside it.

# The printed form of Section 3.3 has no limit once its own lambda upsilon reaches 1. It is measured only while the
# corrected form's is below this, which leaves room for the difference between the two.
MAX_PULL_FOR_PRINTED = 0.5


def limit_given(setting: Setting, beta: Array) -> Law:
    """The normal law of (3.8), about its centring, as corrected for a fractional posterior."""
    arguments = setting.d0, setting.spectrum.eigenvalue, setting.gamma
    return _law_of_3_8(setting.prior, setting.q, beta, setting.limits, *arguments)


def printed_limit_given(setting: Setting, beta: Array) -> Law:
    """Section 3.3 as printed: (3.8) at gamma = 1, with sigma^2 / gamma in place of sigma^2."""
    d0, eigenvalue = setting.gamma * setting.d0, setting.gamma * setting.spectrum.eigenvalue
    limit = current_implementation().limits(setting.prior, setting.truth.law, d0, eigenvalue)
    return _law_of_3_8(setting.prior, setting.q, beta, limit, d0, eigenvalue, gamma=1.0)


def _law_of_3_8(prior: Prior, q: Array, beta: Array, limit: Limits, d0: float, eigenvalue: float, gamma: float) -> Law:
    pull = gamma * eigenvalue * limit.upsilon
    phi1 = smoothed(prior, gamma * d0, gamma * d0 * beta, gamma**2 * d0).phi1
    return Law.normal(q @ (phi1 - pull * beta) / (1 - pull), limit.varsigma2)


def estimator(
    setting: Setting,
    rng: np.random.Generator,
    bayes: bool = True,
    limit: Callable[[Setting, Array], Law] = limit_given,
) -> Measurement:
    """The KS distance of the posterior mean delta, or else of q'u, given X and beta*, from the law of (3.8)."""
    batch = _with_one_truth(setting, rng)
    values, gap = batch.posterior_means(rng) if bayes else (batch.estimates, 0.0)
    found = Coupling(batch, Expansion(setting)).law(values)
    extras = {}
    if setting.gamma != 1:
        extras["distance_to_corrected"] = found.distance(limit_given(setting, batch.beta))
        if setting.gamma * setting.spectrum.eigenvalue * setting.limits.upsilon < MAX_PULL_FOR_PRINTED:
            extras["distance_to_printed"] = found.distance(printed_limit_given(setting, batch.beta))
    return Measurement(found.distance(limit(setting, batch.beta)), found.error + gap, setting.rate, extras)


def bias(setting: Setting, rng: np.random.Generator, aligned: bool) -> Measurement:
    """How far E q'Psi_0'(c*) of Definition A.2 is from the centring of (3.4), as a root mean square over beta*.

    beta* is sign(Aq) if `aligned`, and otherwise has signs that are independent of X.
    """
    gram, d0, q = setting.build(rng).gram, setting.d0, setting.q
    image = gram.d * q - gram.times(q)  # Aq.
    beta = np.sign(image)[None] if aligned else rng.choice([-1.0, 1.0], (SIGN_PATTERNS, setting.p))
    surrogate_means = gram.times(beta) + (d0 - gram.d) * beta
    shifted = smoothed(setting.prior, d0, surrogate_means, d0).phi1 @ q
    plain = smoothed(setting.prior, d0, d0 * beta, d0).phi1 @ q
    return Measurement(math.sqrt(np.mean((shifted - plain) ** 2)), ROUNDING, setting.rate)


def rescaled(setting: Setting, rng: np.random.Generator) -> Measurement:
    """Lemma A.3, on a design with equal d_i and gamma = 1. The Wasserstein distance bounds its BL distance."""
    batch = _with_one_truth(setting, rng)
    problem, q, d0 = batch.problem, setting.q, setting.d0
    eigenvalue = terms.eigenvalue(setting, problem)
    shrink = 1 - setting.spectrum.eigenvalue * setting.limits.upsilon
    means, gap = batch.posterior_means(rng)
    statistic = (1 - eigenvalue * batch.upsilons) / shrink * means
    found = Coupling(batch, Expansion(setting)).law(statistic, stretch=-eigenvalue / shrink)

    # Var q'Psi'(c) by Mehler's series. The terms after the first are at most alpha_p / d0^2 of the diagonal.
    field = smoothed(problem.prior, d0, problem.gram.times(batch.beta), d0)
    variance = q**2 @ field.variance - (q * field.phi2) @ problem.coupling(q * field.phi2)
    alpha = problem.gram.squares(np.ones(setting.p)).max()
    omitted = alpha / d0**2 * (field.variance - d0 * field.phi2**2).max()

    x = WASSERSTEIN_GRID * math.sqrt(variance)
    gaps = np.abs(found.cdf((x + q @ field.phi1) / shrink) - Law.normal(0, variance).cdf(x))
    error = math.sqrt(2 * math.pi * variance) * (found.error + gap) + omitted / math.sqrt(variance)
    return Measurement(float((x[1] - x[0]) * gaps.sum()), float(error), setting.rate)


def error(setting: Setting, rng: np.random.Generator, variance: str = "tau2") -> Measurement:
    """The KS distance of q'(u - beta*) from N(0, tau^2), or from a law with another of the limiting variances."""
    limit = setting.limits
    variances = {"tau2": limit.tau2, "varsigma2": limit.varsigma2, "posterior_variance": limit.posterior_variance}
    normal = Law.normal(0, names.choice("variance", variance, variances))
    coupling, errors = _errors(setting, rng)
    found = coupling.law(errors)
    return Measurement(found.distance(normal), found.error, setting.rate)


def coverage(setting: Setting, rng: np.random.Generator, naive: bool = False) -> Measurement:
    """The largest gap, over all levels, between the coverage of the paper's interval and (4.2).

    With `naive` the mean-field interval is held to the same formula, which is wrong unless lambda = 0.
    """
    coupling, errors = _errors(setting, rng)
    paper, paper_error = _coverages(coupling, errors, terms.eigenvalue(setting, coupling.batch.problem))
    mean_field, mean_field_error = _coverages(coupling, errors, eigenvalue=0.0)
    limit = setting.limits
    extras = {
        "coverage": float(paper[-1]),
        "naive_coverage": float(mean_field[-1]),
        "limit_coverage": limit.coverage(LEVEL),
        "limit_naive_coverage": limit.naive_coverage(LEVEL),
    }
    gaps = (mean_field if naive else paper) - [limit.coverage(level) for level in LEVELS]
    return Measurement(float(np.abs(gaps).max()), max(paper_error, mean_field_error), setting.rate, extras)


def _coverages(coupling: Coupling, errors: Array, eigenvalue: float) -> tuple[Array, float]:
    """How often the interval with this eigenvalue covers at each of LEVELS, and the error of that.

    It covers if the error, scaled from the interval's own variance to that variance's limit, is within z sd.
    """
    upsilon, upsilons = coupling.batch.setting.limits.upsilon, coupling.batch.upsilons
    shrink = abs(1 - eigenvalue * upsilon)
    scales = np.sqrt(upsilon / shrink * np.abs(1 - eigenvalue * upsilons) / upsilons)
    found = coupling.law(errors * scales, stretch=-0.5 / (upsilon * shrink))  # The slope of `scales` in upsilon_p.
    ends = np.array([critical_value(level) for level in LEVELS]) * math.sqrt(upsilon / shrink)
    return found.cdf(ends) - found.cdf(-ends), 2 * found.error


def _with_one_truth(setting: Setting, rng: np.random.Generator) -> Batch:
    return Batch.draw(setting, rng, lambda _: setting.truth.draw(setting.p, rng))


def _errors(setting: Setting, rng: np.random.Generator) -> tuple[Coupling, Array]:
    """q'(u - beta*), with fresh coefficients in each data set."""
    batch = Batch.draw(setting, rng, lambda shape: setting.truth.draw(shape, rng))
    return Coupling(batch, Expansion(setting, error=True)), batch.estimates - batch.beta @ setting.q
