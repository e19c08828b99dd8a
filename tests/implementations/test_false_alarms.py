"""False alarms, counted. Run the studies with `pytest -m slow -s`."""

import itertools

import numpy as np
import pytest
from scipy.stats import binom

from implementations.driver import SEED, Local, alarms
from implementations.sound import SOUND
from lowsnr.conformance import problems
from lowsnr.conformance.sampling import Trial
from lowsnr.conformance.shapes import Shapes
from lowsnr.harness import sequential
from lowsnr.harness.adapters.reference import Reference
from lowsnr.harness.claims import Refuted, Run, running
from lowsnr.harness.contract import FAMILIES
from lowsnr.harness.sequential import Score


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
    raised, runs = 0, 441
    real = [design.recipe for design in problems.REAL_DESIGNS]
    pairs = [*itertools.product(["lazy-50"], problems.SMALL), *itertools.product(["gibbs", "holding-50"], real)]
    mix = itertools.cycle(itertools.product(pairs, FAMILIES))
    for seed, ((name, recipe), family) in zip(range(runs), mix, strict=False):
        with running(run := Run(f"calibration at {level}", seed, "quick")):
            case = recipe.build(problems.Setup(family, Shapes.of(seed), run.rng()))
            try:
                Trial(Local(SOUND[name]), case, 3200 if case.p < 20 else 768, run.rng("draws"), level).judge()
            except Refuted:
                raised += 1
    print(f"\nlevel {level}: {raised} alarms in {runs} problems")
    assert raised <= binom.isf(1e-3, runs, level)


SAMPLERS = [name for name, sound in SOUND.items() if hasattr(sound, "sample")]
SOLVERS = {name: sound for name, sound in SOUND.items() if name not in SAMPLERS}
SOLVERS["reference"] = type("Solvers", (Reference,), {"sample": None, "interval": None})()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1000, 1260))
def test_no_alarm_from_a_sound_sampler(seed):
    """The samplers take turns, each run under one family of priors."""
    sound = SOUND[SAMPLERS[seed % len(SAMPLERS)]]
    family = np.random.default_rng(seed).choice(getattr(sound, "priors", FAMILIES))
    assert not list(alarms(sound, [str(family)], seed))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1000, 1096))
def test_no_alarm_from_sound_deterministic_methods(seed):
    assert not list(alarms(list(SOLVERS.values())[seed % len(SOLVERS)], seed=seed))
