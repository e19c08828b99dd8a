"""A normal stand-in for each part of the prior, so that coefficients can be integrated out in closed form.

For an atom or an untruncated normal the stand-in is the part itself. For any other part it only guides proposals.
"""

from functools import lru_cache

import numpy as np

from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.inputs import Array, frozen
from lowsnr.reference.numerics.pieces import CEILING, FLOOR, HEIGHT, JOINED, PART, PRECISION
from lowsnr.reference.prior import Prior

# Columns. APPROXIMATE is 1 if the stand-in differs from its part, and PIECE is its first row in the prior's table.
LOG_WEIGHT, MEAN, VARIANCE, LOWEST, HIGHEST, APPROXIMATE, PIECE = range(7)


@lru_cache(maxsize=8)
def stand_ins(prior: Prior) -> Array:
    """A row for each part."""
    table = prior.table
    firsts = np.unique(table[:, PART], return_index=True)[1]
    low, high = table[firsts, FLOOR], table[firsts, CEILING]
    moments = [tilt.integrals(rows, np.zeros(1), np.zeros(1)) for rows in np.split(table, firsts[1:])]
    log_weight, mean, spread = np.array([[part.log_mass, part.mean, part.variance] for part in moments])[:, :, 0].T
    joined, bounded = table[firsts, JOINED] > 0, np.isfinite(low) | np.isfinite(high)
    with np.errstate(divide="ignore"):
        # Bounds narrow a stand-in as much as they do a uniform law.
        variance = np.where(joined, spread, 1 / (table[firsts, PRECISION] + 12 / (high - low) ** 2))
    approximate = joined | (bounded & (low < high))
    return frozen(np.column_stack([log_weight, mean, variance, low, high, approximate, firsts]))


def widest_variance(prior: Prior) -> float:
    """The largest mean square distance of any part from the prior's mean: that of the slab, under spike and slab."""
    parts = stand_ins(prior)
    widest = float(np.max(parts[:, VARIANCE] + (parts[:, MEAN] - prior.mean) ** 2))
    return min(widest, 1 / prior.taming) if prior.taming else widest


def boosted(table: Array, boosts: Array) -> Array:
    """The table with each part's log weight raised."""
    raised = table.copy()
    raised[:, HEIGHT] += boosts[table[:, PART].astype(int)]
    return raised
