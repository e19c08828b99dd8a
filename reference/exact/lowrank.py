"""Low-rank coupling: the field h = B xi has a few dimensions, so the trapezoid rule integrates it.

A negative eigenvalue gives an imaginary column of B. Most coordinates enter through a short series in
their summed cumulants, which costs O(p). The error is the change from a coarser grid and a shorter series.
"""

import itertools
import math
from functools import partial

import numpy as np

from lowsnr.reference.exact.centre import Centre
from lowsnr.reference.exact.inversion import Transform, invert
from lowsnr.reference.exact.law import Law, Moments
from lowsnr.reference.numerics.errors import NotConverged, limit_size
from lowsnr.reference.numerics.gram import LowRank
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.problem import Problem

MAX_RANK = 4  # The grid has about 25^rank nodes.
REACH = 8.0  # In sd. A normal has 1e-15 of its mass beyond.
REFINEMENT, LEVELS = 0.8, 5  # Each level's step, over the last one's. That multiplies the correct digits by 1.5.
# A term of order r in the series is about p^(1 - r / 2), which is below 1e-15 from r = 2 + 70 / log p on.
SERIES_REACH, MAX_ORDER = 70, 16
STEP = 0.8  # In standard deviations. On a Gaussian the rule's error is 2 exp(-2 pi^2 / STEP^2).


def applies(problem: Problem) -> bool:
    gram = problem.gram
    if not isinstance(gram, LowRank) or np.count_nonzero(gram.eigenvalues) > MAX_RANK:
        return False
    # The integrand is made of tilts by the diagonal, and heavy tails have none at 0.
    return bool(gram.diagonal.min() > 0 if problem.prior.taming else gram.diagonal.min() >= 0)


