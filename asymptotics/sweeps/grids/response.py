"""The linear-response variance, which needs no eigenvector."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from lowsnr.reference import Problem, mean_field


def ramp(p: int) -> np.ndarray:
    return np.linspace(0, 1, p)


def response(problem: Problem, q: np.ndarray) -> tuple[float, float]:
    """N(q'u, q'D w), where D holds the mean field's variances and w solves (I - A D) w = q."""
    fit = mean_field(problem)
    operator = LinearOperator((problem.p, problem.p), lambda w: w - problem.coupling(fit.variance * w), dtype=float)
    w, _ = gmres(operator, q, rtol=1e-12)
    return q @ fit.mean, q @ (fit.variance * w)
