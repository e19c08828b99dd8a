"""The Metropolis step that moves several coefficients of one chain into other parts of the prior at once.

It acts on a few *members*: the block whose parts may change, then *companions*, which are neighbours that keep their
parts but adjust their values. Given the other coordinates, the members are integrated out one by one under the normal
stand-ins of `parts.py`, and new values are drawn in the reverse order. For atoms and untruncated normals that is exact.
For other parts each draw is truncated to its part, and an importance weight makes up the difference.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lowsnr.reference.mcmc.parts import APPROXIMATE, HIGHEST, LOG_WEIGHT, LOWEST, MEAN, PIECE, VARIANCE
from lowsnr.reference.numerics.compiler import compiled, inlined
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import locate
from lowsnr.reference.numerics.truncated import draw_between, log_mass_between

MAX_MEMBERS = 96  # A move on so many costs about as much as a sweep of 1,000 coordinates.
WIDE = 0.25  # A neighbour is a companion if d times its part's variance exceeds this, so that the data can move it.


class Target(NamedTuple):
    """The posterior, with its likelihood raised to a power."""

    table: Array
    parts: Array
    gram: Array
    nearest: Array
    related: Array
    power: float


class Chain(NamedTuple):
    """One chain, and the space that its moves work in."""

    values: Array
    part_of: Array
    slopes: Array
    """c - Sigma beta."""
    members: Array
    proposed: Array
    """A part for each member."""
    drawn: Array
    system: Array
    """Row a holds member a's field, and then its row of the gram as far as the diagonal."""
    reduced: Array
    """A copy of `system` that is being integrated."""


@inlined
def new_chain(p: int) -> Chain:
    return Chain(
        np.empty(p),
        np.empty(p, np.int64),
        np.empty(p),
        np.empty(MAX_MEMBERS, np.int64),
        np.empty(MAX_MEMBERS, np.int64),
        np.empty(MAX_MEMBERS),
        np.empty((MAX_MEMBERS, MAX_MEMBERS + 1)),
        np.empty((MAX_MEMBERS, MAX_MEMBERS + 1)),
    )


@inlined
def wants_companions(approximate: bool, rng: Generator) -> bool:
    """A companion that is pressed against a bound would spoil every proposal, so under such priors half go without."""
    return not approximate or rng.random() < 0.5


@inlined
def add_companions(target: Target, chain: Chain, count: int, column: int, most: int) -> int:
    """Adds a column's neighbours to the first `count` members, up to `most`, and returns the new count.

    The choice depends only on the parts of coordinates outside the block, which the move leaves alone.
    """
    parts, gram, nearest = target.parts, target.gram, target.nearest
    members, part_of = chain.members, chain.part_of
    for rank in range(target.related[column]):
        j = nearest[column, rank]
        variance = parts[part_of[j], VARIANCE]
        if variance > 0 and variance * target.power * gram[j, j] > WIDE and count < most:
            listed = False
            for a in range(count):
                listed |= members[a] == j
            members[count] = j
            count += not listed
    return count


@inlined
def gather(target: Target, chain: Chain, count: int) -> None:
    """Fills in `system`, the members' likelihood given all other coordinates, and proposes their present parts."""
    gram, members, values, system = target.gram, chain.members, chain.values, chain.system
    for a in range(count):
        i = members[a]
        chain.proposed[a] = chain.part_of[i]
        field = target.power * chain.slopes[i]
        for b in range(a):
            entry = target.power * gram[i, members[b]]
            system[a, b + 1] = entry
            field += entry * values[members[b]]
            system[b, 0] += entry * values[i]
        system[a, a + 1] = target.power * gram[i, i]
        system[a, 0] = field + system[a, a + 1] * values[i]


@inlined
def integrate_out(systems: Array, row: int, a: int, parts: Array, part: int, into_row: int) -> float:
    """Integrates member a, the last of the system that starts at systems[row], under a part's stand-in.

    Writes the system of the earlier members at systems[into_row], and returns the log of the integral.
    """
    mean, variance = parts[part, MEAN], parts[part, VARIANCE]
    theta, d = systems[row + a, 0], systems[row + a, a + 1]
    pull, widening = theta - d * mean, 1 + variance * d
    gain = variance / widening
    for b in range(a):
        entry = systems[row + a, b + 1]
        systems[into_row + b, 0] = systems[row + b, 0] - entry * (mean + gain * pull)
        if variance == 0 and into_row == row:  # An atom leaves the others' gram as it is.
            continue
        for e in range(1, b + 2):
            systems[into_row + b, e] = systems[row + b, e] - entry * gain * systems[row + a, e]
    log_integral = parts[part, LOG_WEIGHT] + mean * (theta - 0.5 * d * mean)
    if variance > 0:
        log_integral += 0.5 * (gain * pull * pull - math.log(widening))  # NaN if the gram is too indefinite.
    return log_integral


