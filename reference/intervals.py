"""Credible intervals for q'beta: the two of Section 4, and a default that is right without its hypotheses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowsnr.reference.meanfield import mean_field
from lowsnr.reference.numerics import directions, routes
from lowsnr.reference.numerics.inputs import Array, Seed, count, labelled
from lowsnr.reference.numerics.levels import Level
from lowsnr.reference.problem import Problem


def clt_interval(problem: Problem, q: Array, z: float) -> tuple[Array, Array]:
    """The interval of Theorem 4.1, q'u +- z sqrt(upsilon_p / (1 - lambda_p upsilon_p)), for each unit row q."""
    upsilon = problem.upsilon(q)
    coupled = (problem.eigenvalue(q) * upsilon.T).T
    if coupled.max() >= 1:
        raise ValueError(f"method='clt' needs lambda_p upsilon_p < 1, got {coupled.max():.3g}; use method='auto'")
    centre, half = q @ mean_field(problem).mean, z * np.sqrt(upsilon / (1 - coupled))
    return centre - half, centre + half


def naive_interval(problem: Problem, q: Array, z: float) -> tuple[Array, Array]:
    """The interval of the mean-field posterior, q'u +- z sqrt(upsilon_p), for each unit row q."""
    centre, half = q @ mean_field(problem).mean, z * np.sqrt(problem.upsilon(q))
    return centre - half, centre + half


FORMULAS = {"clt": clt_interval, "naive": naive_interval}
METHODS = ("auto", *FORMULAS, "exact", "sampler")


@dataclass(frozen=True, eq=False)
class Interval:
    """The closed interval [low, high], which unpacks as that pair. An atom at an end is inside it.

    low, high and error have an axis for several directions, and then one for several responses. They are pandas
    objects if either axis has names.
    """

    low: Any
    high: Any
    level: float
    method: str
    """The route taken. If there were several, their names are joined by " + "."""
    error: Any
    """An estimate of the error of each tail's probability. It is NaN for the paper's formulas."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.low, self.high))

    def __repr__(self) -> str:
        low, high = (np.array2string(np.asarray(end), precision=6, threshold=6) for end in self)
        route = f"method={self.method!r}, error={np.max(np.asarray(self.error)):.1g}"
        return f"Interval(low={low}, high={high}, level={self.level}, {route})"


def credible_interval(
    problem: Problem,
    q: Any = None,
    level: float = 0.95,
    method: str = "auto",
    rng: Seed = 0,
    *,
    coordinates: Any = None,
    effort: int = 1,
) -> Interval:
    """An equal-tailed interval for q'beta, for each column of q, or for each of some `coordinates`.

    "auto" gets each tail right to 0.005, and to a fifth of the tail at levels above 0.95 (down to 1e-4). It takes
    linear response if that is accurate enough, then an exact law, then the sampler, to which `effort` goes.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, got {method!r}")
    wanted, effort = Level.of(level), count("effort", effort)
    rows, several, names = directions.read(q, coordinates, problem.p, problem.names)
    if method in FORMULAS:
        lengths = directions.lengths(rows)
        low, high = ((end.T * lengths).T for end in FORMULAS[method](problem, rows / lengths[:, None], wanted.z))
        ends, taken = np.array([low, high, np.nan * low]), [method]
    else:
        requests = (routes.Request(one, wanted, rng, effort) for one in problem.responses())
        found = [routes.posterior_intervals(request, rows, method) for request in requests]
        ends = np.stack([each.ends for each in found], axis=-1).reshape(3, len(rows), *problem.field.shape[1:])
        taken = list(dict.fromkeys(route for each in found for route in each.routes))
    axes = [names] if several else []
    if problem.field.ndim > 1:
        axes.append(problem.response_names)
    ends = ends if several else ends[:, 0]
    low, high, error = (labelled(values, *axes) if axes else float(values) for values in ends)
    return Interval(low, high, wanted.level, " + ".join(taken), error)
