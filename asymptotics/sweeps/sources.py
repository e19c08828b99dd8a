"""How a grid names something of the user's own: a function as FILE.py:NAME or MODULE:NAME, or a file of numbers."""

import posixpath
import re
from pathlib import Path
from typing import Any

import numpy as np

from lowsnr.harness.tables import read_table

TABLES = (".csv", ".npy", ".tsv", ".txt")
MOST_NUMBERS = 100_000_000  # In a file. Each worker holds a copy, which is 800 MB at this size.
_FUNCTION = re.compile(r".+:[^\W\d][\w.]*")

SIGNATURES = {
    "design": "(p, rng) and return X, n by p",
    "direction": "(p) and return p numbers",
    "truth": "(p, rng) and return p numbers",
    "limit": "(problem, q) and return (mean, variance)",
    "rate": "(p) and return the bound",
    "experiment": "(setting, rng) and return a Measurement",
}
"""For each key that may name a function, what that must take."""


def is_table(value: Any) -> bool:
    return isinstance(value, str) and value.lower().endswith(TABLES)


def is_function(value: Any) -> bool:
    return isinstance(value, str) and bool(_FUNCTION.fullmatch(value))


def is_own(value: Any) -> bool:
    return is_table(value) or is_function(value)


def spelled(text: str) -> str:
    """One spelling for each path."""
    return posixpath.normpath(text)


def numbers(path: Path) -> np.ndarray:
    return read_table(path, MOST_NUMBERS).values
