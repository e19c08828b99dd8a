"""The law of one unknown given the rest, known only by its log density. There is one such law for each draw.

A lattice is laid through the draw, and cut into blocks. Given the lattice and the block, the draw's place among the
block's points has exactly the law of the density at those points. So its quantile there is uniform however coarse
the lattice is, and wherever the density jumps. Only the power depends on one block covering most of the mass.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

DEPTH = 20.0  # A window holds all that is within this of the peak of the log density: 12.6 sds of a normal.
SEARCH_POINTS = 14  # One round of the search narrows a window by up to 6.5 times.
MOST_ROUNDS = 24  # Enough to narrow it by 1e19.
SETTLED = 0.6  # The search ends when no window shrinks to less than this share.
BLOCK = 28  # Points, about half an sd apart. That adds 4% to the variance of a quantile's normal score.
FINE = 96  # Points from which a missing unknown is drawn. At a jump in its density, that moves it by 0.006 sd.


class Density(NamedTuple):
    log: Callable[[np.ndarray], np.ndarray]
    """Takes a row of points for each draw."""
    low: np.ndarray
    high: np.ndarray
    """Columns, between which the mass is looked for."""


class Position(NamedTuple):
    draws: np.ndarray
    quantile: np.ndarray
    surprise: np.ndarray
    """How far the log density at the draw is under its peak."""
    mean: np.ndarray
    sd: np.ndarray
    given_beta: bool = True


class Window(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    peak: np.ndarray
    """The largest log density that was seen, and where."""
    mode: np.ndarray


def window(density: Density) -> Window:
    low, high = density.low, density.high
    places = (np.arange(SEARCH_POINTS) + 0.5) / SEARCH_POINTS
    for _ in range(MOST_ROUNDS):
        width = high - low
        points = low + width * places
        logs = _logs(density, points)
        peak = logs.max(axis=1, keepdims=True)
        good = logs >= peak - DEPTH
        first = np.where(good, points, np.inf).min(axis=1, keepdims=True)
        last = np.where(good, points, -np.inf).max(axis=1, keepdims=True)
        low, high = np.maximum(low, first - width / SEARCH_POINTS), np.minimum(high, last + width / SEARCH_POINTS)
        if np.all(high - low >= SETTLED * width):
            break
    return Window(low, high, peak, np.take_along_axis(points, logs.argmax(axis=1, keepdims=True), axis=1))


def locate(density: Density, draws: np.ndarray, rng: Generator) -> Position:
    low, high, peak, mode = window(density)
    step = np.maximum(high - low, np.finfo(float).tiny) / BLOCK
    own = np.nan_to_num((draws[:, None] - low) // step % BLOCK).astype(int).clip(0, BLOCK - 1)
    points = draws[:, None] + step * (np.arange(BLOCK) - own)
    logs = _logs(density, points)
    surprise = np.maximum(peak, logs.max(axis=1, keepdims=True)) - np.take_along_axis(logs, own, axis=1)
    masses = _masses(logs)
    up_to, at = (np.take_along_axis(each, own, axis=1)[:, 0] for each in (masses.cumsum(axis=1), masses))
    covered = ((low <= draws[:, None]) & (draws[:, None] <= high))[:, 0]
    mean = np.vecdot(masses, points)
    sd = np.sqrt(np.vecdot(masses, (points - mean[:, None]) ** 2))
    return Position(
        draws=draws,
        quantile=up_to - at * rng.random(len(draws)),
        surprise=np.where(np.isnan(surprise), np.inf, surprise)[:, 0],
        mean=np.where(covered, mean, mode[:, 0]),
        sd=np.where(covered, sd, 2 * step[:, 0]),
    )


def draw(density: Density, rng: Generator) -> np.ndarray:
    """From a fine lattice at a random offset. Its total mass hardly depends on the offset."""
    low, high, _, _ = window(density)
    points = low + (high - low) * (np.arange(FINE) + rng.random(low.shape)) / FINE
    chosen = (_masses(_logs(density, points)).cumsum(axis=1) < rng.random(low.shape)).sum(axis=1, keepdims=True)
    return np.take_along_axis(points, chosen.clip(0, FINE - 1), axis=1)[:, 0]


def _logs(density: Density, points: np.ndarray) -> np.ndarray:
    logs = density.log(points)
    return np.where(np.isnan(logs), -np.inf, logs)


def _masses(logs: np.ndarray) -> np.ndarray:
    masses = np.exp(np.nan_to_num(logs - logs.max(axis=1, keepdims=True), neginf=-np.inf))
    return masses / masses.sum(axis=1, keepdims=True)
