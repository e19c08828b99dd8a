"""Time to an error of 1e-8 under the spike-normal prior. Each peer is told the fewest sweeps that reach it."""

import tracemalloc
from functools import lru_cache

import numpy as np
import pytest
import rivals

from lowsnr.reference import Problem, mean_field

dataset = lru_cache(2)(rivals.dataset)
SOURCES = {
    "statistics": lambda data: Problem.from_statistics(data.gram, data.field, data.prior),
    "raw X": lambda data: Problem.from_data(data.X, data.y, data.prior),
}
RACES = [
    (source, 200, 20, responses, "lowsnr", None)
    for source, responses in zip([*SOURCES, "statistics"], [0, 0, 3], strict=True)
]
for source, n, p, responses, peers in [
    ("statistics", 2_000, 100, 0, {"sparsevb": 1, "viprs": 1, "plain_ascent": None}),
    ("statistics", 20_000, 500, 0, {"sparsevb": 8, "viprs": 8, "plain_ascent": None}),
    ("raw X", 20_000, 500, 0, {"sparsevb_raw": 2}),
    ("statistics", 20_000, 2_000, 0, {"sparsevb": 4, "viprs": 4, "plain_ascent": None}),
    ("raw X", 20_000, 2_000, 0, {"sparsevb_raw": 2}),
    ("statistics", 20_000, 2_000, 1_000, {"plain_ascent": 4}),
]:
    for entrant in ({"lowsnr": None} | peers).items():
        RACES.append(pytest.param(source, n, p, responses, *entrant, marks=pytest.mark.slow))


@pytest.mark.parametrize(("source", "n", "p", "responses", "who", "target"), RACES)
def test_mean_field(race, source, n, p, responses, who, target):
    data = dataset(n, p, "spike-normal", responses)
    exact = mean_field(SOURCES["statistics"](data), tolerance=1e-13).mean
    problem, goal = SOURCES[source](data), 2e-8 if who == "viprs" else 1e-8  # viprs gets no closer than 1.2e-8.

    def ours(digits):
        """As for the peers, statistics are ready. Raw X is timed with building the problem."""
        return lambda: mean_field(SOURCES[source](data) if source == "raw X" else problem, tolerance=10**-digits).mean

    if who == "lowsnr":
        tries = map(ours, np.arange(8, 11, 0.5))
    else:
        tries = (getattr(rivals, who)(data, sweeps) for sweeps in range(4 + 3 * (p > 500), 40))
    run = next(run for run in tries if np.abs(run() - exact).max() <= goal)
    work = f"`mean_field` from {source}, p = {p:,}" + f", {responses:,} responses" * bool(responses)
    found, entry = race(work, who.removesuffix("_raw"), run, 2 if responses else 5 if source == "raw X" else 50, target)
    assert np.abs(found - exact).max() <= goal
    if who == "lowsnr" and source == "raw X":
        tracemalloc.start()
        run()
        entry["note"] = (
            f"allocates {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB; X is {data.X.nbytes / 1e6:.0f} MB"
        )
        tracemalloc.stop()
