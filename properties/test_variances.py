"""The identities among the limiting variances of Theorems 3.4 and 4.1, and the coverage that they give."""

import numpy as np
from hypothesis import example, given, target
from scipy.special import ndtr, ndtri

from lowsnr.harness.claims import assert_at_most, assert_close, claim, record, record_worst, require
from lowsnr.harness.oracles import NODES, WEIGHTS
from lowsnr.properties import integrals
from lowsnr.properties.bounds import accuracy
from lowsnr.properties.strategies import (
    Spectrum,
    diagonals,
    discrete_truths,
    priors,
    reals,
    spectra,
    symmetric_priors,
    truths,
)
from lowsnr.reference import Prior
from lowsnr.reference.constants import smoothed

UNIFORM, NO_SIGNAL = Prior.uniform(), Prior.discrete([0])
levels = reals(0.01, 0.99, 0.01)


def error_of(limit):
    """Each variance is a sum of averages over (1 - lambda upsilon)^2, which scales their error."""
    return accuracy() * max(1, limit.tau2, (limit.posterior_variance / limit.upsilon) ** 2)


def channel(implementation, prior, truth, d0):
    """B ~ truth, C = d0 B + N(0, d0) and the tilt at C, on a grid with a row for each B, and its probabilities."""
    b, w = integrals.rule(truth)
    c = d0 * b[:, None] + np.sqrt(d0) * NODES
    return b[:, None], c, implementation.tilt(prior, d0, c), np.outer(w, WEIGHTS)


@claim("theorem-4.1b")
@given(prior=priors, d0=diagonals, frequency=reals(0, 2), phase=reals(0, 3))
def test_tilted_mean_is_the_conditional_mean(implementation, prior, d0, frequency, phase):
    """If B follows the prior and C = d0 B + N(0, d0), then E[B | C] = psi_0'(C).

    That is, the difference is orthogonal to every wave in C.
    """
    b, c, tilt, w = channel(implementation, prior, prior, d0)
    weighted = w * np.cos(frequency * c + phase)
    assert_close(np.sum(weighted * tilt.mean), np.sum(weighted * b), accuracy())


@claim("theorem-4.1b")
@given(prior=symmetric_priors, spectrum=spectra())
def test_correct_prior_makes_the_two_variances_equal(implementation, prior, spectrum):
    """If the prior is the true law, tau^2 = upsilon / (1 - lambda upsilon)."""
    limit = implementation.limits(prior, prior, spectrum.d0, spectrum.eigenvalue)
    expected = limit.upsilon / (1 - spectrum.eigenvalue * limit.upsilon)
    assert_close([limit.tau2, limit.posterior_variance], expected, error_of(limit))


@claim("theorem-4.1b", erratum="T1")
@given(prior=symmetric_priors, spectrum=spectra(), level=levels)
def test_correct_prior_covers_at_its_level(implementation, prior, spectrum, level):
    """If the prior is the true law, the limiting coverage 2 Phi(c sqrt(upsilon / ((1 - lambda upsilon) tau^2)))
    - 1 is the level.
    """
    limit = implementation.limits(prior, prior, spectrum.d0, spectrum.eigenvalue)
    assert_close(limit.coverage(level), level, error_of(limit) / limit.tau2)


@claim("theorem-4.1b", role="erratum", erratum="T1")
def test_printed_coverage_is_the_level(implementation):
    """As printed in (4.2): if the prior is the true law, 1 - 2 Phi(c sqrt(upsilon / ((1 - lambda upsilon)
    tau^2))) is the level.
    """
    limit = implementation.limits(UNIFORM, UNIFORM, d0=1, eigenvalue=0.5)
    printed = 1 - 2 * ndtr(ndtri(0.975) * np.sqrt(limit.posterior_variance / limit.tau2))
    record(printed=printed)
    assert_close(printed, 0.95, error_of(limit))


