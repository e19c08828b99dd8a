"""The user's own design matrix, for `--design`."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from lowsnr.harness.results import UsageError
from lowsnr.harness.tables import read_table

MOST_COLUMNS = 2048  # The judge of draws holds eight p by p arrays for each call: 130 MB at this size.
MOST_NUMBERS = 20_000_000  # The matrix is sent with every call: 160 MB to Python, and 400 MB as JSON.
SCALES = (1e-30, 1e30)  # Of its largest entry. Fourth powers of anything in this range fit in a double.


@lru_cache(maxsize=1)
def read_design(path: Path) -> np.ndarray:
    X = read_table(path, MOST_NUMBERS).values
    if X.ndim != 2:
        raise UsageError(f"{path}: a design must be a matrix with a row for each observation, got shape {X.shape}")
    if X.shape[1] > MOST_COLUMNS:
        raise UsageError(f"{path}: it has {X.shape[1]:,} columns, and the limit is {MOST_COLUMNS:,}; take a part of it")
    largest = np.abs(X).max()
    if not SCALES[0] <= largest <= SCALES[1]:
        raise UsageError(
            f"{path}: its largest entry must be from {SCALES[0]:g} to {SCALES[1]:g} in size, got {largest:g}"
        )
    return X
