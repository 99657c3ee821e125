"""Compile smooth functions of vectors as polynomials, since libm takes one lane at a time."""

import numpy as np
from llvmlite import ir

from mmmf.compute.simd import Domain, Function, coefficients, exp, log, log1p, sqrt
from mmmf.compute.simd.vectors import FUSE, INT, call, constant, lanewise, larger


def compile_as_polynomial(name: Function, function: Function, degree: int, domain: Domain) -> None:
    lanewise(name, lambda builder, x: _polynomial(builder, x, function, degree, domain))


def _polynomial(
    builder: ir.IRBuilder, x: ir.Value, function: Function, degree: int, domain: Domain
) -> ir.Value:
    """Emit the Chebyshev interpolant of `function` at `x`, by Horner's rule."""
    top, *lower = coefficients(function, degree, domain)
    result = constant(x, top)
    for coefficient in lower:
        product = builder.fmul(result, x, flags=FUSE)
        result = builder.fadd(product, constant(x, coefficient), flags=FUSE)
    return result


def _exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Emit e^x: a polynomial in single precision, and LLVM's intrinsic in double."""
    if x.type.element == ir.DoubleType():
        return call(builder, "exp", x)
    # e^x = 2^whole · 2^rest. Adding 1.5 · 2^23 rounds, and leaves `whole` in the lowest bits.
    bounded, rounder = larger(builder, x, constant(x, -60.0)), constant(x, 1.5 * 2**23)
    power = builder.fmul(bounded, constant(x, 1 / np.log(2)), flags=FUSE)
    shifted = builder.fadd(power, rounder, flags=FUSE)
    rest = builder.fsub(power, builder.fsub(shifted, rounder, flags=FUSE), flags=FUSE)
    integers = ir.VectorType(INT, x.type.count)
    fraction = builder.bitcast(_polynomial(builder, rest, np.exp2, 5, (-0.5, 0.5)), integers)
    whole = builder.shl(builder.bitcast(shifted, integers), constant(fraction, 23))
    return builder.bitcast(builder.add(fraction, whole), x.type)


def _log1p_ratio(x: np.ndarray) -> np.ndarray:
    return np.log1p(x) / x


def _log1p(builder: ir.IRBuilder, x: ir.Value, domain: Domain = (0, 1)) -> ir.Value:
    if x.type.element == ir.DoubleType():
        return call(builder, "log", builder.fadd(x, constant(x, 1.0)))
    ratio = _polynomial(builder, x, _log1p_ratio, 7, domain)
    return builder.fmul(x, ratio, flags=FUSE)


def _log(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Emit log x: a polynomial in single precision, and LLVM's intrinsic in double."""
    if x.type.element == ir.DoubleType():
        return call(builder, "log", x)
    # x = 2^whole · rest, with rest between √½ and √2.
    bits = builder.bitcast(x, ir.VectorType(INT, x.type.count))
    above = builder.sub(bits, constant(bits, int(np.float32(0.5**0.5).view(np.int32))))
    whole = builder.ashr(above, constant(bits, 23))
    rest = builder.bitcast(builder.sub(bits, builder.shl(whole, constant(bits, 23))), x.type)
    small = _log1p(builder, builder.fsub(rest, constant(x, 1.0)), (0.5**0.5 - 1, 2**0.5 - 1))
    large = builder.fmul(builder.sitofp(whole, x.type), constant(x, np.log(2)), flags=FUSE)
    return builder.fadd(large, small, flags=FUSE)


lanewise(sqrt, lambda builder, x: call(builder, "sqrt", x))
lanewise(exp, _exp)
lanewise(log, _log)
lanewise(log1p, _log1p)
