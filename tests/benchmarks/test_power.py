"""Draws needed to catch a wrong noise variance, beside simulation-based calibration (SBC) with the log-likelihood.

Both get the same design, normal prior and faulty sampler, false alarms of 1e-5 and a power of 0.9.
SBC gets a z-test on its mean rank, which suits this fault better than its usual test of uniformity.
"""

import numpy as np
import pytest
from implementations.driver import Local
from implementations.gallery import noise, sampler
from implementations.sound import Exact
from scipy.special import ndtri

from lowsnr.conformance import weak
from lowsnr.conformance.priors import PRIORS
from lowsnr.conformance.sampling import Trial
from lowsnr.harness.claims import Refuted, Run, running

LEVEL, POWER = 1e-5, 0.9
CASE = weak.sensitive(PRIORS["normal"].symmetric, 96, np.random.default_rng(0))


def ranks(factor, draws, fits, rng):
    """For each fit, the share of draws with a lower log-likelihood than the true coefficients, in the eigenbasis."""
    values, variance = np.linalg.eigvalsh(CASE.gram), CASE.prior.variance
    truth = rng.normal(0, variance**0.5, (fits, 1, CASE.p))
    field = values * truth + np.sqrt(values) * rng.standard_normal(truth.shape)
    precision = values / factor + 1 / variance
    drawn = field / factor / precision + rng.standard_normal((fits, draws, CASE.p)) / np.sqrt(precision)
    true, sampled = (np.vecdot(beta, field - values * beta / 2) for beta in (truth, drawn))
    return (sampled < true).mean(axis=1)


def fits_for_sbc(factor, draws, fits):
    rng = np.random.default_rng(draws)
    shares = np.concatenate([ranks(factor, draws, 1000, rng) for _ in range(fits // 1000)])
    null_sd = np.sqrt((draws + 2) / (12 * draws))
    return ((-ndtri(LEVEL / 2) * null_sd + ndtri(POWER) * shares.std()) / (shares.mean() - 0.5)) ** 2


def draws_for_lowsnr(factor, runs):
    """The mean draws and calls of a run, confirmation included, at the shortest call that has the power."""
    faulty = Local(sampler(noise(factor), base=Exact()))
    for draws in np.unique(np.geomspace(2, 256, 22).round()) * 8:
        caught, used = 0, 0
        for seed in range(runs):
            with running(run := Run("power", seed, "quick")):
                try:
                    Trial(faulty, CASE, int(draws), run.rng(draws), LEVEL).judge()
                except Refuted:
                    caught += 1
            used += run.evidence["draws"]
            if seed + 1 - caught > round((1 - POWER) * runs):
                break
        else:
            return used / runs, used / runs / draws, caught / runs
    pytest.fail("no length of call had the power")


@pytest.mark.parametrize(
    ("factor", "runs", "fits", "least"),
    # The small run only keeps the benchmark working: ten runs cannot pin down a power.
    [(1.06, 10, 10_000, 3), pytest.param(1.02, 200, 400_000, 10, marks=pytest.mark.slow)],
)
def test_draws_beside_simulation_based_calibration(factor, runs, fits, least):
    ours, calls, power = draws_for_lowsnr(factor, runs)
    print(f"\nnoise variance times {factor}. lowsnr: {ours:,.0f} draws in {calls:.0f} calls, power {power}")
    needed = {draws: fits_for_sbc(factor, draws, fits) for draws in (1, 20)}
    for draws, count in needed.items():
        total = draws * count
        print(f"SBC, {draws} a fit: {total:,.0f} draws in {count:,.0f} fits, {total / ours:.1f} times as many")
    assert 20 * needed[20] >= least * ours


def test_sbc_sees_no_fault_in_a_sound_sampler():
    shares = ranks(1.0, 20, 4000, np.random.default_rng(0))
    assert abs(shares.mean() - 0.5) < 5 * np.sqrt(22 / 240 / 4000)
