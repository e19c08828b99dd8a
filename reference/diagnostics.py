"""Where a problem stands against Assumptions 2.1 to 2.3, the error terms of Lemmas A.1 and A.2, and how far the
paper's interval is from the posterior's."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lowsnr.reference.numerics import directions, norms
from lowsnr.reference.numerics.account import Comparison, account
from lowsnr.reference.problem import Problem

SMALL = 0.25  # What counts as small for a quantity that a theorem needs to vanish. The paper gives no number.


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """In the paper's units: q has length 1, and a bounded prior is scaled to just fit in [-1, 1]."""

    p: int
    bounded: bool
    symmetric: bool
    norm2: float
    norm4: tuple[float, float]
    """Lower and upper bounds on the 4-to-4 norm of A."""
    norm_inf: float
    alpha: float
    d0: float
    d_min: float
    homogeneity: float
    """sum (d_i - d0)^2, with d0 the mean of the d_i."""
    eigenvalue: float
    eigen_residual: float
    delocalisation: float
    upsilon: float
    r1: float
    r2: float
    r3: float
    r4: float
    misalignment: float
    """|epsilon' Psi'(c)|, with epsilon = A q - lambda q."""
    intervals: Comparison
    """The paper's interval beside the posterior's, in the caller's units. They are found when first asked for."""

    @property
    def high_temperature(self) -> Literal["certified", "violated", "undecided"]:
        low, high = self.norm4
        return "certified" if high < 1 - 1e-12 else "violated" if low >= 1 - 1e-12 else "undecided"

    @property
    def mean_field_strength(self) -> float:
        return math.sqrt(self.p) * self.alpha

    @property
    def bound_a1(self) -> float:
        """The right side of (A.4), without its constant."""
        return math.sqrt(self.r1) + math.sqrt(self.alpha * self.r2) + self._shared + self.eigen_residual

    @property
    def bound_a2(self) -> float:
        """The right side of (A.6) as printed, without its constant. A true bound adds `eigen_residual`."""
        spread = math.sqrt(self.r1) + math.sqrt(self.alpha) + self.eigen_residual
        return math.sqrt(self.r2) * spread + math.sqrt(self.r1) + self._shared + self.r4 + self.misalignment

    @property
    def _shared(self) -> float:
        return (math.sqrt(self.r3) + self.mean_field_strength + self.delocalisation) / (self.upsilon + 1e-300)

    @property
    def theorem(self) -> str:
        """Which theorem's hypotheses look met at this p. They are asymptotic, so `intervals` has the last word."""
        needs = {
            "the prior is unbounded": self.bounded,
            f"Assumption 2.1 is {self.high_temperature}": self.high_temperature == "certified",
            "sqrt(p) alpha_p is not small": self.mean_field_strength <= SMALL,
            "the columns' norms differ": self.d_min > 0 and self.homogeneity <= max(1, self.d0**2),
            "q is localised": self.delocalisation <= SMALL,
            "q is not near an eigenvector": self.eigen_residual <= SMALL / 2,
        }
        unmet = [reason for reason, met in needs.items() if not met]
        if not unmet and self.symmetric:
            return "Theorem 3.4, if the true coefficients are iid and symmetric"
        if not unmet and self.norm2 <= SMALL:
            return "Theorem 3.1, if the design is white noise"
        return "none: " + "; ".join(unmet or ["the prior is not symmetric, and A is not small"])

    def __repr__(self) -> str:
        return account(self)


def diagnose(problem: Problem, q: Any, level: float = 0.95) -> Diagnosis:
    """Print the result for a short account."""
    given = directions.one(q, problem.single("diagnose").p, problem.names)
    q = given / directions.lengths(given)
    reach = max(map(abs, problem.prior.support))
    unit = reach if math.isfinite(reach) else 1.0  # beta / unit is on [-1, 1]. Its A and d are unit^2 times ours.
    tilts, sizes = problem.prior.tilt(problem.d, problem.field), norms.of_coupling(problem, unit**2)
    mean, variance, d = tilts.mean / unit, tilts.variance / unit**2, problem.d * unit**2
    upsilon, eigenvalue = problem.upsilon(q) / unit**2, problem.eigenvalue(q) * unit**2
    epsilon = unit**2 * problem.coupling(q) - eigenvalue * q
    t = unit**2 * problem.coupling(mean)
    uneven = q * (variance - upsilon)
    return Diagnosis(
        p=problem.p,
        bounded=math.isfinite(reach),
        symmetric=problem.prior.symmetric,
        **sizes._asdict(),
        d0=float(d.mean()),
        d_min=float(d.min()),
        homogeneity=float(np.sum((d - d.mean()) ** 2)),
        eigenvalue=float(eigenvalue),
        eigen_residual=float(np.linalg.norm(epsilon)),
        delocalisation=float(np.abs(q).max()),
        upsilon=float(upsilon),
        r1=float(np.sum((unit**2 * problem.coupling(uneven)) ** 2)),
        r2=float(t @ t),
        r3=float(np.sum((t * t) ** 2)),
        r4=float(abs(uneven @ t)),
        misalignment=float(abs(epsilon @ mean)),
        intervals=Comparison(problem, given, level),
    )
