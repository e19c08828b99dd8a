"""Chains that advance side by side, and the moves that they can make."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lowsnr.reference.mcmc import blocks, conjugate, jumps, parts, swaps, sweeps
from lowsnr.reference.mcmc.blocks import Attention
from lowsnr.reference.mcmc.draws import Draws
from lowsnr.reference.mcmc.jumps import Jumps
from lowsnr.reference.mcmc.neighbours import Neighbours
from lowsnr.reference.mcmc.switch import Target
from lowsnr.reference.numerics.gram import Dense
from lowsnr.reference.numerics.inputs import Array, frozen
from lowsnr.reference.numerics.interrupts import Guard
from lowsnr.reference.numerics.pieces import LANES, PART
from lowsnr.reference.problem import Problem

CHAINS = LANES
TEAMS = 2  # Chain c is in team c % TEAMS. During the warm-up, a team jumps only to modes that it has found itself.
SPARSE = 0.1  # With a smaller share of nonzero values, adding rows of the gram beats a product with it, by measurement.
MAX_ROUNDING = 1e-5  # In sd. A bias of that size would take 1e10 draws to see.
SINGLE_EPSILON, SINGLE_RANGE = 2.0**-24, 1e20
SINGLE_FROM = 128  # With fewer coordinates the products cost too little to matter.


@dataclass(frozen=True)
class Plan:
    """How many of each move make one step. The warm-up chooses it."""

    sweeps: int = 1
    conjugate_sweeps: int = 0
    ridges: Array | None = None
    blocks: int = 0
    swaps: int = 0
    attention: Attention | None = None
    jumps: int = 0
    modes: tuple[Jumps | None, ...] = ()
    """What each team knows of them."""


class Source(NamedTuple):
    """Of randomness, with the guard that a kernel which takes it must be called through."""

    rng: np.random.Generator
    guard: Guard


class Population:
    """`state` has a chain in each column, and is overwritten by each move."""

    def __init__(self, problem: Problem, start: Draws, source: Source, neighbours: Neighbours | None) -> None:
        self.problem, self.neighbours = problem, neighbours
        self.rng, self._call = source.rng, source.guard.call
        self.state, self.labels = start
        self.gram, self.field = problem.gram.compact, np.array(problem.field)
        self.table, self.power, self._boosts = problem.prior.table, 1.0, np.zeros(problem.prior.parts)
        self._slopes: Array | None = None

    def temper(self, power: float, boosts: Array) -> None:
        """Makes later moves aim at a power of the likelihood, with each part's log weight raised by its boost."""
        self.table, self.power, self._boosts = parts.boosted(self.problem.prior.table, boosts), power, boosts
        vars(self).pop("_target", None)

    def sweep(self, times: int) -> None:
        shared = self.power, self.state, self.labels, self.rng, times
        self._slopes = None
        if self._sparse():
            self._call(sweeps.sparse, self.table, self._matrix, self.slopes(), *shared)
        elif isinstance(self.gram, Dense):
            matrix = self._single if self._single_will_do() else self._matrix
            self._call(sweeps.dense, self.table, matrix, self.field, *shared)
        else:
            factor = self._vectors, self.gram.eigenvalues, self.problem.d
            self._call(sweeps.factored, self.table, *factor, self.field, *shared)

    def sweep_conjugate_directions(self, times: int, ridges: Array | None) -> None:
        for _ in range(times):
            order, self._slopes = self.rng.permutation(self.problem.p), None
            posterior = self.table, self._matrix, self.field
            self._call(conjugate.sweep, *posterior, ridges, order, self.state, self.labels, self.rng)

    def switch_blocks(self, times: int, attention: Attention | None) -> None:
        if times:
            self._call(blocks.run, self._target, attention, self.state, self.labels, self.slopes(), self.rng, times)

    def swap(self, times: int, attention: Attention | None) -> None:
        if times:
            self._call(swaps.run, self._target, attention, self.state, self.labels, self.slopes(), self.rng, times)

    def jump(self, times: int, by_team: tuple[Jumps | None, ...]) -> None:
        for team, known in enumerate(by_team):
            if known and times:
                chains = np.arange(team, self.state.shape[1], TEAMS)
                self._call(
                    jumps.run, self._target, known, chains, self.state, self.labels, self.slopes(), self.rng, times
                )

    def slopes(self) -> Array:
        """c - Sigma beta, with a row for each chain."""
        if self._slopes is None and self._sparse():
            self._slopes = sweeps.sparse_slopes(self._matrix, self.field, self.state)
        elif self._slopes is None:
            self._slopes = self.field - self.gram.times(np.ascontiguousarray(self.state.T))
        return self._slopes

    def local_fields(self, coordinates: Array) -> Array:
        """c + A beta on some coordinates, with a column for each chain."""
        own = self.problem.d[coordinates, None] * self.state[coordinates]
        if self._slopes is None and isinstance(self.gram, Dense) and 2 * len(coordinates) < self.problem.p:
            return own + (self.field[coordinates, None] - self.gram.matrix[coordinates] @ self.state)
        return own + self.slopes().T[coordinates]

    def parts(self) -> Array:
        """The part of the prior that each value is in."""
        return self.table[:, PART].astype(np.int32)[self.labels]

    def _sparse(self) -> bool:
        has_rows = isinstance(self.gram, Dense) or self.neighbours is not None
        can_be_zero = self.problem.prior.mass_at_zero > 0.5
        return has_rows and can_be_zero and int(np.count_nonzero(self.state != 0)) < SPARSE * self.state.size

    def _single_will_do(self) -> bool:
        """Whether products in single precision, which are twice as fast, move every tilt by less than MAX_ROUNDING."""
        d = self.problem.d
        if len(d) < SINGLE_FROM or not 1 / SINGLE_RANGE < d.min() <= d.max() < SINGLE_RANGE:
            return False
        # Since |Sigma_ij| <= sqrt(d_i d_j), this bounds the root mean square of a field's rounding, in its own sd.
        return SINGLE_EPSILON * math.sqrt(np.max(d @ self.state**2)) < MAX_ROUNDING

    @property
    def _matrix(self) -> Array:
        return self.gram.dense.matrix

    @cached_property
    def _single(self) -> Array:
        return frozen(self._matrix.astype(np.float32))

    @cached_property
    def _vectors(self) -> Array:
        assert not isinstance(self.gram, Dense)
        return np.array(self.gram.vectors, order="C")

    @cached_property
    def _target(self) -> Target:
        assert self.neighbours
        stand_ins = parts.stand_ins(self.problem.prior).copy()
        stand_ins[:, parts.LOG_WEIGHT] += self._boosts
        return Target(self.table, stand_ins, self._matrix, self.neighbours.nearest, self.neighbours.related, self.power)


Step = Callable[[Population, Plan], None]