@claim("theorem-4.1a")
@given(prior=symmetric_priors, truth=discrete_truths, spectrum=spectra())
def test_unconditional_variance_splits(implementation, prior, truth, spectrum):
    """tau^2 = varsigma^2 + vartheta^2: the variance over the noise plus that of the bias (3.9).

    tau^2 comes here from its definition in Theorem 4.1, by a quadrature of this check's own.
    """
    b, _, tilt, w = channel(implementation, prior, truth, spectrum.d0)
    upsilon, eigenvalue = np.sum(w * tilt.variance), spectrum.eigenvalue
    tau2 = (np.sum(w * (b - tilt.mean) ** 2) - eigenvalue * upsilon**2) / (1 - eigenvalue * upsilon) ** 2
    limit = implementation.limits(prior, truth, spectrum.d0, eigenvalue)
    assert_close([limit.varsigma2 + limit.vartheta2, limit.tau2, limit.upsilon], [tau2, tau2, upsilon], error_of(limit))


@claim("theorem-4.1a", erratum="F8")
@given(prior=symmetric_priors, truth=truths, spectrum=spectra())
@example(prior=UNIFORM, truth=NO_SIGNAL, spectrum=Spectrum(1, 0.5))
def test_unconditional_variance_is_no_smaller(implementation, prior, truth, spectrum):
    """tau^2 is at least varsigma^2."""
    limit = implementation.limits(prior, truth, spectrum.d0, spectrum.eigenvalue)
    assert_at_most(limit.varsigma2, limit.tau2, error_of(limit))


@claim("theorem-4.1a", role="erratum", erratum="F8")
def test_unconditional_variance_is_strictly_larger(implementation):
    """As printed after Theorem 4.1: tau^2 is strictly larger than varsigma^2."""
    limit = implementation.limits(Prior.discrete([-1, 1]), NO_SIGNAL, d0=1, eigenvalue=0.5)
    record(tau2=limit.tau2, varsigma2=limit.varsigma2, key=f"tau^2 {limit.tau2:.6f}, varsigma^2 {limit.varsigma2:.6f}")
    require(limit.tau2 > limit.varsigma2 + error_of(limit), "the two are equal when every true coefficient is 0")


@claim("theorem-3.4b")
@given(prior=symmetric_priors, truth=truths, spectrum=spectra())
def test_conditional_variance_is_positive(implementation, prior, truth, spectrum):
    """upsilon > 0 and varsigma^2 > 0; indeed varsigma^2 exceeds (d0 - lambda) (upsilon / (1 - lambda upsilon))^2."""
    limit = implementation.limits(prior, truth, spectrum.d0, spectrum.eigenvalue)
    floor = (spectrum.d0 - spectrum.eigenvalue) * limit.posterior_variance**2
    require(limit.upsilon > 0 and limit.varsigma2 > floor >= 0, f"{limit} is not above the floor {floor}")
    record_worst("floor_over_variance", floor / limit.varsigma2)
    target(floor / limit.varsigma2)


@claim("theorem-3.4b")
@given(prior=symmetric_priors, truth=discrete_truths, spectrum=spectra())
def test_centring_is_the_truth_plus_a_bias(implementation, prior, truth, spectrum):
    """Each term of the centring in (3.8) is beta*_i plus a bias (3.9) of mean 0 and variance vartheta^2."""
    b, w = integrals.rule(truth)
    limit, d0 = implementation.limits(prior, truth, spectrum.d0, spectrum.eigenvalue), spectrum.d0
    pull = spectrum.eigenvalue * limit.upsilon
    bias = (smoothed(prior, d0, d0 * b, d0).phi1 - pull * b) / (1 - pull) - b
    assert_close([w @ bias, w @ bias**2], [0, limit.vartheta2], error_of(limit))


@claim("remark-3.2")
@given(prior=symmetric_priors, truth=symmetric_priors, spectrum=spectra())
def test_mean_field_interval_errs_by_the_sign_of_the_eigenvalue(implementation, prior, truth, spectrum):
    """The mean-field interval covers more than the posterior's if lambda < 0, as much if lambda = 0, and less
    if lambda > 0.
    """
    limit = implementation.limits(prior, truth, spectrum.d0, spectrum.eigenvalue)
    shortfall = limit.coverage(0.5) - limit.naive_coverage(0.5)
    require(np.sign(shortfall) == np.sign(spectrum.eigenvalue), f"the mean-field interval covers {shortfall} less")
    record_worst("largest_difference", abs(shortfall))
