"""The product law about which the Gaussian integrals of `lowrank.py` and `dense.py` are taken.

Write Sigma = diag(base) - M. Since exp(x'Mx / 2) = E exp(h'x) for a Gaussian field h of covariance M, the
coordinates are independent given h. Taking x = beta - m, at the solution of m = psi'(c + M m), keeps the
integrand from cancelling:

    E exp(i t q'x)  is proportional to  E_h prod_j E exp((h_j + i t q_j) x_j).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lowsnr.reference.meanfield import mean_field
from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.prior import Prior
from lowsnr.reference.problem import Problem

MAX_WORK = 2e10  # Complex multiplications in one product.
RADIANS_A_PANEL = 70  # Of oscillation, which 40 Gauss-Legendre nodes integrate to rounding.
BELL_PANELS = 0.65  # The share of one panel that the tilt's own shape uses up.
LARGEST_RATIO = 0.9  # Of neighbouring terms, for a series to count as converging.


class Factors(NamedTuple):
    """For coordinates j and fields h: weights[j, h] on the nodes x[j], which sum to E exp(h_j x_j - scale[j, h])."""

    coordinates: Array
    x: Array
    on_atom: Array
    scale: Array
    weights: Array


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
        prior, gram = problem.prior, problem.gram.compact
        m = mean_field(replace(problem, gram=gram, d=base), tolerance=1e-7).mean
        pull = base * m - gram.times(m)
        kappa = prior.cumulants(base, problem.field + pull, order)
        log_z = kappa[0].sum() - problem.log_z_offset - m @ pull / 2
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
        diverges = scale * np.hypot(np.abs(q) * size.max(), 8 * field_sd) > LARGEST_RATIO
        omitted = np.where(diverges, 1.0, np.minimum(ratio, 1) ** (order + 1) / order)
        if omitted.sum() <= tolerance:
            return np.zeros(len(q), bool)
        ranked = np.sort(omitted)
        return omitted >= ranked[np.searchsorted(np.cumsum(ranked), tolerance)]

    def factors(self, which: Array, fields: Array, frequency: Array, columns: int) -> Iterator[Factors]:
        """Rules for some coordinates under each row of fields, fine enough for exp(i frequency x), in chunks."""
        table, base, theta = self.prior.table, self.base[which], self.theta[which]
        # The two nodes of a two-point rule are 1 / sqrt(3) of their window apart.
        ends = tilt.rule(table, base, theta, 2)[0][:, ~tilt.on_atom(table, 2)]
        widths = math.sqrt(3) * np.abs(ends[:, ::2] - ends[:, 1::2]).max(axis=1, initial=0)
        panels = np.ceil(BELL_PANELS + (frequency + np.abs(fields).max(axis=0) / 2) * widths / RADIANS_A_PANEL)
        sizes = len(self.prior.atoms) + ends.shape[1] // 2 * tilt.NODES * panels
        limit_size("the exact integral", sizes.sum() * len(fields) * (columns + 40), MAX_WORK)
        limit_size("one factor of the exact integral", sizes.max(initial=0) * max(len(fields), columns), 2**25)
        for count in np.unique(panels):
            alike, nodes = np.flatnonzero(panels == count), tilt.NODES * int(count)
            step = max(int(2**18 / (max(len(fields), columns) * max(sizes[alike[0]], columns))), 1)
            for chunk in np.split(alike, range(step, len(alike), step)):
                points, masses = tilt.rule(table, base[chunk], theta[chunk], nodes)
                x = points - self.m[which[chunk], None]
                with np.errstate(divide="ignore"):
                    exponent = fields.T[chunk, :, None] * x[:, None, :] + np.log(masses[:, None, :])
                top = exponent.real.max(axis=2, keepdims=True)
                terms = np.exp(exponent - top)
                size = np.abs(terms).sum(axis=2, keepdims=True)
                yield Factors(which[chunk], x, tilt.on_atom(table, nodes), (top + np.log(size))[..., 0], terms / size)

    def product(self, which: Array, fields: Array, q: Array, t: Array, atoms_only: Array) -> tuple[Array, Array]:
        """prod_j E exp((h_j + i t q_j) x_j) over some coordinates, for each row h of fields and each t.

        It is returned as the log of a scale for each h, and the rest. At each t for which `atoms_only`
        is true, the coordinates in the support of q count only their atoms.
        """
        logs, values = np.zeros(len(fields)), np.ones((len(fields), len(t)), complex)
        for j, x, on_atom, scale, weights in self.factors(which, fields, np.abs(q[which]) * np.abs(t).max(), len(t)):
            waves = np.exp(1j * (q[j, None] * x)[:, :, None] * t)
            if atoms_only.any():
                waves[((q[j, None] != 0) & ~on_atom)[:, :, None] & atoms_only] = 0
            each = weights @ waves if np.iscomplexobj(weights) else (weights @ waves.view(float)).view(complex)
            logs += scale.sum(axis=0)
            values *= each.prod(axis=0)
        return logs, values
