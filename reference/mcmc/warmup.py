"""Warms chains up until they agree, and chooses the moves of a step on the way.

Chains are watched for a window of steps. They agree if, for every coordinate and for the direction that mixes most
slowly, little of the variance lies between the chains' averages. Until they do, a step gets more moves.

If the posterior may have several modes, the chains start from searches, block moves are made where columns are close,
and each team of chains learns jumps between the modes that its own searches found. So if the teams agree, it
is not because they were told of the same modes.
"""

import reprlib
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lowsnr.reference.mcmc import attention, conjugate, jumps, neighbours, starts
from lowsnr.reference.mcmc.population import CHAINS, TEAMS, Plan, Population, Source
from lowsnr.reference.numerics.errors import IMPROPER, NotConverged, limit_size
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.krylov import Extremes, extremes
from lowsnr.reference.problem import Problem

Step = Callable[[Population, Plan], None]

WINDOW = 32  # Steps.
SETTLING = WINDOW // 2  # Steps before the first window.
AGREEMENT = 4 / WINDOW  # The share of variance between chains at an integrated time of 4 steps.
TRIES = 3  # Windows before the work is doubled, where each may show more of the modes. Otherwise there is one.
MAX_UPDATES = 3e8  # Single-site updates in a window, which then takes about 5 s.
MIN_SWEEPS, MAX_SWEEPS = 64, 4096  # In a step. However large p is, a window may cost as much as the first allows.
UPDATES_A_BLOCK = 70  # A block move and a swap cost about as much as so many single-site updates.
SCOUTED_COORDINATES, MAX_SEARCHES = 256, 4  # Small problems get up to so many searches at once, since they cost little.
MAX_SIGHTINGS = 512  # The latest so many are kept, for each unit of effort.


class Warm(NamedTuple):
    population: Population
    plan: Plan


class _Window(NamedTuple):
    between: Array
    """The share of variance between chains, for each coordinate and then for the slowest direction."""
    activity: Array


