"""Sections 3.2 and 3.3: Theorem 3.4, Proposition 3.5 and Lemma A.3, at the order of Lemmas A.1 to A.3."""

from dataclasses import replace
from functools import partial

import pytest

from lowsnr.asymptotics import posterior
from lowsnr.asymptotics.estimator import estimator, limit_given, printed_limit_given, rescaled
from lowsnr.asymptotics.hypotheses import worded
from lowsnr.asymptotics.pairs import paired
from lowsnr.asymptotics.series import DENSE, FRESH_DATA, LOW_RANK, check_rate
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import claim, record
from lowsnr.reference import Law

ANOVA = Setting(design="anova", truth="spike-normal")
PLANTED = Setting(design="planted", eigenvalue=0.4, prior="three-point", truth="ising", data_sets=256)
SMOOTH = replace(PLANTED, eigenvalue=0.8, prior="uniform", truth="uniform")
TEMPERED = replace(PLANTED, gamma=0.5)
SIGNS = {"negative": "flat", "zero": "alternating", "positive": "contrast"}
each_sign = pytest.mark.parametrize("sign", SIGNS)


@claim("theorem-3.4a")
@each_sign
def test_posterior_is_normal_about_the_mean_field(sign):
    """(i) Under the posterior, q'(beta - u) tends to N(0, upsilon_p / (1 - lambda upsilon_p))."""
    check_rate(posterior.posterior, replace(ANOVA, direction=SIGNS[sign]), LOW_RANK)


@claim("theorem-3.4a")
@each_sign
def test_posterior_is_normal_about_the_explicit_centre(sign):
    """(ii) The limit of (i) holds with the centre q'Psi'(c) / (1 - lambda_p upsilon_p) in place of q'u."""
    check_rate(partial(posterior.posterior, centring="explicit"), replace(ANOVA, direction=SIGNS[sign]), LOW_RANK)


@claim("theorem-3.4a")
def test_upsilon_converges():
    """upsilon_p tends to upsilon = E psi_0''(d0 beta* + W)."""
    check_rate(posterior.upsilon, ANOVA, LOW_RANK, "rms of upsilon_p - upsilon")


@claim("theorem-3.4a")
def test_rate_is_attained():
    """Under a lattice prior the KS distance falls as p^-1/2, and no faster."""
    check_rate(posterior.posterior, replace(PLANTED, prior="ising", eigenvalue=0.5), LOW_RANK, sharp=True)


@claim("theorem-3.4a", "control")
def test_mean_field_variance():
    """The posterior's variance is upsilon_p, as the mean field has it."""
    check_rate(partial(posterior.posterior, naive=True), SMOOTH, LOW_RANK)


@claim("theorem-3.4a", "control")
def test_centre_of_theorem_3_1():
    """The explicit centre needs no factor 1 / (1 - lambda upsilon_p)."""
    check_rate(partial(posterior.posterior, centring="uncorrected"), replace(SMOOTH, eigenvalue=-0.8), LOW_RANK)


DROPPED = {
    "delocalisation": replace(PLANTED, direction="single"),
    "eigenvector": replace(SMOOTH, direction="half", eigenvalue=-0.9),
    "symmetry": replace(SMOOTH, prior="one-sided"),
    "high-temperature": replace(PLANTED, prior="ising", truth="zero", sigma2=0.25, eigenvalue=4.0),
}


@claim("theorem-3.4a", "control")
@pytest.mark.parametrize("hypothesis", DROPPED)
def test_without(hypothesis):
    """Part (i) holds without delocalisation, or the eigenvector, or symmetry, or high temperature."""
    record(outside=worded(DROPPED[hypothesis].broken))
    sizes = (64, 256, 1024, 4096) if hypothesis in ("eigenvector", "symmetry") else (8, 32, 128, 512)
    check_rate(posterior.posterior, DROPPED[hypothesis], (sizes, sizes))


@claim("theorem-3.4a", "control")
def test_without_strong_mean_field():
    """Part (i) holds without strong mean field: columns are correlated in pairs, so alpha_p stays put."""
    check_rate(paired, SMOOTH, DENSE)


@claim("theorem-3.4b")
@each_sign
def test_posterior_mean_is_normal(sign):
    """Given X and beta*, delta less the centring of (3.8) tends to N(0, varsigma^2)."""
    eigenvalue = -0.4 if sign == "negative" else 0.4
    direction = "alternating" if sign == "zero" else "flat"
    check_rate(estimator, replace(PLANTED, eigenvalue=eigenvalue, direction=direction), FRESH_DATA)


@claim("theorem-3.4b", "control")
def test_variance_of_theorem_3_1():
    """The variance of delta does not depend on lambda."""

    def uncoupled(setting, beta):
        return Law.normal(limit_given(setting, beta).mean, replace(setting, eigenvalue=0.0).limits.varsigma2)

    check_rate(partial(estimator, limit=uncoupled), PLANTED, FRESH_DATA)


@claim("proposition-3.5a")
def test_mean_field_posterior_is_normal():
    """Under the mean-field posterior, q'(beta - u) tends to N(0, upsilon_p), whatever lambda is."""
    check_rate(posterior.product, SMOOTH, LOW_RANK)


@claim("proposition-3.5a", "control")
def test_mean_field_posterior_has_the_true_variance():
    """The mean-field posterior has the variance upsilon_p / (1 - lambda upsilon_p) of the true one."""
    check_rate(partial(posterior.product, naive=False), SMOOTH, LOW_RANK)


@claim("proposition-3.5b")
def test_mean_field_estimate_is_normal():
    """(3.8) holds with q'u in place of delta."""
    check_rate(partial(estimator, bayes=False), replace(PLANTED, prior="uniform", eigenvalue=-0.8), FRESH_DATA)


@claim("lemma-A.3")
def test_rescaled_posterior_mean_is_normal():
    """(1 - lambda upsilon_p) delta is near the normal law with the mean and variance of q'Psi'(c)."""
    check_rate(rescaled, replace(PLANTED, prior="uniform", sigma2=0.25), FRESH_DATA, "Wasserstein distance")


@claim("section-3.3", erratum="F2")
def test_fractional_posterior_is_normal():
    """Under a fractional posterior, Theorem 3.4(a) holds with upsilon_p and gamma lambda."""
    check_rate(posterior.posterior, replace(SMOOTH, gamma=0.5), LOW_RANK)


@claim("section-3.3", erratum="F2")
def test_fractional_upsilon_converges():
    """Under a fractional posterior, upsilon_p tends to E psi''(gamma (d0 beta* + W))."""
    check_rate(posterior.upsilon, replace(SMOOTH, gamma=0.5), LOW_RANK, "rms of upsilon_p - upsilon")


@claim("section-3.3", erratum="F2")
def test_fractional_posterior_mean_is_normal():
    """The fractional posterior mean has the limit (3.8), with constants that keep the data's own noise."""
    check_rate(estimator, TEMPERED, FRESH_DATA)


@claim("section-3.3", "erratum", "F2")
def test_change_of_variance_is_enough():
    """Theorem 3.4 applies to a fractional posterior once sigma^2 is replaced by sigma^2 / gamma."""
    check_rate(partial(estimator, limit=printed_limit_given), TEMPERED, FRESH_DATA)
