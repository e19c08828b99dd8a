"""Runs an experiment over growing p, inside a check, and judges its rate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lowsnr.asymptotics.experiments import MAX_BATCH
from lowsnr.asymptotics.measurement import Measure, Measurement
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import current, record
from lowsnr.harness.rates import judge_rate

# The sizes at quick and at full scale, by what limits p.
Sizes = tuple[Sequence[int], Sequence[int]]
LOW_RANK: Sizes = (16, 64, 256, 1024, 4096), (16, 128, 1024, 10_000, 100_000, 1_000_000)
DENSE: Sizes = (8, 32, 128, 512), (8, 32, 128, 512, 2048)
FRESH_DATA: Sizes = (8, 16, 128, 512), (8, 16, 64, 256, 1024)

REPLICATES = 4
ROUNDS = 6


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
    grid, data_sets = sizes[run.full], (setting.data_sets or 0) * (4 if run.full else 1)
    rows: list[list[Measurement]] = [[] for _ in grid]
    for rounds_left in reversed(range(ROUNDS)):
        for p, row in zip(grid, rows, strict=True):
            point = replace(setting, p=p, data_sets=data_sets)
            row += [measure(point, run.rng(p, data_sets, index)) for index in range(len(row), replicates)]
        distances, errors, bounds = np.array([[(m.distance, m.error, m.bound) for m in row] for row in rows]).transpose(
            2, 0, 1
        )
        rate = judge_rate(grid, distances, errors, bounds, sharp=sharp)
        if rate.verdict != "inconclusive" or not rounds_left:
            break
        doubt = rate.high - rate.evidence["slope"] + rate.evidence["stated_slope"]
        if rate.sampling >= doubt / 3 or 2 * data_sets * grid[-1] > MAX_BATCH:
            replicates *= 2
        else:
            data_sets, rows = 2 * data_sets, [[] for _ in grid]
    extras = {name: [np.mean([m.extras[name] for m in row]) for row in rows] for name in rows[0][0].extras}
    record(measure=what, **extras)
    rate.conclude()
