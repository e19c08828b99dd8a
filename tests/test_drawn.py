"""Drawn settings keep to the hypotheses, change with the seed and shrink, and a rate's stated power is real."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

from lowsnr.asymptotics import posterior, strategies
from lowsnr.asymptotics.drawn import Drawn
from lowsnr.asymptotics.experiments import EXPERIMENTS
from lowsnr.asymptotics.measurement import Measurement
from lowsnr.asymptotics.series import check_rate
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.studies import Source
from lowsnr.harness.claims import Refuted, Run, running
from lowsnr.reference import diagnose

FIXED = settings(
    max_examples=40, database=None, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
SIZES = (16, 64, 256, 1024)


@pytest.mark.parametrize("scale", ["quick", "full"])
def test_drawn_settings_meet_the_hypotheses(scale):
    @FIXED
    @given(general=strategies.low_rank(equal_columns=True), white=strategies.white_noise())
    def check(general, white):
        assert not EXPERIMENTS["coverage"].outside(general) and not EXPERIMENTS["estimator"].outside(white)
        assert 1.5 < white.design.n.power < 2
        large = replace(general, p=4000)
        found = diagnose(large.build(None).problem(large.prior, np.zeros(large.p)), large.q)
        assert found.high_temperature == "certified" and found.eigen_residual < 2 * 3 * large.rate
        assert np.linalg.eigvalsh(np.asarray(replace(general, p=4).build(None).gram))[0] > 0

    with running(Run("mine", 0, scale)):
        check()


def drawn(slope_at, seed, scale, evidence):
    """Runs a made-up experiment whose slope depends on the setting."""

    def draw(setting, rng):
        return Measurement(setting.p ** slope_at(setting), 0.0, setting.p**-0.5)

    with running(Run("mine", seed, scale, evidence)):
        Drawn(Source("made up", draw, 1), strategies.low_rank(), SIZES, count=3).check(lambda found: found)
    return [each["setting"] for each in evidence["drawn"]]


def test_settings_change_with_the_seed_and_with_nothing_else():
    first, again, other = (drawn(lambda setting: -0.5, seed, "quick", {}) for seed in (0, 0, 1))
    assert first == again and len(first) == 3
    assert not any(setting in first for setting in other)


def test_the_worst_setting_is_the_one_reported():
    evidence = {}
    tried = drawn(lambda setting: -0.5 - setting.d0, 0, "full", evidence)
    assert len(tried) > 12 and evidence["setting"]["d0"] == min(setting["d0"] for setting in tried)


def test_a_failure_shrinks_at_full_scale():
    evidence = {}
    with pytest.raises(Refuted, match="Patterned"):
        drawn(lambda setting: 0.0 if setting.spectrum.eigenvalue < 0 else -0.5, 0, "full", evidence)
    simplest = evidence["setting"]
    assert (simplest["prior"], simplest["d0"], len(simplest["design"]["patterns"])) == ("1*uniform(-1, 1)", 1, 1)


@pytest.mark.parametrize("kind", ["variance", "centre"])
def test_the_stated_power_is_refuted_and_a_twentieth_of_it_is_not(kind):
    def check(error):
        def limit(terms):
            centre, variance = posterior.normal_limit(terms)
            if kind == "variance":
                return posterior.Normal(centre, variance * (1 + error))
            return posterior.Normal(centre + error * np.sqrt(variance), variance)

        def measure(setting, rng):
            return posterior.DataSet.draw(setting, rng).posterior_from(limit)

        with running(Run("mine", 0, "quick")) as run:
            check_rate(measure, Setting(eigenvalue=-0.4, sigma2=0.8), (SIZES, SIZES))
        return run.evidence

    stated = check(0.0)["power"][kind]
    check(stated / 20)
    with pytest.raises(Refuted):
        check(stated)
