"""The prior mu of one coefficient, and its tilts (Definition 2.1).

Each kind of component, such as an atom or a normal, is defined in `numerics/kinds.py`.
"""

import math
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.numerics import kinds, scipy_laws
from lowsnr.reference.numerics.inputs import Array, finite
from lowsnr.reference.numerics.tabulated import Tabulated


@dataclass(frozen=True, eq=False)
class Tilt:
    """The paper's psi'(theta), psi''(theta) and psi(theta)."""

    mean: Array
    variance: Array
    log_normalizer: Array


@dataclass(frozen=True, repr=False)
class Prior(Tabulated):
    """A mixture of components. Build it with one of the static methods. `Tabulated` integrates and draws from it."""

    components: tuple[kinds.Component, ...]

    def tilt(self, d: ArrayLike, theta: ArrayLike) -> Tilt:
        """Definition 2.1: the law proportional to exp(theta z - d z^2 / 2) mu(dz). d >= 0 and theta broadcast."""
        mu_i = self.integrals(d, theta=0.0)
        tilted = self.integrals(d, theta)
        psi = tilted.log_mass - mu_i.log_mass  # log E exp(theta Z), for Z from mu_i.
        return Tilt(tilted.mean, tilted.variance, psi)

    @staticmethod
    def uniform(low: float = -1.0, high: float = 1.0) -> "Prior":
        return Prior((kinds.Uniform(1.0, low, high),))

    @staticmethod
    def normal(mean: float = 0.0, sd: float = 1.0, low: float = -math.inf, high: float = math.inf) -> "Prior":
        """N(mean, sd^2), restricted to [low, high]."""
        return Prior((kinds.Normal(1.0, mean, sd, low, high),))

    @staticmethod
    def laplace(scale: float = 1.0) -> "Prior":
        """The density exp(-|z| / scale) / (2 scale)."""
        return Prior((kinds.Laplace(1.0, scale),))

    @staticmethod
    def student(df: float, scale: float = 1.0) -> "Prior":
        return Prior((kinds.Student(1.0, scale, df),))

    @staticmethod
    def horseshoe(scale: float = 1.0) -> "Prior":
        """N(0, (scale local)^2), where local is half-Cauchy(0, 1)."""
        return Prior((kinds.Horseshoe(1.0, scale),))

    @staticmethod
    def discrete(points: ArrayLike, weights: ArrayLike | None = None) -> "Prior":
        """Atoms, equally weighted by default. One atom alone serves as a true law or in a mixture."""
        return Prior(kinds.normalised(kinds.atoms(points, weights)))

    @staticmethod
    def mixture(parts: Iterable[tuple[float, "Prior"]]) -> "Prior":
        """A mixture of (weight, prior) pairs. The weights are scaled to sum to 1."""
        pairs = list(parts)
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], Prior) for pair in pairs):
            raise TypeError(f"parts must be (weight, Prior) pairs, got {reprlib.repr(pairs)}")
        weights = finite("weights", [weight for weight, _ in pairs], 0).tolist()
        weighted = (
            replace(part, weight=weight * part.weight)
            for weight, (_, prior) in zip(weights, pairs, strict=True)
            for part in prior.components
        )
        return Prior(kinds.normalised(weighted))

    @staticmethod
    def from_scipy(frozen_distribution: Any) -> "Prior":
        """Any scipy.stats law with bounded support, such as `beta(2, 5, loc=-1, scale=2)` or `Uniform(a=0, b=1)`."""
        return Prior(kinds.normalised(scipy_laws.components(frozen_distribution)))

    @staticmethod
    def from_parameters(parts: Iterable[Mapping[str, Any]]) -> "Prior":
        """The inverse of `parameters`."""
        return Prior(kinds.normalised(map(kinds.component, parts)))

    def parameters(self) -> list[dict[str, Any]]:
        """Each component as plain values, with None for an infinite bound."""
        return [part.parameters() for part in self.components]

    def scaled(self, factor: float) -> "Prior":
        """The law of factor times Z."""
        return Prior(tuple(part.scaled(factor) for part in self.components))

    @cached_property
    def symmetric(self) -> bool:
        """Whether the law is symmetric about 0, as Theorem 3.4 asks. It is, if psi is even."""
        theta = np.geomspace(0.1, 30, 12) / (math.sqrt(self.variance) or 1.0)
        psi = self.tilt(self.taming, [theta, -theta]).log_normalizer
        return np.allclose(psi[0], psi[1], 1e-9, 1e-9)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.components[:6]))
        return f"Prior({shown}{f', ... {len(self.components)} parts' if len(self.components) > 6 else ''})"


def nondegenerate(prior: Any) -> Prior:
    """The paper's standing assumption on mu."""
    if not isinstance(prior, Prior):
        raise TypeError(f"prior must be a Prior, such as Prior.uniform() or Prior.from_scipy(law), got {prior!r}")
    if prior.support[0] == prior.support[1]:
        raise ValueError(f"prior must have mass on more than one point, got the degenerate {prior}")
    return prior
