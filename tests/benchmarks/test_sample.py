"""Effective draws a second, with warm-up counted and compilation apart."""

import time
import tracemalloc
from functools import cache

import numpy as np
import pytest
import rivals
from support import PRIORS, effective_size, need

from lowsnr.reference import Problem, designs, sample

dataset = cache(rivals.dataset)
FIELDS = {
    "uniform": [("tmvtnorm", 10), ("nutpie", 10), ("numpyro", 10)],
    "ising": [("dwave", 10)],
    "spike-normal": [("bglr", 10)],
}
RACES = [(20, 200, 500, family, "lowsnr", None) for family in FIELDS]
for p, n, draws in (100, 2_000, 20_000), (500, 20_000, 20_000), (2_000, 20_000, 10_000):
    for family, peers in FIELDS.items():
        entrants = [("lowsnr", None), *(peers if p < 2_000 else []), ("plain_gibbs", 2 * (p == 2_000))]
        RACES += [pytest.param(p, n, draws, family, *entrant, marks=pytest.mark.slow) for entrant in entrants]


def ours(data, draws):
    return lambda: sample(Problem.from_statistics(data.gram, data.field, data.prior), draws, 0)


@pytest.mark.parametrize(("p", "n", "draws", "family", "who", "target"), RACES)
def test_sample(race, p, n, draws, family, who, target):
    data, started = dataset(n, p, family), time.perf_counter()
    if who in ("tmvtnorm", "bglr"):
        need("Rscript")
    run = (ours if who == "lowsnr" else getattr(rivals, who))(data, draws)
    set_up = time.perf_counter() - started
    found, entry = race(
        f"`sample`, {family}, p = {p:,}", who, run, 3 if p == 100 or who in ("lowsnr", "plain_gibbs") else 1, target
    )
    if isinstance(found, tuple):
        found, entry["seconds"] = found
    found = found[:, :100].astype(float)
    entry["units"] = np.nanmedian(sizes := effective_size(found))
    notes = [f"compiles in {set_up:.0f} s"] * (set_up > 1 and who != "plain_gibbs")
    if family != "ising" and "seconds" in entry:
        notes.append(f"squares {np.median(effective_size(found**2)) / entry['seconds']:,.0f} /s")
    entry["note"] = "; ".join(notes)
    # Equal accuracy: every entrant has the means of an independent run of the plain loop.
    check = rivals.plain_gibbs(data, 2_000)()[:, :100]
    error = np.sqrt(found.var(axis=0) * (1 / sizes + 2 / len(check))) + 2 / len(check)
    assert np.nanmax(np.abs(found.mean(axis=0) - check.mean(axis=0)) / error) < 6


@pytest.mark.parametrize("p", [100, *(pytest.param(10**k, marks=pytest.mark.slow) for k in (3, 4, 5))])
def test_low_rank(race, p):
    prior = PRIORS["uniform"]
    problem = designs.anova(p).simulate(prior, prior.draw(p, 0), 1)
    tracemalloc.start()
    sample(problem, 100, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    found, entry = race(f"`sample`, ANOVA, 100 draws, p = {p:,}", "lowsnr", lambda: sample(problem, 100, 0), 2)
    entry["note"] = f"peak {peak / 1e6:,.0f} MB"
    assert found.shape == (100, p)
