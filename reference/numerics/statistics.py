"""From the arrays that a caller has to a checked gram and field of our own."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.numerics.errors import MAX_NUMBERS, limit_size
from lowsnr.reference.numerics.gram import Dense, Gram, LowRank
from lowsnr.reference.numerics.inputs import Array, columns, finite, frozen, labels, real, same_labels
from lowsnr.reference.numerics.pieces import HIGH, LOW, PRECISION


class Statistics(NamedTuple):
    gram: Gram
    field: Array
    names: Any
    response_names: Any


def of_data(X: ArrayLike, y: ArrayLike, precision: float) -> Statistics:
    """X'X and X'y, times the precision of the noise."""
    tall_and_sparse = hasattr(X, "tocsr") and X.shape[0] >= X.shape[-1]  # type: ignore[union-attr]
    design: Any = X if tall_and_sparse else real("X", X)
    if design.ndim != 2 or 0 in design.shape:
        raise ValueError(f"X must be a matrix of shape (n, p), got shape {design.shape}")
    n, p = design.shape
    response = columns("y", y, n, "the rows of X")
    same_labels("y", labels(y), "the index of X", labels(X))
    gram: Gram
    if tall_and_sparse:
        limit_size(f"the dense gram of a sparse X with p = {p}", p * p)
        finite("the stored values of X", design.tocsr().data)
        design = design.tocsr().astype(np.float64)
        gram = Dense((design.T @ design).toarray() * precision, semidefinite=True)
    elif n * p > MAX_NUMBERS >= p * p:  # X is too large to copy, and its gram is not.
        gram = Dense(finite("X", design).T @ design * precision, semidefinite=True)
    else:
        try:
            gram = LowRank(0.0, design.T, np.full(n, -precision))
        except ValueError:
            finite("X", design)  # So that the error names X, where X is the cause.
            raise
    limit_size("X'y", p * response.size / n)
    field = finite("X'y gamma / sigma2", design.T @ response * precision)
    return Statistics(gram, frozen(field), labels(X, 1), labels(y, -1) if field.ndim > 1 else None)


def checked(gram: ArrayLike | Gram, field: ArrayLike) -> Statistics:
    same_labels("gram", labels(gram), "its columns", labels(gram, -1))
    matrix = gram if isinstance(gram, Gram) else Dense.checked(gram)
    same_labels("field", labels(field), "the index of gram", labels(gram))
    values = frozen(columns("field", field, len(matrix.d), "gram"))
    names = labels(field) if labels(gram) is None else labels(gram)
    return Statistics(matrix, values, names, labels(field, -1) if values.ndim > 1 else None)


def require_proper(gram: Gram, table: Array) -> None:
    """Refuses a gram under which the likelihood grows faster, in some direction, than the prior's tails fall."""
    unbounded = np.isinf(table[:, [LOW, HIGH]]).any(axis=1)
    if unbounded.any() and not gram.positive_with(ridge := table[unbounded, PRECISION].min()):
        raise ValueError(
            f"there is no posterior: gram has an eigenvalue at or below {-ridge:.3g}, which the prior's tails "
            "cannot make up for, so it would be improper. X'X is never indefinite, but a banded, rounded "
            "or pairwise estimate of it can be: clip its eigenvalues at 0, or add a ridge"
        )
