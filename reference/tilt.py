"""The tilt of Definition 2.1, by quadrature.

Closed forms for the truncated normal cancel badly, so each piece is integrated over just the window in
which its tilted density is within exp(-DEPTH) of its peak. There 40 Gauss-Legendre nodes reach rounding
error for any d and theta. Nodes are kept as offsets from the highest peak, so small variances survive.
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.polynomial.legendre import leggauss

from lowsnr.reference.errors import limit_size
from lowsnr.reference.inputs import Array
from lowsnr.reference.pieces import (
    HIGH,
    LOW,
    PRECISION,
    WOBBLE,
    compiled,
    inlined,
    log_height,
    peak,
    remainder,
    summing,
)

DEPTH = 37.0
NODES = 40


@cache
def legendre(nodes: int) -> Array:
    """Nodes and weights on [0, 1], in panels of at most NODES."""
    panels = math.ceil(nodes / NODES)
    x, w = leggauss(math.ceil(nodes / panels))
    return np.array([(np.arange(panels)[:, None] + (x + 1) / 2).ravel(), np.tile(w / 2, panels)]) / panels


@cache
def hermite(order: int) -> Array:
    """Nodes and weights that give an untruncated normal piece's moments to this order exactly."""
    return np.array(hermegauss(order // 2 + 1))


@inlined
def _exp(x: float) -> float:
    """exp(x) on [-40, 2], to a relative 1e-13. Unlike the library's, it compiles to vector instructions."""
    x = x * (1 / 128) + 0.125
    y = 1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880 + x * (1 / 3628800))))
    y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * y)))))
    for _ in range(7):
        y *= y
    return y * math.exp(-16.0)


@inlined
def _fill(
    table: Array, d: float, theta: float, upper: float, window: Array, normal: Array, z: Array, w: Array
) -> tuple[int, float, float]:
    """Writes a rule for the tilt below `upper`. Returns its size, its origin and the log of its unit."""
    best, origin, own = -np.inf, 0.0, 0.0
    for k in range(len(table)):
        low, high = table[k, LOW], min(table[k, HIGH], upper)
        top = peak(table, k, d, theta, low, high)[0]
        height = log_height(table, k, top)
        total = height + top * (theta - 0.5 * d * top)
        if low <= high and total > best:
            best, origin, own = total, top, height
    size = 0
    for k in range(len(table)):
        low, high = table[k, LOW], min(table[k, HIGH], upper)
        if low > high:
            continue
        top, slope = peak(table, k, d, theta, low, high)
        shift, precision = top - origin, d + table[k, PRECISION]
        gap = log_height(table, k, top) - own + shift * (theta - 0.5 * d * (top + origin))
        scale = 1.0 if gap == 0 else math.exp(gap)
        if table[k, LOW] == table[k, HIGH]:
            z[size], w[size] = shift, scale
            size += 1
        elif normal.size and low == -np.inf and high == np.inf:
            sd = 1 / math.sqrt(precision)
            for j in range(normal.shape[1]):
                z[size], w[size] = shift + sd * normal[0, j], scale * sd * normal[1, j]
                size += 1
        else:
            root = math.sqrt(slope * slope + 2 * DEPTH * precision)
            left = min(top - low, 2 * DEPTH / abs(root + slope))
            width = left + min(high - top, 2 * DEPTH / abs(root - slope))
            nodes, weights = z[size:], w[size:]
            for j in range(window.shape[1]):
                t = width * window[0, j] - left
                nodes[j] = shift + t
                weights[j] = scale * width * window[1, j] * _exp(t * (slope - 0.5 * precision * t))
            if table[k, WOBBLE] > 0:
                for j in range(window.shape[1]):
                    weights[j] *= _exp(remainder(table, k, origin + nodes[j]))
            size += window.shape[1]
    return size, origin, best


@summing
def _centre(z: Array, w: Array, size: int) -> tuple[float, float]:
    mass = first = 0.0
    for j in range(size):
        mass += w[j]
        first += w[j] * z[j]
    return mass, first / mass


@summing
def _raise(z: Array, w: Array, size: int, mean: float, again: bool) -> float:
    """Multiplies each weight by its deviation, or by the square the first time, and sums."""
    total = 0.0
    for j in range(size):
        deviation = z[j] - mean
        w[j] *= deviation if again else deviation * deviation
        total += w[j]
    return total


@compiled
def _moments(table: Array, d: Array, theta: Array, upper: Array, window: Array, normal: Array, out: Array) -> None:
    z = np.empty(len(table) * window.shape[1])
    w = np.empty_like(z)
    for row in range(theta.shape[0]):
        for i in range(theta.shape[1]):
            bound = upper[row] if upper.size else np.inf
            size, origin, unit = _fill(table, d[i], theta[row, i], bound, window, normal, z, w)
            mass, mean = _centre(z, w, size)
            out[0, row, i], out[1, row, i], out[2, row, i] = unit, mass, origin + mean
            for order in range(2, len(out) - 1):
                out[order + 1, row, i] = _raise(z, w, size, mean, order > 2) / mass


@compiled
def _rules(table: Array, d: Array, theta: Array, window: Array, nodes: Array, weights: Array) -> None:
    for i in range(len(d)):
        origin = _fill(table, d[i], theta[i], np.inf, window, window[:0], nodes[i], weights[i])[1]
        for j in range(nodes.shape[1]):
            nodes[i, j] += origin


_UNBOUNDED = np.empty(0)


def cumulants(table: Array, d: Array, theta: Array, order: int = 2, upper: Array = _UNBOUNDED) -> Array:
    """Entry 0 is the log of the tilt's mass, and entry r its cumulant of order r.

    theta is a matrix. d has one value for each of its columns, and `upper`, if given, one for each row.
    """
    out = np.empty((order + 2, *theta.shape))
    _moments(table, d, theta, upper, legendre(NODES if order <= 8 else 2 * NODES), hermite(order), out)
    kappa = out[1:]
    np.log(kappa[0], out=kappa[0])
    kappa[0] += out[0]
    if order > 3:
        central = kappa.copy()
        for r in range(4, order + 1):
            for j in range(2, r - 1):
                kappa[r] -= math.comb(r - 1, j - 1) * kappa[j] * central[r - j]
    return kappa


def on_atom(table: Array, nodes: int = NODES) -> Array:
    """Which nodes of a rule are atoms."""
    atomic = table[:, LOW] == table[:, HIGH]
    return np.repeat(atomic, np.where(atomic, 1, legendre(nodes).shape[1]))


def rule(table: Array, d: Array, theta: Array, nodes: int = NODES) -> tuple[Array, Array]:
    """Nodes and probabilities for each tilt, with `nodes` of them in each piece that is not an atom."""
    atoms = on_atom(table, nodes)
    limit_size("this quadrature rule", 2 * len(d) * len(atoms))
    points, weights = np.empty((2, len(d), len(atoms)))
    _rules(table, d, theta, legendre(nodes), points, weights)
    points[:, atoms] = table[table[:, LOW] == table[:, HIGH], LOW]
    return points, weights / weights.sum(axis=1, keepdims=True)
