"""Runs chains until posterior quantiles and moments are accurate, and says how accurate.

Given the other coordinates, one coordinate follows a known tilt. Moments are averaged over those tilts, and quantiles
come from several fresh draws of each. Under weak coupling the tilts hardly vary, so a short run is enough.
Whatever is accurate is no longer watched, and the run is extended for the rest.
Every error is SIGMAS standard errors, from the spread between the chains.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lowsnr.reference.mcmc import draws, parts, warmup
from lowsnr.reference.mcmc.population import CHAINS, Population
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
    """For q'beta, for each row q. Its most variable term, the pivot, is the one that is drawn afresh."""
    each = np.arange(len(rows))
    pivots = np.argmax(np.abs(rows) * (run.population.state.std(axis=1) + 1e-150), axis=1)
    weights, others = rows[each, pivots], rows.copy()
    others[each, pivots] = 0
    ends, schedule = Ends(*np.empty((3, len(rows)))), _Schedule(run, tail, tolerance, len(rows))
    watched, fields, rests = each, np.empty((0, len(rows), CHAINS)), np.empty((0, len(rows), CHAINS))
    while watched.size:
        fields, rests, terms = _longer(fields, schedule.steps), _longer(rests, schedule.steps), others[watched]
        for index, population in schedule.run_on():
            fields[index] = population.local_fields(pivots[watched])
            rests[index] = terms @ population.state
        for place, k in enumerate(watched):
            values = rests[:, place].T[..., None] + weights[k] * schedule.fresh_draws(pivots[k], fields[:, place])
            ends.low[k], ends.high[k], ends.error[k] = schedule.ends(values)
        short = schedule.extend(ends.error[watched] / tolerance)
        watched, fields, rests = watched[short], fields[:, short], rests[:, short]
    return ends


def summarise(run: Run, tail: float, tolerance: float) -> tuple[Moments, Ends, Array]:
    """For every coordinate. Also gives the draws, by chain, step and coordinate."""
    p = run.problem.p
    moments, ends, schedule = Moments(*np.empty((6, p))), Ends(*np.zeros((3, p))), _Schedule(run, tail, tolerance, p)
    averages, watched = _Averages(run), np.arange(p)
    fields, states = np.empty((0, p, CHAINS)), np.empty((0, p, CHAINS))
    while watched.size:
        fields, states = _longer(fields, schedule.steps), _longer(states, schedule.steps)
        for index, population in schedule.run_on():
            fields[index], states[index] = population.local_fields(watched), population.state
            averages.record(fields[index])
        for column, found in zip(moments, averages.moments(schedule.unseen), strict=True):
            column[watched] = found
        for place, i in enumerate(watched.tolist()):
            if moments.inclusion[i] + moments.inclusion_error[i] <= tail:  # It is too rarely nonzero for another end.
                ends.low[i], ends.high[i], ends.error[i] = 0, 0, schedule.unseen
            else:
                ends.low[i], ends.high[i], ends.error[i] = schedule.ends(schedule.fresh_draws(i, fields[:, place]))
        short = schedule.extend(np.maximum(ends.error / tolerance, moments.inclusion_error / INCLUSION_ERROR)[watched])
        watched, fields = watched[short], fields[:, short]
        averages.keep(short)
    return moments, ends, states.transpose(2, 0, 1)


def _longer(records: Array, steps: int) -> Array:
    longer = np.empty((steps, *records.shape[1:]))
    longer[: len(records)] = records
    return longer


