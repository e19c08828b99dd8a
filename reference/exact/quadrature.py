"""Tensor quadrature, for any prior when p is at most 4."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from lowsnr.reference.exact.law import ROUNDING, Law, Moments, merged
from lowsnr.reference.meanfield import mean_field
from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import HIGH, LOW
from lowsnr.reference.problem import Problem

MAX_P = 4
MAX_POINTS = 2**22  # About a second's work.
RIDGE = 1e-9  # Makes a singular gram invertible, and moves no window by much.
RANGE = 6  # In sd.
FEWEST_NODES, MOST_NODES = 8, 4000  # In a piece.
LAW_POINTS = 6e4  # Each value of a law's distribution function takes so many tilts, which is a few ms.
SAFETY = 3  # The error is so many times the change from a grid with two thirds of the nodes.


class States(NamedTuple):
    """A discrete law that integrates like the posterior. Under a discrete prior it is the posterior."""

    points: Array
    weights: Array
    log_z: float


class _Axis(NamedTuple):
    points: Array
    logs: Array
    """The log of the prior's mass that each point stands for."""


def _windows(problem: Problem) -> tuple[Array, Array]:
    """For each coordinate, the d and theta of a tilt whose quadrature window covers its posterior."""
    prior, gram, fit = problem.prior, np.asarray(problem.gram), mean_field(problem)
    flat_covariance = np.linalg.inv(gram + np.diag(RIDGE * (problem.d + 1 / prior.variance)))
    d = np.clip(1 / flat_covariance.diagonal(), 0, problem.d)  # Its precision if the others had flat priors.
    if not prior.log_concave and not fit.unique:
        # The mean field may be at a minor mode. But Z is at least exp(ELBO), so no mode has a much lower likelihood.
        best = flat_covariance @ problem.field
        shortfall = max(best @ problem.field / 2 - fit.elbo - problem.log_z_offset, 0)
        d = d * tilt.DEPTH / (tilt.DEPTH + shortfall)
        return d, d * best
    theta = fit.theta - (problem.d - d) * fit.mean
    # Coupling can undo a steep field at a bound, as far as the others' range allows.
    give = np.abs(gram - np.diag(problem.d)) @ (RANGE * np.sqrt(fit.variance))
    return d, theta - np.isfinite(np.diff(prior.support)) * np.clip(theta - d * fit.mean, -give, give)


def _axes(problem: Problem, nodes: int) -> list[_Axis]:
    """A rule for each coordinate."""
    prior = problem.prior
    d, theta = np.zeros((2, problem.p)) if prior.discrete_only else _windows(problem)
    points, weights = prior.rule(d, theta, nodes)
    with np.errstate(divide="ignore"):
        logs = np.log(weights) - points * (theta[:, None] - d[:, None] * points / 2)
    logs += prior.integrals(d, theta).log_mass[:, None]
    return [_Axis(*pair) for pair in zip(points, logs, strict=True)]


def _grid(problem: Problem, axes: list[_Axis]) -> tuple[Array, Array]:
    """The points of the tensor rule, and the logs of their unnormalised weights."""
    limit_size("the quadrature grid", np.prod([len(axis.points) for axis in axes], dtype=float), MAX_POINTS)
    points = np.stack(np.meshgrid(*(axis.points for axis in axes), indexing="ij"), -1).reshape(-1, problem.p)
    logs = functools.reduce(np.add.outer, (axis.logs for axis in axes)).ravel()
    return points, logs + np.vecdot(points, problem.field - points @ np.asarray(problem.gram) / 2)


def states(problem: Problem, nodes: int = 40) -> States:
    """The posterior on a tensor grid, with `nodes` points in each piece of the prior that is not an atom."""
    limit_size(f"a grid of states for p = {problem.p}", 2.0 ** min(problem.single("states").p, 1000), MAX_POINTS)
    points, logs = _grid(problem, _axes(problem, nodes))
    total = logsumexp(logs)
    return States(points, np.exp(logs - total), float(total - problem.log_z_offset))


