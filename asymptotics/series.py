"""Runs an experiment over growing p, inside a check, and judges its rate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lowsnr.asymptotics.experiments import MAX_BATCH
from lowsnr.asymptotics.measurement import Measure, Measurement
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import current, record
from lowsnr.harness.rates import Rate, judge_rate

# The sizes at quick and at full scale. Each list spans the range that a verdict needs, and ends where its route
# becomes slow: the low-rank integral, the dense one, or a batch of data sets.
Sizes = tuple[Sequence[int], Sequence[int]]
LOW_RANK: Sizes = (16, 64, 256, 1024, 4096), (16, 128, 1024, 10_000, 100_000, 1_000_000)
DENSE: Sizes = (8, 32, 128, 512), (8, 32, 128, 512, 2048)
FRESH_DATA: Sizes = (8, 16, 128, 512), (8, 16, 64, 256, 1024)

REPLICATES = 4  # To start with. Fewer leave Student's t so wide that a first round seldom decides.
ROUNDS = 6  # The work may double five times.
FULL_SCALE_DATA_SETS = 4  # Times the setting's, which halves the simulation's error.
SAMPLING_SHARE = 1 / 3  # More replicates are the remedy while their spread is this much of the doubt.


def check_rate(
    measure: Measure,
    setting: Setting,
    sizes: Sizes,
    what: str = "KS distance",
    replicates: int = REPLICATES,
    sharp: bool = False,
) -> None:
    """Concludes the running check. While it is inconclusive, the work against the larger doubt is doubled."""
    run = current()
    quick, full = sizes
    grid = full if run.full else quick
    data_sets = setting.data_sets * FULL_SCALE_DATA_SETS if run.full else setting.data_sets
    rows: list[list[Measurement]] = [[] for _ in grid]
    for rounds_left in reversed(range(ROUNDS)):
        for p, row in zip(grid, rows, strict=True):
            point = replace(setting, p=p, data_sets=data_sets)
            row += [measure(point, run.rng(p, data_sets, index)) for index in range(len(row), replicates)]
        rate = _judged(grid, rows, sharp)
        if not rate.open or not rounds_left:
            break
        doubt = rate.high - rate.excess
        if rate.sampling >= SAMPLING_SHARE * doubt or 2 * data_sets * grid[-1] > MAX_BATCH:
            replicates *= 2
        else:
            data_sets *= 2
            rows = [[] for _ in grid]
    extras = {name: [np.mean([m.extras[name] for m in row]) for row in rows] for name in rows[0][0].extras}
    record(measure=what, **extras)
    rate.conclude()


def _judged(grid: Sequence[int], rows: list[list[Measurement]], sharp: bool) -> Rate:
    distances = [[found.distance for found in row] for row in rows]
    errors = [[found.error for found in row] for row in rows]
    bounds = [[found.bound for found in row] for row in rows]
    return judge_rate(grid, distances, errors, bounds, sharp=sharp)
