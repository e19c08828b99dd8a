"""Dense coupling at high temperature: the Gaussian integral over h, by importance sampling.

A is shifted until it is positive definite, so that h is real. Draws come from the Laplace approximation,
in antithetic pairs, with the leading terms of the integrand's expansion as control variates. The error is
SIGMAS standard errors, taken from the regression's residuals.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from lowsnr.reference.exact.centre import Centre
from lowsnr.reference.exact.inversion import Transform, invert
from lowsnr.reference.exact.law import Law
from lowsnr.reference.numerics.errors import NotConverged, limit_size
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.krylov import extremes
from lowsnr.reference.problem import Problem

MAX_P = 4096  # Two Cholesky factors of this size take a few seconds.
ORDER = 6  # Of the cumulant series. The control variates need 5.
PAIRS, MAX_BATCHES = 256, 256  # Antithetic pairs in a batch, and batches.
SIGMAS = 3
# In tilts, the work is about 0.1 s. But while the error is too large for the law to be of use, it may be 1 s.
USUAL_WORK, MOST_WORK, USEFUL_ERROR = 2e6, 3e7, 1e-3
SHIFT_MARGIN = 1.03  # Ten times the error that Lanczos is allowed in the least eigenvalue.
NARROWING = 0.8  # Weak coupling is taken to shrink the variance of q'beta by no more than this factor.


class _Integral:
    def __init__(self, problem: Problem) -> None:
        limit_size("p for the dense integral", problem.p, MAX_P)
        if problem.temperature >= 1:
            raise NotConverged("the dense integral needs high temperature, where the posterior has one mode")
        scale = 1 / np.sqrt(problem.d + 1 / problem.prior.variance)
        least = extremes(
            lambda v: scale * problem.coupling(scale * v), problem.p, 3e-3 if problem.p > 256 else 1e-9
        ).low
        self.centre = Centre.of(problem, problem.d + (1e-12 - SHIFT_MARGIN * least) / scale**2, ORDER)
        try:
            root = cholesky(np.diag(self.centre.base) - np.asarray(problem.gram), lower=True, check_finite=False)
            weighted = root * np.sqrt(self.centre.kappa[2])[:, None]
            laplace = cholesky(np.eye(problem.p) - weighted.T @ weighted, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            raise NotConverged("the dense integral has no Laplace approximation here") from None
        self.root = solve_triangular(laplace, root.T, lower=True, check_finite=False)  # h = z @ root
        self.log_z = self.centre.log_z - np.log(laplace.diagonal()).sum()

    def controls(self, q: Array, h: Array) -> Array:
        """Even polynomials in h whose Gaussian mean is 0: the terms of the expansion that antithetic pairs leave."""
        kappa, variances = self.centre.kappa, np.einsum("ij,ij->j", self.root, self.root)
        slope = q * kappa[2]
        covariances = self.root @ slope @ self.root
        sd = math.sqrt(slope @ covariances) + 1e-150
        linear, covariances = h @ slope / sd, covariances / sd
        squares = h * h - variances
        cubes = h * (squares - 2 * variances)
        terms = [np.polynomial.hermite_e.hermevander(linear, 4)[:, 2::2]]
        terms.append(squares @ np.array([q * kappa[3], q**2 * kappa[4], q**3 * kappa[5]]).T)
        terms.append(linear[:, None] * (cubes @ np.array([kappa[3], q * kappa[4]]).T))
        terms.append(linear * (h @ (q**2 * kappa[3])) - covariances @ (q**2 * kappa[3]))
        terms.append((h * cubes - 3 * variances * squares) @ np.array([kappa[4], q * kappa[5]]).T)
        return np.column_stack([np.ones(len(h)), *terms])

    def integrand(self, q: Array, h: Array, direct: Array, t: Array, atoms_only: Array) -> Array:
        """The importance weight times the conditional characteristic function, for each h and t."""
        centre, rest = self.centre, np.flatnonzero(~direct)
        logs, product = centre.product(np.flatnonzero(direct), h[:, direct], q, t, atoms_only)
        base, theta, m, shifts = centre.base[rest], centre.theta[rest], centre.m[rest], h[:, rest]
        sums = np.zeros((ORDER + 1, len(h)))
        for rows in np.array_split(np.arange(len(h)), 1 + shifts.size // 2**14) if rest.size else ():
            kappa = centre.prior.cumulants(base, theta + shifts[rows], ORDER)
            sums[:, rows] = np.vecdot(kappa, q[rest] ** np.arange(ORDER + 1)[:, None, None])
        sums[0] += logs - shifts @ m - centre.prior.integrals(base, theta).log_mass.sum() - h**2 @ centre.kappa[2] / 2
        sums[1] -= q[rest] @ m
        series = np.vander(1j * t, ORDER + 1, True) / np.cumprod([1, *range(1, ORDER + 1)])
        return np.exp(sums.T @ series.T) * product

    def transform(self, q: Array, tolerance: float, rng: np.random.Generator, t: Array, atoms_only: Array) -> Transform:
        p = len(q)
        direct = self.centre.too_large_for_series(q, t, np.zeros(p), NARROWING, tolerance / 10)
        direct |= atoms_only.any() & (q != 0)
        cost = len(self.centre.prior.table) * (p + direct.sum() * (10 + len(t) / 4)) + len(t)
        controls: list[Array] = []
        pairs: list[Any] = []
        while True:
            for _ in range(max(len(pairs), 1)):
                h = rng.standard_normal((PAIRS, p)) @ self.root
                controls.append(self.controls(q, h))
                pairs.append(sum(self.integrand(q, sign * h, direct, t, atoms_only) for sign in (1, -1)) / 2)
            result = self._estimate(np.concatenate(controls), np.concatenate(pairs))
            error = result.errors[t.imag == 0].max()
            work, allowed = 2 * PAIRS * len(pairs) * cost, USUAL_WORK if error < USEFUL_ERROR else MOST_WORK
            if error <= tolerance or work > allowed or len(pairs) >= MAX_BATCHES:
                return result

    def _estimate(self, controls: Array, values: Array) -> Transform:
        weights = values[:, 0].real
        if not weights.sum() ** 2 / (weights @ weights) > len(weights) / 4:
            raise NotConverged("the coupling is too strong for the dense integral: its weights are uneven")
        basis, singular, right = np.linalg.svd(controls / (np.linalg.norm(controls, axis=0) + 1e-300), False)
        kept = singular > 1e-7
        basis = basis[:, kept]
        intercept = basis @ (right[kept, 0] / singular[kept]) / math.sqrt(len(values))
        totals = intercept @ values
        ratios = totals / totals[0].real
        residuals = values - np.outer(weights, ratios)
        residuals -= basis @ (basis.T @ residuals)
        leverage = np.vecdot(basis, basis)
        errors = np.sqrt((intercept / (1 - leverage)) ** 2 @ np.abs(residuals) ** 2) / totals[0].real
        return Transform(ratios, SIGMAS * errors, self.log_z + math.log(totals[0].real))


def law(problem: Problem, q: Array, tolerance: float, rng: np.random.Generator) -> Law:
    integral = _Integral(problem)
    engine = partial(integral.transform, q, tolerance, rng)
    return invert(problem, integral.centre, q, engine, tolerance / 10, "dense integral")
