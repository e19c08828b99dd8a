"""Where chains start. Chains that start alike can agree on the wrong mode, so there are four unlike ways."""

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
PUSHED, FORWARD, BACKWARD, PARTIAL = 4, 8, 8, CHAINS - 20  # Chains of each kind. Even counts give both teams one mix.
LEFT_OUT = 0.08, 0.35  # The range of the share of columns that a partial fit leaves out.
RUNGS = 12  # Of a search. More find the best mode more often, and so find fewer of the others.
MAX_BLOCKS = 256  # A rung, in each chain.
KEPT, CROWDING = 32, 3  # A ridge fit is thinned to the first, or to the second times the count that the prior expects.
MAX_REFITTED = 512  # Such a fit takes a few ms.
LEAST_RIDGE = 1e-10  # Keeps it solvable when columns are equal.
RIDGE_STEPS = 100  # Of conjugate gradients. A start needs no more than the few weakest directions resolved.


def pushed(problem: Problem, direction: Array, rng: Generator, chains: int = CHAINS) -> Draws:
    """Draws from the prior, pushed from far one way to far the other along a unit direction."""
    width = np.ptp(problem.prior.rule(problem.prior.taming, nodes=8)[0])
    theta = np.outer(direction * math.sqrt(problem.p), np.linspace(-PUSH, PUSH, chains) / width)
    return independent(problem.prior.table, np.full(problem.p, problem.prior.taming), theta, rng)


def searched(problem: Problem, direction: Array, neighbours: Neighbours | None, source: Source) -> Draws:
    """CHAINS starts of all four kinds."""
    fits = _ridge_fits(problem, neighbours, source.rng)
    kinds = [
        pushed(problem, direction, source.rng, PUSHED),
        _forward(problem, neighbours, source),
        _backward(problem, neighbours, source, fits[:BACKWARD]),
        _near(problem, problem.prior.table, fits[BACKWARD:], source.rng),
    ]
    return Draws(np.hstack([kind.values for kind in kinds]), np.hstack([kind.labels for kind in kinds]))


def _forward(problem: Problem, neighbours: Neighbours | None, source: Source) -> Draws:
    """From the prior, as the likelihood is turned up. The strongest effects enter first, in any order of columns."""
    table, prior = problem.prior.table, problem.prior
    start = independent(table, np.full(problem.p, prior.taming), np.zeros((problem.p, FORWARD)), source.rng)
    pull = problem.field - problem.gram.compact.times(np.full(problem.p, prior.mean))
    strongest = max(np.max(pull**2 / (problem.d + 1 / prior.variance)), problem.d.max() * prior.variance, 2)
    rungs = [(power, np.zeros(prior.parts)) for power in np.geomspace(1 / strongest, 1, RUNGS)]
    return _annealed(Population(problem, start, source, neighbours), rungs)


def _backward(problem: Problem, neighbours: Neighbours | None, source: Source, fits: Array) -> Draws:
    """From ridge fits, as the rare parts' weights fall to the prior's own.

    Effects that cancel are in a ridge fit, though no one of them would enter alone.
    """
    stand_ins = parts.stand_ins(problem.prior)
    boosts = np.maximum(math.log(_kept(problem) / problem.p) - stand_ins[:, parts.LOG_WEIGHT], 0)
    boosts[stand_ins[:, parts.VARIANCE] > parts.widest_variance(problem.prior)] = 0  # A heavy tail stays rare.
    start = _near(problem, parts.boosted(problem.prior.table, boosts), fits, source.rng)
    rungs = [(1.0, share * boosts) for share in np.linspace(1, 0, RUNGS)]
    return _annealed(Population(problem, start, source, neighbours), rungs)


def _near(problem: Problem, table: Array, fits: Array, rng: Generator) -> Draws:
    """Draws each coefficient as if it had been observed at its fitted value."""
    return independent(table, np.array(problem.d), np.ascontiguousarray((problem.d * fits).T), rng)


def _ridge_fits(problem: Problem, neighbours: Neighbours | None, rng: Generator) -> Array:
    """BACKWARD fits on all columns, and then PARTIAL fits that each leave some out.

    Where other columns can explain the data nearly as well as one that is left out, a partial fit lands in their mode.
    It does so however light that mode is, whereas a slow search finds each mode about as often as its mass.
    """
    shape, spread = (BACKWARD + PARTIAL, problem.p), parts.widest_variance(problem.prior)
    used = rng.random(shape) >= np.r_[np.zeros(BACKWARD), np.linspace(*LEFT_OUT, PARTIAL)][:, None]
    # Each fit shrinks toward its own draw of a wide normal prior, so the fits differ where the data say little.
    fields = problem.field + rng.normal(problem.prior.mean, math.sqrt(spread), shape) / spread
    variance = used / (problem.d + 1 / spread)
    fits = variance * respond(problem.coupling, variance, fields, 1e-6, RIDGE_STEPS).solution
    if _kept(problem) == problem.p or neighbours is None or not neighbours.close.any():
        return fits
    return np.array([_thinned(problem, spread, field, fit) for field, fit in zip(fields, fits, strict=True)])


def _kept(problem: Problem) -> int:
    """How many a start may use. With more than the data can fix, moves take very long to remove any."""
    expected = problem.p * (1 - max(part.weight for part in problem.prior.components))
    return min(problem.p, max(KEPT, math.ceil(CROWDING * expected)))


def _thinned(problem: Problem, spread: float, field: Array, fit: Array) -> Array:
    """Drops the smaller half of the effects and fits the rest again, until few enough are left."""
    used, kept = np.flatnonzero(fit), _kept(problem)
    while len(used) > kept:
        ranked = used[np.argsort(-(fit[used] ** 2) * problem.d[used])]
        used = ranked[: max(min(len(used) // 2, MAX_REFITTED), kept)]
        precision = problem.gram.dense.matrix[np.ix_(used, used)] + np.eye(len(used)) / spread
        fit = np.zeros(problem.p)
        fit[used] = np.linalg.solve(precision + np.diag(LEAST_RIDGE * problem.d[used]), field[used])
    return fit


def _annealed(population: Population, rungs: list[tuple[float, Array]]) -> Draws:
    focus = attention.even(population)
    blocks = min(2 * int(np.count_nonzero(focus.weights)), MAX_BLOCKS) if focus else 0
    for power, boosts in rungs:
        population.temper(power, boosts)
        population.switch_blocks(blocks, focus)
        population.sweep(1)
    return Draws(population.state, population.labels)
