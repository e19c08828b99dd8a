"""Validation. Every error names the argument, its value and what is allowed."""

import math
import numbers
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowsnr.reference.numerics.errors import limit_size

Array = NDArray[Any]
Seed = int | np.random.Generator | np.random.SeedSequence | None
LARGEST = 1e150  # Squares of anything smaller are finite.


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A real number strictly between the bounds."""
    if type(value) in (float, int) and low < value < high:  # The usual case, without the slow test for a Real.
        return float(value)
    value = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(value, numbers.Real) or not low < float(value) < high:
        bounds = {"greater than": low, "less than": high}
        allowed = [f"{words} {bound:g}" for words, bound in bounds.items() if math.isfinite(bound)]
        raise ValueError(f"{name} must be a finite number {' and '.join(allowed)}".strip() + f", got {value!r}")
    return float(value)


def count(name: str, value: Any, least: int = 1) -> int:
    """A whole number. 1e6 is one."""
    if isinstance(value, bool) or number(name, value) % 1 or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value)


def real(name: str, value: Any) -> Array:
    """A float64 array, which shares the caller's memory where it can. Its values are not yet checked."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has {np.ma.count_masked(value)} masked values; fill or drop them")
    if hasattr(value, "toarray"):
        limit_size(f"{name} of shape {value.shape} as a dense array", math.prod(value.shape))
        value = value.toarray()
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype != np.float64:
            limit_size(f"a float64 copy of {name}", array.size)
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers, got {reprlib.repr(value)}: {error}") from None


def frozen(array: Array) -> Array:
    """A read-only copy, which nothing that the caller does later can change."""
    copy = array.copy("K")
    copy.flags.writeable = False
    return copy


def finite(name: str, value: Any, least: float = -LARGEST) -> Array:
    """A float64 array with no NaN, infinity or value below `least`."""
    array = real(name, value)
    if array.size and not (array.min() >= least and array.max() <= LARGEST):
        where = np.unravel_index(np.argmin((array >= least) & (array <= LARGEST)), array.shape)
        place = f" at index {list(map(int, where))}" if where else ""
        raise ValueError(f"{name} must be finite, from {least:g} to {LARGEST:g}, got {array[where]}{place}")
    return array


def columns(name: str, value: Any, length: int, source: str) -> Array:
    """One vector of the given length, as shape (length,), or several as the columns of a matrix."""
    array = finite(name, value)
    if array.shape in ((length, 1), (1, length)):
        return array.ravel()
    if array.ndim not in (1, 2) or len(array) != length or not array.size:
        raise ValueError(f"{name} must have shape ({length},) or ({length}, m) to match {source}, got {array.shape}")
    return array


def labels(value: Any, axis: int = 0) -> Any:
    """The pandas index along an axis, or None for anything else."""
    return value.axes[axis] if hasattr(value, "axes") else None


def labelled(values: Array, *names: Any) -> Any:
    """A pandas Series or DataFrame if any axis has labels, and otherwise the array."""
    if all(index is None for index in names):
        return values
    import pandas  # Labels only come from pandas, so it is installed.

    return (pandas.Series if values.ndim == 1 else pandas.DataFrame)(values, *names)


def same_labels(name: str, index: Any, source: str, expected: Any) -> None:
    if index is not None and expected is not None and not index.equals(expected):
        raise ValueError(
            f"the index of {name}, {reprlib.repr(list(index))}, must equal {source}, "
            f"{reprlib.repr(list(expected))}, in the same order; align them with .loc, or pass arrays"
        )
