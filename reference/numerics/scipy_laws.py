"""Reads a law of scipy.stats, of the classic or the newer interface, as components of a prior."""

import math
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from lowsnr.reference.numerics import density, kinds
from lowsnr.reference.numerics.errors import limit_size

MASS_ERROR = 1e-9  # scipy's own probabilities sum to 1 far better than this.


def components(law: Any) -> list[kinds.Component]:
    from scipy import stats  # It is slow to import, and whoever has such a law has done so already.

    if isinstance(law, stats.Mixture):
        parts = zip(law.weights, law.components, strict=True)
        return [replace(part, weight=weight * part.weight) for weight, each in parts for part in components(each)]
    try:
        low, high = map(float, law.support())
    except (AttributeError, TypeError):
        raise TypeError(f"frozen_distribution must be one frozen scipy.stats law, got {law!r}") from None
    if math.isnan(high - low):
        raise ValueError("frozen_distribution has no support: scipy finds its parameters invalid")
    if not math.isfinite(high - low):
        raise ValueError(
            f"frozen_distribution must have bounded support, got ({low}, {high}); truncate it, or use Prior.normal"
        )
    family = getattr(law, "dist", law)
    if isinstance(family, stats.rv_discrete):
        return _classic_atoms(law, family, low, high)
    if isinstance(family, stats.rv_continuous):
        return [kinds.Density(1.0, low, high, density.fit(law, low, high).tobytes())]
    # In the newer interface every law has both pmf and pdf. A discrete one has an infinite pdf at its atoms.
    if law.pdf(law.median()) == math.inf:
        points = low + _steps(low, high)
        return _atoms(points, law.pmf(points))
    classic = SimpleNamespace(logpdf=law.logpdf, cdf=law.cdf, sf=law.ccdf)
    return [kinds.Density(1.0, low, high, density.fit(classic, low, high).tobytes())]


def _classic_atoms(law: Any, family: Any, low: float, high: float) -> list[kinds.Component]:
    if hasattr(family, "xk"):
        return kinds.atoms(family.xk + (low - family.xk.min()), family.pk)
    # pmf takes `loc` off again, and rounding can leave it beside a whole number. So the law is asked unshifted.
    shapes = getattr(law, "args", ())[: family.numargs]
    named = {name: value for name, value in getattr(law, "kwds", {}).items() if name != "loc"}
    steps, unshifted_low = _steps(low, high), family.support(*shapes, **named)[0]
    return _atoms(low + steps, family.pmf(unshifted_low + steps, *shapes, **named))


def _steps(low: float, high: float) -> Any:
    limit_size("the support of frozen_distribution", high - low + 1, kinds.MAX_ATOMS)
    return np.arange(round(high - low) + 1)


def _atoms(points: Any, masses: Any) -> list[kinds.Component]:
    if not abs(masses.sum() - 1) <= MASS_ERROR:
        raise ValueError(f"frozen_distribution has a mass of {masses.sum():.9g} on whole steps; use Prior.discrete")
    return kinds.atoms(points, masses)
