"""Sections 2.2 and 2.3: how close the mean field is to the posterior as p grows."""

from dataclasses import replace

from lowsnr.asymptotics import posterior, strategies
from lowsnr.asymptotics.drawn import Drawn
from lowsnr.asymptotics.series import LOW_RANK, check_rate
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.studies import Source
from lowsnr.harness.claims import claim

# A skewed prior makes the coordinates' biases add up, which is the worst case.
SKEWED = Setting(design="planted", eigenvalue=-0.8, prior="skewed", truth="one-sided", sigma2=0.8)
DRAWN = Drawn(
    Source("drawn regret", posterior.regret),
    strategies.low_rank(symmetric=False, exact_laws=True),
    (24, 96, 384, 1536),
    2,
)


def tightened(measure):
    """The experiment, held to a bound that is smaller by sqrt(p)."""

    def tighter(setting, rng):
        found = measure(setting, rng)
        return replace(found, bound=found.bound * setting.p**-0.5)

    return tighter


@claim("lemma-2.2")
def test_divergence_is_small():
    """KL(mean field | posterior) / p tends to 0, and as fast as alpha_p."""
    check_rate(posterior.divergence, SKEWED, LOW_RANK, "KL divergence / p")


@claim("lemma-2.2", "control")
def test_divergence_vanishes():
    """The KL divergence itself tends to 0, as p^-1/2."""
    check_rate(tightened(posterior.divergence), SKEWED, LOW_RANK, "KL divergence / p")


@claim("proposition-2.4")
def test_gap_to_the_bayes_estimate():
    """|delta - q'u| falls as sqrt(p) alpha_p."""
    check_rate(posterior.regret, SKEWED, LOW_RANK, "|delta - q'u|")


@claim("proposition-2.4")
def test_gap_to_the_bayes_estimate_at_drawn_settings():
    """|delta - q'u| falls as sqrt(p) alpha_p for drawn designs, priors and true laws, symmetric or not."""
    DRAWN.check(lambda found: found, "|delta - q'u|")


@claim("proposition-2.4", "control")
def test_gap_is_of_order_alpha():
    """|delta - q'u| falls as alpha_p, without the factor sqrt(p)."""
    check_rate(tightened(posterior.regret), SKEWED, LOW_RANK, "|delta - q'u|")


@claim("remark-2.4")
def test_mean_field_is_bayes_optimal():
    """On the ANOVA design, which is strongly mean field, the regret (delta - q'u)^2 falls as p alpha_p^2."""

    def measure(setting, rng):
        gap = posterior.regret(setting, rng)
        return replace(
            gap, distance=gap.distance**2, error=gap.error * (2 * gap.distance + gap.error), bound=gap.bound**2
        )

    check_rate(measure, replace(SKEWED, design="anova"), LOW_RANK, "regret")
