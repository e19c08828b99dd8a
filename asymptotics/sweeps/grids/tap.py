"""The centring of Thouless, Anderson and Palmer, for white noise with n = 2 p."""

import numpy as np

from lowsnr.reference import Problem

ROWS_A_COLUMN = 2  # As in tap.toml.
DAMPING = 0.5
TOLERANCE = 1e-10
MAX_STEPS = 2000


def tap(problem: Problem, q: np.ndarray) -> tuple[float, float]:
    """Each coordinate is a tilt with a lower precision than d_i, since the others react to it."""
    d0, gram = problem.d.mean(), np.asarray(problem.gram)
    mean, variance = np.zeros(problem.p), np.full(problem.p, problem.prior.variance)
    for _ in range(MAX_STEPS):
        precision = problem.d / (1 + d0 * variance.mean() / ROWS_A_COLUMN)
        tilt = problem.prior.tilt(precision, problem.field - gram @ mean + precision * mean)
        step = tilt.mean - mean
        mean, variance = mean + DAMPING * step, tilt.variance
        if np.abs(step).max() < TOLERANCE:
            return q @ mean, q @ np.linalg.solve(gram + np.diag(1 / variance - precision), q)
    raise ArithmeticError("the TAP iteration did not converge")
