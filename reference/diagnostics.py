"""Where a problem stands against Assumptions 2.1 to 2.3, and the error terms of Lemmas A.1 and A.2."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.krylov import Operator, extremes
from lowsnr.reference.problem import Problem

SMALL = 0.25  # What counts as small for a quantity that a theorem needs to vanish.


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
        """Which theorem's hypotheses look met at this p. They are asymptotic, so this is a guide."""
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
        low, high = self.norm4
        uneven, residual, eigenvalue = np.round([self.homogeneity, self.eigen_residual, self.eigenvalue], 12) + 0.0
        rows = {
            "Assumption 2.1, high temperature": f"{self.high_temperature}: {low:.3g} <= |A|_4 <= {high:.3g}",
            "Assumption 2.2, strong mean field": f"sqrt(p) alpha_p = {self.mean_field_strength:.3g} at p = {self.p}",
            "Assumption 2.3, homogeneity": f"sum (d_i - d0)^2 = {uneven:.3g}, d0 = {self.d0:.3g}",
            "Eigenpair residual": f"|Aq - lambda q| = {residual:.3g}, lambda = {eigenvalue:.3g}",
            "Delocalisation": f"max |q_i| = {self.delocalisation:.3g}",
            "Error terms of Lemmas A.1, A.2": f"{self.bound_a1:.3g}, {self.bound_a2:.3g} (constants unknown)",
            "Theorem that applies": self.theorem,
        }
        return "\n".join(f"{name:<35}{text}" for name, text in rows.items())


def diagnose(problem: Problem, q: ArrayLike) -> Diagnosis:
    """Print the result for a short account."""
    p, gram, q = problem.p, problem.single("diagnose").gram.compact, problem.direction(q)
    q = q / np.abs(q).max()
    q /= np.linalg.norm(q)
    reach = max(map(abs, problem.prior.support))
    scale = reach if math.isfinite(reach) else 1.0

    def coupling(vector: Array) -> Array:
        return scale**2 * problem.coupling(vector)

    _, mean, variance = problem.prior.cumulants(problem.d, problem.field, 2)
    mean, variance, d = mean / scale, variance / scale**2, problem.d * scale**2
    upsilon, image = q**2 @ variance, coupling(q)
    epsilon, t, uneven = image - (q @ image) * q, coupling(mean), q * (variance - upsilon)
    spectrum = extremes(coupling, p, 1e-9)
    norm2, norm_inf = max(-spectrum.low, spectrum.high), scale**2 * float(gram.absolute_sums().max())
    rows = scale**4 * gram.squares(np.ones(p))
    lower = max(_norm4_from(coupling, start) for start in (np.eye(1, p, int(rows.argmax()))[0], spectrum.top_vector))
    upper = min(math.sqrt(norm2 * max(norm_inf, 0)), norm_inf)
    return Diagnosis(
        p=p,
        bounded=math.isfinite(reach),
        symmetric=problem.prior.symmetric,
        norm2=norm2,
        norm4=(min(max(lower, norm2), upper), upper),
        norm_inf=norm_inf,
        alpha=float(rows.max()),
        d0=float(d.mean()),
        d_min=float(d.min()),
        homogeneity=float(p * d.var()),
        eigenvalue=float(q @ image),
        eigen_residual=float(np.linalg.norm(epsilon)),
        delocalisation=float(np.abs(q).max()),
        upsilon=float(upsilon),
        r1=float(np.sum(coupling(uneven) ** 2)),
        r2=float(t @ t),
        r3=float(np.sum((t * t) ** 2)),
        r4=float(abs(uneven @ t)),
        misalignment=float(abs(epsilon @ mean)),
    )


def _norm4_from(coupling: Operator, x: Array) -> float:
    """A lower bound on the 4-to-4 norm, by Boyd's power iteration, which never decreases."""
    best = 0.0
    for _ in range(20):
        y = coupling(x)
        ratio = float(np.sum((y * y) ** 2) / np.sum((x * x) ** 2)) ** 0.25
        if ratio <= best * (1 + 1e-4):
            return max(best, ratio)
        best, y = ratio, y / np.abs(y).max()
        x = np.cbrt(coupling(y * y * y))
    return best
