"""The matrix Sigma = X'X / sigma^2 = diag(d) - A of (2.1), stored dense or as a diagonal and a factor."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dsymv

from lowsnr.reference.numerics.compiler import compiled
from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.inputs import Array, finite, kept, real
from lowsnr.reference.numerics.pieces import LANES
from lowsnr.reference.numerics.products import WIDE, times_rows

CACHED = 2**17  # Numbers that stay in cache between two passes over them.


class Dense:
    """A symmetric matrix, held as a read-only view."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix).view()
        self.matrix.flags.writeable = False
        self.d = matrix.diagonal().copy()

    @staticmethod
    def checked(gram: ArrayLike) -> "Dense":
        matrix = real("gram", gram)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(f"gram must be a square matrix or a LowRank, got shape {matrix.shape}")
        limit_size(f"a dense gram of shape {matrix.shape}", matrix.size)
        dense = Dense(kept(matrix))
        root = np.sqrt(finite("the diagonal of gram", dense.d, 0))
        if _asymmetry(dense.matrix, root) == 0:
            return dense
        gap = np.abs(finite("gram", matrix) - matrix.T)
        excess = gap - 5e-7 * np.maximum(np.outer(root, root), np.abs(matrix))  # Rounding in float32.
        i, j = np.unravel_index(excess.argmax(), gap.shape)
        if excess[i, j] > 0:
            raise ValueError(
                f"gram must be symmetric, got {matrix[i, j]} at [{i}, {j}] and {matrix[j, i]} at [{j}, {i}]"
            )
        return Dense((matrix + matrix.T) / 2)

    @property
    def compact(self) -> "Dense":
        return self

    def times(self, rows: Array) -> Array:
        """Sigma times each row."""
        if rows.size == len(self.d):
            return dsymv(1.0, self.matrix.T, rows.ravel()).reshape(rows.shape)
        if WIDE and rows.dtype == float and rows.ndim == 2 and min(rows.shape) >= 8 * LANES:
            return times_rows(self.matrix, np.require(rows, None, ["C", "W"]))
        return rows @ self.matrix

    def squares(self, weights: Array) -> Array:
        """sum_j A_ij^2 weights_j, for each i."""
        return np.concatenate([block**2 @ weights for block in self._blocks()])

    def absolute_sums(self) -> Array:
        """sum_j |A_ij|, for each i."""
        return np.concatenate([np.abs(block).sum(axis=1) for block in self._blocks()])

    def scaled(self, factor: float) -> "Dense":
        return Dense(factor * self.matrix)

    def _blocks(self) -> Any:
        step = max(CACHED // len(self.d), 1)
        for start in range(0, len(self.d), step):
            block = self.matrix[start : start + step].copy()
            np.fill_diagonal(block[:, start:], 0)
            yield block

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    def __reduce__(self) -> Any:
        return Dense, (self.matrix,)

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
        factor, base = kept(real("vectors", vectors)), finite("diagonal", diagonal)
        self.vectors = factor[:, None] if factor.ndim == 1 else factor
        self.eigenvalues = finite("eigenvalues", eigenvalues).flatten()
        p = len(self.vectors) if factor.ndim else 0
        if self.vectors.shape != (p, self.eigenvalues.size) or base.size not in (1, p) or not p:
            raise ValueError(
                "diagonal, vectors and eigenvalues must have shapes (p,), (p, k) and (k,), "
                f"got {base.shape}, {factor.shape} and {np.shape(eigenvalues)}"
            )
        self.diagonal = np.broadcast_to(base.ravel(), p).copy()
        with np.errstate(all="ignore"):
            if self.eigenvalues.size and np.ptp(self.eigenvalues) == 0:
                own = np.einsum("ik,ik->i", self.vectors, self.vectors) * self.eigenvalues[0]
            else:
                own = np.einsum("ik,ik,k->i", self.vectors, self.vectors, self.eigenvalues)
        if not np.isfinite(own).all():
            finite("vectors", self.vectors)
        d = self.diagonal - own
        self.d = finite(
            "the diagonal of the gram, diagonal - vectors^2 @ eigenvalues,",
            np.where(np.abs(d) < 1e-14 * np.abs(own), 0, d),
            0,
        )

    @cached_property
    def compact(self) -> "Dense | LowRank":
        """The same matrix in the form that is cheaper to use many times."""
        p, rank = self.vectors.shape
        return Dense(np.asarray(self)) if 2 * rank > p else self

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
        """sum_j |A_ij| for each i, or an upper bound when V has over 4,096 different rows."""
        p, rank = self.vectors.shape
        keys = np.einsum("ik,k->i", self.vectors, np.random.default_rng(0).random(rank))
        _, first, index, counts = np.unique(keys, True, True, True)
        if len(first) > 4096:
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
