"""A prior as the compiled kernels see it: a table with one row for each piece.

A piece is an atom (LOW == HIGH, with log mass HEIGHT) or has, on [LOW, HIGH], the log density

    HEIGHT + SLOPE (z - CENTRE) - PRECISION (z - CENTRE)^2 / 2 + remainder(z).

The remainder is a polynomial, of size at most REMAINDER. Only a law from scipy has one.

A *part* of the prior is one piece, or else the JOINED pieces of a law from scipy or a Laplace law, which lie side by
side. They share their number PART and their range [FLOOR, CEILING]. The sampler moves coefficients between parts.
"""

import math
from collections.abc import Sequence

import numpy as np

from lowsnr.reference.numerics.compiler import inlined
from lowsnr.reference.numerics.inputs import Array

LOW, HIGH, HEIGHT, CENTRE, SLOPE, PRECISION, FLOOR, CEILING, PART, JOINED, REMAINDER, COEFFICIENTS = range(12)
TERMS = 16  # Of the remainder. So many fit a smooth log density to rounding in a few dozen pieces.
LANES = 32  # Kernels work on this many values at once, one in each lane, in loops that compile to vector instructions.


def piece(
    low: float,
    high: float,
    height: float,
    centre: float,
    slope: float = 0.0,
    precision: float = 0.0,
    remainder_size: float = 0.0,
    coefficients: Sequence[float] = (0.0,) * TERMS,
) -> Array:
    return np.array([low, high, height, centre, slope, precision, low, high, 0, 0, remainder_size, *coefficients])


def two_exponentials(scale: float) -> Array:
    """The Laplace law."""
    height = -math.log(2 * scale)
    rows = np.array([piece(-np.inf, 0, height, 0, 1 / scale), piece(0, np.inf, height, 0, -1 / scale)])
    rows[:, [FLOOR, CEILING, JOINED]] = -np.inf, np.inf, 1
    return rows


def from_bytes(stored: bytes) -> Array:
    return np.frombuffer(stored).reshape(-1, COEFFICIENTS + TERMS).copy()


@inlined
def exp(x: float) -> float:
    """exp(x) for x < 700, to rounding. A call to the library's would keep a loop from being vectorised."""
    shifted = x * 1.4426950408889634 + 6755399441055744.0  # Adding 1.5 * 2^52 rounds to a whole number.
    n = shifted - 6755399441055744.0
    r = x - n * 0.6931471803691238 - n * 1.9082149292705877e-10  # log 2, in two parts.
    y = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600))))
    y = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * y)))))))
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return y * power if x > -708 else 0.0


@inlined
def remainder(table: Array, k: int, offset: float) -> float:
    """At z = CENTRE + offset."""
    x = offset * (2 / (table[k, HIGH] - table[k, LOW]))
    value = 0.0
    for j in range(TERMS):
        value = value * x + table[k, COEFFICIENTS + TERMS - 1 - j]
    return value


@inlined
def log_height(table: Array, k: int, z: float) -> float:
    """The log density of piece k at z, without its remainder."""
    offset = z - table[k, CENTRE]
    return table[k, HEIGHT] + offset * (table[k, SLOPE] - 0.5 * table[k, PRECISION] * offset)


@inlined
def peak(table: Array, k: int, d: float, theta: float, low: float, high: float) -> tuple[float, float]:
    """Where piece k times exp(theta z - d z^2 / 2) is highest on [low, high], and its log's slope there."""
    centre, precision = table[k, CENTRE], d + table[k, PRECISION]
    slope = theta - d * centre + table[k, SLOPE]
    z = min(max(centre + slope * (1 / max(precision, 1e-150)), low), high)
    return z, slope - precision * (z - centre)


@inlined
def locate(table: Array, k: int, z: float) -> tuple[int, float]:
    """The piece of k's part that holds z, and the log density there."""
    part = table[k, PART]
    while z > table[k, HIGH] and k + 1 < len(table) and table[k + 1, PART] == part:
        k += 1
    while z < table[k, LOW] and k > 0 and table[k - 1, PART] == part:
        k -= 1
    if not table[k, LOW] <= z <= table[k, HIGH]:
        return k, -np.inf
    return k, log_height(table, k, z) + (remainder(table, k, z - table[k, CENTRE]) if table[k, JOINED] else 0.0)
