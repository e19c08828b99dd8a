"""Reported means, sds and inclusion probabilities against the draws. They may come from as many other sweeps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lowsnr.conformance.fits.fit import SUMMARIES, Fit
from lowsnr.conformance.fits.rounding import Rounding
from lowsnr.conformance.placement import BATCHES
from lowsnr.harness.sequential import Score

RARE = 50  # Draws off an atom. With fewer, the draws do not show how far the coefficient can jump.
JUMP = 5.0  # Standard errors of least squares, or prior sizes, by which it is then taken to jump.


def names(fit: Fit) -> list[str]:
    return [name for name in SUMMARIES if name in fit.reported]


def scores(fit: Fit, name: str, slab: np.ndarray, batches: int = BATCHES) -> Iterator[Score]:
    """The reported value less that of the draws. `slab` is the rough size of each coefficient off its atom."""
    beta, reported = fit.pooled()["beta"], fit.reported[name]
    mean = beta.mean(axis=0)
    seen = np.maximum(beta.max(axis=0) - mean, mean - beta.min(axis=0))
    jump = np.where((beta != 0).sum(axis=0) < RARE, np.maximum(seen, JUMP * slab), seen)
    variance = beta.var(axis=0)
    unit = np.sqrt(np.maximum(variance, jump**2 / len(beta)) + np.finfo(float).tiny)
    slack = Rounding.of(reported).step(reported) / 2
    if name == "mean":
        values, largest, label = beta / unit, jump / unit, "the reported mean of beta[{}] less that of its draws, in sd"
        reported, slack = reported / unit, slack / unit
    elif name == "sd":
        values, largest = ((beta - mean) / unit) ** 2, (jump / unit) ** 2
        label = "the square of the reported sd of beta[{}] less the variance of its draws, in that variance"
        reported, slack = reported * np.abs(reported) / unit**2, slack * (2 * np.abs(reported) + slack) / unit**2
    else:
        values, largest = (beta != 0).astype(float), 1.0
        label = "the reported inclusion probability of beta[{}] less the share of its draws that are not 0"
    own = values.mean(axis=0)
    gap = reported - own
    gap -= np.clip(gap, -slack, slack)
    # A gap could come from a few jumps in other sweeps, so the variance is at least what such jumps would add.
    least = np.abs(gap) * largest if name == "inclusion" else np.minimum(np.abs(gap), largest) * largest
    spread = np.maximum(values.var(axis=0), least) + 1 / len(beta) ** 2
    whole = len(beta) // batches * batches
    parts = gap + own - values[:whole].reshape(batches, -1, len(own)).mean(axis=1)
    parts += gap - parts.mean(axis=0)
    score = Score(label, parts, 2 * spread / len(beta))  # Both sides have Monte Carlo error.
    yield score
    if name != "mean" and len(own) > 1:
        weights = np.median(spread) / np.maximum(spread, np.median(spread)) / len(own)
        pooled = label.replace("beta[{}]", "the average coefficient")
        yield replace(score, label=pooled, batches=parts @ weights, variance=score.variance @ weights**2)


def account(fit: Fit, name: str, j: int) -> tuple[str, str]:
    """One reported value beside that of the draws, and a cause if one explains them all."""
    beta, reported = fit.pooled()["beta"], fit.reported[name]
    on = beta != 0
    own = {"mean": beta.mean(axis=0), "sd": beta.std(axis=0), "inclusion": on.mean(axis=0)}[name]
    count = np.maximum(on.sum(axis=0), 1)
    given_on = beta.sum(axis=0) / count
    suspects = {
        "mean": {
            "it is the mean given that the coefficient is not 0": given_on,
            "it is the median": np.median(beta, axis=0),
            "it is in the units of standardised columns": own * fit.data.X.std(axis=0),
        },
        "sd": {
            "it is a variance": own**2,
            "it is the sd given that the coefficient is not 0": np.sqrt(
                np.abs((beta**2).sum(axis=0) / count - given_on**2)
            ),
            "it is in the units of standardised columns": own * fit.data.X.std(axis=0),
        },
        "inclusion": {"it is the probability of being 0": 1 - own},
    }[name]
    misfit = np.abs(reported - own).sum()
    cause = next((text for text, other in suspects.items() if np.abs(reported - other).sum() < misfit / 5), "")
    return f"{name}[{j}] is reported as {reported[j]:.6g}, and its draws give {own[j]:.6g}", cause
