"""Copy chosen rows of a matrix into columns, so that a loop over ratings reads whole vectors."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from mmmf.compute.kernels import formula
from mmmf.compute.simd import CACHED, LANES, Vector, coming, load, prefetch, store

TILE = 8


def _shuffle(*lanes: int) -> Any:
    """Return a function that picks these lanes from two vectors laid end to end."""

    @intrinsic
    def pick(typing: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            return builder.shuffle_vector(*values, ir.VectorType(ir.IntType(32), TILE)(list(lanes)))

        return type(first)(first.dtype, TILE)(first, second), emit

    return pick


_join = _shuffle(0, 1, 2, 3, 4, 5, 6, 7)
# None of these crosses between the halves of a register, which is slow.
_zip_low, _zip_high = _shuffle(0, 8, 1, 9, 4, 12, 5, 13), _shuffle(2, 10, 3, 11, 6, 14, 7, 15)
_pair_low, _pair_high = _shuffle(0, 1, 8, 9, 4, 5, 12, 13), _shuffle(2, 3, 10, 11, 6, 7, 14, 15)


@formula
def _halves(matrix: np.ndarray, first: int, second: int, column: int) -> Vector:
    return _join(load(matrix, (first, column), 4), load(matrix, (second, column), 4))


@formula
def gather(matrix: np.ndarray, rows: np.ndarray, length: int, columns: np.ndarray) -> None:
    """Set columns[d · length + i] = matrix[rows[i], d] for each i < `length`, a multiple of 8.

    It copies four columns at a time, so it reads up to three numbers into the next row and writes
    as many spare columns. The matrix has two columns or more, and its last row is never chosen.
    """
    for i in range(0, length, TILE):
        if matrix.size > CACHED:
            for entry in range(i, i + TILE):
                for d in range(0, matrix.shape[1], LANES):
                    prefetch(matrix, (coming(rows[:length], entry), d), LANES)
        r0, r1, r2, r3 = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        r4, r5, r6, r7 = rows[i + 4], rows[i + 5], rows[i + 6], rows[i + 7]
        for d in range(0, matrix.shape[1], 4):
            a, b = _halves(matrix, r0, r4, d), _halves(matrix, r1, r5, d)
            c, e = _halves(matrix, r2, r6, d), _halves(matrix, r3, r7, d)
            at = d * length + i
            store(columns, at, _pair_low(_zip_low(a, b), _zip_low(c, e)))
            store(columns, at + length, _pair_high(_zip_low(a, b), _zip_low(c, e)))
            store(columns, at + 2 * length, _pair_low(_zip_high(a, b), _zip_high(c, e)))
            store(columns, at + 3 * length, _pair_high(_zip_high(a, b), _zip_high(c, e)))
