"""Vectors of a fixed number of lanes, as values that kernels compute with.

A vector is an LLVM vector, which the compiler maps to the registers of whatever processor it runs
on. So a formula is vectorised by construction, and a row of factors stays in registers.

`load` makes a vector, and its precision is its array's. Arithmetic, comparisons, `&`, `|` and `abs`
work lane by lane, and a number beside a vector stands for that number in every lane. Outside
kernels the lane-by-lane functions are numpy's, so the same formulas run on arrays.
"""

from mmmf.compute.simd.functions import exp, interpolated, log, log1p, sqrt
from mmmf.compute.simd.memory import load, load_like, store
from mmmf.compute.simd.vectors import LANES, Vector, full, maximum, minimum, total, where

__all__ = [
    "LANES",
    "Vector",
    "exp",
    "full",
    "interpolated",
    "load",
    "load_like",
    "log",
    "log1p",
    "maximum",
    "minimum",
    "sqrt",
    "store",
    "total",
    "where",
]
