"""The matrix Sigma = X'X / sigma^2 = diag(d) - A of (2.1), stored dense or as a diagonal and a factor."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dsymv
from scipy.linalg.lapack import dpotrf

from lowsnr.reference.numerics.compiler import compiled
from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.inputs import Array, finite, frozen, real

CACHED = 2**17  # Numbers that stay in cache between two passes over them.
FLOAT32_ROUNDING = 5e-7  # A gram that was stored in single precision may be this far from symmetric.
ROUNDING = 1e-13  # Of a gram's eigenvalues, relative to its diagonal.
MAX_DISTINCT_ROWS = 4096  # Of a factor whose absolute row sums are found exactly, which costs their square.


class Dense:
    """A symmetric matrix, held as a read-only view. `semidefinite` says that it is known to be so."""

    def __init__(self, matrix: Array, semidefinite: bool = False) -> None:
        self.semidefinite = semidefinite
        self.matrix = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix).view()
        self.matrix.flags.writeable = False
        self.d = frozen(matrix.diagonal())

    @staticmethod
    def checked(gram: ArrayLike) -> "Dense":
        matrix = real("gram", gram)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(f"gram must be a square matrix or a LowRank, got shape {matrix.shape}")
        limit_size(f"a dense gram of shape {matrix.shape}", matrix.size)
        dense = Dense(frozen(matrix))
        root = np.sqrt(finite("the diagonal of gram", dense.d, 0))
        if _asymmetry(dense.matrix, root) == 0:
            return dense
        gap = np.abs(finite("gram", matrix) - matrix.T)
        excess = gap - FLOAT32_ROUNDING * np.maximum(np.outer(root, root), np.abs(matrix))
        i, j = np.unravel_index(excess.argmax(), gap.shape)
        if excess[i, j] > 0:
            raise ValueError(
                f"gram must be symmetric, got {matrix[i, j]} at [{i}, {j}] and {matrix[j, i]} at [{j}, {i}]"
            )
        return Dense((matrix + matrix.T) / 2)

    @property
    def dense(self) -> "Dense":
        return self

    compact = dense

    def times(self, rows: Array) -> Array:
        """Sigma times each row."""
        if rows.ndim == 1:
            return dsymv(1.0, self.matrix.T, rows)  # It reads only half of the matrix.
        return rows @ self.matrix

    def positive_with(self, ridge: float) -> bool:
        """Whether Sigma + ridge I is positive definite, up to rounding."""
        if self.semidefinite:
            return True
        shifted = self.matrix.copy()
        np.fill_diagonal(shifted, self.d * (1 + ROUNDING * len(self.d)) + max(ridge, 1e-300))
        _, failed_at = dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
        return failed_at == 0

    def squares(self, weights: Array) -> Array:
        """sum_j A_ij^2 weights_j, for each i."""
        return np.concatenate([block**2 @ weights for block in self._blocks()])

    def absolute_sums(self) -> Array:
        """sum_j |A_ij|, for each i."""
        return np.concatenate([np.abs(block).sum(axis=1) for block in self._blocks()])

    def scaled(self, factor: float) -> "Dense":
        return Dense(factor * self.matrix, self.semidefinite)

    def _blocks(self) -> Any:
        step = max(CACHED // len(self.d), 1)
        for start in range(0, len(self.d), step):
            block = self.matrix[start : start + step].copy()
            np.fill_diagonal(block[:, start:], 0)
            yield block

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    def __reduce__(self) -> Any:
        return Dense, (self.matrix, self.semidefinite)

    def __repr__(self) -> str:
        return f"Dense(p={len(self.d)})"


@compiled
def _asymmetry(matrix: Array, root: Array) -> int:
    """Counts the entries that differ from their mirror by more than rounding, or are not finite."""
    p, faults = len(root), 0
    for top in range(0, p, 8):
        for j in range(min(top + 8, p)):
            for i in range(top, min(top + 8, p)):
                faults += not abs(matrix[i, j] - matrix[j, i]) <= 1e-15 * root[i] * root[j]
    return faults


class LowRank:
    """The gram diag(diagonal) - V diag(eigenvalues) V'. The columns of V = vectors need not be orthonormal."""

    def __init__(self, diagonal: ArrayLike, vectors: ArrayLike, eigenvalues: ArrayLike) -> None:
        factor, base = real("vectors", vectors), finite("diagonal", diagonal)
        limit_size(f"a copy of a design or factor of shape {factor.shape}", factor.size)
        factor = frozen(factor)
        self.vectors = factor[:, None] if factor.ndim == 1 else factor
        self.eigenvalues = frozen(finite("eigenvalues", eigenvalues).ravel())
        p = len(self.vectors) if factor.ndim else 0
        if self.vectors.shape != (p, self.eigenvalues.size) or base.size not in (1, p) or not p:
            raise ValueError(
                "diagonal, vectors and eigenvalues must have shapes (p,), (p, k) and (k,), "
                f"got {base.shape}, {factor.shape} and {np.shape(eigenvalues)}"
            )
        self.diagonal = frozen(np.broadcast_to(base.ravel(), p))
        with np.errstate(all="ignore"):
            if self.eigenvalues.size and np.ptp(self.eigenvalues) == 0:
                own = np.einsum("ik,ik->i", self.vectors, self.vectors) * self.eigenvalues[0]
            else:
                own = np.einsum("ik,ik,k->i", self.vectors, self.vectors, self.eigenvalues)
        if not np.isfinite(own).all():
            finite("vectors", self.vectors)
        d = self.diagonal - own
        d[np.abs(d) < 1e-14 * np.abs(own)] = 0  # What is left there is rounding.
        self.d = frozen(finite("the diagonal of the gram, diagonal - vectors^2 @ eigenvalues,", d, 0))

    @property
    def semidefinite(self) -> bool:
        """Whether the signs alone show it, as they do for X'X."""
        return bool(self.diagonal.min() >= 0 >= self.eigenvalues.max(initial=0))

    def positive_with(self, ridge: float) -> bool:
        """Whether Sigma + ridge I is positive definite, up to rounding."""
        if self.semidefinite:
            return True
        base = self.diagonal + ROUNDING * (np.abs(self.diagonal) + self.d) + ridge
        if base.min() <= 0 or isinstance(self.compact, Dense):
            return self.dense.positive_with(ridge)
        triangle = np.asarray(np.linalg.qr(self.vectors / np.sqrt(base)[:, None], mode="r"))
        return bool(np.linalg.eigvalsh(triangle * self.eigenvalues @ triangle.T).max() < 1)

    @cached_property
    def dense(self) -> Dense:
        return Dense(np.asarray(self), self.semidefinite)

    @cached_property
    def compact(self) -> "Dense | LowRank":
        """The same matrix in the form that is cheaper to use many times."""
        p, rank = self.vectors.shape
        return self.dense if 2 * rank > p else self

    def times(self, rows: Array) -> Array:
        """Sigma times each row."""
        p, rank = self.vectors.shape
        step = max(CACHED // p, 16) if self.vectors.flags.f_contiguous and rows.size == p else max(rank, 1)
        product = rows * self.diagonal
        for start in range(0, rank, step):
            block = self.vectors[:, start : start + step]
            product -= (rows @ block * self.eigenvalues[start : start + step]) @ block.T
        return product

    def squares(self, weights: Array) -> Array:
        """sum_j A_ij^2 weights_j, for each i."""
        scaled = self.vectors * self.eigenvalues
        whole = np.einsum("ik,ik->i", scaled @ ((self.vectors.T * weights) @ self.vectors), scaled)
        return np.maximum(whole - (self.diagonal - self.d) ** 2 * weights, 0)

    def absolute_sums(self) -> Array:
        """sum_j |A_ij| for each i, or an upper bound when V has very many different rows."""
        p, rank = self.vectors.shape
        keys = np.einsum("ik,k->i", self.vectors, np.random.default_rng(0).random(rank))
        _, first, index, counts = np.unique(keys, True, True, True)
        if len(first) > MAX_DISTINCT_ROWS:
            size = np.abs(self.vectors)
            triangle = size @ (np.abs(self.eigenvalues) * size.sum(axis=0))
            return np.minimum(triangle, np.sqrt(p * self.squares(np.ones(p))))
        rows = self.vectors[first]
        return (np.abs(rows * self.eigenvalues @ rows.T) @ counts)[index] - np.abs(self.diagonal - self.d)

    def scaled(self, factor: float) -> "LowRank":
        return LowRank(factor * self.diagonal, self.vectors, factor * self.eigenvalues)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        limit_size(f"a dense gram for p = {len(self.d)}", len(self.d) ** 2)
        if self.eigenvalues.size and np.ptp(self.eigenvalues) == 0:
            matrix = self.vectors @ self.vectors.T
            matrix *= -self.eigenvalues[0]
        else:
            matrix = self.vectors * -self.eigenvalues @ self.vectors.T
        np.fill_diagonal(matrix, self.d)
        return np.asarray(matrix, dtype)

    def __repr__(self) -> str:
        return f"LowRank(p={len(self.d)}, rank={len(self.eigenvalues)})"


Gram = Dense | LowRank