class _Integral:
    def __init__(self, problem: Problem) -> None:
        gram = problem.gram
        assert isinstance(gram, LowRank)
        self.centre = Centre.of(
            problem, gram.diagonal, min(2 + math.ceil(SERIES_REACH / math.log(problem.p + 1)), MAX_ORDER)
        )
        # Rotate so that the axes of xi are uncoupled to second order.
        used = gram.eigenvalues != 0
        root = np.sqrt(self.centre.kappa[2] + 1e-6 / (gram.diagonal + 1 / problem.prior.variance))[:, None]
        basis, triangle = np.linalg.qr(root * gram.vectors[:, used])
        strengths, rotation = np.linalg.eigh(triangle * gram.eigenvalues[used] @ triangle.T)
        kept = np.abs(strengths) > 1e-15
        self.strengths = strengths[kept]
        self.columns = basis @ rotation[:, kept] / root * np.sqrt(np.abs(self.strengths))
        self.units = np.where(self.strengths > 0, 1, 1j)
        # The top eigenvalue of V diag(eigenvalues) V', scaled by the largest variances that tilts can have.
        self.widest = np.linalg.qr(np.sqrt(problem.prior.max_variance(gram.diagonal))[:, None] * self.columns).R
        self.temperature = np.linalg.eigvalsh(self.widest * np.sign(self.strengths) @ self.widest.T).max(initial=0)
        self.ranges = np.array([self._range(problem, k) for k in range(len(self.strengths))])

    def _range(self, problem: Problem, k: int) -> float:
        """How far xi_k can go: by a sub-Gaussian bound at high temperature, or by the prior's support."""
        if self.strengths[k] < 0:
            return REACH
        (low, high), m = problem.prior.support, self.centre.m
        column = self.columns[:, k][self.columns[:, k] != 0]
        bound = REACH + float(np.abs(column) @ np.maximum(m - low, high - m)[self.columns[:, k] != 0])
        if self.temperature < 1:
            return min(bound, REACH * math.sqrt(1 + self.widest[:, k] @ self.widest[:, k] / (1 - self.temperature)))
        if math.isinf(bound):
            raise NotConverged("the coupling is too strong for the low-rank integral under an unbounded prior")
        return bound

    def axes(self, level: int) -> list[Array]:
        steps = STEP * REFINEMENT**level / np.sqrt(1 - np.minimum(self.strengths, 0))
        # The first grid is also a little shorter, so that the change from it shows a range that is too short.
        counts = np.ceil(self.ranges * (0.95 + 0.05 * min(level, 1)) / steps)
        limit_size("the grid of the low-rank integral", np.prod(2 * counts + 1), 2**20)
        return [step * np.arange(-count, count + 1) for step, count in zip(steps, counts, strict=True)]

    def fields(self, axes: list[Array], which: Array) -> tuple[Array, Array]:
        """The log of the Gaussian weight of each node, and the field there on some coordinates."""
        xi = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes)) if axes else np.empty((1, 0))
        limit_size("the fields of the low-rank integral", len(xi) * len(which), 2**25)
        cell = sum(math.log((axis[1] - axis[0]) / math.sqrt(2 * math.pi)) for axis in axes)
        fields = xi * self.units @ self.columns[which].T
        return cell - np.vecdot(xi, xi) / 2, fields if (self.strengths < 0).any() else fields.real

    def series(self, q: Array, which: Array) -> Array:
        """Entry [a_1, ..., a_k, b] is the coefficient of xi^a (i t)^b in the summed log generating functions."""
        order, rank = len(self.centre.kappa) - 1, len(self.strengths)
        sums = np.zeros((order + 1,) * (rank + 1))
        for chunk in np.array_split(which, 1 + len(which) // 4096):
            kappa, variables = self.centre.kappa[:, chunk], np.vstack([self.columns[chunk].T, q[chunk]])
            powers = np.ones((order + 1, *variables.shape))
            for r in range(1, order + 1):
                powers[r] = powers[r - 1] * (variables / r)
            for a in itertools.product(range(order + 1), repeat=rank):
                if (room := order + 1 - sum(a)) > 0:
                    lead = math.prod((powers[r, k] for k, r in enumerate(a)), start=powers[0, 0])
                    sums[a][:room] += (kappa[sum(a) :] * powers[:room, -1]) @ lead
        return sums

    def transform(self, q: Array, tolerance: float, t: Array, atoms_only: Array) -> Transform:
        field_sd, narrowing = np.abs(self.columns) @ self.ranges / REACH, 1 / (1 - self.strengths.min(initial=0))
        direct = self.centre.too_large_for_series(q, t, field_sd, narrowing, tolerance / 100)
        # A second mode can lie beyond the reach of any series about the first.
        direct |= (atoms_only.any() & (q != 0)) | (self.temperature >= 1)
        on_grid = partial(
            self._on_grid, self.series(q, np.flatnonzero(~direct)), np.flatnonzero(direct), q, t, atoms_only
        )
        fine = on_grid(0)
        for level in range(1, LEVELS):
            coarse, fine = fine, on_grid(level)
            if (change := np.abs(fine.values - coarse.values)).max() <= tolerance:
                break
        return fine._replace(errors=fine.errors + change)

    def _on_grid(self, sums: Array, direct: Array, q: Array, t: Array, atoms_only: Array, level: int) -> Transform:
        """The errors are those of the series: the size of its last terms, to first order."""
        axes = self.axes(level)
        logs, fields = self.fields(axes, direct)
        limit_size("the low-rank integral", len(logs) * len(t), 2**24)
        scale, product = self.centre.product(direct, fields, q, t, atoms_only)
        both = np.stack([sums, sums * (np.indices(sums.shape).sum(axis=0) == len(sums) - 1)], axis=-1)
        for variable in [*(axis * unit for axis, unit in zip(axes, self.units, strict=True)), 1j * t]:
            both = np.tensordot(both, np.vander(variable, len(sums), True), (0, 1))
        series, last = both.reshape(2, len(logs), len(t))
        series += (logs + scale)[:, None]
        top = series[:, 0].real.max()
        terms = np.exp(series - top) * product
        total = terms[:, 0].sum().real
        if not total > 0:
            raise NotConverged("the low-rank integral cancelled: the coupling is too strong for it")
        errors = np.abs(np.einsum("gt,gt->t", terms, last)) / total
        return Transform(terms.sum(axis=0) / total, errors + errors[0], self.centre.log_z + top + math.log(total))

    def moments(self, level: int) -> Moments:
        p = len(self.columns)
        logs, fields = self.fields(self.axes(level), np.arange(p))
        total, (means, squares) = logs.astype(complex), np.empty((2, p, len(logs)), complex)
        for j, x, _, scale, weights in self.centre.factors(np.arange(p), fields, np.zeros(p), 3):
            mass, first, second = np.moveaxis(weights @ x[:, :, None] ** np.arange(3), 2, 0)
            total += (scale + np.log(mass + 0j)).sum(axis=0)
            means[j], squares[j] = first / mass, second / mass
        top = total.real.max()
        weights = np.exp(total - top)
        norm = weights.sum().real
        products = (means * weights @ means.T).real / norm
        np.fill_diagonal(products, (squares @ weights).real / norm)
        mean = (means @ weights).real / norm
        return Moments(self.centre.m + mean, products - np.outer(mean, mean), self.centre.log_z + top + math.log(norm))


def law(problem: Problem, q: Array, tolerance: float) -> Law:
    integral = _Integral(problem)
    return invert(
        problem, integral.centre, q, partial(integral.transform, q, tolerance), tolerance, "low-rank integral"
    )


def moments(problem: Problem, level: int) -> Moments:
    limit_size(f"a covariance matrix for p = {problem.p}", problem.p**2, 2**26)
    return _Integral(problem).moments(level)
