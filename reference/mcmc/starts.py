"""Where chains start. Chains that start alike can agree on the wrong mode, so there are three unlike ways."""

import math

import numpy as np
from numpy.random import Generator

from lowsnr.reference.mcmc import attention, parts
from lowsnr.reference.mcmc.draws import Draws, independent
from lowsnr.reference.mcmc.neighbours import Neighbours
from lowsnr.reference.mcmc.population import CHAINS, Population, Source
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.krylov import respond
from lowsnr.reference.problem import Problem

PUSH = 8.0  # The field of the outermost start, over the prior's width: enough to reach either end of it.
PUSHED, FORWARD, BACKWARD = 8, 10, CHAINS - 18  # Chains of each kind. Even numbers give both teams the same mix.
RUNGS = 12  # Of a search. More find the best mode more often, and so find fewer of the others.
MAX_BLOCKS = 256  # A rung, in each chain.
RIDGE_STEPS = 100  # Of conjugate gradients. A start needs no more than the few weakest directions resolved.


def pushed(problem: Problem, direction: Array, rng: Generator, chains: int = CHAINS) -> Draws:
    """Draws from the prior, pushed from far one way to far the other along a unit direction."""
    width = np.ptp(problem.prior.rule(problem.prior.taming, nodes=8)[0])
    theta = np.outer(direction * math.sqrt(problem.p), np.linspace(-PUSH, PUSH, chains) / width)
    return independent(problem.prior.table, np.full(problem.p, problem.prior.taming), theta, rng)


def searched(problem: Problem, direction: Array, neighbours: Neighbours | None, source: Source) -> Draws:
    """CHAINS starts of all three kinds."""
    kinds = (
        pushed(problem, direction, source.rng, PUSHED),
        _forward(problem, neighbours, source),
        _backward(problem, neighbours, source),
    )
    return Draws(np.hstack([kind.values for kind in kinds]), np.hstack([kind.labels for kind in kinds]))


def _forward(problem: Problem, neighbours: Neighbours | None, source: Source) -> Draws:
    """From the prior, as the likelihood is turned up. The strongest effects enter first, in any order of columns."""
    table, prior = problem.prior.table, problem.prior
    start = independent(table, np.full(problem.p, prior.taming), np.zeros((problem.p, FORWARD)), source.rng)
    pull = problem.field - problem.gram.compact.times(np.full(problem.p, prior.mean))
    strongest = max(np.max(pull**2 / (problem.d + 1 / prior.variance)), problem.d.max() * prior.variance, 2)
    rungs = [(power, np.zeros(prior.parts)) for power in np.geomspace(1 / strongest, 1, RUNGS)]
    return _annealed(Population(problem, start, source, neighbours), rungs)


def _backward(problem: Problem, neighbours: Neighbours | None, source: Source) -> Draws:
    """From a ridge fit with every coefficient in use, as the parts' weights go from equal to the prior's own.

    Effects that cancel are in the ridge fit, though no one of them would enter alone.
    """
    prior, spread = problem.prior, parts.widest_variance(problem.prior)
    stand_ins = parts.stand_ins(prior.table)
    # The far tail of a heavy-tailed prior stays rare.
    boosts = np.where(stand_ins[:, parts.VARIANCE] <= spread, -stand_ins[:, parts.LOG_WEIGHT], 0)
    # Each chain shrinks toward its own draw of a wide normal prior, so the fits differ where the data say little.
    targets = problem.prior.mean + math.sqrt(spread) * source.rng.standard_normal((BACKWARD, problem.p))
    variance = 1 / (problem.d + 1 / spread)
    fits = variance * respond(problem.coupling, variance, problem.field + targets / spread, 1e-6, RIDGE_STEPS).solution
    even = parts.boosted(prior.table, boosts)
    start = independent(even, np.array(problem.d), np.ascontiguousarray((problem.d * fits).T), source.rng)
    population = Population(problem, start, source, neighbours)
    return _annealed(population, [(1.0, share * boosts) for share in np.linspace(1, 0, RUNGS)])


def _annealed(population: Population, rungs: list[tuple[float, Array]]) -> Draws:
    focus = attention.even(population)
    blocks = min(2 * int(np.count_nonzero(focus.weights)), MAX_BLOCKS) if focus else 0
    for power, boosts in rungs:
        population.temper(power, boosts)
        population.switch_blocks(blocks, focus)
        population.sweep(1)
    return Draws(population.state, population.labels)
