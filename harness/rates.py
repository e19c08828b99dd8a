"""The one rule by which every rate is judged.

The paper's rates are upper bounds, so a rate holds if log(distance / bound) has no upward slope in log p.
The slope's interval takes each distance at the worse end of its numerical error, and adds the sampling
error of the mean over replicates. A distance under its own error is thus only an upper bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from lowsnr.harness.claims import Inconclusive, Refuted, record

MARGIN = 0.15  # A plateau exceeds a stated p^-1/2 by 0.5.
CONFIDENCE = 0.999  # Of each end of the interval.
MIN_SIZES = 4
MIN_RANGE = 64

PerSize = Sequence[Any] | np.ndarray


@dataclass(frozen=True)
class Rate:
    verdict: str
    reason: str
    low: float
    high: float
    """The interval for the slope of log(distance / bound)."""
    sampling: float
    """How much of it, on each side, is from the spread between replicates."""
    evidence: dict[str, Any]

    def conclude(self) -> None:
        """Ends the running check with this verdict, or returns if the rate holds."""
        record(**self.evidence)
        if self.verdict != "holds":
            raise (Refuted if self.verdict == "refuted" else Inconclusive)(self.reason)


def judge_rate(
    sizes: Sequence[float] | np.ndarray, distances: PerSize, errors: PerSize, bounds: PerSize, *, sharp: bool = False
) -> Rate:
    """For each size, distances, errors and bounds have a number or a list of replicates.

    A `sharp` rate holds only if the distance falls no faster than the bound, either.
    """
    mean, error, bound = (np.array([np.mean(row) for row in rows]) for rows in (distances, errors, bounds))
    if not np.isfinite([mean, error, bound]).all() or min(mean.min(), error.min()) < 0 or bound.min() <= 0:
        raise ValueError(f"a rate needs finite distances, errors and positive bounds, got {mean}, {error}, {bound}")
    counts = np.array([np.size(row) for row in distances])
    spread = np.array([np.std(row, ddof=1) if np.size(row) > 1 else 0.0 for row in distances]) / np.sqrt(counts)
    x = np.log(np.asarray(sizes, float))
    weights = (x - x.mean()) / (np.sum((x - x.mean()) ** 2) or 1.0)

    parts = (weights * spread / np.maximum(mean, 1e-300)) ** 2
    freedom = parts.sum() ** 2 / np.sum(parts**2 / np.maximum(counts - 1, 1)) if parts.sum() > 1e-100 else np.inf
    sampling = stdtrit(freedom, CONFIDENCE) * np.sqrt(parts.sum())  # Welch's interval.
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = weights * np.log(np.maximum([mean - error, mean + error], 0) / bound)
        ends = np.where(np.abs(weights) < 1e-12, 0.0, ends)
        low = float(np.nan_to_num(ends.min(axis=0).sum() - sampling, nan=-np.inf, neginf=-np.inf, posinf=np.inf))
        high = float(np.nan_to_num(ends.max(axis=0).sum() + sampling, nan=np.inf, neginf=-np.inf, posinf=np.inf))
    slope, stated = float(weights @ np.log(np.maximum(mean, 1e-300))), float(weights @ np.log(bound))

    least = -MARGIN if sharp else -np.inf
    verdict = (
        "holds" if least <= low and high <= MARGIN else "refuted" if low > MARGIN or high < least else "inconclusive"
    )
    reason = f"the slope of log(distance / bound) lies in [{low:.2f}, {high:.2f}], against a margin of {MARGIN}"
    if len(set(x)) < MIN_SIZES or np.ptp(x) < np.log(MIN_RANGE) - 1e-9:
        verdict, reason = "inconclusive", f"a rate needs {MIN_SIZES} sizes over a {MIN_RANGE}-fold range"
    evidence = {
        "key": f"slope {slope:+.2f}, stated {stated:+.2f}",
        "sizes": list(sizes),
        "distances": mean.tolist(),
        "errors": np.hypot(error, spread).tolist(),
        "bounds": bound.tolist(),
        "replicates": counts.tolist(),
        "slope": slope,
        "stated_slope": stated,
        "excess_slope": [low, high],
    }
    return Rate(verdict, reason, low, high, float(sampling), evidence)
