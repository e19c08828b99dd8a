"""Credible intervals for q'beta: the paper's two formulas, and a default that is right without its hypotheses."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.constants import critical_value
from lowsnr.reference.exact import cheap, projections
from lowsnr.reference.meanfield import mean_field
from lowsnr.reference.numerics.errors import NotConverged, TooLarge, limit_size
from lowsnr.reference.numerics.inputs import Array, Seed
from lowsnr.reference.numerics.response import MAX_SHARE, linear_response
from lowsnr.reference.problem import Problem
from lowsnr.reference.sampler import CHAINS, Chains

METHODS = ("auto", "clt", "naive", "exact", "sampler")
TAIL_ERROR = 0.005
SIGMAS = 4.5  # Standard errors in the sampler's error.


@dataclass(frozen=True, eq=False)
class Interval:
    """The closed interval [low, high]. For several directions, low, high and error are arrays.

    An atom at an end belongs to the interval, which then holds more than the level asks: the mass strictly
    outside each end is at most the tail, and with the atom it is at least the tail.
    """

    low: float | Array
    high: float | Array
    level: float
    method: str
    """The route taken. If directions took different routes, their names are joined by " + "."""
    error: float | Array
    """An estimate of the error of each tail's probability. It is NaN for the paper's formulas."""

    def __repr__(self) -> str:
        low, high = (np.array2string(np.asarray(end), precision=6, threshold=6) for end in (self.low, self.high))
        route = f"method={self.method!r}, error={np.max(self.error):.1g}"
        return f"Interval(low={low}, high={high}, level={self.level}, {route})"


def credible_interval(
    problem: Problem, q: ArrayLike, level: float = 0.95, method: str = "auto", rng: Seed = 0
) -> Interval:
    """An equal-tailed interval for q'beta, or one for each column of q.

    "auto" gets each tail right to 0.005, and to a fifth of the tail at levels above 0.95 (down to 1e-4).
    It takes linear response if that is accurate enough, then an exact law, then the sampler. "clt" and
    "naive" are the formulas of Section 4, which are right only under its hypotheses.
    """
    z = critical_value(level)
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, got {method!r}")
    directions = problem.single("credible_interval").directions(q)
    scales = 2.0 ** np.frexp(np.abs(directions).max(axis=0))[1]  # A power of 2 scales without rounding.
    rows, tail = np.atleast_2d((directions / scales).T), (1 - level) / 2
    tolerance = min(TAIL_ERROR, max(tail / 5, 1e-4))
    routes: dict[str, Callable[[Array], Array]] = {
        "linear response": lambda rows: _gaussian(problem, rows, z, tolerance),
        "exact": lambda rows: _exact(problem, rows, tail, tolerance, method == "auto"),
        "sampler": lambda rows: _sampled(problem, rows, tail, tolerance, np.random.default_rng(rng)),
    }
    if method != "auto":
        routes = {method: routes.get(method, lambda rows: _formula(problem, rows, z, method))}
    ends, taken = np.full((3, len(rows)), np.nan), []
    for name, route in routes.items():
        left = np.isnan(ends[0])
        if left.any():
            ends[:, left] = route(rows[left])
            taken += [name] * bool(np.isfinite(ends[0, left]).any())
    ends[:2] = (ends[:2] + np.outer([-1, 1], _rounding(problem, rows))) * scales
    low, high, error = ends if directions.ndim > 1 else ends[:, 0].tolist()
    return Interval(low, high, float(level), " + ".join(taken), error)


def _formula(problem: Problem, rows: Array, z: float, method: str) -> Array:
    """q'u +- z sqrt(upsilon_p / (1 - lambda_p upsilon_p)), where lambda_p is q'Aq, or 0 for "naive"."""
    lengths = np.vecdot(rows, rows)
    upsilon = rows**2 @ problem.prior.cumulants(problem.d, problem.field, 2)[2] / lengths
    shrink = 1 - upsilon * np.vecdot(rows, problem.coupling(rows)) / lengths if method == "clt" else np.ones(1)
    if shrink.min() <= 0:
        raise ValueError(f"method='clt' needs lambda_p upsilon_p < 1, got {1 - shrink.min():.3g}; use method='auto'")
    centre, half = rows @ mean_field(problem).mean, z * np.sqrt(lengths * upsilon / shrink)
    return np.array([centre - half, centre + half, np.nan * half])


def _gaussian(problem: Problem, rows: Array, z: float, tolerance: float) -> Array:
    """Like the other routes, gives (low, high, error) for each row, and NaN where it declines."""
    if np.count_nonzero(rows, axis=1).max() >= 1 / MAX_SHARE:
        with suppress(NotConverged):
            mean, sd, error = linear_response(problem, rows, z)
            return np.where(error <= tolerance, [mean - z * sd, mean + z * sd, error], np.nan)
    return np.full((3, len(rows)), np.nan)


def _exact(problem: Problem, rows: Array, tail: float, tolerance: float, optional: bool) -> Array:
    ends = np.full((3, len(rows)), np.nan)
    if optional and not cheap(problem, len(rows)):
        return ends
    try:
        for column, law in zip(ends.T, projections(problem, rows, tolerance / 10), strict=True):
            if law.error > tolerance:
                raise NotConverged(f"the {law.method} has an error of {law.error:.2g}; use method='auto'")
            column[:] = law.quantile(tail), law.quantile(1 - tail), law.error
    except (NotConverged, TooLarge):
        if not optional:
            raise
    return ends


def _sampled(problem: Problem, rows: Array, tail: float, tolerance: float, rng: np.random.Generator) -> Array:
    """Empirical quantiles. The chains run on until their spread shows that the tails are accurate."""
    enough = steps = math.ceil(1.4 * (SIGMAS / tolerance) ** 2 * max(tail, tolerance) * (1 - tail) / CHAINS)
    limit_size(f"sampling {len(rows)} directions at once", 2 * steps * CHAINS * len(rows))
    chains, draws = Chains(problem, rng), np.empty((len(rows), CHAINS, 0))
    while steps <= 50 * enough:
        limit_size(f"sampling {len(rows)} directions at once", 2 * steps * CHAINS * len(rows))
        draws = np.dstack([draws, *(rows @ chains.step() for _ in range(steps - draws.shape[2]))])
        low, high = np.quantile(draws, [tail, 1 - tail], axis=(1, 2), method="inverted_cdf", keepdims=True)
        error = np.maximum(_tail_error(draws < low, draws <= low, tail), _tail_error(draws > high, draws >= high, tail))
        if error.max() <= tolerance:
            return np.array([low.ravel(), high.ravel(), error])
        steps = math.ceil(1.2 * steps * (error.max() / tolerance) ** 2)
    raise NotConverged(f"chains from spread-out starts disagree about the tails by {error.max():.2g}")


def _tail_error(outside: Array, reaching: Array, tail: float) -> Array:
    """How far the mass outside an end could exceed the tail, or the mass that includes the end fall short."""
    bounds = []
    for sign, event in ((1, outside), (-1, reaching)):
        shares = event.mean(axis=2)
        mean = shares.mean(axis=1)
        variance = np.maximum(shares.var(axis=1, ddof=1), mean * (1 - mean) / event.shape[2])
        bounds.append(sign * (mean - tail) + SIGMAS * np.sqrt(variance / CHAINS))
    return np.maximum(np.maximum(*bounds), 0)


def _rounding(problem: Problem, rows: Array) -> Array:
    """How far to move each end outward, so that an atom there is inside however its sum was rounded."""
    atoms, terms = problem.prior.atoms, np.count_nonzero(rows, axis=1)
    exact = ~(rows * 2**20 % 1).any(axis=1) & ~(atoms * 2**10 % 1).any()
    return np.where(exact | (terms == 1), 0, 1e-14 * np.abs(rows).sum(axis=1) * np.abs(atoms).max(initial=0))
