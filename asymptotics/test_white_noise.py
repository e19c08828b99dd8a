"""Section 3.1: Theorem 3.1 and Proposition 3.2, at the rate of Remark 3.1."""

from dataclasses import replace
from functools import partial

from lowsnr.asymptotics import posterior
from lowsnr.asymptotics.estimator import bias, estimator, limit_given
from lowsnr.asymptotics.series import DENSE, FRESH_DATA, check_rate
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import claim
from lowsnr.reference import Law

WHITE = Setting(design="white-noise", n="4*p^2", truth="spike-normal", data_sets=128)
SKEWED = replace(WHITE, prior="skewed", truth="one-sided")
FIXED = replace(WHITE, n="4*p^2.5", truth="ising", prior="three-point")


@claim("theorem-3.1a")
def test_posterior_is_normal_about_the_mean_field():
    """Under the posterior, q'(beta - u) tends to N(0, upsilon_p)."""
    check_rate(posterior.posterior, replace(WHITE, direction="uneven"), DENSE)


@claim("theorem-3.1a")
def test_posterior_is_normal_about_the_explicit_centre():
    """Under the posterior, q'(beta - Psi'(c)) tends to N(0, upsilon_p)."""
    check_rate(posterior.explicit, WHITE, DENSE)


@claim("theorem-3.1a")
def test_entries_need_not_be_gaussian():
    """Under the posterior, q'(beta - u) tends to N(0, upsilon_p) when the entries of X are random signs."""
    sizes = (2, 8, 32, 128), (4, 16, 64, 256)
    check_rate(posterior.posterior, replace(WHITE, design="white-noise-rademacher", n="2*p^2"), sizes)


@claim("theorem-3.1a")
def test_upsilon_converges():
    """upsilon_p tends to the upsilon of (3.1)."""
    check_rate(posterior.upsilon, SKEWED, DENSE, "rms of upsilon_p - upsilon")


@claim("theorem-3.1a", "control")
def test_localised_direction():
    """The posterior of a single coordinate tends to a normal law, without delocalisation."""
    check_rate(posterior.posterior, replace(WHITE, prior="three-point", direction="single"), DENSE)


@claim("theorem-3.1a", "control")
def test_too_few_rows():
    """Under a skewed prior the posterior is still centred at q'u when n = 4 p^1.25, past p << n^(2/3)."""

    def measure(setting, rng):
        return replace(posterior.regret(setting, rng), bound=setting.p**-0.5)

    check_rate(measure, replace(SKEWED, n="4*p^1.25"), ((4, 16, 64, 256), DENSE[1]), "|delta - q'u|")


@claim("remark-3.1")
def test_rate_is_attained():
    """Under a skewed prior the KS distance falls at the stated rate, p^-1/2 at n = 4 p^2, and no faster."""
    check_rate(posterior.posterior, SKEWED, ((16, 64, 256, 1024), (32, 128, 512, 2048)), sharp=True)


@claim("theorem-3.1b")
def test_posterior_mean_is_normal():
    """Given X and beta*, delta - sum q_i phi_1(d0 beta*_i) tends to N(0, varsigma^2)."""
    check_rate(estimator, FIXED, FRESH_DATA)


@claim("theorem-3.1b", erratum="M6")
def test_centring_is_right_for_independent_coefficients():
    """If beta* is independent of X, the centring of (3.4) tends to the statistic's mean."""
    check_rate(partial(bias, aligned=False), WHITE, DENSE, "bias of the centring")


@claim("theorem-3.1b", "erratum", "M6")
def test_coefficients_may_depend_on_the_design():
    """The centring of (3.4) is right for any bounded beta*, such as sign(Aq)."""
    check_rate(partial(bias, aligned=True), WHITE, DENSE, "bias of the centring")


@claim("theorem-3.1b", "control")
def test_posterior_mean_is_unbiased():
    """delta is centred at q'beta*, as in classical asymptotics."""

    def classical(setting, beta):
        return Law.normal(setting.q @ beta, limit_given(setting, beta).variance)

    check_rate(partial(estimator, limit=classical), replace(FIXED, truth="one-sided"), FRESH_DATA)


@claim("proposition-3.2a")
def test_mean_field_posterior_is_normal():
    """Under the mean-field posterior, q'(beta - u) tends to N(0, upsilon_p)."""
    check_rate(posterior.product, WHITE, DENSE)


@claim("proposition-3.2a")
def test_mean_field_posterior_is_normal_about_the_explicit_centre():
    """Under the mean-field posterior, q'(beta - Psi'(c)) tends to N(0, upsilon_p)."""
    check_rate(partial(posterior.explicit, product=True), WHITE, DENSE)


@claim("proposition-3.2b")
def test_mean_field_estimate_is_normal():
    """(3.4) holds with q'u in place of delta."""
    check_rate(partial(estimator, bayes=False), replace(FIXED, prior="skewed"), FRESH_DATA)
