"""Runs chains until posterior quantiles and moments are accurate, and says how accurate.

Given the other coordinates, one coordinate follows a known tilt. Moments are averaged over those tilts, and quantiles
come from several fresh draws of each. Under weak coupling the tilts hardly vary, so a short run is enough.
Every error is SIGMAS standard errors, from the spread between the chains.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lowsnr.reference.mcmc import draws, warmup
from lowsnr.reference.mcmc.population import CHAINS
from lowsnr.reference.mcmc.run import Run
from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.errors import NotConverged, limit_size
from lowsnr.reference.numerics.inputs import Array

SIGMAS = 4.5  # With 31 degrees of freedom, an error is exceeded once in 10,000 estimates.
INCLUSION_ERROR = 0.02
UNSEEN = 8.0  # An event with a probability of UNSEEN / N is missed by N independent draws once in 3,000 runs.
PATIENCE = 4  # Where columns are close, rare modes last some steps, so the first run is this much longer.
OVERSAMPLING = 3.0  # Fresh draws, over the number of independent ones that the tolerance needs.
GROWTH = 1.15, 4.0  # A run is extended to its projected length times the first, but at most by the second factor.
LONGEST = 50  # A run is given up at this many times the length that independent draws would need.


class Ends(NamedTuple):
    low: Array
    high: Array
    error: Array
    """Of the probability of either tail."""


class Moments(NamedTuple):
    mean: Array
    sd: Array
    inclusion: Array
    mean_error: Array
    sd_error: Array
    inclusion_error: Array


def intervals(run: Run, rows: Array, tail: float, tolerance: float) -> Ends:
    """For q'beta, for each row q. Its most variable term is the one that is drawn afresh."""
    each = np.arange(len(rows))
    pivots = np.argmax(np.abs(rows) * (run.population.state.std(axis=1) + 1e-150), axis=1)
    weights, others = rows[each, pivots], rows.copy()
    others[each, pivots] = 0
    alone = not others.any()
    tails = _Tails(run, pivots, weights, tail, tolerance)
    for steps in _extensions(run, tails):
        for population in run.advance(steps):
            tails.record(population.local_fields(pivots), None if alone else others @ population.state)
        tails.update()
    return tails.ends


def summarise(run: Run, tail: float, tolerance: float) -> tuple[Moments, Ends, Array]:
    """For every coordinate. Also gives the draws, by chain, step and coordinate."""
    every = np.arange(run.problem.p)
    tails, averages, states = _Tails(run, every, np.ones(len(every)), tail, tolerance), _Averages(run), []
    for steps in _extensions(run, tails):
        for population in run.advance(steps):
            theta = population.local_fields(every)
            tails.record(theta, None)
            averages.record(theta)
            states.append(population.state.copy())
        moments = averages.moments()
        tails.settle_at_zero(moments.inclusion + moments.inclusion_error <= tail)
        tails.update()
        tails.shortfall = max(tails.shortfall, moments.inclusion_error.max() / INCLUSION_ERROR)
    return moments, tails.ends, np.array(states).transpose(2, 0, 1)


def _extensions(run: Run, tails: "_Tails") -> Iterator[int]:
    """The steps to add, until nothing falls short of its tolerance."""
    done, steps = 0, max(math.ceil(UNSEEN / tails.tolerance / CHAINS), 2 * warmup.WINDOW)
    steps *= PATIENCE if run.plan.blocks else 1
    while done <= LONGEST * run.effort * tails.needed / CHAINS:
        limit_size(f"sampling {len(tails.pivots)} directions at once", 3 * steps * CHAINS * len(tails.pivots))
        yield steps - done
        if tails.shortfall <= 1:
            return
        done, steps = steps, math.ceil(steps * min(GROWTH[0] * tails.shortfall**2, GROWTH[1]))
    raise NotConverged(
        f"chains from unlike starts still disagree after {done} steps: the error is {tails.shortfall:.2g} times its "
        f"tolerance. {warmup.remedy(run.problem, run.effort)}"
    )


