"""A normal stand-in for each part of the prior, so that coefficients can be integrated out in closed form.

For an atom or an untruncated normal the stand-in is the part itself. For any other part it only guides proposals.
"""

import numpy as np

from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import CEILING, FITTED, FLOOR, PART, PRECISION

# Columns. APPROXIMATE is 1 if the stand-in differs from its part, and PIECE is its first row in the prior's table.
LOG_WEIGHT, MEAN, VARIANCE, LOWEST, HIGHEST, APPROXIMATE, PIECE = range(7)


def stand_ins(table: Array) -> Array:
    """A row for each part."""
    firsts = np.unique(table[:, PART], return_index=True)[1]
    low, high = table[firsts, FLOOR], table[firsts, CEILING]
    moments = [tilt.integrals(rows, np.zeros(1), np.zeros(1)) for rows in np.split(table, firsts[1:])]
    own = np.where(table[firsts, FITTED], 0, table[firsts, PRECISION])
    with np.errstate(divide="ignore"):
        variance = 1 / (own + 12 / (high - low) ** 2)  # Bounds count as much as they do for a uniform law.
    approximate = (low < high) & (np.isfinite(low) | np.isfinite(high))
    log_weight, mean = (np.concatenate([getattr(part, name) for part in moments]) for name in ("log_mass", "mean"))
    return np.column_stack([log_weight, mean, variance, low, high, approximate, firsts])


def widest_variance(parts: Array, centre: float) -> float:
    """The largest mean square distance of any part from a centre: the variance of a slab, under spike and slab."""
    return float(np.max(parts[:, VARIANCE] + (parts[:, MEAN] - centre) ** 2))
