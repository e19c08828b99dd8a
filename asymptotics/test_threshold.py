"""Remark 3.1's open question: is p << n^(2/3) a hard threshold? These measurements gate nothing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lowsnr.asymptotics.posterior import posterior
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import claim, current, record

SIGMAS = 3  # The dense route's error is this many standard errors.
SHIFT_PER_DISTANCE = 2.5  # sqrt(2 pi): the shift, in sd, that moves a normal distribution function by 1.


class Trend(NamedTuple):
    means: np.ndarray
    errors: np.ndarray
    slope: float
    """Of the log of the means on log p."""
    slope_error: float


def trend(sizes, values, errors):
    """Values and their numerical errors have a row of replicates for each size. All results have standard errors."""
    means = values.mean(axis=1)
    spread = values.std(axis=1, ddof=1) / np.sqrt(values.shape[1])
    error = np.hypot(spread, errors.mean(axis=1) / SIGMAS)
    x = np.log(sizes) - np.log(sizes).mean()
    return Trend(means, error, x @ np.log(means) / (x @ x), np.linalg.norm(x * error / means) / (x @ x))


def measured(prior, truth, a, sizes, replicates):
    base = Setting(design="white-noise", n=f"4*p^{a}", prior=prior, truth=truth)
    rows = [[posterior(replace(base, p=p), current().rng(prior, a, p, k)) for k in range(replicates)] for p in sizes]
    table = [[(found.distance, found.extras["shift"], found.error) for found in row] for row in rows]
    distances, shifts, errors = np.moveaxis(table, 2, 0)
    distance, shift = trend(sizes, distances, errors), trend(sizes, shifts, SHIFT_PER_DISTANCE * errors)
    return {
        "label": f"{prior}, a = {a}",
        "prior": prior,
        "exponent": a,
        "sizes": sizes,
        "distances": distance.means,
        "errors": distance.errors,
        "slope": distance.slope,
        "slope_error": distance.slope_error,
        "shifts": shift.means,
        "shift_errors": shift.errors,
        "shift_slope": shift.slope,
        "shift_slope_error": shift.slope_error,
    }


@claim("remark-3.1", "observation")
def test_threshold():
    """The posterior's KS distance from N(q'u, upsilon_p) along n = 4 p^a, on both sides of a = 1.5.

    The shift of its mean is the part of the distance that the term p^1.5 / n bounds, and is kept apart too.
    """
    if current().full:
        sizes, replicates, exponents = (32, 128, 512, 2048), 6, (1.25, 1.4, 1.5, 1.6, 1.75)
    else:
        sizes, replicates, exponents = (16, 64, 256), 2, (1.25, 1.75)
    symmetric = [measured("uniform", "uniform", a, sizes, replicates) for a in exponents]
    skewed = [measured("skewed", "one-sided", a, sizes, replicates) for a in exponents]
    slopes = [
        f"{line['shift_slope']:+.2f} +- {line['shift_slope_error']:.2f} at a = {line['exponent']}"
        for line in (skewed[0], skewed[-1])
    ]
    record(series=symmetric + skewed, key=f"at n = 4 p^a a skewed prior's shift has slope {' and '.join(slopes)}")
