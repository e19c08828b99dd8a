"""The sizes of the coupling A that Assumptions 2.1 and 2.2 are about."""

import math
from typing import NamedTuple

import numpy as np

from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.krylov import Operator, extremes
from lowsnr.reference.problem import Problem

POWER_STEPS, LEAST_GAIN = 20, 1e-4  # Any step gives a true lower bound, so these only trade sharpness for time.


class Norms(NamedTuple):
    norm2: float
    norm4: tuple[float, float]
    norm_inf: float
    alpha: float


def of_coupling(problem: Problem, factor: float) -> Norms:
    """Of factor times A. The 4-to-4 norm has no cheap exact value, so it gets two bounds."""
    p, gram = problem.p, problem.gram.compact

    def coupling(vector: Array) -> Array:
        return factor * problem.coupling(vector)

    spectrum = extremes(coupling, p, 1e-9)
    norm2, norm_inf = max(-spectrum.low, spectrum.high), factor * float(gram.absolute_sums().max())
    row_squares = factor**2 * gram.squares(np.ones(p))
    heaviest_row = np.eye(1, p, int(row_squares.argmax()))[0]
    lower = max(norm2, _norm4_from(coupling, heaviest_row), _norm4_from(coupling, spectrum.top_vector))
    upper = min(math.sqrt(norm2 * max(norm_inf, 0)), norm_inf)  # By Riesz and Thorin's interpolation.
    return Norms(norm2, (min(lower, upper), upper), norm_inf, float(row_squares.max()))


def _norm4_from(coupling: Operator, x: Array) -> float:
    """A lower bound on the 4-to-4 norm, by Boyd's power iteration, which never decreases."""
    best = 0.0
    for _ in range(POWER_STEPS):
        y = coupling(x)
        ratio = float(np.sum((y * y) ** 2) / np.sum((x * x) ** 2)) ** 0.25
        if ratio <= best * (1 + LEAST_GAIN):
            return max(best, ratio)
        best, y = ratio, y / np.abs(y).max()
        x = np.cbrt(coupling(y * y * y))
    return best
