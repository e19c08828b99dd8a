"""Experiments on the point estimate over fresh data: Theorems 3.1(b), 3.4(b) and 4.1, and Lemma A.3."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lowsnr.asymptotics.coupling import Batch, coupled, given
from lowsnr.asymptotics.measurement import Measurement
from lowsnr.asymptotics.setting import Setting, law
from lowsnr.reference import Law, Problem
from lowsnr.reference.constants import critical_value, smoothed
from lowsnr.reference.inputs import Array

LEVEL = 0.95


def _conditional(setting: Setting, beta: Array) -> Callable[[Array], Array]:
    """The characteristic function of L given beta*."""
    pairs, counts = np.unique(beta + 1j * setting.q, return_counts=True)
    return lambda t: np.exp(counts @ np.log(given(setting, pairs.real, pairs.imag, t) + 1e-300))


def _unconditional(setting: Setting) -> Callable[[Array], Array]:
    """The characteristic function of L - q'beta*."""
    points, weights = law(setting.truth).rule()

    def transform(t: Array) -> Array:
        product = np.ones(len(t), complex)
        for q, count in zip(*np.unique(setting.q, return_counts=True), strict=True):
            each = given(setting, points, np.full(len(points), q), t) * np.exp(-1j * q * np.outer(points, t))
            product *= (weights @ each) ** count
        return product

    return transform


def limit_given(setting: Setting, beta: Array) -> Law:
    """The normal law of (3.8), about its centring, as corrected for a fractional posterior."""
    d0, gamma, limit = setting.d0, setting.gamma, setting.limits
    pull = gamma * setting.spectrum[0] * limit.upsilon
    phi1 = smoothed(law(setting.prior), gamma * d0, gamma * d0 * beta, gamma**2 * d0).phi1
    return Law.normal(setting.q @ (phi1 - pull * beta) / (1 - pull), limit.varsigma2)


def substituted(setting: Setting) -> Setting:
    """Section 3.3 as printed: gamma = 1 with sigma^2 / gamma in place of sigma^2."""
    eigenvalue = setting.eigenvalue and setting.gamma * setting.eigenvalue
    return replace(setting, sigma2=setting.sigma2 / setting.gamma, eigenvalue=eigenvalue, gamma=1.0)


def estimator(
    setting: Setting,
    rng: np.random.Generator,
    bayes: bool = True,
    limit: Callable[[Setting, Array], Law] = limit_given,
    truth: Callable[[Problem], Array] | None = None,
) -> Measurement:
    """The KS distance of the posterior mean delta, or else of q'u, given X and beta*, from the law of (3.8).

    The simulation uses q'u. For delta, the exact gap between them on one data set goes into the error.
    """
    batch = Batch.draw(setting, rng, lambda _, on: truth(on) if truth else law(setting.truth).draw(setting.p, rng))
    found = coupled(batch.estimates, batch.leading, _conditional(setting, batch.beta))
    gap = batch.regret(rng) / math.sqrt(2 * math.pi * found.variance) if bayes else 0.0
    extras = {}
    if setting.gamma != 1:
        extras["distance_to_corrected"] = found.distance(limit_given(setting, batch.beta))
        if setting.gamma * setting.spectrum[0] * setting.limits.upsilon < 0.5:
            extras["distance_to_printed"] = found.distance(limit_given(substituted(setting), batch.beta))
    return Measurement(found.distance(limit(setting, batch.beta)), found.error + gap, setting.rate, extras)


def rescaled(setting: Setting, rng: np.random.Generator) -> Measurement:
    """Lemma A.3, on a design with equal d_i and gamma = 1. The Wasserstein distance bounds its BL distance."""
    batch = Batch.draw(setting, rng, lambda *_: law(setting.truth).draw(setting.p, rng))
    problem, q = batch.problem, setting.q
    eigenvalue, shrink = q @ problem.coupling(q), 1 - setting.spectrum[0] * setting.limits.upsilon
    transform = _conditional(setting, batch.beta)
    found = coupled(
        (1 - eigenvalue * batch.upsilons) * batch.estimates, shrink * batch.leading, lambda t: transform(shrink * t)
    )
    # Var q'Psi'(c) by Mehler's series. The terms after the first are at most alpha_p / d0^2 of the diagonal.
    field = smoothed(problem.prior, setting.d0, problem.gram.times(batch.beta), setting.d0)
    variance = q**2 @ field.variance - (q * field.phi2) @ problem.coupling(q * field.phi2)
    omitted = (
        problem.gram.squares(np.ones(setting.p)).max()
        / setting.d0**2
        * (field.variance - setting.d0 * field.phi2**2).max()
    )
    x, step = np.linspace(-6, 6, 481) * math.sqrt(variance), math.sqrt(variance) / 40
    distance = step * np.abs(found.cdf(x + q @ field.phi1) - Law.normal(0, variance).cdf(x)).sum()
    error = math.sqrt(2 * math.pi * variance) * found.error + batch.regret(rng) + omitted / math.sqrt(variance)
    return Measurement(float(distance), float(error), setting.rate)


def _errors(setting: Setting, rng: np.random.Generator) -> tuple[Batch, Array, Array]:
    """q'(u - beta*) and its leading term, with fresh coefficients in each data set."""
    batch = Batch.draw(setting, rng, lambda shape, _: law(setting.truth).draw(shape, rng))
    target = batch.beta @ setting.q
    return batch, batch.estimates - target, batch.leading - target


def error(setting: Setting, rng: np.random.Generator, variance: str = "tau2") -> Measurement:
    """The KS distance of q'(u - beta*) from N(0, tau^2), or from a law with another of the limiting variances."""
    found = coupled(*_errors(setting, rng)[1:], _unconditional(setting))
    return Measurement(found.distance(Law.normal(0, getattr(setting.limits, variance))), found.error, setting.rate)


def coverage(setting: Setting, rng: np.random.Generator, naive: bool = False) -> Measurement:
    """The largest gap, over all levels, between the coverage of the paper's interval and (4.2).

    With `naive` the mean-field interval is held to the same formula, which is wrong unless lambda = 0.
    """
    (batch, errors, leading), limit = _errors(setting, rng), setting.limits
    eigenvalue = 0.0 if setting.white else setting.q @ batch.problem.coupling(setting.q)
    levels = np.append(np.linspace(0.05, 0.99, 48), LEVEL)
    z, transform, curves, slack = np.array(list(map(critical_value, levels))), _unconditional(setting), [], 0.0
    for variances, target in (
        (batch.upsilons / np.abs(1 - eigenvalue * batch.upsilons), limit.posterior_variance),
        (batch.upsilons, limit.upsilon),
    ):
        found = coupled(errors * np.sqrt(target / variances), leading, transform)
        curves.append(found.cdf(z * math.sqrt(target)) - found.cdf(-z * math.sqrt(target)))
        slack = max(slack, 2 * found.error)
    extras = {
        "coverage": float(curves[0][-1]),
        "naive_coverage": float(curves[1][-1]),
        "limit_coverage": limit.coverage(LEVEL),
        "limit_naive_coverage": limit.naive_coverage(LEVEL),
    }
    return Measurement(
        float(np.abs(curves[naive] - list(map(limit.coverage, levels))).max()), slack, setting.rate, extras
    )
