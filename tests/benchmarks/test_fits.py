"""The cost of judging fits. Run with -m slow -s; each test prints its figures."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from fits.samplers import WARM_UP, Slip, SpikeSlab, _gibbs
from implementations.driver import outcomes
from scipy.special import ndtri
from support import need_r

from lowsnr.harness.results import plain

pytestmark = pytest.mark.slow


def measured(*arguments):
    """Runs the command, and prints its time and peak memory."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "lowsnr.cli", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - started
    print(f"\n{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 2**20:.2f} GB")
    return os.waitstatus_to_exitcode(status)


@pytest.mark.parametrize("draws", [1000, 10_000])
def test_a_stored_fit_of_a_thousand_columns(draws, tmp_path):
    class Data:
        rng = np.random.default_rng(0)
        X = rng.standard_normal((1000, 1000))
        y = X[:, :300] @ rng.normal(0, 0.08, 300) + rng.normal(3, 1, 1000)

    fits = [SpikeSlab().fit(Data, draws, seed) for seed in range(4)]
    arrays = {name: np.stack([fit["draws"][name] for fit in fits]) for name in fits[0]["draws"]}
    for name, array in (arrays | {"X": Data.X, "y": Data.y}).items():
        np.save(tmp_path / f"{name}.npy", array)
    stored = {"model": fits[0]["model"], "draws": {name: f"{name}.npy" for name in arrays}}
    (tmp_path / "fit.json").write_text(json.dumps(plain(stored | {"data": {"X": "X.npy", "y": "y.npy"}})))
    assert measured("check", str(tmp_path / "fit.json")) == 0


@pytest.mark.peer
def test_bglr_bayes_c():
    need_r("BGLR")
    assert measured("verify", "--implementation=bglr-bayesc", "--workers=2") == 1


def test_beside_simulation_based_calibration(monkeypatch):
    """The noise variance of a spike and slab sampler is 3% too large. Both methods get a level of 1e-5.

    Calibration is told where to look: it tests the mean rank of sigma2 alone, among 50 draws a fit.
    """
    monkeypatch.setattr("lowsnr.conformance.fits.draws.Trial.explained", lambda self, verdicts: verdicts)
    rng, n, p, kept = np.random.default_rng(0), 64, 11, 50
    X, laws = rng.standard_normal((n, p)), (2.5, 3.0, 2.0, 0.5, np.array([2.0, 1.5]))

    def run(sampler, sweeps, seed=0):
        sigma2, slab = laws[1] / rng.gamma(laws[0]), laws[3] / rng.gamma(laws[2])
        beta = rng.normal(0, slab**0.5, p) * (rng.random(p) < rng.beta(1.5, 2))
        y = X @ beta + rng.normal(0, sigma2**0.5, n)
        return sigma2, sampler(X, y, sweeps, seed, Slip.NOISE_3_LARGE, False, False, *laws)[:, p + 1]

    ranks = [np.mean(drawn[-kept:] < true) for true, drawn in (run(_gibbs, WARM_UP + kept, k) for k in range(10_000))]
    fits = ((-ndtri(1e-5 / 2) + ndtri(0.9)) * np.std(ranks) / (0.5 - np.mean(ranks))) ** 2
    costs = {}
    for name, sampler, sweeps in (("compiled", _gibbs, 100_000), ("interpreted", _gibbs.py_func, 1000)):
        started = time.process_time()
        run(sampler, sweeps)
        costs[name] = (time.process_time() - started) / sweeps

    list(outcomes(SpikeSlab(), only="unequal-columns"))  # Loads the judges.
    started = time.process_time()
    runs = [next(outcomes(SpikeSlab(Slip.NOISE_3_LARGE), only="unequal-columns", seed=k)) for k in range(10)]
    draws = np.mean([each.evidence["draws"] for each in runs])
    ours, theirs = draws * (1 + WARM_UP / 1600), fits * (WARM_UP + kept)
    judging = (time.process_time() - started) / len(runs) - ours * costs["compiled"]
    caught = sum(each.verdict == "refuted" for each in runs)
    print(f"\ncaught {caught} of {len(runs)}; {ours:.0f} sweeps against {theirs:.0f} in {fits:.0f} fits")
    for name, cost in costs.items():
        print(f"{name}, {1e6 * cost:.1f} us a sweep: {judging + ours * cost:.2f} CPU s against {theirs * cost:.2f}")
    assert caught >= 9
