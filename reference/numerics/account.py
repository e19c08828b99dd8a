"""Sets the paper's interval beside the posterior's, and writes a diagnosis out as text."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lowsnr.reference.intervals import Interval, credible_interval
from lowsnr.reference.numerics.errors import NotConverged, TooLarge
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.levels import Level
from lowsnr.reference.problem import Problem

if TYPE_CHECKING:
    from lowsnr.reference.diagnostics import Diagnosis


@dataclass(frozen=True, eq=False)
class Comparison:
    problem: Problem
    q: Array
    level: float

    def __post_init__(self) -> None:
        Level.of(self.level)

    @cached_property
    def paper(self) -> Interval:
        return credible_interval(self.problem, self.q, self.level, "clt")

    @cached_property
    def posterior(self) -> Interval:
        return credible_interval(self.problem, self.q, self.level)

    @property
    def end_error(self) -> float:
        """The larger of the distances between matching ends."""
        return max(abs(self.paper.low - self.posterior.low), abs(self.paper.high - self.posterior.high))

    @property
    def width_error(self) -> float:
        """How much wider the paper's interval is, as a fraction. It is infinite if the posterior's is one point."""
        width = self.posterior.high - self.posterior.low
        return (self.paper.high - self.paper.low) / width - 1 if width else math.inf


def account(found: "Diagnosis") -> str:
    low, high = found.norm4
    # Rounding leaves 1e-17 or -0 where a design has exactly 0.
    uneven, residual, eigenvalue = np.round([found.homogeneity, found.eigen_residual, found.eigenvalue], 12) + 0.0
    rows = {
        "Assumption 2.1, high temperature": f"{found.high_temperature}: {low:.3g} <= |A|_4 <= {high:.3g}",
        "Assumption 2.2, strong mean field": f"sqrt(p) alpha_p = {found.mean_field_strength:.3g} at p = {found.p}",
        "Assumption 2.3, homogeneity": f"sum (d_i - d0)^2 = {uneven:.3g}, d0 = {found.d0:.3g}",
        "Eigenpair residual": f"|Aq - lambda q| = {residual:.3g}, lambda = {eigenvalue:.3g}",
        "Delocalisation": f"max |q_i| = {found.delocalisation:.3g}",
        "Error terms of Lemmas A.1, A.2": f"{found.bound_a1:.3g}, {found.bound_a2:.3g} (constants unknown)",
        "Theorem that applies": found.theorem,
        **_interval_rows(found.intervals),
    }
    return "\n".join(f"{name:<35}{text}" for name, text in rows.items())


def _interval_rows(intervals: Comparison) -> dict[str, str]:
    paper, posterior = f"The paper's {100 * intervals.level:g}% interval", "The posterior's"
    rows = {}
    try:
        rows[paper] = _ends(intervals.paper)
    except (ValueError, NotConverged) as error:
        rows[paper] = f"none: {error}"
    try:
        found = intervals.posterior
        rows[posterior] = f"{_ends(found)}, by {found.method}, with tails right to {found.error:.1g}"
    except (TooLarge, NotConverged) as error:
        rows[posterior] = f"unknown: {error}"
    if all(text.startswith("[") for text in rows.values()):
        rows["How far off the paper's is"] = (
            f"{_width(intervals.width_error)}; an end is off by {intervals.end_error:.2g}"
        )
    return rows


def _ends(interval: Interval) -> str:
    return f"[{interval.low:.5g}, {interval.high:.5g}]"


def _width(error: float) -> str:
    if math.isinf(error):
        return "too wide, since the posterior's is one point"
    percent = np.format_float_positional(100 * abs(error), precision=2, fractional=False, trim="-")
    return f"{percent}% too {'wide' if error > 0 else 'narrow'}"