@inlined
def reduce(parts: Array, chain: Chain, count: int, kept: int) -> float:
    """Integrates out all but the first `kept` members, under their proposed parts. Returns the log of the integral."""
    system, reduced, proposed = chain.system, chain.reduced, chain.proposed
    for a in range(count):
        for e in range(a + 2):
            reduced[a, e] = system[a, e]
    log_integral = 0.0
    for a in range(count - 1, kept - 1, -1):
        log_integral += integrate_out(reduced, 0, a, parts, proposed[a], 0)
    return log_integral


@compiled
def _draw(target: Target, chain: Chain, count: int, rng: Generator, replay: bool) -> float:
    """Fills in `drawn` after `reduce`, with new values or the present ones. Returns their log importance weight."""
    parts, reduced, drawn = target.parts, chain.reduced, chain.drawn
    log_weight = 0.0
    for a in range(count):
        part = chain.proposed[a]
        mean, variance = parts[part, MEAN], parts[part, VARIANCE]
        if variance == 0:
            drawn[a] = parts[part, LOWEST]
            continue
        theta, precision = reduced[a, 0], reduced[a, a + 1] + 1 / variance
        for b in range(a):
            theta -= reduced[a, b + 1] * drawn[b]
        centre, sd = (theta + mean / variance) / precision, 1 / math.sqrt(precision)
        if not parts[part, APPROXIMATE]:
            drawn[a] = chain.values[chain.members[a]] if replay else centre + sd * rng.standard_normal()
            continue
        low, high = parts[part, LOWEST], parts[part, HIGHEST]
        z = drawn[a] = chain.values[chain.members[a]] if replay else draw_between(centre, sd, low, high, rng)
        stand_in = parts[part, LOG_WEIGHT] - 0.5 * ((z - mean) ** 2 / variance + math.log(2 * math.pi * variance))
        log_weight += locate(target.table, int(parts[part, PIECE]), z)[1] - stand_in
        log_weight += log_mass_between((low - centre) / sd, (high - centre) / sd)
    return log_weight


@inlined
def present_weight(target: Target, chain: Chain, count: int, rng: Generator) -> float:
    """The log importance weight of the members' present values. Call it before proposing other parts."""
    log_integral = reduce(target.parts, chain, count, 0)
    return log_integral + _draw(target, chain, count, rng, np.bool_(True))


@compiled
def try_switch(target: Target, chain: Chain, count: int, rng: Generator, threshold: float) -> bool:
    """Draws the members in their proposed parts, and moves there if the log importance weight exceeds a threshold."""
    log_integral = reduce(target.parts, chain, count, 0)
    if (
        not math.isfinite(log_integral)
        or not log_integral + _draw(target, chain, count, rng, np.bool_(False)) > threshold
    ):
        return False
    gram, slopes = target.gram, chain.slopes
    for a in range(count):
        i = chain.members[a]
        change = chain.drawn[a] - chain.values[i]
        chain.values[i], chain.part_of[i] = chain.drawn[a], chain.proposed[a]
        if change != 0:
            for j in range(len(slopes)):
                slopes[j] -= change * gram[i, j]
    return True


@compiled
def load(chain: Chain, part_of_piece: Array, state: Array, labels: Array, slopes: Array, c: int) -> None:
    for i in range(len(state)):
        chain.values[i] = state[i, c]
        chain.part_of[i] = part_of_piece[labels[i, c]]
        chain.slopes[i] = slopes[c, i]


@compiled
def store(chain: Chain, target: Target, state: Array, labels: Array, slopes: Array, c: int) -> None:
    for i in range(len(state)):
        if state[i, c] != chain.values[i]:
            state[i, c] = chain.values[i]
            labels[i, c] = locate(target.table, int(target.parts[chain.part_of[i], PIECE]), chain.values[i])[0]
        slopes[c, i] = chain.slopes[i]
