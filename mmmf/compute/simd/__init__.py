"""SIMD vectors, as values that kernels compute with.

In a kernel a vector is an LLVM vector, which the compiler maps to the registers of whatever
processor it runs on. So a formula is vectorised by construction, and a row of factors stays in
registers. Arithmetic, comparisons, `&`, `|` and `abs` work lane by lane, and a number beside a
vector stands for that number in every lane.

Outside kernels a vector is an array, whose last axis is the lanes. This file says what each
operation means there, so that the same formulas run on NumPy alone. The others compile them.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

from mmmf.compute.kernels import before_compiling, formula

# Entries are taken 16 at a time: two AVX2 registers, whose independent chains hide latency.
LANES = 16
# An array of more numbers than this falls out of the cache, so a walk over its rows prefetches
# them, this many entries ahead.
CACHED, _AHEAD = 1 << 20, 16

Vector = Any
Function = Callable[[Vector], Vector]
Domain = tuple[float, float]


def load(array: np.ndarray, index: Any, width: int) -> Vector:
    """Return `width` consecutive elements from `array[index]` on. Kernels check no bounds.

    The width is a compile-time constant. Outside kernels, `index` is a row or an array of rows.
    """
    return array.take(index, axis=0)[..., :width]


def load_like(array: np.ndarray, index: Any, like: Vector) -> Vector:
    """Return what `load` would, with the width of the vector `like`."""
    return load(array, index, like.shape[-1])


def take(matrix: np.ndarray, rows: np.ndarray, column: int) -> Vector:
    """Return one column of a matrix at the first `LANES` of `rows`. Kernels check no bounds."""
    return matrix[rows[:LANES], column]


def store(array: np.ndarray, index: Any, vector: Vector) -> None:
    """Write the vector to consecutive elements from `array[index]` on."""
    array[index, : vector.shape[-1]] = vector


def prefetch(array: np.ndarray, index: Any, width: int) -> None:
    """Start to bring into the cache what `load` would read, without waiting for it."""


@formula
def coming(others: np.ndarray, entry: Any) -> Any:
    """Return the row to prefetch when a loop over `others` is at this entry."""
    return np.uint32(others[np.minimum(np.int64(entry) + _AHEAD, len(others) - 1)])


def full(like: Vector, number: Any) -> Vector:
    """Return a vector of the same type and width as `like`, with `number` in every lane."""
    return np.full_like(like, number)


def total(vector: Vector) -> Any:
    """Return the sum of the lanes, added in a fixed order."""
    return np.einsum("...i->...", vector)


def where(condition: Vector, x: Vector, y: Vector) -> Vector:
    """Return `x` where the condition holds, and else `y`. One of them must be a vector."""
    return np.where(condition, x, y)


def maximum(x: Vector, y: Vector) -> Vector:
    return np.maximum(x, y)


def minimum(x: Vector, y: Vector) -> Vector:
    return np.minimum(x, y)


def sqrt(x: Vector) -> Vector:
    return np.sqrt(x)


def exp(x: Vector) -> Vector:
    """Return e^x for x up to 88. A float32 kernel clamps x at -60, to avoid denormals."""
    return np.exp(x)


def log(x: Vector) -> Vector:
    """Return the logarithm of each lane, which must be positive."""
    return np.log(x)


def log1p(x: Vector) -> Vector:
    """Return log(1 + x) for x from 0 to 1."""
    return np.log1p(x)


def interpolated(degree: int, domain: Domain) -> Callable[[Function], Function]:
    """Replace a smooth function of arrays by its Chebyshev interpolant, which kernels can call."""

    def replace(function: Function) -> Function:
        @wraps(function)
        def polynomial(x: Vector) -> Vector:
            return np.polyval(np.array(coefficients(function, degree, domain), x.dtype), x)

        @before_compiling
        def register() -> None:
            from mmmf.compute.simd.functions import compile_as_polynomial

            compile_as_polynomial(polynomial, function, degree, domain)

        return polynomial

    return replace


@cache
def coefficients(function: Function, degree: int, domain: Domain) -> list[float]:
    """Return the coefficients of the function's Chebyshev interpolant, highest power first."""
    interpolant = np.polynomial.Chebyshev.interpolate(function, degree, domain)
    return interpolant.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()
