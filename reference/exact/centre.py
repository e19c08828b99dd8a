"""The product law about which the Gaussian integrals of `lowrank.py` and `dense.py` are taken.

Write Sigma = diag(base) - M. Since exp(x'Mx / 2) = E exp(h'x) for a Gaussian field h of covariance M, the
coordinates are independent given h. Taking x = beta - m, at the solution of m = psi'(c + M m), keeps the
integrand from cancelling:

    E exp(i t q'x)  is proportional to  E_h prod_j E exp((h_j + i t q_j) x_j).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lowsnr.reference import tilt
from lowsnr.reference.errors import limit_size
from lowsnr.reference.inputs import Array
from lowsnr.reference.meanfield import solve
from lowsnr.reference.prior import Prior
from lowsnr.reference.problem import Problem

MAX_WORK = 2e10  # Complex multiplications in one product.


@dataclass(frozen=True, eq=False)
class Centre:
    prior: Prior
    base: Array
    theta: Array
    m: Array
    kappa: Array
    """kappa[r] holds the cumulants of order r of x."""
    log_z: float
    """log Z, less the log of the integral over h."""

    @staticmethod
    def of(problem: Problem, base: Array, order: int) -> "Centre":
        prior, gram, field = problem.prior, problem.gram.compact, problem.field[None]
        m = solve(prior, gram, base, field, field, 1e-7)[1][0]
        pull = base * m - gram.times(m)
        kappa = prior.cumulants(base, problem.field + pull, order)
        levels, counts = np.unique(problem.d, return_counts=True)
        log_z = kappa[0].sum() - prior.cumulants(levels, 0, 2)[0] @ counts - m @ pull / 2
        kappa[0] = 0
        kappa[1] -= m
        return Centre(prior, base, problem.field + pull, m, kappa, float(log_z))

    def too_large_for_series(self, q: Array, t: Array, field_sd: Array, narrowing: float, tolerance: float) -> Array:
        """Which coordinates must be integrated directly, for the others' cumulant series to meet the tolerance.

        A term of the series counts for less where phi, or the Gaussian weight of h, is small.
        """
        order, size = len(self.kappa) - 1, np.abs(t)
        scale = np.maximum(*((np.abs(self.kappa[r]) / math.factorial(r - 1)) ** (1 / r) for r in (order - 1, order)))
        frequency = (size * np.exp(-narrowing * (q**2 @ self.kappa[2]) * size**2 / (2 * order + 2))).max()
        ratio = scale * np.hypot(np.abs(q) * frequency, field_sd * math.sqrt((order + 1) / math.e))
        diverges = scale * np.hypot(np.abs(q) * size.max(), 8 * field_sd) > 0.9
        omitted = np.where(diverges, 1.0, np.minimum(ratio, 1) ** (order + 1) / order)
        if omitted.sum() <= tolerance:
            return np.zeros(len(q), bool)
        ranked = np.sort(omitted)
        return omitted >= ranked[np.searchsorted(np.cumsum(ranked), tolerance)]

    def rule(self, which: Array, frequency: Array) -> tuple[Array, Array]:
        """Nodes and weights for x on some coordinates, fine enough for exp(i frequency x)."""
        table, base, theta = self.prior.table, self.base[which], self.theta[which]
        ends = tilt.rule(table, base, theta, 2)[0][:, ~tilt.on_atom(table, 2)]
        widths = math.sqrt(3) * np.abs(ends[:, ::2] - ends[:, 1::2]).max(axis=1, initial=0)
        nodes = tilt.NODES * math.ceil(0.65 + min((frequency * widths).max() / 70, 1e6))
        points, weights = tilt.rule(table, base, theta, nodes)
        return points - self.m[which, None], weights

    def factors(self, which: Array, fields: Array, q: Array, t: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """For chunks of coordinates j: their indices, nodes x, log scale, and weights of x under each field h.

        The weights have shape (j, h, x). Times the scale, they sum to E exp(h_j x_j).
        """
        x, weights = self.rule(which, np.abs(q[which]) * np.abs(t).max() + np.abs(fields).max(axis=0) / 2)
        limit_size("the exact integral", x.size * len(fields) * (len(t) + 40.0), MAX_WORK)
        limit_size("one factor of the exact integral", x.shape[1] * max(len(fields), len(t)), 2**25)
        step = max(2**18 // (max(len(fields), len(t)) * max(x.shape[1], len(t))), 1)
        for chunk in (slice(start, start + step) for start in range(0, len(which), step)):
            with np.errstate(divide="ignore"):
                exponent = fields.T[chunk, :, None] * x[chunk, None, :] + np.log(weights[chunk, None, :])
            top = exponent.real.max(axis=2, keepdims=True)
            terms = np.exp(exponent - top)
            size = np.abs(terms).sum(axis=2, keepdims=True)
            yield which[chunk], x[chunk], (top + np.log(size))[:, :, 0], terms / size

    def product(self, which: Array, fields: Array, q: Array, t: Array, atoms_only: Array) -> tuple[Array, Array]:
        """prod_j E exp((h_j + i t q_j) x_j) over some coordinates, for each row h of fields and each t.

        It is returned as the log of a scale for each h, and the rest. At each t for which `atoms_only`
        is true, the coordinates in the support of q count only their atoms.
        """
        logs, values = np.zeros(len(fields)), np.ones((len(fields), len(t)), complex)
        for j, x, scale, weights in self.factors(which, fields, q, t) if len(which) else ():
            waves = np.exp(1j * (q[j, None] * x)[:, :, None] * t)
            if atoms_only.any():
                waves[((q[j, None] != 0) & ~self._atoms(x.shape[1]))[:, :, None] & atoms_only] = 0
            logs += scale.sum(axis=0)
            values *= (
                weights @ waves if np.iscomplexobj(weights) else (weights @ waves.view(float)).view(complex)
            ).prod(axis=0)
        return logs, values

    def _atoms(self, size: int) -> Array:
        """Which nodes are atoms, in a rule of this size."""
        atoms = len(self.prior.atoms)
        return tilt.on_atom(self.prior.table, (size - atoms) // max(len(self.prior.table) - atoms, 1) or tilt.NODES)
