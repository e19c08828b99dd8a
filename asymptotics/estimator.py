"""Experiments on the point estimate over fresh data: Theorems 3.1(b), 3.4(b) and 4.1, and Lemma A.3."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lowsnr.asymptotics.batch import Batch
from lowsnr.asymptotics.coupling import Coupling, Expansion
from lowsnr.asymptotics.measurement import Measurement
from lowsnr.asymptotics.setting import Setting, law
from lowsnr.reference import Law
from lowsnr.reference.constants import critical_value, smoothed
from lowsnr.reference.numerics.inputs import Array

LEVEL = 0.95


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
) -> Measurement:
    """The KS distance of the posterior mean delta, or else of q'u, given X and beta*, from the law of (3.8)."""
    batch = Batch.draw(setting, rng, lambda _: law(setting.truth).draw(setting.p, rng))
    values, gap = batch.bayes(rng) if bayes else (batch.estimates, 0.0)
    found = Coupling(batch, Expansion(setting)).law(values)
    extras = {}
    if setting.gamma != 1:
        extras["distance_to_corrected"] = found.distance(limit_given(setting, batch.beta))
        if setting.gamma * setting.spectrum[0] * setting.limits.upsilon < 0.5:
            extras["distance_to_printed"] = found.distance(limit_given(substituted(setting), batch.beta))
    return Measurement(found.distance(limit(setting, batch.beta)), found.error + gap, setting.rate, extras)


def bias(setting: Setting, rng: np.random.Generator, aligned: bool) -> Measurement:
    """How far E q'Psi_0'(c*) of Definition A.2 is from the centring of (3.4), as a root mean square over beta*.

    beta* is sign(Aq) if `aligned`, and otherwise has signs that are independent of X.
    """
    design, prior, d0, q = setting.build(rng), law(setting.prior), setting.d0, setting.q
    beta = np.sign(design.gram.d * q - design.gram.times(q))[None]
    if not aligned:
        beta = rng.choice([-1.0, 1.0], (32, setting.p))
    shifted, plain = (
        smoothed(prior, d0, means, d0).phi1 @ q
        for means in (design.gram.times(beta) + (d0 - design.gram.d) * beta, d0 * beta)
    )
    return Measurement(math.sqrt(np.mean((shifted - plain) ** 2)), 1e-12, setting.rate)


def rescaled(setting: Setting, rng: np.random.Generator) -> Measurement:
    """Lemma A.3, on a design with equal d_i and gamma = 1. The Wasserstein distance bounds its BL distance."""
    batch = Batch.draw(setting, rng, lambda _: law(setting.truth).draw(setting.p, rng))
    problem, q = batch.problem, setting.q
    eigenvalue, shrink = q @ problem.coupling(q), 1 - setting.spectrum[0] * setting.limits.upsilon
    means, gap = batch.bayes(rng)
    found = Coupling(batch, Expansion(setting)).law(
        (1 - eigenvalue * batch.upsilons) / shrink * means, -eigenvalue / shrink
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
    distance = step * np.abs(found.cdf((x + q @ field.phi1) / shrink) - Law.normal(0, variance).cdf(x)).sum()
    error = math.sqrt(2 * math.pi * variance) * (found.error + gap) + omitted / math.sqrt(variance)
    return Measurement(float(distance), float(error), setting.rate)


def _errors(setting: Setting, rng: np.random.Generator) -> tuple[Coupling, Array]:
    """q'(u - beta*), with fresh coefficients in each data set."""
    batch = Batch.draw(setting, rng, lambda shape: law(setting.truth).draw(shape, rng))
    return Coupling(batch, Expansion(setting, error=True)), batch.estimates - batch.beta @ setting.q


def error(setting: Setting, rng: np.random.Generator, variance: str = "tau2") -> Measurement:
    """The KS distance of q'(u - beta*) from N(0, tau^2), or from a law with another of the limiting variances."""
    found = Coupling.law(*_errors(setting, rng))
    return Measurement(found.distance(Law.normal(0, getattr(setting.limits, variance))), found.error, setting.rate)


def coverage(setting: Setting, rng: np.random.Generator, naive: bool = False) -> Measurement:
    """The largest gap, over all levels, between the coverage of the paper's interval and (4.2).

    With `naive` the mean-field interval is held to the same formula, which is wrong unless lambda = 0.
    """
    (coupling, errors), limit = _errors(setting, rng), setting.limits
    upsilons, levels = coupling.batch.upsilons, np.append(np.linspace(0.05, 0.99, 48), LEVEL)
    z, curves, slack = np.array(list(map(critical_value, levels))), [], 0.0
    paper = 0.0 if setting.white else setting.q @ coupling.batch.problem.coupling(setting.q)
    for eigenvalue in (paper, 0.0):
        # The interval covers if the error, scaled from the interval's variance to its limit, is within z sd.
        shrink = abs(1 - eigenvalue * limit.upsilon)
        scales = np.sqrt(limit.upsilon / shrink * np.abs(1 - eigenvalue * upsilons) / upsilons)
        found = coupling.law(errors * scales, -0.5 / (limit.upsilon * shrink))
        curves.append(
            found.cdf(z * math.sqrt(limit.upsilon / shrink)) - found.cdf(-z * math.sqrt(limit.upsilon / shrink))
        )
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
