"""ROWS rows of a matrix times a (p, LANES) state, with the sums held in vector registers.

This product is most of the sampler's time on a dense gram. BLAS spends much of so thin a product on
repacking its operands, and took 2.5 times as long. numba cannot keep an array in registers, so the loop
is written in LLVM's vector types, which it lowers for any processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from lowsnr.reference.numerics.compiler import compiled
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import LANES

ROWS = 4
WIDE = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]  # Whether registers hold all the sums.


def _multiply(_: Any, matrix: Any, top: Any, state: Any, out: Any) -> Any:
    """out[:] = matrix[top : top + ROWS] @ state, for C-ordered arrays. Rows past the end repeat the last."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        matrix, state, out = (context.make_array(signature.args[k])(context, builder, args[k]) for k in (0, 2, 3))
        p = builder.extract_value(matrix.shape, 0)
        width = LANES if WIDE else 8
        vector, whole, last = ir.VectorType(ir.DoubleType(), width), p.type, builder.sub(p, p.type(1))

        def lanes(array: Any, row: Any, first: int) -> Any:
            start = builder.add(builder.mul(row, whole(LANES)), whole(first))
            return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())

        rows = [builder.add(args[1], whole(r)) for r in range(ROWS)]
        starts = [builder.mul(builder.select(builder.icmp_signed("<", row, p), row, last), p) for row in rows]
        for first in range(0, LANES, width):
            sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in starts]
            with cgutils.for_range(builder, p) as loop:
                values = builder.load(lanes(state, loop.index, first), align=8)
                for start, total in zip(starts, sums, strict=True):
                    entry = builder.load(builder.gep(matrix.data, [builder.add(start, loop.index)]))
                    entry = builder.insert_element(vector(None), entry, ir.IntType(32)(0))
                    entry = builder.shuffle_vector(entry, entry, ir.VectorType(ir.IntType(32), width)(None))
                    product = builder.fmul(entry, values, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
            for r, total in enumerate(sums):
                builder.store(builder.load(total), lanes(out, whole(r), first), align=8)

    return types.void(matrix, top, state, out), generate


multiply: Any = intrinsic(_multiply)


@compiled
def times_rows(matrix: Array, rows: Array) -> Array:
    """rows @ matrix for a symmetric matrix, LANES rows at a time."""
    p, out = len(matrix), np.empty_like(rows)
    state, product = np.zeros((p, LANES)), np.empty((ROWS, LANES))
    for first in range(0, len(rows), LANES):
        count = min(LANES, len(rows) - first)
        for j in range(p):
            for c in range(count):
                state[j, c] = rows[first + c, j]
        for top in range(0, p, ROWS):
            multiply(matrix, top, state, product)
            for c in range(count):
                for r in range(min(ROWS, p - top)):
                    out[first + c, top + r] = product[r, c]
    return out
