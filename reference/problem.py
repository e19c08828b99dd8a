"""The posterior (2.2), proportional to exp(c'beta - beta' Sigma beta / 2) times the prior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.gram import Dense, Gram, LowRank
from lowsnr.reference.numerics.inputs import Array, columns, finite, labels, number, real, same_labels
from lowsnr.reference.numerics.krylov import extremes
from lowsnr.reference.prior import Prior, nondegenerate


@dataclass(frozen=True, eq=False)
class Problem:
    """Build one with `from_data` or `from_statistics`.

    A float64 X or gram of over 2 MB is shared with the caller, not copied, and is never written to.
    Do not change it while the problem is in use.
    """

    gram: Gram
    field: Array
    prior: Prior
    names: Any = None

    @staticmethod
    def from_data(X: ArrayLike, y: ArrayLike, prior: Prior, sigma2: float = 1.0, gamma: float = 1.0) -> "Problem":
        """y = X beta + N(0, sigma2 I), with no intercept, and the likelihood raised to the power gamma."""
        precision = number("gamma", gamma, 0) / number("sigma2", sigma2, 0)
        sparse = hasattr(X, "tocsr") and X.shape[0] >= X.shape[-1]  # type: ignore[union-attr]
        design: Any = X if sparse else real("X", X)
        if design.ndim != 2 or 0 in design.shape:
            raise ValueError(f"X must be a matrix of shape (n, p), got shape {design.shape}")
        n, p = design.shape
        response = columns("y", y, n, "the rows of X")
        same_labels("y", labels(y), "the index of X", labels(X))
        gram: Gram
        if sparse:
            limit_size(f"the dense gram of a sparse X with p = {p}", p * p)
            finite("the stored values of X", design.tocsr().data)
            design = design.tocsr().astype(np.float64)
            gram = Dense((design.T @ design).toarray() * precision)
        else:
            try:
                gram = LowRank(0.0, design.T, np.full(n, -precision))
            except ValueError:
                finite("X", design)
                raise
        limit_size("X'y", p * response.size / n)
        field = finite("X'y gamma / sigma2", design.T @ response * precision)
        return Problem(gram, field, nondegenerate(prior), labels(X, 1))

    @staticmethod
    def from_statistics(gram: ArrayLike | Gram, field: ArrayLike, prior: Prior) -> "Problem":
        """gram = X'X / sigma2 and field = X'y / sigma2."""
        same_labels("gram", labels(gram), "its columns", labels(gram, -1))
        matrix = gram if isinstance(gram, Gram) else Dense.checked(gram)
        same_labels("field", labels(field), "the index of gram", labels(gram))
        names = labels(field) if labels(gram) is None else labels(gram)
        return Problem(matrix, columns("field", field, len(matrix.d), "gram").copy(), nondegenerate(prior), names)

    @property
    def p(self) -> int:
        return len(self.field)

    @property
    def d(self) -> Array:
        return self.gram.d

    def coupling(self, rows: Array) -> Array:
        """A times a vector, or times each row of a matrix."""
        return rows * self.d - self.gram.compact.times(rows)

    @cached_property
    def temperature(self) -> float:
        """The top eigenvalue of A, scaled by the largest variance that each coordinate's tilt can have.

        Below 1, the mean-field objective is strictly concave and the posterior has one mode.
        """
        root = np.sqrt(self.prior.max_variance(self.d))
        return extremes(lambda v: root * self.coupling(root * v), self.p).high

    def single(self, caller: str) -> "Problem":
        if self.field.ndim > 1:
            raise ValueError(f"{caller} takes a problem with one response, but y has {self.field.shape[1]} columns")
        return self

    def directions(self, q: ArrayLike) -> Array:
        """q as a vector, or as the columns of a matrix. An integer means that coordinate."""
        if isinstance(q, int | np.integer) and not isinstance(q, bool):
            if not -self.p <= q < self.p:
                raise ValueError(f"q as a coordinate must be from 0 to {self.p - 1}, got {q}")
            return np.eye(1, self.p, int(q) % self.p)[0]
        vectors = columns("q", q, self.p, "the number of coefficients")
        same_labels("q", labels(q), "the names of the coefficients", self.names)
        if not vectors.any(axis=0).all():
            raise ValueError("q must have a nonzero entry in every direction, got one that is all 0")
        return vectors

    def direction(self, q: ArrayLike) -> Array:
        vector = self.directions(q)
        if vector.ndim > 1:
            raise ValueError(f"q must be one vector of shape ({self.p},) here, got {vector.shape}")
        return vector

    def __repr__(self) -> str:
        responses = f", responses={self.field.shape[1]}" if self.field.ndim > 1 else ""
        return f"Problem(p={self.p}{responses}, prior={self.prior})"
