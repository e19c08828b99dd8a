"""Designs from any X or gram, and three correlated ones. `lowsnr.reference.designs` exports them.

A gram that is a diagonal plus a few vectors has a quick and exact posterior law. That form is found from products
with a few random vectors, so such a gram is never formed, and it is kept only if fresh products confirm it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.linalg import toeplitz

from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.gram import Dense, LowRank
from lowsnr.reference.numerics.inputs import Array, count, finite, number

if TYPE_CHECKING:
    from lowsnr.reference.designs import Design

MAX_RANK = 16  # Four times what the exact route takes. The solver and the sampler still gain.
PROBES = 2 * MAX_RANK + 2  # So that most eigenvalues of a sketch are the diagonal's own.
CHECKS = 4  # Fresh vectors. All four miss an error of 100 tolerances less than once in 1e8.
ROUNDING = 1e-11  # Relative to the gram. Sums of a million products stay under it.
NEGATIVE = 1e-6  # An eigenvalue may be this far below 0, relative to the largest, as after saving in single precision.

Product = Callable[[Array], Array]
"""The gram times each row."""


def from_matrix(X: Any, sigma2: float = 1.0) -> "Design":
    """The design of an n by p matrix, dense or sparse. Its columns are taken as they are."""
    precision = 1 / number("sigma2", sigma2, 0)
    X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else finite("X", X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a matrix with a row for each observation, got shape {X.shape}")
    squares = (X * X).sum(axis=0) if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)
    d = precision * finite("the squared lengths of the columns of X", squares)
    if found := _low_rank(lambda rows: precision * (X.T @ (X @ rows.T)).T, d):
        return found
    limit_size(f"a dense gram for p = {len(d)}", len(d) ** 2)
    gram = X.T @ X
    return _dense(precision * (gram.toarray() if sparse.issparse(gram) else gram))


def from_gram(gram: Any) -> "Design":
    """The design with this X'X / sigma2, which is a positive semidefinite matrix or a `LowRank`."""
    if isinstance(gram, LowRank) and gram.diagonal.min() > 0:
        return _factored(gram)
    checked = Dense.checked(gram.toarray() if sparse.issparse(gram) else np.asarray(gram))
    return _low_rank(checked.times, checked.d) or _dense(checked.matrix)


def ar1(p: int, correlation: float, sigma2: float = 1.0) -> "Design":
    """Columns of length 1, where i and j have the correlation to the power |i - j|."""
    limit_size(f"a dense gram for p = {p}", count("p", p) ** 2)
    first_row = number("correlation", correlation, -1, 1) ** np.arange(count("p", p))
    return from_gram(toeplitz(first_row) / number("sigma2", sigma2, 0))


def block(p: int, size: int, correlation: float, sigma2: float = 1.0) -> "Design":
    """Columns of length 1, correlated within each run of `size` columns. The last run may be shorter."""
    p, d0 = count("p", p), 1 / number("sigma2", sigma2, 0)
    size = min(count("size", size), p)
    number("correlation", correlation, -1 / max(size - 1, 1), 1)
    runs = np.arange(p) // size
    limit_size(f"{runs[-1] + 1} blocks for p = {p}", p * (int(runs[-1]) + 1))
    members = (runs[:, None] == np.unique(runs)).astype(float)
    gram = LowRank(d0 * (1 - correlation), members, np.full(members.shape[1], -d0 * correlation))
    return from_gram(gram if members.shape[1] <= MAX_RANK else np.asarray(gram))


def equicorrelated(p: int, correlation: float, sigma2: float = 1.0) -> "Design":
    """Columns of length 1, with one correlation between all pairs. Unlike in `planted`, it is the same at any p."""
    return block(p, p, correlation, sigma2)


class ScaledRoot(LowRank):
    """The matrix diag(scales) S for a symmetric S, which is the root of a gram with an uneven diagonal."""

    def __init__(self, scales: Array, vectors: Array, eigenvalues: Array) -> None:
        super().__init__(1.0, vectors, eigenvalues)
        self.scales = scales

    def times(self, rows: Array) -> Array:
        return self.scales * super().times(rows)


