"""The posterior (2.2), proportional to exp(c'beta + beta'A beta / 2) times the tilted priors mu_i.

The gram is Sigma = X'X / sigma^2 = diag(d) - A of (2.1), and the field is c = X'y / sigma^2.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.numerics import statistics
from lowsnr.reference.numerics.gram import Gram
from lowsnr.reference.numerics.inputs import Array, number
from lowsnr.reference.numerics.krylov import extremes
from lowsnr.reference.prior import Prior, nondegenerate


@dataclass(frozen=True, eq=False)
class Problem:
    """Build one with `from_data` or `from_statistics`. It holds read-only copies of what it is given."""

    gram: Gram
    d: Array
    field: Array
    """Of shape (p,), or (p, m) for m responses."""
    prior: Prior
    names: Any = None
    """The pandas labels of the coefficients, if they came with any."""
    response_names: Any = None

    @staticmethod
    def from_data(X: ArrayLike, y: ArrayLike, prior: Prior, sigma2: float = 1.0, gamma: float = 1.0) -> "Problem":
        """y = X beta + N(0, sigma2 I), with no intercept, and the likelihood raised to the power gamma (3.10)."""
        found = statistics.of_data(X, y, precision=number("gamma", gamma, 0) / number("sigma2", sigma2, 0))
        return Problem(found.gram, found.gram.d, found.field, nondegenerate(prior), found.names, found.response_names)

    @staticmethod
    def from_statistics(gram: ArrayLike | Gram, field: ArrayLike, prior: Prior) -> "Problem":
        """gram = X'X / sigma2 and field = X'y / sigma2."""
        found = statistics.checked(gram, field)
        statistics.require_proper(found.gram, nondegenerate(prior).table)
        return Problem(found.gram, found.gram.d, found.field, prior, found.names, found.response_names)

    @property
    def p(self) -> int:
        return len(self.field)

    def coupling(self, rows: Array) -> Array:
        """A times a vector, or times each row of a matrix."""
        return rows * self.d - self.gram.compact.times(rows)

    def eigenvalue(self, q: Array) -> Array:
        """lambda_p = q'A q, for a unit vector q or for each row of a matrix of them."""
        return np.vecdot(q, self.coupling(q))

    def upsilon(self, q: Array) -> Array:
        """upsilon_p = sum q_i^2 psi_i''(c_i) of Definition 3.2. Many responses go along the last axis."""
        return q**2 @ self.prior.integrals(self.d, self.field.T).variance.T

    @cached_property
    def log_z_offset(self) -> float:
        """The sum of log E exp(-d_i Z^2 / 2) over i. Z of (2.2) leaves this out, since each mu_i is normalised."""
        levels, counts = np.unique(self.d, return_counts=True)
        return float(self.prior.integrals(levels, 0).log_mass @ counts)

    @cached_property
    def temperature(self) -> float:
        """The top eigenvalue of A, scaled by the largest variance that each coordinate's tilt can have.

        Below 1, which Assumption 2.1 implies, the ELBO is strictly concave and the posterior has one mode.
        """
        root = np.sqrt(self.prior.max_variance(self.d))
        return extremes(lambda v: root * self.coupling(root * v), self.p).high

    def responses(self) -> list["Problem"]:
        """A problem for each response."""
        if self.field.ndim == 1:
            return [self]
        problems = [replace(self, field=column.copy(), response_names=None) for column in self.field.T]
        for problem in problems:
            vars(problem)["temperature"] = self.temperature  # It does not depend on the response.
        return problems

    def single(self, caller: str) -> "Problem":
        if self.field.ndim > 1:
            raise ValueError(f"{caller} takes a problem with one response, but y has {self.field.shape[1]} columns")
        return self

    def __repr__(self) -> str:
        responses = f", responses={self.field.shape[1]}" if self.field.ndim > 1 else ""
        return f"Problem(p={self.p}{responses}, prior={self.prior})"