class _Tails:
    """The quantiles of rest + weight * beta_pivot, for several pivots."""

    def __init__(self, run: Run, pivots: Array, weights: Array, tail: float, tolerance: float) -> None:
        self.run, self.pivots, self.weights, self.tail, self.tolerance = run, pivots, weights, tail, tolerance
        self.needed = (SIGMAS / tolerance) ** 2 * max(tail, tolerance) * (1 - tail)
        self.ends = Ends(*np.full((3, len(pivots)), np.inf))
        self.shortfall = math.inf
        self._fields: list[Array] = []
        self._rests: list[Array] = []

    def record(self, theta: Array, rest: Array | None) -> None:
        self._fields.append(theta)
        if rest is not None:
            self._rests.append(rest)

    def settle_at_zero(self, which: Array) -> None:
        """For coefficients that are too rarely nonzero to have any other interval."""
        self.ends.low[which] = self.ends.high[which] = 0
        self.ends.error[which] = self._unseen

    def update(self) -> None:
        """Estimates again whatever is not yet accurate."""
        problem, steps = self.run.problem, len(self._fields)
        pending = np.flatnonzero(self.ends.error > self.tolerance)
        repeats = math.ceil(OVERSAMPLING * self.needed / (steps * CHAINS))
        fields = np.array([theta[pending] for theta in self._fields]).transpose(1, 2, 0)
        rests = (
            np.array([rest[pending] for rest in self._rests]).transpose(1, 2, 0)
            if self._rests
            else np.zeros((len(pending), 1, 1))
        )
        for k, theta, rest in zip(pending, fields, rests, strict=True):
            repeated = np.repeat(theta, repeats).reshape(1, -1)
            fresh = draws.independent(problem.prior.table, problem.d[self.pivots[[k]]], repeated, self.run.rng).values
            values = rest[..., None] + self.weights[k] * fresh.reshape(CHAINS, steps, repeats)
            self.ends.low[k], self.ends.high[k], error = _quantiles(values.reshape(CHAINS, -1), self.tail)
            self.ends.error[k] = max(error, self._unseen)
        self.shortfall = self.ends.error.max() / self.tolerance

    @property
    def _unseen(self) -> float:
        return min(UNSEEN / (len(self._fields) * CHAINS), self.tolerance)


def _quantiles(values: Array, tail: float) -> tuple[float, float, float]:
    """Both ends and their error, from a row of values for each chain."""
    beyond = math.floor(tail * values.size)
    low, high = np.sort(values, axis=None)[[beyond, -1 - beyond]]
    errors = tail_error(values < low, values <= low, tail), tail_error(values > high, values >= high, tail)
    return low, high, max(errors)


def tail_error(outside: Array, reaching: Array, tail: float) -> float:
    """How far the mass outside an end could exceed the tail, or the mass that includes the end fall short of it."""
    bounds = []
    for sign, event in ((1, outside), (-1, reaching)):
        shares = np.count_nonzero(event, axis=1) / event.shape[1]
        mean = shares.mean()
        variance = max(shares.var(ddof=1), mean * (1 - mean) / event.shape[1])
        bounds.append(sign * (mean - tail) + SIGMAS * math.sqrt(variance / CHAINS))
    return max(bounds)


class _Averages:
    """Each chain's running sums of the moments of the tilts."""

    def __init__(self, run: Run) -> None:
        self.problem, self.steps = run.problem, 0
        self.origin = run.population.state.mean(axis=1, keepdims=True)  # Keeps a small variance from cancelling.
        self.diagonal = np.repeat(run.problem.d, CHAINS)
        self.first, self.second, self.at_zero = np.zeros((3, run.problem.p, CHAINS))

    def record(self, theta: Array) -> None:
        prior = self.problem.prior
        tilts = tilt.integrals(prior.table, self.diagonal, theta)
        offset = tilts.mean - self.origin
        self.first += offset
        self.second += offset * offset + tilts.variance
        if prior.mass_at_zero:
            self.at_zero += np.exp(math.log(prior.mass_at_zero) - tilts.log_mass)
        self.steps += 1

    def moments(self) -> Moments:
        first, second, at_zero = self.first / self.steps, self.second / self.steps, self.at_zero / self.steps
        offset = first.mean(axis=1, keepdims=True)
        variances = second - 2 * offset * first + offset**2  # Each chain's, about the mean of all.
        sd = np.sqrt(np.maximum(variances.mean(axis=1), 0))
        # An event too rare to be seen would move a coefficient by about the width of its tilt, at the least.
        unseen = UNSEEN / (self.steps * CHAINS)
        width = np.maximum(sd, 1 / np.sqrt(self.problem.d + 1 / self.problem.prior.variance))
        return Moments(
            mean=(self.origin + offset)[:, 0],
            sd=sd,
            inclusion=np.clip(1 - at_zero.mean(axis=1), 0, 1),
            mean_error=np.maximum(_error(first), unseen * width),
            sd_error=np.sqrt(sd**2 + np.maximum(_error(variances), unseen * width**2)) - sd,
            inclusion_error=np.maximum(_error(at_zero), unseen),
        )


def _error(by_chain: Array) -> Array:
    return SIGMAS * by_chain.std(axis=1, ddof=1) / math.sqrt(CHAINS)
