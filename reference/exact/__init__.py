"""Exact posterior laws. Each route has its own file, and the first that applies and converges is taken."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.exact import dense, enumeration, lowrank, quadrature
from lowsnr.reference.exact.law import Law, Moments
from lowsnr.reference.exact.quadrature import States, states
from lowsnr.reference.numerics import directions
from lowsnr.reference.numerics.errors import ROUTE_FAILURES, NotConverged, TooLarge
from lowsnr.reference.numerics.gram import LowRank
from lowsnr.reference.numerics.inputs import Array, Seed, number
from lowsnr.reference.problem import Problem

__all__ = ["Law", "Moments", "States", "moments", "projection", "states"]

MAX_ERROR = 0.01
LOW_RANK_TOLERANCE, DENSE_TOLERANCE = 1e-12, 1e-5  # What each integral reaches in about a second.
COORDINATES_A_LAW = 500  # A run of the sampler on p coordinates costs about as much as p / 500 low-rank laws.
QUICK_ENUMERATION = 2**21  # Numbers. Past this, the low-rank integral is quicker.
MOMENT_ERROR = 1e-9


def projection(problem: Problem, q: ArrayLike, tolerance: float | None = None, rng: Seed = 0) -> Law:
    """The posterior law of q'beta, with an estimate of its error.

    The integrals aim at `tolerance` (by default 1e-12 for low rank and 1e-5 for dense coupling) within a
    fixed amount of work. Raises NotConverged or TooLarge if no route reaches an error of 0.01.
    """
    direction = directions.one(q, problem.single("projection").p, problem.names)
    return next(projections(problem, direction[None], tolerance and number("tolerance", tolerance, 0), rng))


def projections(problem: Problem, rows: Array, tolerance: float | None = None, rng: Seed = 0) -> Iterator[Law]:
    """The law of q'beta for each row q."""
    if _enumerable(problem):
        return enumeration.laws(problem, rows)
    problem = _factored_if_diagonal(problem)
    return (_integrated(problem, q, tolerance, rng) for q in rows)


def cheap(problem: Problem, laws: int) -> bool:
    """Whether so many exact laws cost less than sampling."""
    if _enumerable(problem):
        return True
    gram = _factored_if_diagonal(problem).gram.compact
    # With no diagonal, as when X has very few rows, the integral must resolve the bare prior, and is slow.
    quick = (
        isinstance(gram, LowRank) and np.count_nonzero(gram.eigenvalues) <= lowrank.MAX_RANK and gram.diagonal.min() > 0
    )
    return bool(quick) and laws <= max(2, problem.p / COORDINATES_A_LAW)


def _factored_if_diagonal(problem: Problem) -> Problem:
    gram = problem.gram.compact
    if (
        isinstance(gram, LowRank)
        or problem.p <= quadrature.MAX_P
        or np.count_nonzero(gram.matrix) > np.count_nonzero(gram.d)
    ):
        return problem
    return replace(problem, gram=LowRank(gram.d, np.empty((problem.p, 0)), []))


def _integrated(problem: Problem, q: Array, tolerance: float | None, rng: Seed) -> Law:
    failures: list[BaseException] = []
    for route in _routes(problem, q, tolerance, rng):
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                law = route()
            if law.error <= MAX_ERROR:
                return law
            raise NotConverged(f"the {law.method} reached an error of only {law.error:.2g}")
        except ROUTE_FAILURES as failure:
            failures.append(failure)
    reasons = "; ".join(map(str, failures))
    kind = TooLarge if isinstance(failures[0], TooLarge) else NotConverged
    raise kind(f"no exact law for this problem: {reasons}. Use `sample` or `credible_interval`")


def _routes(problem: Problem, q: Array, tolerance: float | None, rng: Seed) -> Iterator[Callable[[], Law]]:
    if problem.p < quadrature.MAX_P:
        yield partial(quadrature.law, problem, q)
    if lowrank.applies(problem):
        yield partial(lowrank.law, problem, q, tolerance or LOW_RANK_TOLERANCE)
    if problem.p == quadrature.MAX_P:
        yield partial(quadrature.law, problem, q)
    if enumeration.applies(problem):
        yield lambda: next(enumeration.laws(problem, q[None]))
    yield partial(dense.law, problem, q, tolerance or DENSE_TOLERANCE, np.random.default_rng(rng))


def _enumerable(problem: Problem) -> bool:
    """Whether enumeration is the cheapest exact route."""
    return enumeration.applies(
        problem, QUICK_ENUMERATION if lowrank.applies(problem) and problem.p > 8 else enumeration.MAX_NUMBERS
    )


def moments(problem: Problem) -> Moments:
    """The posterior mean, covariance and log Z, to about 1e-9, for small p, a normal prior or low rank."""
    if _enumerable(problem.single("moments")):
        return enumeration.moments(problem)
    if lowrank.applies(problem):
        levels = (lowrank.moments(problem, level) for level in range(6))
    else:
        finest = quadrature.finest(problem, problem.p, quadrature.MAX_POINTS / 2)
        sizes = [nodes for nodes in (8, 12, 16, 24, 32, 40, 80, 120, 240, 480, 960) if nodes <= max(finest, 12)]
        levels = (quadrature.moments(problem, nodes) for nodes in sizes)
    coarse = next(levels)
    for fine in levels:
        sd = np.sqrt(np.abs(fine.covariance.diagonal())).max()
        gaps = np.abs(fine.mean - coarse.mean).max() * sd, np.abs(fine.covariance - coarse.covariance).max()
        if max(gaps) <= MOMENT_ERROR * sd**2 + 1e-15 * sd * np.abs(fine.mean).max():
            return fine
        coarse = fine
    raise NotConverged("the posterior moments did not converge: the coupling or the signal is too strong")
