"""False alarms, counted. Run the studies with `pytest -m slow -s`."""

import itertools

import numpy as np
import pytest
from scipy.stats import binom

from implementations.driver import SEED, alarms
from implementations.sound import SOUND
from lowsnr.conformance import cases
from lowsnr.conformance.priors import PRIORS
from lowsnr.conformance.sampling import Trial
from lowsnr.harness import sequential
from lowsnr.harness.adapters.reference import Reference
from lowsnr.harness.claims import Refuted, Run, running
from lowsnr.harness.contract import FAMILIES
from lowsnr.harness.sequential import Score
from lowsnr.harness.subject import Local, Subject


@pytest.fixture
def no_screen(monkeypatch):
    """The largest statistics always become suspects, so the t-tests alone must keep the level."""
    monkeypatch.setattr(sequential.Estimate, "threshold", 0.0)


def rejections(call, time, level, runs):
    screened = (sequential.screen([call(), call()], time) for _ in range(runs))
    return sum(sequential.confirm(seen, call, time, level) is not None for seen in screened)


@pytest.mark.parametrize("events", [0.05, 2, 1000])
def test_level_holds_for_events_that_come_in_clumps(no_screen, events):
    """Each event lasts 25 draws on average, which is an integrated time of 50."""
    rng = np.random.default_rng(SEED)

    def call():
        lengths = rng.gamma(rng.poisson(events / 8, 8), 25)
        return [Score("rare", 8 * lengths - 25 * events, variance=25 * events)]

    assert rejections(call, time=50, level=0.05, runs=1000) <= binom.isf(1e-6, 1000, 0.05)


def test_calls_that_disagree_are_not_taken_for_precise(no_screen):
    rng = np.random.default_rng(SEED)
    alarms = rejections(lambda: [Score("stuck", np.full(8, rng.standard_normal()), 0.0)], 1, 0.2, 1000)
    assert 10 < alarms <= binom.isf(1e-6, 1000, 0.2)


def test_the_stated_shift_is_found_nine_times_in_ten():
    rng = np.random.default_rng(SEED)

    def shifted(shift):
        return lambda: [Score("mean", shift + rng.standard_normal(8), 1 / 8)]

    stated = np.mean([sequential.screen([shifted(0)(), shifted(0)()], 1)[0].detectable for _ in range(200)])
    assert rejections(shifted(stated), 1, 4e-8, 500) >= binom.ppf(1e-6, 500, 0.9)


@pytest.mark.slow
@pytest.mark.parametrize("level", [0.2, 0.02])
def test_calibration_at_a_raised_level(no_screen, level):
    raised, runs = 0, 420
    mix = itertools.cycle(itertools.product(("gibbs", "lazy-50", "holding-50"), FAMILIES))
    for seed, (name, family) in zip(range(runs), mix, strict=False):
        with running(run := Run(f"calibration at {level}", seed, "quick")):
            case = list(cases.small(PRIORS[family], run.rng()))[seed // 21 % 6]
            try:
                Trial(Subject(Local(SOUND[name]), name), case, 6400, run.rng("draws"), level).judge()
            except Refuted:
                raised += 1
    print(f"\nlevel {level}: {raised} alarms in {runs} problems")
    assert raised <= binom.isf(1e-3, runs, level)


@pytest.mark.slow
def test_no_alarm_in_200_runs():
    """The sound samplers take turns, each run under one family of priors."""
    samplers = [(name, sound) for name, sound in SOUND.items() if hasattr(sound, "sample")]
    for seed, (name, sound) in zip(range(1000, 1200), itertools.cycle(samplers), strict=False):
        family = np.random.default_rng(seed).choice(getattr(sound, "priors", FAMILIES))
        assert not list(alarms(sound, [str(family)], seed)), (name, family, seed)


@pytest.mark.slow
def test_no_alarm_in_100_runs_of_deterministic_methods():
    solvers = [sound for sound in SOUND.values() if not hasattr(sound, "sample")]
    solvers.append(type("Solvers", (Reference,), {"sample": None})())
    for seed, sound in zip(range(1000, 1100), itertools.cycle(solvers), strict=False):
        assert not list(alarms(sound, seed=seed)), (sound, seed)
