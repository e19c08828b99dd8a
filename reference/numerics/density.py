"""Cuts a bounded continuous scipy law into pieces on which a polynomial matches its log density."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import CEILING, FLOOR, JOINED, LOW, TERMS, piece

MAX_PIECES = 20_000  # Each jump or singular end takes about 45, so this is far above real use.
MAX_REMAINDER = 0.5  # Draws by rejection then accept at least exp(-1) of their proposals.
_POINTS = chebyshev.chebpts1(TERMS + 8)


def fit(law: Any, low: float, high: float) -> Array:
    """Halves intervals until each is smooth, which grades them toward kinks and singular ends."""
    ulp = np.spacing(max(abs(low), abs(high)))
    rows: list[Array] = []
    pending = np.array([[low, high]])
    while pending.size:
        if len(rows) + len(pending) > MAX_PIECES:
            raise ValueError(f"frozen_distribution is too rough: it needs over {MAX_PIECES} smooth pieces")
        # On multiples of ulp, scipy's own shift and scaling of z lose nothing near the ends.
        z = np.round((pending.mean(axis=1, keepdims=True) + np.diff(pending) / 2 * _POINTS) / ulp) * ulp
        with np.errstate(all="ignore"):
            logs, below, above = law.logpdf(z), law.cdf(pending), law.sf(pending)
        masses = np.where(below[:, 1] < 0.5, np.diff(below)[:, 0], -np.diff(above)[:, 0])
        halves = []
        for (a, b), points, values, mass in zip(pending, z, logs, masses, strict=True):
            if b - a <= 256 * ulp or (mass < 1e-17 and not np.isfinite(values).all()):
                rows += [piece(a, b, math.log(mass / (b - a)), (a + b) / 2)] if mass > 0 else []
            elif (row := _smooth(a, b, points, values, mass, ulp, a == low or b == high)) is not None:
                rows.append(row)
            else:
                halves += [[a, (a + b) / 2], [(a + b) / 2, b]]
        pending = np.array(halves)
    table = np.array(sorted(rows, key=lambda row: row[LOW]))
    table[:, [FLOOR, CEILING, JOINED]] = low, high, 1
    return table


def _smooth(a: float, b: float, z: Array, logs: Array, mass: float, ulp: float, at_end: bool) -> Array | None:
    """The piece on [a, b], or None if the interval must be halved."""
    centre, half = (a + b) / 2, (b - a) / 2
    if not np.isfinite(logs).all():
        return None
    x = (z - centre) / half
    series = chebyshev.chebfit(x, logs, TERMS - 1)
    noise = 1e-14 * (1 + np.abs(logs).max()) + 4 * ulp * np.ptp(logs) / half
    series[1:][np.abs(series[1:]) < 2e-15 * (1 + np.abs(logs).max())] = 0
    misfit = np.abs(chebyshev.chebval(x, series) - logs).max()
    # The concave quadratic part goes into the piece's own Gaussian factor.
    quadratic = np.array([series[0], series[1], min(series[2], 0.0)])
    series[:3] -= quadratic
    remainder_size = np.abs(series).sum()
    if remainder_size > MAX_REMAINDER or (misfit > 10 * noise and (at_end or misfit * mass > 1e-17)):
        return None
    # A jump or a spike can hide between the points, but not from the law's own distribution function.
    integral = half * np.exp(logs) @ _clenshaw_curtis(x) if np.ptp(logs) < 2 else mass
    if abs(integral - mass) > 1e-13 + (1e-9 + 10 * noise) * mass:
        return None
    powers = polynomial.polyadd(np.zeros(TERMS), chebyshev.cheb2poly(series))
    powers = np.pad(powers, (0, TERMS - len(powers)))
    height, slope, precision = quadratic[0] - quadratic[2], quadratic[1] / half, -4 * quadratic[2] / half**2
    return piece(a, b, height, centre, slope, precision, remainder_size, powers.tolist())


def _clenshaw_curtis(x: Array) -> Array:
    """Weights that integrate the polynomial through the points x over [-1, 1]."""
    integrals = [0.0 if k % 2 else 2 / (1 - k * k) for k in range(len(x))]
    return np.linalg.solve(chebyshev.chebvander(x, len(x) - 1).T, integrals)