class _Schedule:
    """How many steps the chains are to make, and how many fresh draws each step then gives."""

    def __init__(self, run: Run, tail: float, tolerance: float, directions: int) -> None:
        self.run, self.tail, self.tolerance, self.directions = run, tail, tolerance, directions
        self.independent_steps = (SIGMAS / tolerance) ** 2 * max(tail, tolerance) * (1 - tail) / CHAINS
        self.done = 0
        shortest = max(math.ceil(UNSEEN / tolerance / CHAINS), 2 * warmup.WINDOW)
        self._plan(shortest * PATIENCE if run.plan.blocks else shortest)

    def _plan(self, steps: int) -> None:
        limit_size(f"sampling {self.directions} directions at once", 2 * steps * CHAINS * self.directions)
        self.steps = steps

    @property
    def unseen(self) -> float:
        return min(UNSEEN / (self.steps * CHAINS), self.tolerance)

    def run_on(self) -> Iterator[tuple[int, Population]]:
        return enumerate(self.run.advance(self.steps - self.done), self.done)

    def extend(self, shortfalls: Array) -> Array:
        """Takes each error over its tolerance, plans for the largest, and returns which are above 1."""
        self.done, worst = self.steps, shortfalls.max()
        if not worst <= 1:
            if not math.isfinite(worst) or self.done > LONGEST * self.run.effort * self.independent_steps:
                raise NotConverged(
                    f"chains from unlike starts still disagree after {self.done} steps: an error is {worst:.2g} times "
                    f"its tolerance. {warmup.remedy(self.run.problem, self.run.effort)}"
                )
            self._plan(math.ceil(self.done * min(GROWTH[0] * worst**2, GROWTH[1])))
        return shortfalls > 1

    def fresh_draws(self, coordinate: int, fields: Array) -> Array:
        """Of one coordinate, given its field by step and chain. They are by chain, step and repeat."""
        problem, repeats = self.run.problem, math.ceil(OVERSAMPLING * self.independent_steps / self.steps)
        theta = np.repeat(fields.T, repeats).reshape(1, -1)
        fresh = draws.independent(problem.prior.table, problem.d[[coordinate]], theta, self.run.rng)
        return fresh.values.reshape(CHAINS, self.steps, repeats)

    def ends(self, values: Array) -> tuple[float, float, float]:
        """Both ends and their error, from values with the chains along the first axis."""
        values, beyond = values.reshape(CHAINS, -1), math.floor(self.tail * values.size)
        low, high = np.sort(values, axis=None)[[beyond, -1 - beyond]]
        below = tail_error(values < low, values <= low, self.tail)
        above = tail_error(values > high, values >= high, self.tail)
        return low, high, max(below, above, self.unseen)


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
        self.prior, self.d, self.steps = run.problem.prior, run.problem.d, 0
        self.origin = run.population.state.mean(axis=1, keepdims=True)  # Keeps a small variance from cancelling.
        self.reach = _reach(run)
        self.first, self.second, self.at_zero = np.zeros((3, run.problem.p, CHAINS))

    def record(self, theta: Array) -> None:
        prior = self.prior
        tilts = tilt.integrals(prior.table, np.repeat(self.d, CHAINS), theta)
        offset = tilts.mean - self.origin
        self.first += offset
        self.second += offset * offset + tilts.variance
        if prior.mass_at_zero:
            self.at_zero += np.exp(math.log(prior.mass_at_zero) - tilts.log_mass)
        self.steps += 1

    def keep(self, which: Array) -> None:
        self.d, self.origin, self.reach = self.d[which], self.origin[which], self.reach[which]
        self.first, self.second, self.at_zero = self.first[which], self.second[which], self.at_zero[which]

    def moments(self, unseen: float) -> Moments:
        first, second, at_zero = self.first / self.steps, self.second / self.steps, self.at_zero / self.steps
        offset = first.mean(axis=1, keepdims=True)
        variances = second - 2 * offset * first + offset**2  # Each chain's, about the mean of all.
        sd = np.sqrt(np.maximum(variances.mean(axis=1), 0))
        width = np.maximum(sd, self.reach)
        return Moments(
            mean=(self.origin + offset)[:, 0],
            sd=sd,
            inclusion=np.clip(1 - at_zero.mean(axis=1), 0, 1),
            mean_error=np.maximum(_error(first), unseen * width),
            sd_error=np.sqrt(sd**2 + np.maximum(_error(variances), unseen * width**2)) - sd,
            inclusion_error=np.maximum(_error(at_zero), unseen),
        )


def _reach(run: Run) -> Array:
    """How far an event too rare to be seen might move each coefficient.

    That is the width of its tilt or, for a column that is close to others, enough to take over the largest effect.
    """
    problem, population = run.problem, run.population
    widest = parts.widest_variance(problem.prior)
    width = 1 / np.sqrt(problem.d + 1 / widest)
    if population.neighbours is None:
        return width
    largest_effect = np.sqrt(np.max(problem.d[:, None] * (population.state - problem.prior.mean) ** 2))
    takeover = np.minimum(largest_effect * width, SIGMAS * math.sqrt(widest))
    return np.maximum(width, takeover * population.neighbours.close)


def _error(by_chain: Array) -> Array:
    return SIGMAS * by_chain.std(axis=1, ddof=1) / math.sqrt(CHAINS)
