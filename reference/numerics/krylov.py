"""Krylov methods for a symmetric matrix that is known only through its products.

They are written here, not taken from scipy, because they must give the same answer on every call, take
matrices with a few distinct eigenvalues (A = 0 among them), and solve a batch of systems at once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dstev

from lowsnr.reference.numerics.inputs import Array

Operator = Callable[[Array], Array]


class Extremes(NamedTuple):
    low: float
    high: float
    top_vector: Array


class Response(NamedTuple):
    solution: Array
    solved: bool


def extremes(times: Operator, p: int, tolerance: float = 1e-6, steps: int = 120) -> Extremes:
    """The least and greatest eigenvalues by Lanczos, each moved outward by the residual that is left."""
    basis = np.empty((min(steps, p, max(2**24 // p, 12)), p))
    diagonal, off = np.empty((2, len(basis)))
    vector = np.random.default_rng(0).standard_normal(p)
    length = float(np.linalg.norm(vector))
    for size in range(1, len(basis) + 1):
        basis[size - 1] = vector / length
        vector = times(basis[size - 1])
        diagonal[size - 1] = vector @ basis[size - 1]
        for _ in range(2):
            vector = vector - (basis[:size] @ vector) @ basis[:size]
        off[size - 1] = length = float(np.linalg.norm(vector))
        values, ritz, _ = dstev(diagonal[:size], off[: max(size - 1, 1)])
        residuals = length * np.abs(ritz[-1, [0, -1]])
        if residuals.max() <= tolerance * np.abs(values).max():
            break
    return Extremes(float(values[0] - residuals[0]), float(values[-1] + residuals[1]), ritz[:, -1] @ basis[:size])


def respond(coupling: Operator, variance: Array, rows: Array, tolerance: float, steps: int = 0) -> Response:
    """Solves (I - A D) w = row for each row, by conjugate gradients, with D = diag(variance).

    A row stops early where D^-1 - A is not positive definite, and is then
    still a direction in which the mean-field objective improves. By default it may take ten times the steps that
    exact arithmetic would need, up to 2,100.
    """
    w, residual, search = np.zeros_like(rows), rows.copy(), rows.copy()
    size = np.vecdot(residual, variance * residual)
    goal, stable = tolerance**2 * size, np.ones(size.shape, bool)
    for _ in range(steps or 100 + 10 * min(rows.shape[-1], 200)):
        active = stable & (size > goal)
        if not active.any():
            return Response(w, bool(stable.all()))
        weighted = variance * search
        image = search - coupling(weighted)
        curvature = np.vecdot(weighted, image)
        stable &= ~active | (curvature > 0)
        floor = 1e-14 * np.vecdot(weighted, search) + 1e-300
        step = (active * size / np.maximum(np.abs(curvature), floor))[..., None]
        w += step * search
        residual -= step * image
        size, previous = np.vecdot(residual, variance * residual), size
        search = residual + (active * size / (previous + 1e-300))[..., None] * search
    return Response(w, False)
