"""Inclusion probabilities on susieR's genotypes, and intervals on a large iid design. Times are of one thread."""

import math
import subprocess
from functools import cache

import numpy as np
import pytest
import rivals
from support import PRIORS, need_r, spiked

from lowsnr.reference import Prior, Problem, credible_interval, summary

WEIGHT, SD, GOAL = 0.003, 0.2, 0.02
EXPORT = """library(susieR); data(N3finemapping); attach(N3finemapping)
writeBin(c(scale(X), (Y[, 1] - mean(Y[, 1])) / sqrt(residual_variance[1])), 'genotypes')"""


@pytest.fixture(scope="module")
def genotypes(tmp_path_factory):
    need_r("susieR")
    folder = tmp_path_factory.mktemp("susie")
    subprocess.run(["Rscript", "-e", EXPORT], cwd=folder, check=True, capture_output=True)
    columns = np.fromfile(folder / "genotypes").reshape(-1, 574).T
    return columns[:, :-1], columns[:, -1]


def inclusion(X, y, seed):
    return summary(Problem.from_data(X, y, spiked(Prior.normal(0, SD), WEIGHT)), rng=seed).inclusion


@pytest.fixture(scope="module")
def settled(genotypes):
    """The average of 8 runs, whose error is under 0.007."""
    return np.mean([inclusion(*genotypes, seed) for seed in range(100, 108)], axis=0)


@pytest.mark.peer
def test_genotypes_give_the_known_inclusion_probabilities(genotypes):
    """A prototype that shares no code with ours found these, to 0.02."""
    assert np.sort(inclusion(*genotypes, 0))[-3:] == pytest.approx([0.41, 0.59, 1.0], abs=GOAL)


@pytest.mark.slow
@pytest.mark.parametrize("who", ["lowsnr", "BGLR", "millipede"])
def test_genotypes(race, genotypes, settled, who):
    """A peer runs for a fixed length. If it has not reached the goal, its time is scaled by the square of the gap."""
    runs = []

    def ours():
        runs.append(inclusion(*genotypes, len(runs)))
        return runs[-1]

    run = ours if who == "lowsnr" else getattr(rivals, f"{who.lower()}_inclusion")(*genotypes, WEIGHT, SD)
    found, entry = race(f"inclusion probabilities to {GOAL}, genotypes", who, run, 5 if who == "lowsnr" else 1, 10)
    if who == "lowsnr":
        error = np.abs(runs - settled).max()
        entry["seconds"], entry["note"] = entry.get("median"), f"median of 5 seeds; largest error {error:.3f}"
        assert error <= GOAL
    else:
        found, seconds = found
        error = np.abs(found - settled).max()
        entry["seconds"], entry["note"] = seconds * (error / GOAL) ** 2, f"scaled from {error:.3f} in {seconds:.0f} s"
        assert found.sum() == pytest.approx(settled.sum(), abs=0.3), "it samples another posterior"


@cache
def iid(p):
    rng, prior = np.random.default_rng(p), PRIORS["spike-normal"]
    X = rng.standard_normal((2 * p, p)) / math.sqrt(2 * p)
    return X, X @ prior.draw(p, rng) + rng.standard_normal(2 * p), prior


@pytest.mark.parametrize("p", [10, *(pytest.param(p, marks=pytest.mark.slow) for p in (400, 4_000))])
@pytest.mark.parametrize("call", ["`credible_interval`, one coordinate", "`summary`"])
def test_iid_design(race, call, p):
    function = summary if call == "`summary`" else lambda problem: credible_interval(problem, 0)
    data = iid(p)
    found, _ = race(f"{call}, from X with n = 2 p", f"p = {p:,}", lambda: function(Problem.from_data(*data)), 2)
    assert np.all(found.low < found.high)
