"""The oracle for tilts: Definition 2.1 in closed form. The reference uses quadrature, so they share no method.

A prior is a mixture of atoms and truncated normals, and so is its tilt. Each truncated normal is cut at its mode into
two sides. The moments of a side come from the error function, or from a series where that would cancel.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, roots_legendre

from lowsnr.reference import Prior
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.kinds import Gaussian, Laplace

ERROR = 1e-10
"""Of every answer here, times max(1, |answer|). The tests hold it to a tenth of this, against mpmath."""

SHALLOW = 1.0  # A side whose log density falls by less takes the series. Past this, a difference loses one digit.
SERIES_TERMS = 38  # The last is then below 1 / 19!, or 1e-17.
FAR_TAIL = 5.0  # Sds from the centre. Nearer, the recurrence loses under 4 digits. Further, the fraction converges.
FRACTION_TERMS = 28  # Enough for rounding error at FAR_TAIL.
NODES = 32  # On [-1, 1], these integrate exp(theta z - d z^2 / 2) to rounding for |theta| and d up to 20.
REACH = 9.0  # Sds of a normal that `rule` covers. They leave out 2e-19 of it.


class Tilted(NamedTuple):
    log_mass: Array
    """log E exp(theta Z - d Z^2 / 2)."""
    mean: Array
    variance: Array


class Piece(NamedTuple):
    """The density exp(height - precision (z - centre)^2 / 2) on [low, high], or an atom of mass exp(height)."""

    height: float
    low: float
    high: float
    centre: float
    precision: float

    @property
    def is_atom(self) -> bool:
        return self.low == self.high

    @property
    def is_untruncated(self) -> bool:
        return self.low == -math.inf and self.high == math.inf


@lru_cache(maxsize=256)
def pieces(prior: Prior) -> tuple[Piece, ...]:
    """The prior as a sum of pieces."""
    return tuple(_weighted(each, part.weight) for part in prior.components for each in part.gaussians())


def _weighted(gaussian: Gaussian, weight: float) -> Piece:
    bare = Piece(0.0, gaussian.low, gaussian.high, gaussian.centre, gaussian.precision)
    log_mass = tilt_piece(bare, np.zeros(1), np.zeros(1)).log_mass.item()
    return bare._replace(height=math.log(weight) + math.log(gaussian.share) - log_mass)


@lru_cache(maxsize=256)
def _pulled_pieces(prior: Prior) -> tuple[tuple[Piece, float], ...]:
    """The prior as pieces times exp(pull z). Far out, normals only approximate a Laplace law, and this is exact."""
    pulled = []
    for part in prior.components:
        if isinstance(part, Laplace):
            height = math.log(part.weight / (2 * part.scale))
            pulled.append((Piece(height, -math.inf, 0.0, 0.0, 0.0), 1 / part.scale))
            pulled.append((Piece(height, 0.0, math.inf, 0.0, 0.0), -1 / part.scale))
        else:
            pulled += [(_weighted(each, part.weight), 0.0) for each in part.gaussians()]
    return tuple(pulled)


def tilt(prior: Prior, d: ArrayLike, theta: ArrayLike) -> Tilted:
    """The law proportional to exp(theta z - d z^2 / 2) times the prior. The arguments broadcast."""
    d, theta = np.broadcast_arrays(np.asarray(d, float), np.asarray(theta, float))
    cut = [np.array(tilt_piece(piece, d.ravel(), theta.ravel() + pull))[:, None] for piece, pull in _cut_pieces(prior)]
    logs, means, variances = np.concatenate([*cut, _tilt_normals(_whole_normals(prior), d.ravel(), theta.ravel())], 1)
    top = logs.max(axis=0)
    masses = np.exp(logs - top)
    total = masses.sum(axis=0)
    mean = (masses * means).sum(axis=0) / total
    variance = (masses * (variances + (means - mean) ** 2)).sum(axis=0) / total
    return Tilted(*(values.reshape(d.shape) for values in (top + np.log(total), mean, variance)))


@lru_cache(maxsize=256)
def _cut_pieces(prior: Prior) -> list[tuple[Piece, float]]:
    return [(piece, pull) for piece, pull in _pulled_pieces(prior) if not piece.is_untruncated]


@lru_cache(maxsize=256)
def _whole_normals(prior: Prior) -> Piece:
    """As one piece whose fields are columns. A heavy tail has hundreds of them."""
    whole = [piece for piece, _ in _pulled_pieces(prior) if piece.is_untruncated]
    return Piece(*np.reshape(whole, (-1, len(Piece._fields))).T[:, :, None])


def _tilt_normals(piece: Piece, d: Array, theta: Array) -> Tilted:
    precision = d + piece.precision
    centre = (theta + piece.precision * piece.centre) / precision
    return Tilted(_log_density(piece, d, theta, centre) + np.log(2 * np.pi / precision) / 2, centre, 1 / precision)


def tilt_piece(piece: Piece, d: Array, theta: Array) -> Tilted:
    """The tilt of one piece, for two vectors of one length."""
    if piece.is_atom:
        return Tilted(_log_density(piece, d, theta, piece.low), np.full(d.shape, piece.low), np.zeros(d.shape))
    if piece.is_untruncated:
        return _tilt_normals(piece, d, theta)
    precision = np.maximum(d + piece.precision, 1e-100)  # A flat piece gets a mode, and is otherwise unchanged.
    pull = theta + piece.precision * piece.centre
    centre = pull / precision
    mode = np.clip(centre, piece.low, piece.high)
    slope = np.where(mode == centre, 0, np.abs(pull - precision * mode))
    widths = np.concatenate([mode - piece.low, piece.high - mode])
    below, above = np.hsplit(_side(np.tile(slope, 2), np.tile(precision, 2), widths), 2)
    mass = below[0] + above[0]
    shift = (above[1] - below[1]) / mass
    variance = (above[2] + below[2]) / mass - shift**2
    return Tilted(_log_density(piece, d, theta, mode) + np.log(mass), mode + shift, variance)


def _log_density(piece: Piece, d: Array, theta: Array, z: Array | float) -> Array:
    return piece.height - piece.precision * (z - piece.centre) ** 2 / 2 + z * (theta - d * z / 2)


def _side(slope: Array, precision: Array, width: Array) -> Array:
    """The integrals of t^k exp(-slope t - precision t^2 / 2) from 0 to `width`, for k = 0, 1 and 2."""
    fall = width * (slope + precision * width / 2)
    moments = np.zeros((3, len(fall)))
    if (shallow := (width > 0) & (fall <= SHALLOW)).any():
        moments[:, shallow] = _series(slope[shallow], precision[shallow], width[shallow])
    if (steep := fall > SHALLOW).any():
        moments[:, steep] = _to_infinity(slope[steep], precision[steep])
    if (cut := steep & (np.exp(-fall) > 0)).any():
        w = width[cut]
        m0, m1, m2 = np.exp(-fall[cut]) * _to_infinity(slope[cut] + precision[cut] * w, precision[cut])
        moments[:, cut] -= [m0, m1 + w * m0, m2 + 2 * w * m1 + w**2 * m0]
    return moments


def _series(slope: Array, precision: Array, width: Array) -> Array:
    """Integrates the Taylor series of the exponential in t / width, term by term."""
    linear, quadratic = -slope * width, -precision * width**2
    terms = [np.ones_like(width), linear]
    for n in range(2, SERIES_TERMS):
        terms.append((linear * terms[-1] + quadratic * terms[-2]) / n)
    powers = np.arange(1, 4)[:, None]
    return width**powers * ((1 / (np.arange(SERIES_TERMS) + powers)) @ np.array(terms))


def _to_infinity(slope: Array, precision: Array) -> Array:
    """`_side` with no end. Integration by parts gives slope m[k] + precision m[k + 1] = k m[k - 1]."""
    m0 = np.sqrt(np.pi / (2 * precision)) * erfcx(slope / np.sqrt(2 * precision))
    m1 = (1 - slope * m0) / precision
    m2 = (m0 - slope * m1) / precision
    if (far := slope**2 > FAR_TAIL**2 * precision).any():
        # Run downward, the recurrence is a continued fraction for m[k] / m[k - 1], and does not cancel.
        slope, precision, ratio = slope[far], precision[far], np.zeros(far.sum())
        for k in range(FRACTION_TERMS, 1, -1):
            ratio = k / (slope + precision * ratio)
        m1[far] = m0[far] / (slope + precision * ratio)
        m2[far] = m1[far] * ratio
    return np.array([m0, m1, m2])


def interval(low: float, high: float) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights."""
    nodes, weights = _unit_rule()
    return low + (high - low) * (nodes + 1) / 2, (high - low) * weights / 2


@lru_cache(maxsize=1)
def _unit_rule() -> tuple[Array, Array]:
    return roots_legendre(NODES)


def rule(law: Prior) -> tuple[Array, Array]:
    """Nodes and probabilities for averaging a smooth function over the law itself, with no tilt."""
    points, masses = [], []
    for piece in pieces(law):
        for z, weights in _panels(piece):
            points.append(z)
            masses.append(weights * np.exp(piece.height - piece.precision * (z - piece.centre) ** 2 / 2))
    return np.concatenate(points), np.concatenate(masses)


def _panels(piece: Piece) -> list[tuple[Array, Array]]:
    """One panel, or one on each side of the mode if the piece is wider than REACH sds."""
    if piece.is_atom:
        return [(np.array([piece.low]), np.ones(1))]
    reach = REACH / math.sqrt(piece.precision) if piece.precision else math.inf
    if piece.high - piece.low <= reach:
        return [interval(piece.low, piece.high)]
    mode = min(max(piece.centre, piece.low), piece.high)
    sides = (max(piece.low, mode - reach), mode), (mode, min(piece.high, mode + reach))
    return [interval(low, high) for low, high in sides if low < high]