def warm_up(problem: Problem, step: Step, source: Source, effort: int) -> Warm:
    limit_size(f"{CHAINS} chains with p = {problem.p}", 8 * CHAINS * problem.p)
    sd = np.sqrt(problem.prior.max_variance(problem.d))
    spectrum = _spectrum(problem, sd)
    direction = spectrum.top_vector
    one_mode = problem.prior.log_concave or spectrum.high < 1
    scouts = None if one_mode else _Scouts(problem, direction, step, source, effort)
    if scouts:
        population, plan = scouts.first_population()
    else:
        population, plan = Population(problem, starts.pushed(problem, direction, source.rng), source, None), Plan()
    for _ in range(SETTLING):
        step(population, plan)
    budget = effort * max(MAX_UPDATES, WINDOW * CHAINS * MIN_SWEEPS * problem.p)
    tries = TRIES if scouts else 1
    failures = 0
    while True:
        window = _watch(population, plan, step, direction / sd)
        if np.isnan(window.between).any():
            raise NotConverged(IMPROPER)
        if window.between.max() <= AGREEMENT:
            return Warm(population, scouts.pooled(plan) if scouts else plan)
        failures += 1
        plan = _with_sweeps(population, plan, sweeps=2 ** (failures // tries))
        if plan.sweeps > MAX_SWEEPS * effort or _updates(problem, plan) > budget:
            raise NotConverged(_disagreement(problem, window.between, effort))
        if scouts:
            plan = scouts.revised(population, plan, window)


def _spectrum(problem: Problem, sd: Array) -> Extremes:
    """A quick and slightly high estimate of `Problem.temperature`, with its direction."""
    return extremes(lambda v: sd * problem.coupling(sd * v), problem.p, tolerance=0.03, steps=24)


def _watch(population: Population, plan: Plan, step: Step, slowest: Array) -> _Window:
    origin, p = population.state[:, :1].copy(), population.problem.p
    sums, squares, centred = np.zeros((p + 1, CHAINS)), np.zeros(p + 1), np.empty((p + 1, CHAINS))
    activity = np.zeros(p)
    for _ in range(WINDOW):
        step(population, plan)
        np.subtract(population.state, origin, out=centred[:-1])
        centred[-1] = slowest @ centred[:-1]
        sums += centred
        squares += np.vecdot(centred, centred)
        if population.neighbours:
            activity += np.mean(population.parts() != attention.base_part(population), axis=1) / WINDOW
    means = sums / WINDOW
    total = squares / (WINDOW * CHAINS) - means.mean(axis=1) ** 2
    return _Window(means.var(axis=1, ddof=1) / np.where(total == 0, 1, total), activity)


def _with_sweeps(population: Population, plan: Plan, sweeps: int) -> Plan:
    """Conjugate sweeps join in once they cost no more than the single-site ones."""
    times = conjugate.affordable(population.problem, sweeps)
    ridges = conjugate.ridges(population.problem, population.state) if times else None
    return _balanced(replace(plan, sweeps=sweeps, conjugate_sweeps=times, ridges=ridges))


def _balanced(plan: Plan) -> Plan:
    """Gives the plan block moves, swaps and jumps in proportion to its sweeps."""
    blocks = attention.blocks_a_sweep(plan.attention)
    groups = max((len(known.groups) for known in plan.modes if known), default=0)
    swaps, leaps = min(blocks, attention.BLOCKS), min(groups, max(blocks // 2, 1))
    return replace(plan, blocks=plan.sweeps * blocks, swaps=plan.sweeps * swaps, jumps=plan.sweeps * leaps)


def _updates(problem: Problem, plan: Plan) -> float:
    """The cost of a window, in single-site updates."""
    a_jump = max((known.cost() for known in plan.modes if known), default=0)
    return WINDOW * CHAINS * (plan.sweeps * problem.p + plan.blocks * UPDATES_A_BLOCK + plan.jumps * a_jump)


class _Scouts:
    """Searches for modes, and keeps the sightings of them."""

    def __init__(self, problem: Problem, direction: Array, step: Step, source: Source, effort: int) -> None:
        self.problem, self.direction, self.step, self.source, self.effort = problem, direction, step, source, effort
        has_parts = problem.prior.parts > 1 and problem.p > 1
        self.neighbours = neighbours.find(problem) if has_parts else None
        self.sightings: list[Array] = []

    def first_population(self) -> tuple[Population, Plan]:
        population, plan = self._search()
        if plan.blocks:
            for _ in range(self._searches() - 1):
                self._search()
        return population, _balanced(replace(plan, modes=self._modes()))

    def revised(self, population: Population, plan: Plan, window: _Window) -> Plan:
        """Gives attention to the coordinates that have not mixed, and looks for more modes."""
        if self.neighbours is None:
            return plan
        focus = attention.learned(population, window.activity, window.between[:-1] > AGREEMENT)
        plan = replace(plan, attention=focus)
        self._sight(population, plan)
        if plan.sweeps > 1:
            for _ in range(self._searches()):
                self._search()
        return _balanced(replace(plan, modes=self._modes()))

    def pooled(self, plan: Plan) -> Plan:
        """Once the teams agree, each gets the other's modes too. A light mode may be known to only one."""
        return _balanced(replace(plan, modes=(self._learn(self.sightings),) * TEAMS))

    def _searches(self) -> int:
        return self.effort * int(np.clip(SCOUTED_COORDINATES // self.problem.p, 1, MAX_SEARCHES))

    def _search(self) -> tuple[Population, Plan]:
        start = starts.searched(self.problem, self.direction, self.neighbours, self.source)
        population = Population(self.problem, start, self.source, self.neighbours)
        if attention.even(population) is None:
            return population, Plan()
        for _ in range(2):  # The first pass lets the pushed chains settle, and the second knows where they did.
            activity = np.mean(population.parts() != attention.base_part(population), axis=1)
            focus = attention.learned(population, activity, np.zeros(self.problem.p, bool))
            plan = _balanced(Plan(attention=focus))
            for _ in range(jumps.SNAPSHOTS // 2):
                self.step(population, plan)
        self._sight(population, plan)
        return population, plan

    def _sight(self, population: Population, plan: Plan) -> None:
        local = _balanced(Plan(attention=plan.attention))
        snapshots = []
        for _ in range(jumps.SNAPSHOTS):
            self.step(population, local)
            snapshots.append(population.parts().T)
        self.sightings += list(np.stack(snapshots, axis=-1))
        del self.sightings[: -MAX_SIGHTINGS * self.effort]

    def _modes(self) -> tuple[jumps.Jumps | None, ...]:
        return tuple(self._learn(self.sightings[team::TEAMS]) for team in range(TEAMS))

    def _learn(self, sightings: list[Array]) -> jumps.Jumps | None:
        if self.neighbours is None or not sightings:
            return None
        return jumps.learn(np.array(sightings), self.problem.prior.parts, self.neighbours)


def _disagreement(problem: Problem, between: Array, effort: int) -> str:
    worst = [i for i in np.argsort(-between[:-1]).tolist() if between[i] > AGREEMENT]
    names = worst if problem.names is None else list(problem.names[worst])
    where = f"the coefficients {reprlib.repr(names)}" if worst else "a combination of the coefficients"
    return (
        f"chains from unlike starts disagree about {where}: up to {min(between.max(), 1):.0%} of the variance lies "
        f"between them, so the posterior has modes that the sampler could not weigh. {remedy(problem, effort)}"
    )


def remedy(problem: Problem, effort: int) -> str:
    gamma = 1.0
    while _spectrum(problem, np.sqrt(gamma * problem.prior.max_variance(gamma * problem.d))).high > 0.8:
        gamma /= 2
    return (
        f"Pass effort={8 * effort} to search and run longer, or merge columns that can stand in for one another. "
        f"With the likelihood raised to a further power of gamma={gamma:.3g}, the posterior has one mode"
    )
