"""The numerical side of a prior: its table of pieces, and the compiled integrals and draws over that table."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.mcmc import draws
from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.inputs import Array, Seed, finite
from lowsnr.reference.numerics.kinds import Atom, Component, HeavyTailed, Laplace
from lowsnr.reference.numerics.pieces import CENTRE, HEIGHT, HIGH, JOINED, LOW, PART, PRECISION
from lowsnr.reference.numerics.tilt import NODES, Integrals

KNOT_SPACING, MAX_KNOTS = 0.1, 128  # In log d. Interpolation then errs by far less than SEARCH_MARGIN.
SEARCHED_FIELDS = np.geomspace(1e-2, 1e3, 1200)  # In sd of the field. The steps are 1%.
BULK = 10.0  # Scales of a heavy-tailed law. They hold 94% of a Cauchy law.
SEARCH_MARGIN = 1.02  # For a peak that lies between two steps.


class Tabulated:
    components: tuple[Component, ...]

    @cached_property
    def table(self) -> Array:
        tables = [part.pieces() for part in self.components]
        starts_a_part = []
        for part, rows in zip(self.components, tables, strict=True):
            rows[:, HEIGHT] += math.log(part.weight)
            starts_a_part += [True] + [not rows[0, JOINED]] * (len(rows) - 1)
        table = np.concatenate(tables)
        table[:, PART] = np.cumsum(starts_a_part) - 1
        return table

    @property
    def parts(self) -> int:
        return int(self.table[-1, PART]) + 1

    @cached_property
    def taming(self) -> float:
        """A d at which every tilt exists, but which hardly changes the bulk of the prior. It is 0 for light tails."""
        scales = [part.scale for part in self.components if isinstance(part, HeavyTailed)]
        return (BULK * max(scales)) ** -2 if scales else 0.0

    @cached_property
    def support(self) -> tuple[float, float]:
        return float(self.table[:, LOW].min()), float(self.table[:, HIGH].max())

    @cached_property
    def atoms(self) -> Array:
        return np.array([part.at for part in self.components if isinstance(part, Atom)])

    @cached_property
    def mass_at_zero(self) -> float:
        return math.fsum(part.weight for part in self.components if isinstance(part, Atom) and part.at == 0)

    @property
    def discrete_only(self) -> bool:
        return len(self.atoms) == len(self.components)

    @property
    def log_concave(self) -> bool:
        """Whether it is one uniform, normal or Laplace part. The posterior then has one mode on any real design."""
        return self.parts == 1 and (not self.table[0, JOINED] or isinstance(self.components[0], Laplace))

    @cached_property
    def mean(self) -> float:
        return float(self.integrals(0, 0).mean)

    @cached_property
    def variance(self) -> float:
        """A Student or horseshoe part may have none, so there it is that of the tilt by `taming`, and gives a scale."""
        return float(self.integrals(0 if self._largest_field else self.taming, 0).variance)

    @cached_property
    def _largest_field(self) -> float:
        return min(part.largest_field for part in self.components)

    def integrals(self, d: ArrayLike, theta: ArrayLike) -> Integrals:
        """Of exp(theta z - d z^2 / 2) times the prior: the log of its mass, its mean and its variance."""
        return tilt.integrals(self.table, *self._aligned(d, theta, outputs=4))

    def cumulants(self, d: ArrayLike, theta: ArrayLike, order: int) -> Array:
        """Entry r is the r-th derivative of psi. Entry 0 is log E exp(theta Z - d Z^2 / 2)."""
        return tilt.cumulants(self.table, *self._aligned(d, theta, outputs=order + 2), max(order, 2))

    def rule(self, d: ArrayLike = 0.0, theta: ArrayLike = 0.0, nodes: int = NODES) -> tuple[Array, Array]:
        """Quadrature nodes and probabilities of each tilt, along a new last axis."""
        d, theta = finite("d", d, 0), finite("theta", theta)
        shape = np.broadcast_shapes(d.shape, theta.shape)
        points, weights = tilt.rule(self.table, _flat(d, shape), _flat(theta, shape), nodes)
        return points.reshape(*shape, points.shape[1]), weights.reshape(*shape, points.shape[1])

    def draw(self, shape: int | tuple[int, ...], rng: Seed = None, d: ArrayLike = 0.0, theta: ArrayLike = 0.0) -> Array:
        """Independent draws from the prior, or from its tilts."""
        limit_size(f"an array of draws of shape {shape}", np.prod(shape, dtype=float))
        d, theta = self._aligned(d, np.broadcast_to(finite("theta", theta), shape), outputs=1)
        by_diagonal = theta.reshape(-1, d.size).T.copy()
        return draws.independent(self.table, d, by_diagonal, np.random.default_rng(rng)).values.T.reshape(shape)

    def max_variance(self, d: ArrayLike) -> Array:
        """A bound on psi'' over all theta. For a mixture with an unbounded part it comes from a search."""
        d, (low, high) = finite("d", d, 0), self.support
        if self.log_concave:
            with np.errstate(divide="ignore"):
                bound = np.minimum(1 / (d + self.table[0, PRECISION]), (high - low) ** 2 / 12)
            return np.where(np.isinf(bound), self.variance, bound)  # A column of zeros has no field either.
        if math.isfinite(high - low):
            return np.full(d.shape, (high - low) ** 2 / 4)
        # The supremum is smooth in log d, so it is found at a few knots.
        values = np.unique(d)
        least = values[int(values[0] == 0 and len(values) > 1)]
        count = min(2 + int(math.log(values[-1] / least) / KNOT_SPACING), MAX_KNOTS) if least else 0
        knots = np.union1d(values[:1], np.geomspace(least, values[-1], count)) if count < len(values) > 1 else values
        return np.interp(d, knots, self._searched_variance(knots))

    def _searched_variance(self, d: Array) -> Array:
        normals = self.table[(self.table[:, PRECISION] > 0) & (self.table[:, JOINED] == 0)]
        d = np.where(d > 0, d, self.taming)
        widest = 1 / (d + (0 if self.taming else normals[:, PRECISION].min()))
        theta = d * self.mean + np.r_[-SEARCHED_FIELDS, SEARCHED_FIELDS][:, None] / np.sqrt(widest)
        searched = self.integrals(d, theta).variance.max(axis=0)
        # Two narrow parts can trade places between two steps of the search, so their distance counts too.
        places = np.append(self.table[:, [LOW, HIGH]], normals[:, CENTRE])
        apart = np.ptp(places[np.isfinite(places)]) ** 2 / 4
        return np.maximum(SEARCH_MARGIN * searched, widest + apart)

    def _aligned(self, d: ArrayLike, theta: ArrayLike, outputs: int) -> tuple[Array, Array]:
        """theta in the shape of the answer, and a flat d that repeats along it."""
        d, theta = finite("d", d, 0), finite("theta", theta)
        try:
            shape = np.broadcast_shapes(d.shape, theta.shape)
        except ValueError:
            raise ValueError(f"d and theta must broadcast, got shapes {d.shape} and {theta.shape}") from None
        limit_size("this tilt", outputs * math.prod(shape))
        if self.taming and np.any((d == 0) & (theta != 0) & (np.abs(theta) >= self._largest_field)):
            allowed = f"less than {self._largest_field:g} in size" if self._largest_field else "0"
            raise ValueError(f"at d = 0, theta must be {allowed}: beyond that, this prior's heavy tails have no tilt")
        repeats = d.shape == shape[len(shape) - d.ndim :]
        return _flat(d, d.shape if repeats else shape), _flat(theta, shape).reshape(shape)


def _flat(array: Array, shape: tuple[int, ...]) -> Array:
    """Writable and contiguous, so that each kernel is compiled for one type alone."""
    return np.require(array if array.shape == shape else np.broadcast_to(array, shape), None, ["C", "W"]).reshape(-1)
