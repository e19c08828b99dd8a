"""Priors: mixtures of atoms, uniform and normal parts, and bounded scipy laws."""

import math
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.kinds import Atom, Component, Density, Normal, Uniform, component
from lowsnr.reference.mcmc import gibbs
from lowsnr.reference.numerics import density, tilt
from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.inputs import Array, Seed, finite
from lowsnr.reference.numerics.pieces import HEIGHT, HIGH, LOW, PART, PRECISION
from lowsnr.reference.numerics.tilt import NODES

MAX_ATOMS = 100_000


@dataclass(frozen=True, eq=False)
class Tilt:
    """The law proportional to exp(theta z - d z^2 / 2) times the prior."""

    mean: Array
    variance: Array
    log_normalizer: Array
    """The paper's psi(theta), which is 0 at theta = 0."""


@dataclass(frozen=True)
class Prior:
    """The law of one coefficient. Build it with one of the static methods."""

    components: tuple[Component, ...]

    @staticmethod
    def uniform(low: float = -1.0, high: float = 1.0) -> "Prior":
        return Prior((Uniform(1.0, low, high),))

    @staticmethod
    def discrete(points: ArrayLike, weights: ArrayLike | None = None) -> "Prior":
        """Atoms, equally weighted by default. One atom alone serves as a true law or in a mixture."""
        at = np.ravel(finite("points", points))
        limit_size("points", at.size, MAX_ATOMS)
        mass = np.ones(at.size) if weights is None else np.ravel(finite("weights", weights, 0))
        if mass.size != at.size or not at.size:
            raise ValueError(f"points and weights must have one length above 0, got {at.size} and {mass.size}")
        return _normalised(map(Atom, mass.tolist(), at.tolist()))

    @staticmethod
    def normal(mean: float = 0.0, sd: float = 1.0, low: float = -math.inf, high: float = math.inf) -> "Prior":
        """N(mean, sd^2), restricted to [low, high]."""
        return Prior((Normal(1.0, mean, sd, low, high),))

    @staticmethod
    def mixture(parts: Iterable[tuple[float, "Prior"]]) -> "Prior":
        """A mixture of (weight, prior) pairs. The weights are scaled to sum to 1."""
        pairs = list(parts)
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], Prior) for pair in pairs):
            raise TypeError(f"parts must be (weight, Prior) pairs, got {reprlib.repr(pairs)}")
        weights = finite("weights", [weight for weight, _ in pairs], 0).tolist()
        return _normalised(
            replace(part, weight=weight * part.weight)
            for weight, (_, prior) in zip(weights, pairs, strict=True)
            for part in prior.components
        )

    @staticmethod
    def from_scipy(frozen_distribution: Any) -> "Prior":
        """Any scipy.stats law with bounded support, such as `beta(2, 5, loc=-1, scale=2)`."""
        law = frozen_distribution
        try:
            low, high = map(float, law.support())
        except (AttributeError, TypeError):
            raise TypeError(f"frozen_distribution must be one frozen scipy.stats law, got {law!r}") from None
        if not math.isfinite(high - low):
            raise ValueError(
                f"frozen_distribution must have bounded support, got ({low}, {high}); truncate it, or use Prior.normal"
            )
        family = getattr(law, "dist", law)
        if hasattr(family, "xk"):
            return Prior.discrete(family.xk + (low - family.xk.min()), family.pk)
        if hasattr(family, "pmf"):
            limit_size("the support of frozen_distribution", high - low + 1, MAX_ATOMS)
            points = low + np.arange(round(high - low) + 1)
            return Prior.discrete(points, law.pmf(points))
        return Prior((Density(1.0, low, high, density.fit(law, low, high).tobytes()),))

    @staticmethod
    def from_parameters(parts: Iterable[Mapping[str, Any]]) -> "Prior":
        """The inverse of `parameters`."""
        return _normalised(map(component, parts))

    def parameters(self) -> list[dict[str, Any]]:
        """Each component as plain values, with None for an infinite bound."""
        return [part.parameters() for part in self.components]

    def scaled(self, factor: float) -> "Prior":
        """The law of factor times Z."""
        return Prior(tuple(part.scaled(factor) for part in self.components))

    @cached_property
    def table(self) -> Array:
        tables = [part.pieces() for part in self.components]
        for index, rows in enumerate(tables):
            rows[:, PART] = index
            rows[:, HEIGHT] += math.log(self.components[index].weight)
        return np.concatenate(tables)

    @cached_property
    def support(self) -> tuple[float, float]:
        return float(self.table[:, LOW].min()), float(self.table[:, HIGH].max())

    @cached_property
    def atoms(self) -> Array:
        return np.array([part.at for part in self.components if isinstance(part, Atom)])

    @property
    def discrete_only(self) -> bool:
        return len(self.atoms) == len(self.components)

    @cached_property
    def mean(self) -> float:
        return float(self.cumulants(0, 0, 2)[1])

    @cached_property
    def variance(self) -> float:
        return float(self.cumulants(0, 0, 2)[2])

    @cached_property
    def symmetric(self) -> bool:
        """Whether the law is symmetric about 0, judged by its log moment generating function."""
        theta = np.geomspace(0.1, 30, 12) / (math.sqrt(self.variance) or 1.0)
        return np.allclose(self.cumulants(0, theta, 2)[0], self.cumulants(0, -theta, 2)[0], 1e-9, 1e-9)

    def tilt(self, d: ArrayLike, theta: ArrayLike) -> Tilt:
        """Definition 2.1, for d >= 0. The arguments broadcast."""
        log_mass, mean, variance = self.cumulants(d, theta, 2)
        return Tilt(mean, variance, log_mass - self.cumulants(d, 0.0, 2)[0])

    def cumulants(self, d: ArrayLike, theta: ArrayLike, order: int) -> Array:
        """Entry r is the r-th derivative of psi. Entry 0 is log E exp(theta Z - d Z^2 / 2)."""
        d, theta = finite("d", d, 0), finite("theta", theta)
        try:
            shape = np.broadcast_shapes(d.shape, theta.shape)
        except ValueError:
            raise ValueError(f"d and theta must broadcast, got shapes {d.shape} and {theta.shape}") from None
        limit_size("this tilt", (order + 2) * math.prod(shape))
        if d.shape != shape[len(shape) - d.ndim :]:
            d = np.broadcast_to(d, shape)
        return tilt.cumulants(self.table, _flat(d, d.shape), _flat(theta, shape).reshape(shape), max(order, 2))

    def rule(self, d: ArrayLike = 0.0, theta: ArrayLike = 0.0, nodes: int = NODES) -> tuple[Array, Array]:
        """Quadrature nodes and probabilities of each tilt, along a new last axis."""
        d, theta = finite("d", d, 0), finite("theta", theta)
        shape = np.broadcast_shapes(d.shape, theta.shape)
        points, weights = tilt.rule(self.table, _flat(d, shape), _flat(theta, shape), nodes)
        return points.reshape(*shape, points.shape[1]), weights.reshape(*shape, points.shape[1])

    def draw(self, shape: int | tuple[int, ...], rng: Seed = None, d: ArrayLike = 0.0, theta: ArrayLike = 0.0) -> Array:
        """Independent draws from the prior, or from its tilts."""
        limit_size(f"an array of draws of shape {shape}", np.prod(shape, dtype=float))
        d, theta = finite("d", d, 0), np.broadcast_to(finite("theta", theta), shape)
        if d.shape != theta.shape[theta.ndim - d.ndim :]:
            d = np.broadcast_to(d, shape)
        columns = theta.reshape(-1, d.size).T.copy()
        return gibbs.independent(self.table, _flat(d, d.shape), columns, np.random.default_rng(rng))[0].T.reshape(shape)

    def max_variance(self, d: ArrayLike) -> Array:
        """A bound on psi'' over all theta. For a mixture with an unbounded part it comes from a search."""
        d, (low, high) = finite("d", d, 0), self.support
        with np.errstate(divide="ignore"):
            if len(self.components) == 1 and isinstance(self.components[0], Uniform | Normal):
                return np.minimum(1 / (d + self.table[0, PRECISION]), (high - low) ** 2 / 12)
        if math.isfinite(high - low):
            return np.full(d.shape, (high - low) ** 2 / 4)
        values, index = np.unique(d, return_inverse=True)
        if len(values) > 64:  # The supremum is smooth in log d.
            knots = np.quantile(values, np.linspace(0, 1, 32), method="nearest")
            knots = np.union1d(knots, np.geomspace(values[1], values[-1], 32))
            return np.interp(d, knots, self.max_variance(knots))
        normals = [part for part in self.components if isinstance(part, Normal)]
        widest = 1 / (values + max(part.sd for part in normals) ** -2)
        places = np.append(self.table[:, [LOW, HIGH]], [part.mean for part in normals])
        steps = np.geomspace(1e-2, 1e3, 1200)
        theta = values * self.mean + np.r_[-steps, steps][:, None] / np.sqrt(widest)
        searched = self.cumulants(values, theta, 2)[2].max(axis=0)
        apart = np.ptp(places[np.isfinite(places)]) ** 2 / 4
        return np.maximum(1.02 * searched, widest + apart)[index].reshape(d.shape)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.components[:6]))
        return f"Prior({shown}{f', ... {len(self.components)} parts' if len(self.components) > 6 else ''})"


def _flat(array: Array, shape: int | tuple[int, ...]) -> Array:
    """Writable and contiguous, so that each kernel is compiled for one type alone."""
    return np.require(array if array.shape == shape else np.broadcast_to(array, shape), None, ["C", "W"]).reshape(-1)


def _normalised(parts: Iterable[Component]) -> Prior:
    """Merges equal atoms, drops parts of no weight and scales the rest to sum to 1."""
    merged: dict[Any, Component] = {}
    for index, part in enumerate(parts):
        key = ("atom", part.at) if isinstance(part, Atom) else index
        merged[key] = replace(part, weight=part.weight + merged[key].weight) if key in merged else part
    total = math.fsum(part.weight for part in merged.values())
    if total <= 0:
        raise ValueError(f"weights must have a positive sum, got {total}")
    return Prior(tuple(replace(part, weight=part.weight / total) for part in merged.values() if part.weight))


def nondegenerate(prior: Any) -> Prior:
    if not isinstance(prior, Prior):
        raise TypeError(f"prior must be a Prior, such as Prior.uniform() or Prior.from_scipy(law), got {prior!r}")
    if prior.support[0] == prior.support[1]:
        raise ValueError(f"prior must have mass on more than one point, got the degenerate {prior}")
    return prior
