"""Where each draw lies in its own full conditional, which is the prior's tilt by d_i and theta_i = c_i + (A beta)_i.

Under the posterior that quantile is uniform and independent of the other coordinates, for any prior and design.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr, ndtr

from lowsnr.harness.tilts import Piece, pieces
from lowsnr.reference import Prior

NEAR = 1e-6  # A draw this close to an atom, or this far past a bound, is on it. Single precision is nearer still.
R_ROUNDING = 1e-4  # jsonlite writes four decimals unless told otherwise.
LEAST_PRECISION = 1e-10  # Gives a flat piece a normal form. Only a zero column needs it, and its theta is 0.


class Placed(NamedTuple):
    quantile: np.ndarray
    """Spread evenly over the jump, at an atom."""
    surprise: np.ndarray
    """Under the posterior it exceeds t with a chance of about exp(-t). It is infinite outside the support."""
    atoms: dict[float, tuple[np.ndarray, np.ndarray]]
    """For each atom, whether the draw is on it, and the chance of that."""


class _Part(NamedTuple):
    log_mass: np.ndarray
    below: np.ndarray
    """The share of the part that lies below the draw."""
    fall: np.ndarray
    """How far the part's log density at the draw is under its peak."""


def place(prior: Prior, d: np.ndarray, theta: np.ndarray, beta: np.ndarray, rng: Generator) -> Placed:
    """`theta` and `beta` have a row for each draw, and `d` broadcasts against them."""
    hits = {at: np.abs(beta - at) <= NEAR for at in prior.atoms.tolist()}
    jitter = rng.random(beta.shape)
    smooth = _unrounded(prior, beta, jitter)
    parts = []
    for piece in pieces(prior):
        if piece.is_atom:
            at = piece.low
            log_mass = at * theta + (piece.height - d * at**2 / 2)
            parts.append(_Part(log_mass, np.where(hits[at], jitter, beta > at), np.where(hits[at], 0, np.inf)))
        else:
            parts.append(_continuous(piece, d, theta, smooth))
    if len(parts) == 1:
        return Placed(parts[0].below, parts[0].fall, {})
    logs, below, fall = (np.array(column) for column in zip(*parts, strict=True))
    logs -= logs.max(axis=0)
    shares = np.exp(logs)
    shares /= shares.sum(axis=0)
    atoms = {
        piece.low: (hits[piece.low], share) for piece, share in zip(pieces(prior), shares, strict=True) if piece.is_atom
    }
    return Placed(np.einsum("kij,kij->ij", shares, below), (fall - logs).min(axis=0), atoms)


def _unrounded(prior: Prior, beta: np.ndarray, jitter: np.ndarray) -> np.ndarray:
    """Spreads draws that R rounded over their cells, so that they do not pile up at a bound."""
    if prior.discrete_only or any(np.abs(x - x.round(4)).max() > 1e-12 for x in (beta[:20], beta)):
        return beta
    step, (low, high) = R_ROUNDING * (jitter - 0.5), prior.support
    return beta + np.where((beta + step < low) | (beta + step > high), -step, step)


def _continuous(piece: Piece, d: np.ndarray, theta: np.ndarray, beta: np.ndarray) -> _Part:
    """A tilted piece is a truncated normal, whose distribution function is a ratio of normal ones."""
    root = np.sqrt(np.maximum(d + piece.precision, LEAST_PRECISION))
    middle = (theta + piece.precision * piece.centre) / root
    constant = piece.height - piece.precision * piece.centre**2 / 2 + np.log(math.sqrt(2 * math.pi) / root)
    log_mass = middle**2 / 2 + constant
    if piece.is_untruncated:
        z = beta * root - middle
        return _Part(log_mass, ndtr(z), z**2 / 2)
    inside = np.clip(beta, piece.low, piece.high)
    low, z, high = (x * root - middle for x in (piece.low, inside, piece.high))
    fall = np.where(np.abs(beta - inside) > NEAR, np.inf, (z**2 - np.clip(0, low, high) ** 2) / 2)
    flip = low + high > 0  # Mirror it into the left tail, where log_ndtr keeps its accuracy.
    top = log_ndtr(np.minimum(high, -low))
    start = np.exp(log_ndtr(np.minimum(low, -high)) - top)
    share = (np.exp(log_ndtr(np.where(flip, -z, z)) - top) - start) / (1 - start)
    return _Part(log_mass + top + np.log1p(-start), np.where(flip, 1 - share, share), fall)