def _design(gram: Dense | LowRank, root: LowRank | Array) -> "Design":
    from lowsnr.reference.designs import Design  # That module imports this one.

    if not gram.d.any():
        raise ValueError("a design needs a column that is not all 0")
    return Design(gram, float(gram.d.mean()), root)


def _require_semidefinite(eigenvalues: Array) -> None:
    if eigenvalues.min(initial=0) < -NEGATIVE * eigenvalues.max(initial=1e-300):
        raise ValueError("gram must be positive semidefinite, as X'X is, but it has a negative eigenvalue")


def _dense(gram: Array) -> "Design":
    values, vectors = np.linalg.eigh(gram)
    _require_semidefinite(values)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    return _design(Dense(gram if values[0] > -ROUNDING * values[-1] else root @ root.T, semidefinite=True), root)


def _factored(gram: LowRank) -> "Design":
    """With S^2 the diagonal, the gram is S (I - U diag(strengths) U') S for an orthonormal U."""
    scales = np.sqrt(gram.diagonal)
    basis, triangle = np.linalg.qr(gram.vectors / scales[:, None])
    strengths, rotation = np.linalg.eigh(triangle * gram.eigenvalues @ triangle.T)
    _require_semidefinite(np.append(1 - strengths, 1.0))
    return _design(gram, ScaledRoot(scales, basis @ rotation, 1 - np.sqrt(np.maximum(1 - strengths, 0))))


def _low_rank(times: Product, d: Array) -> "Design | None":
    rng = np.random.default_rng(0)  # The answer depends on the probes only through rounding.
    probes = np.linalg.qr(rng.standard_normal((len(d), min(PROBES, len(d))))).Q.T
    images = times(probes)
    diagonals: list[Callable[[], Array]] = [
        lambda: np.full(len(d), np.median(np.linalg.eigvalsh(images @ probes.T))),
        lambda: _uneven_diagonal(times, d, rng),
    ]
    for find in diagonals:
        diagonal = find()
        if diagonal.min() > ROUNDING * d.max() and (gram := _beside(diagonal, times, probes, images, rng)):
            return _factored(gram)
    return None


def _uneven_diagonal(times: Product, d: Array, rng: np.random.Generator) -> Array:
    """Splits the columns in three. A low-rank matrix L has L_aa = L_ab L_cb^+ L_ca, and those avoid the diagonal."""
    groups = rng.permutation(len(d)) % 3
    probes = [rng.standard_normal((MAX_RANK + 2, len(d))) * (groups == k) for k in range(3)]
    images = [times(each) for each in probes]
    diagonal = d.copy()
    for a, b, c in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        core = np.linalg.pinv(probes[c] @ images[b].T, rcond=ROUNDING)
        own = groups == a
        diagonal[own] -= np.einsum("ki,ki->i", images[b][:, own], core @ images[c][:, own])
    return diagonal


def _beside(diagonal: Array, times: Product, probes: Array, images: Array, rng: np.random.Generator) -> LowRank | None:
    """The gram as this diagonal and a few orthonormal vectors, if it is so."""
    p = len(diagonal)
    _, singular, basis = np.linalg.svd(probes * diagonal - images, full_matrices=False)
    basis = basis[singular > ROUNDING * max(diagonal.max(), singular[0])]
    if len(basis) > min(MAX_RANK, p // 2):
        return None
    eigenvalues, rotation = np.linalg.eigh((basis * diagonal - times(basis)) @ basis.T)
    vectors = basis.T @ rotation
    fresh = rng.standard_normal((CHECKS, p))
    wanted = times(fresh)
    found = fresh * diagonal - (fresh @ vectors * eigenvalues) @ vectors.T
    if np.linalg.norm(found - wanted) > ROUNDING * np.linalg.norm(wanted):
        return None
    if (diagonal - vectors**2 @ eigenvalues).min() <= ROUNDING * diagonal.max():  # Rounding may make a 0 negative.
        return None
    return LowRank(diagonal, vectors, eigenvalues)
