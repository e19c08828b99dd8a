"""Reads the q of q'beta, which is weights or names a coordinate, and keeps pandas labels for the answer."""

import reprlib
from typing import Any, NamedTuple

import numpy as np

from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.inputs import Array, columns, labels, same_labels


class Directions(NamedTuple):
    rows: Array
    several: bool
    """Whether the answer has an axis for the directions."""
    names: Any = None


def read(q: Any, coordinates: Any, p: int, names: Any) -> Directions:
    """Just one of q and coordinates is given. A range, a slice or a list of labels can only mean coordinates."""
    if (q is None) == (coordinates is None):
        raise TypeError("give either q, the weights of q'beta, or coordinates, a list of indexes or names")
    if coordinates is not None:
        return _coordinates("coordinates", coordinates, p, names)
    if isinstance(q, range | slice) or _is_index(q) or _is_text(q):
        return _coordinates("q", q, p, names)
    _refuse_indexes(q, p)
    vectors = columns("q", q, p, "the number of coefficients")
    same_labels("q", labels(q), "the names of the coefficients", names)
    if not vectors.any(axis=0).all():
        raise ValueError("q must have a nonzero entry in every direction, got one that is all 0")
    several = vectors.ndim > 1
    return Directions(np.array(vectors.T, ndmin=2), several, labels(q, -1) if several else None)


def one(q: Any, p: int, names: Any) -> Array:
    directions = read(q, None, p, names)
    if directions.several:
        raise ValueError(f"q must be one vector of shape ({p},) here, got {len(directions.rows)} directions")
    return directions.rows[0]


def lengths(rows: Array) -> Array:
    """Of each row, without overflow or underflow."""
    largest = np.abs(rows).max(axis=-1)
    return largest * np.linalg.norm(rows / largest[..., None], axis=-1)


def _is_index(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _is_text(value: Any) -> bool:
    if isinstance(value, str):
        return True
    listed = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return listed and len(value) > 0 and all(isinstance(item, str) for item in value)


def _refuse_indexes(q: Any, p: int) -> None:
    """A list of integers is weights, unless it looks so much like indexes that it is safer to ask."""
    listed = isinstance(q, list | tuple) or getattr(q, "ndim", 0) == 1
    if not listed or labels(q) is not None or not len(q) or not all(map(_is_index, q[:3])):
        return
    values, every = np.asarray(q), np.arange(p)
    if values.dtype.kind not in "iu":
        return
    # [1, 0] and [1, 0, 2] are everyday weights, so at such p only 0, 1, 2 in order is in doubt.
    lists_every_index = p > 2 and np.array_equal(np.sort(values) if p > 3 else values, every)
    if lists_every_index or len(values) != p:
        raise ValueError(
            f"q must have shape ({p},) and hold weights, but {reprlib.repr(values.tolist())} looks like indexes. "
            "For an interval for each of them, pass coordinates=... to credible_interval; for weights, pass floats"
        )


def _coordinates(argument: str, chosen: Any, p: int, names: Any) -> Directions:
    several = not (_is_index(chosen) or isinstance(chosen, str))
    if isinstance(chosen, slice):
        chosen = range(p)[chosen]
    items = list(chosen) if several else [chosen]
    if len(items) == p and all(isinstance(item, bool | np.bool_) for item in items):
        same_labels(argument, labels(chosen), "the names of the coefficients", names)
        items = np.flatnonzero(items).tolist()
    if not items:
        raise ValueError(f"{argument} must name at least one coordinate, got none")
    limit_size(f"{len(items)} directions with p = {p}", len(items) * p)
    indexes = [_position(argument, item, p, names) for item in items]
    rows = np.zeros((len(indexes), p))
    rows[np.arange(len(indexes)), indexes] = 1
    return Directions(rows, several, names[indexes] if several and names is not None else None)


def _position(argument: str, item: Any, p: int, names: Any) -> int:
    if _is_index(item):
        if not -p <= item < p:
            raise ValueError(f"{argument} as a coordinate must be from 0 to {p - 1}, got {item}")
        return int(item) % p
    if names is None:
        raise ValueError(f"{argument} must hold indexes, since the coefficients have no names, got {item!r}")
    if item not in names or not _is_index(position := names.get_loc(item)):
        raise ValueError(f"{argument} must name just one of {reprlib.repr(list(names))}, got {item!r}")
    return int(position)
