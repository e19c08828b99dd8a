"""Exact answers in plain NumPy. They share no code with the reference, which is itself put under the checks."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, roots_legendre, softmax

from lowsnr.reference import Prior

ERROR = 1e-10  # Of every answer here, times max(1, |answer|).
_DEPTH = 42.0


class Tilted(NamedTuple):
    log_mass: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def gaussian_form(part: Any) -> tuple[float, float, float]:
    """(h, m, k) such that a continuous part, with its weight, has the density exp(h - k (z - m)^2 / 2)."""
    if part.kind == "uniform":
        return math.log(part.weight / (part.high - part.low)), 0.0, 0.0
    upper, lower = log_ndtr((np.array([part.high, part.low]) - part.mean) / part.sd)
    kept = upper + math.log1p(-math.exp(lower - upper))
    return math.log(part.weight / (part.sd * math.sqrt(2 * math.pi))) - kept, part.mean, part.sd**-2


@cache
def _unit_rule() -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = roots_legendre(32)
    return (nodes + 1) / 2, weights / 2


def _rule(part: Any, d: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The mode of a tilted continuous part, its log density there, and offsets and weights on each side of it."""
    height, centre, own = gaussian_form(part)
    precision, pull = np.maximum(d + own, 1e-100), theta + own * centre
    mode = np.clip(pull / precision, part.low, part.high)
    slope = np.where(mode == pull / precision, 0, pull - precision * mode)
    reach = 2 * _DEPTH / (np.abs(slope) + np.sqrt(slope**2 + 2 * _DEPTH * precision))
    sides = np.stack([np.maximum(part.low - mode, -reach), np.minimum(part.high - mode, reach)], -1)[..., None]
    offsets, spans = ((sides * values).reshape(*mode.shape, -1) for values in _unit_rule())
    weights = np.abs(spans) * np.exp(offsets * (slope[..., None] - precision[..., None] * offsets / 2))
    return mode, height - own * (mode - centre) ** 2 / 2 + mode * (theta - d * mode / 2), offsets, weights


def _tilted_part(part: Any, d: np.ndarray, theta: np.ndarray) -> Tilted:
    if part.kind == "atom":
        return Tilted(math.log(part.weight) + part.at * (theta - d * part.at / 2), part.at + 0 * d, 0 * d)
    mode, height, offsets, weights = _rule(part, d, theta)
    mass = weights.sum(axis=-1)
    shift = np.vecdot(weights, offsets) / mass
    return Tilted(height + np.log(mass), mode + shift, np.vecdot(weights, (offsets - shift[..., None]) ** 2) / mass)


def tilt(prior: Prior, d: ArrayLike, theta: ArrayLike) -> Tilted:
    """Definition 2.1: each part is integrated outward from its mode, and the law of total variance joins them."""
    arguments = np.broadcast_arrays(np.asarray(d, float), np.asarray(theta, float))
    logs, means, variances = np.stack([_tilted_part(part, *arguments) for part in prior.components], 1)
    shares = softmax(logs, axis=0)
    mean = (shares * means).sum(axis=0)
    return Tilted(np.logaddexp.reduce(logs), mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0))


def mean_field(prior: Prior, d: np.ndarray, coupling: np.ndarray, field: np.ndarray) -> Tilted:
    """The tilts at the solution of (2.7), for a fair problem.

    A Newton step is taken if it shrinks the residual as much as the contraction of (2.7) is sure to.
    The error is at most 10 times the norm of the last residual.
    """

    def residual(u: np.ndarray) -> tuple[np.ndarray, Tilted, float]:
        tilted = tilt(prior, d, field + coupling @ u)
        return u, tilted, float(np.linalg.norm(tilted.mean - u))

    u, tilted, size = residual(np.zeros(len(d)))
    for _ in range(400):
        if size <= ERROR / 10 * max(1, np.abs(u).max()):
            return tilted
        trial = residual(u + np.linalg.solve(np.eye(len(d)) - tilted.variance[:, None] * coupling, tilted.mean - u))
        u, tilted, size = trial if trial[2] <= 0.9 * size else residual(tilted.mean)
    raise ArithmeticError("the oracle did not solve (2.7), so the problem was not fair")


def limits(prior: Prior, truth: Prior, d0: float, eigenvalue: float) -> np.ndarray:
    """upsilon, varsigma^2 and tau^2 for symmetric laws, as integrals over the field C = d0 B + W.

    The density of C, and the law of B given C, are those of the truth's own tilt.
    """
    step = math.sqrt(d0) / 12
    reach = math.ceil((9 * math.sqrt(d0) + d0 * np.abs(_nodes(truth)[0]).max()) / step)
    c = step * np.arange(-reach, reach + 1)
    believed, true = tilt(prior, d0, c), tilt(truth, d0, c)
    density = softmax(true.log_mass - c**2 / (2 * d0))
    upsilon = density @ believed.variance
    b, weights = _nodes(truth)
    phi1 = softmax(-((c - d0 * b[:, None]) ** 2) / (2 * d0), axis=1) @ believed.mean
    noise = density @ believed.mean**2 - weights @ phi1**2
    error = density @ ((believed.mean - true.mean) ** 2 + true.variance)
    return np.r_[upsilon, (np.array([noise, error]) - eigenvalue * upsilon**2) / (1 - eigenvalue * upsilon) ** 2]


def _nodes(law: Prior) -> tuple[np.ndarray, np.ndarray]:
    """A quadrature rule for the law itself."""
    rules = []
    part: Any
    for part in law.components:
        if part.kind == "atom":
            rules.append([[part.at], [part.weight]])
        else:
            mode, height, offsets, weights = _rule(part, np.zeros(()), np.zeros(()))
            rules.append([mode + offsets, np.exp(height) * weights])
    points, weights = np.hstack(rules)
    return points, weights
