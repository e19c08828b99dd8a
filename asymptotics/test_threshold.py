"""Remark 3.1's open question: is p << n^(2/3) a hard threshold? These measurements gate nothing."""

from dataclasses import replace

import numpy as np

from lowsnr.asymptotics.posterior import posterior
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import claim, current, record


def trend(sizes, values, errors):
    """The mean over replicates and its standard error, and the slope of its log on log p with its own."""
    mean, x = values.mean(axis=1), np.log(sizes) - np.log(sizes).mean()
    error = np.hypot(values.std(axis=1, ddof=1) / np.sqrt(values.shape[1]), errors.mean(axis=1) / 3)
    return mean, error, x @ np.log(mean) / (x @ x), np.linalg.norm(x * error / mean) / (x @ x)


@claim("remark-3.1", "observation")
def test_threshold():
    """The posterior's KS distance from N(q'u, upsilon_p) along n = 4 p^a, on both sides of a = 1.5.

    The shift of its mean is the part of the distance that the term p^1.5 / n bounds, and is kept apart too.
    """
    run, series = current(), []
    sizes, replicates = ((32, 128, 512, 2048), 6) if run.full else ((16, 64, 256), 3)
    for prior, truth in (("uniform", "uniform"), ("skewed", "one-sided")):
        for a in (1.25, 1.4, 1.5, 1.6, 1.75) if run.full else (1.25, 1.75):
            base = Setting(design="white-noise", n=f"4*p^{a}", prior=prior, truth=truth)
            rows = [[posterior(replace(base, p=p), run.rng(prior, a, p, k)) for k in range(replicates)] for p in sizes]
            table = [[(found.distance, found.extras["shift"], found.error) for found in row] for row in rows]
            distances, shifts, errors = np.moveaxis(table, 2, 0)
            line = {"label": f"{prior}, a = {a}", "prior": prior, "exponent": a, "sizes": sizes}
            line.update(
                zip(("distances", "errors", "slope", "slope_error"), trend(sizes, distances, errors), strict=True)
            )
            line.update(
                zip(
                    ("shifts", "shift_errors", "shift_slope", "shift_slope_error"),
                    trend(sizes, shifts, 2.5 * errors),
                    strict=True,
                )
            )
            series.append(line)
    ends = [line for line in series if line["prior"] == "skewed" and line["exponent"] in (1.25, 1.75)]
    slopes = [
        f"{line['shift_slope']:+.2f} +- {line['shift_slope_error']:.2f} at a = {line['exponent']}" for line in ends
    ]
    record(series=series, key=f"at n = 4 p^a a skewed prior's shift has slope {' and '.join(slopes)}")
