"""Limits that are wrong in the ways that a slip in a proof would make them. The controls hold the data to these."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lowsnr.asymptotics.comparison import Normal
from lowsnr.asymptotics.estimator import Given, limit_given
from lowsnr.asymptotics.posterior import normal_limit
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.terms import Terms
from lowsnr.harness.claims import current
from lowsnr.reference import Law, Limits
from lowsnr.reference.constants import smoothed
from lowsnr.reference.numerics.inputs import Array


def a_little() -> float:
    """The error that each main theorem is meant to catch: relative in a variance, and in sd in a centre."""
    return 0.002 if current().full else 0.01


def _unweighted(terms: Terms) -> Normal:
    problem = terms.problem
    upsilon = problem.prior.integrals(problem.d, problem.field.T).variance.mean()
    return Normal(terms.estimate, upsilon / (1 - terms.eigenvalue * upsilon))


def _untilted(terms: Terms) -> Normal:
    upsilon = terms.problem.prior.integrals(0.0, terms.problem.field.T).variance @ terms.setting.q**2
    return Normal(terms.estimate, upsilon / (1 - terms.eigenvalue * upsilon))


def _wider(terms: Terms) -> Normal:
    centre, variance = normal_limit(terms)
    return Normal(centre, variance * (1 + a_little()))


def _shifted(terms: Terms) -> Normal:
    centre, variance = normal_limit(terms)
    return Normal(centre + a_little() * np.sqrt(variance), variance)


POSTERIOR: dict[str, Callable[[Terms], Normal]] = {
    "unweighted-upsilon": _unweighted,
    "tilt-without-d": _untilted,
    "variance-a-little-off": _wider,
    "centre-a-little-off": _shifted,
}
"""For part (a). The first two change upsilon_p: the plain mean of psi'', and psi'' of mu in place of mu_i."""


def _centred(term: Callable[[Setting, Array], Array]) -> Given:
    """(3.8) with another function of beta*_i in place of phi_1(d0 beta*_i)."""

    def limit(setting: Setting, beta: Array) -> Law:
        pull = setting.spectrum.eigenvalue * setting.limits.upsilon
        centre = setting.q @ (term(setting, beta) - pull * beta) / (1 - pull)
        return Law.normal(centre, setting.limits.varsigma2)

    return limit


def _phi1(setting: Setting, means: Array | float) -> Array:
    return smoothed(setting.prior, setting.d0, means, setting.d0).phi1


def _wider_given(setting: Setting, beta: Array) -> Law:
    right = limit_given(setting, beta)
    return Law.normal(right.mean, right.variance * (1 + a_little()))


def _shifted_given(setting: Setting, beta: Array) -> Law:
    right = limit_given(setting, beta)
    return Law.normal(right.mean + a_little() * right.variance**0.5, right.variance)


POSTERIOR_MEAN: dict[str, Given] = {
    "centring-without-d0": _centred(_phi1),
    "cubic-centring": _centred(lambda setting, beta: beta**3 * _phi1(setting, setting.d0)),
    "unbiased": _centred(lambda setting, beta: beta),
    "variance-a-little-off": _wider_given,
    "centre-a-little-off": _shifted_given,
}
"""For part (b). The first three have phi_1(beta*), beta*^3 phi_1(d0) and beta* itself in the centring."""


def _tau2(change: Callable[[Limits, float], float]) -> Callable[[Setting], Limits]:
    """The constants with another tau^2, which is a function of the true ones and of lambda."""
    return lambda setting: replace(setting.limits, tau2=change(setting.limits, setting.spectrum.eigenvalue))


ERROR: dict[str, Callable[[Setting], Limits]] = {
    "posterior-variance": _tau2(lambda true, _: true.posterior_variance),
    "one-factor-dropped": _tau2(lambda true, eigenvalue: true.tau2 * (1 - eigenvalue * true.upsilon)),
    "no-lambda-upsilon-squared": _tau2(lambda true, eigenvalue: true.tau2 + eigenvalue * true.posterior_variance**2),
    "variance-a-little-off": _tau2(lambda true, _: true.tau2 * (1 + a_little())),
}
"""For Theorem 4.1."""
