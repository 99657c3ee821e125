"""Vectors of a fixed number of lanes, as values that kernels compute with.

A vector is an LLVM vector, which the compiler maps to the registers of whatever processor it runs
on. So a formula is vectorised by construction, and a row of factors stays in registers.

`load` makes a vector, and its precision is its array's. Arithmetic, comparisons, `&`, `|` and `abs`
work lane by lane, and a number beside a vector stands for that number in every lane. Outside
kernels the lane-by-lane functions are numpy's, so the same formulas run on arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.polynomial import Chebyshev, Polynomial

# Entries are taken 16 at a time: two AVX2 registers, whose independent chains hide latency.
LANES = 16

Vector = Any
_INT = ir.IntType(32)
# Multiplies and adds may fuse, but not reorder. numba treats an unflagged instruction as fastmath.
_FUSE = ("contract", "nsz")


class _Lanes(types.Type):
    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _splat(builder: ir.IRBuilder, number: ir.Value, width: int) -> ir.Value:
    first = builder.insert_element(ir.VectorType(number.type, width)(None), number, _INT(0))
    return _pick(builder, first, [0] * width)


def _pick(builder: ir.IRBuilder, vector: ir.Value, lanes: Any) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(list(lanes)))


def _each(like: ir.Value, number: float) -> ir.Value:
    return like.type([number] * like.type.count)


def _call(builder: ir.IRBuilder, name: str, vector: ir.Value) -> ir.Value:
    suffix = f"v{vector.type.count}{vector.type.element.intrinsic_name}"
    signature = ir.FunctionType(vector.type, [vector.type])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, [vector])


def _lanewise(function: Any, emit: Callable[..., ir.Value], mask: bool = False) -> None:
    """Compile `function` on vectors as `emit(builder, *vectors)`; `mask` if it gives truths."""

    def common(arguments: Any) -> _Lanes | None:
        vectors = [each for each in arguments if isinstance(each, _Lanes)]
        return max(vectors, key=lambda each: each.dtype != types.boolean, default=None)

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            lanes = common(arguments)
            return lanes and (_Lanes(types.boolean, lanes.width) if mask else lanes)(*arguments)

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        lanes: Any = common(signature.args)
        vectors = [
            value
            if isinstance(given, _Lanes)
            else _splat(builder, context.cast(builder, value, given, lanes.dtype), lanes.width)
            for value, given in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    lower_builtin(function, _Lanes, types.VarArg(types.Any))(lower)
    lower_builtin(function, types.Number, _Lanes)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _lanewise(
            getattr(operator, _prefix + _name),
            lambda b, x, y, instruction=_instruction: getattr(b, instruction)(x, y, flags=_FUSE),
        )
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _lanewise(getattr(operator, _name), lambda b, x, y, s=_symbol: b.fcmp_ordered(s, x, y), True)
_lanewise(operator.and_, ir.IRBuilder.and_)
_lanewise(operator.or_, ir.IRBuilder.or_)
_lanewise(operator.neg, ir.IRBuilder.fneg)
_lanewise(abs, lambda builder, x: _call(builder, "fabs", x))


def where(condition: Vector, x: Vector, y: Vector) -> Vector:
    """`x` where the condition holds, else `y`. One of the two must be a vector."""
    return np.where(condition, x, y)


def maximum(x: Vector, y: Vector) -> Vector:
    return np.maximum(x, y)


def minimum(x: Vector, y: Vector) -> Vector:
    return np.minimum(x, y)


def sqrt(x: Vector) -> Vector:
    return np.sqrt(x)


def exp(x: Vector) -> Vector:
    """e^x for x up to 88. In single precision it never falls below e^-60, to avoid denormals."""
    return np.exp(x)


def log(x: Vector) -> Vector:
    """The logarithm of a positive number."""
    return np.log(x)


def log1p(x: Vector) -> Vector:
    """log(1 + x) for x from 0 to 1."""
    return np.log1p(x)


def _larger(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _polynomial(
    builder: ir.IRBuilder, x: ir.Value, function: Any, degree: int, domain: tuple[float, float]
) -> ir.Value:
    """Evaluate the Chebyshev interpolant of `function`: libm would take one lane at a time."""
    *lower, top = Chebyshev.interpolate(function, degree, domain).convert(kind=Polynomial).coef
    result = _each(x, float(top))
    for coefficient in reversed(lower):
        product = builder.fmul(result, x, flags=_FUSE)
        result = builder.fadd(product, _each(x, float(coefficient)), flags=_FUSE)
    return result


def _exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    if x.type.element == ir.DoubleType():
        return _call(builder, "exp", x)
    # e^x = 2^whole · 2^rest. Adding 1.5 · 2^23 rounds, and leaves `whole` in the lowest bits.
    power = builder.fmul(_larger(builder, x, _each(x, -60.0)), _each(x, 1 / np.log(2)), flags=_FUSE)
    shifted = builder.fadd(power, _each(x, 1.5 * 2**23), flags=_FUSE)
    rounded = builder.fsub(shifted, _each(x, 1.5 * 2**23), flags=_FUSE)
    rest = builder.fsub(power, rounded, flags=_FUSE)
    integers = ir.VectorType(_INT, x.type.count)
    fraction = builder.bitcast(_polynomial(builder, rest, np.exp2, 5, (-0.5, 0.5)), integers)
    whole = builder.shl(builder.bitcast(shifted, integers), _each(fraction, 23))
    return builder.bitcast(builder.add(fraction, whole), x.type)


def _log1p(builder: ir.IRBuilder, x: ir.Value, domain: tuple[float, float] = (0, 1)) -> ir.Value:
    if x.type.element == ir.DoubleType():
        return _call(builder, "log", builder.fadd(x, _each(x, 1.0)))
    ratio = _polynomial(builder, x, lambda t: np.log1p(t) / t, 7, domain)
    return builder.fmul(x, ratio, flags=_FUSE)


def _log(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    if x.type.element == ir.DoubleType():
        return _call(builder, "log", x)
    # x = 2^whole · rest, with rest between √½ and √2.
    bits = builder.bitcast(x, ir.VectorType(_INT, x.type.count))
    above = builder.sub(bits, _each(bits, int(np.float32(0.5**0.5).view(np.int32))))
    whole = builder.ashr(above, _each(bits, 23))
    rest = builder.bitcast(builder.sub(bits, builder.shl(whole, _each(bits, 23))), x.type)
    small = _log1p(builder, builder.fsub(rest, _each(x, 1.0)), (0.5**0.5 - 1, 2**0.5 - 1))
    large = builder.fmul(builder.sitofp(whole, x.type), _each(x, np.log(2)), flags=_FUSE)
    return builder.fadd(large, small, flags=_FUSE)


_lanewise(where, ir.IRBuilder.select)
_lanewise(maximum, _larger)
_lanewise(minimum, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_lanewise(sqrt, lambda builder, x: _call(builder, "sqrt", x))
_lanewise(exp, _exp)
_lanewise(log, _log)
_lanewise(log1p, _log1p)


def _address(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """Where `array[index]` starts. Unchecked; an index that names too few axes ends in zeros."""
    array, index = signature.args[:2]
    if array.layout != "C":
        raise TypeError(f"Vectors need a contiguous array, not {array}.")
    if isinstance(index, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True))
    else:
        given = [(values[1], index)]
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    indices += [context.get_constant(types.intp, 0)] * (array.ndim - len(indices))
    contents = context.make_array(array)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, array, contents, indices)


def _load(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    vector = context.get_value_type(signature.return_type)
    address = _address(context, builder, signature, values)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` consecutive elements from `array[index]` on. The width is a compile-time constant."""
    return _Lanes(array.dtype, width.literal_value)(array, index, width), _load


@intrinsic
def load_like(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """`load`, as wide as another vector."""
    return _Lanes(array.dtype, like.width)(array, index, like), _load


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector to consecutive elements from `array[index]` on."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return (types.void(array, index, vector), emit) if array.dtype == vector.dtype else None


@intrinsic
def full(typing: Any, like: Any, number: Any) -> Any:
    """A vector of the same kind as `like`, with `number` in every lane."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return _splat(builder, context.cast(builder, values[1], number, like.dtype), like.width)

    return like(like, number), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, added in a fixed order."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        result = values[0]
        while (width := result.type.count) > 1:
            # Fold whole registers onto the first, so that each product fuses with its addition.
            part = 8 if width > 8 and width % 8 == 0 else width // 2 if width % 2 == 0 else 1
            parts = [_pick(builder, result, range(at, at + part)) for at in range(0, width, part)]
            result = parts[0]
            for each in parts[1:]:
                result = builder.fadd(result, each, flags=_FUSE)
        return builder.extract_element(result, _INT(0))

    return vector.dtype(vector), emit
