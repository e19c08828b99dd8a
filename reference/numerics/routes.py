"""The ways to an interval of the posterior itself, from the cheapest to the most general.

A route takes a row for each direction, and gives rows of low ends, high ends and errors. It leaves NaN where it cannot
be accurate enough, and the next route takes those directions.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lowsnr.reference import exact, sampler
from lowsnr.reference.mcmc import estimates
from lowsnr.reference.numerics.errors import ROUTE_FAILURES, NotConverged, TooLarge
from lowsnr.reference.numerics.inputs import Array, Seed
from lowsnr.reference.numerics.levels import Level
from lowsnr.reference.numerics.response import MAX_SHARE, linear_response
from lowsnr.reference.problem import Problem


class Request(NamedTuple):
    problem: Problem
    level: Level
    rng: Seed
    effort: int


class Found(NamedTuple):
    ends: Array
    routes: list[str]


def posterior_intervals(request: Request, rows: Array, method: str) -> Found:
    """`method` is "auto", "exact" or "sampler"."""
    scales = 2.0 ** np.frexp(np.abs(rows).max(axis=1))[1]  # A power of 2 scales without rounding.
    rows = rows / scales[:, None]
    ends, taken = np.full((3, len(rows)), np.nan), []
    for name, route in _ROUTES[method].items():
        left = np.isnan(ends[0])
        if not left.any():
            break
        try:
            ends[:, left] = route(request, rows[left])
        except (NotConverged, TooLarge) as refusal:
            if method != "auto":
                raise
            name, ends[:, left] = "exact", _last_resort(request, rows[left], refusal)
        if np.isfinite(ends[0, left]).any():
            taken.append(name)
    margin = _rounding(request.problem, rows)
    return Found(np.array([(ends[0] - margin) * scales, (ends[1] + margin) * scales, ends[2]]), taken)


def _linear_response(request: Request, rows: Array) -> Array:
    z, ends = request.level.z, np.full((3, len(rows)), np.nan)
    if np.count_nonzero(rows, axis=1).max() < 1 / MAX_SHARE:
        return ends
    try:
        mean, sd, error = linear_response(request.problem, rows, z)
    except ROUTE_FAILURES:
        return ends
    return np.where(error <= request.level.tolerance, [mean - z * sd, mean + z * sd, error], np.nan)


def _exact(request: Request, rows: Array, ends: Array | None = None) -> Array:
    """Fills in `ends` as it goes, and raises at the first direction that fails."""
    tail, tolerance = request.level.tail, request.level.tolerance
    ends = np.empty((3, len(rows))) if ends is None else ends
    for column, law in zip(ends.T, exact.projections(request.problem, rows, tolerance / 10), strict=True):
        if law.error > tolerance:
            raise NotConverged(f"the {law.method} has an error of {law.error:.2g}; use method='auto'")
        column[:] = *law.ppf([tail, 1 - tail]), law.error
    return ends


def _exact_if_cheap(request: Request, rows: Array) -> Array:
    ends = np.full((3, len(rows)), np.nan)
    if exact.cheap(request.problem, len(rows)):
        try:
            _exact(request, rows, ends)
        except ROUTE_FAILURES:
            return ends
    return ends


def _sampled(request: Request, rows: Array) -> Array:
    with sampler.warmed_up(request.problem, request.rng, request.effort) as run:
        return np.array(estimates.intervals(run, rows, request.level.tail, request.level.tolerance))


def _last_resort(request: Request, rows: Array, refusal: Exception) -> Array:
    """Exact laws that were too costly to try first."""
    try:
        return _exact(request, rows)
    except ROUTE_FAILURES:
        raise refusal from None


_ROUTES: dict[str, dict[str, Callable[[Request, Array], Array]]] = {
    "auto": {"linear response": _linear_response, "exact": _exact_if_cheap, "sampler": _sampled},
    "exact": {"exact": _exact},
    "sampler": {"sampler": _sampled},
}


def _rounding(problem: Problem, rows: Array) -> Array:
    """How far to move each end outward, so that an atom there is inside however its sum was rounded."""
    atoms, terms = problem.prior.atoms, np.count_nonzero(rows, axis=1)
    # Sums of products of such short binary fractions fit a double, and so does a single product, in any order.
    short = ~(rows * 2**20 % 1).any(axis=1) & ~(atoms * 2**10 % 1).any()
    return np.where(short | (terms == 1), 0, 1e-14 * np.abs(rows).sum(axis=1) * np.abs(atoms).max(initial=0))