def moments(problem: Problem, nodes: int) -> Moments:
    points, weights, log_z = states(problem, nodes)
    centred = points - weights @ points
    return Moments(weights @ points, centred.T * weights @ centred, log_z)


def finest(problem: Problem, dimensions: int, points: float) -> int:
    """The nodes a piece for a grid of about this many points."""
    pieces = max(len(problem.prior.table) - len(problem.prior.atoms), 1)
    return int(
        np.clip((points ** (1 / max(dimensions, 1)) - len(problem.prior.atoms)) / pieces, FEWEST_NODES, MOST_NODES)
    )


class _Slice(NamedTuple):
    """The states in which one coordinate is continuous, with that coordinate integrated by its tilt."""

    table: Array
    d: Array
    theta: Array
    rest: Array
    slope: float
    logs: Array

    def mass(self, upper: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.exp(self.logs + tilt.cumulants(self.table, self.d, self.theta, 2, upper)[0, :, 0]).sum()

    def below(self, x: float) -> float:
        part = self.mass((x - self.rest) / self.slope)
        return float(part if self.slope > 0 else self.mass(np.empty(0)) - part)


@dataclass(frozen=True, eq=False)
class _Slices:
    slices: list[_Slice]

    def __call__(self, x: Array) -> Array:
        return np.array([sum(part.below(point) for part in self.slices) for point in x])


def _law(problem: Problem, q: Array, nodes: int) -> Law:
    """Splits the states by the first coordinate, in order of |q|, that is not on an atom."""
    table, gram, axes = problem.prior.table, np.asarray(problem.gram), _axes(problem, nodes)
    atomic = table[:, LOW] == table[:, HIGH]
    on_atom = tilt.on_atom(table, nodes)
    slices, sums = [], []
    for i in np.argsort(-np.abs(q))[: np.count_nonzero(q)]:
        points, logs = _grid(problem, [*axes[:i], _Axis(np.zeros(1), np.zeros(1)), *axes[i + 1 :]])
        if len(points):
            theta = (problem.field[i] - points @ gram[i])[:, None]
            slices.append(_Slice(table[~atomic], problem.d[i : i + 1], theta, points @ q, q[i], logs))
            log_mass, mean, variance = tilt.cumulants(*slices[-1][:3])[:, :, 0]
            sums.append([logs + log_mass, points @ q + q[i] * mean, q[i] ** 2 * variance])
        axes[i] = _Axis(axes[i].points[on_atom], axes[i].logs[on_atom])
    points, atom_logs = _grid(problem, axes)
    logs, centres, variances = np.concatenate([*sums, [atom_logs, points @ q, 0 * points @ q]], axis=1)
    total = logsumexp(logs)
    weights = np.exp(logs - total)
    mean = weights @ centres
    log_z = float(total - problem.log_z_offset)
    continuous = _Slices([part._replace(logs=part.logs - total) for part in slices])
    atoms = merged(points @ q, np.exp(atom_logs - total))
    return Law(
        float(mean),
        float(weights @ (variances + (centres - mean) ** 2)),
        0.0,
        "quadrature",
        log_z,
        continuous,
        *atoms,
    )


def law(problem: Problem, q: Array) -> Law:
    nodes = finest(problem, problem.p - 1, LAW_POINTS / len(problem.prior.table))
    limit_size(
        "the quadrature",
        (nodes * len(problem.prior.table)) ** (problem.p - 1) * len(problem.prior.table),
        2**21,
    )
    fine, coarse = _law(problem, q, nodes), _law(problem, q, nodes * 2 // 3)
    probes = fine.mean + np.sqrt(fine.variance) * np.linspace(-2.5, 2.5, 16)
    error = SAFETY * np.abs(fine.cdf(probes) - coarse.cdf(probes)).max() + 100 * ROUNDING * (1 + abs(fine.log_z))
    return replace(fine, error=float(error))
