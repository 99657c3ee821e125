"""Compile the vector type and its arithmetic. The `emit` functions write LLVM instructions."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from mmmf.compute.simd import full, maximum, minimum, total, where

INT = ir.IntType(32)
# Multiplies and adds may fuse, but not reorder. numba treats an unflagged instruction as fastmath.
FUSE = ("contract", "nsz")


class VectorType(types.Type):
    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: VectorType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _splat(builder: ir.IRBuilder, number: ir.Value, width: int) -> ir.Value:
    """Emit a vector that has `number` in each of `width` lanes."""
    first = builder.insert_element(ir.VectorType(number.type, width)(None), number, INT(0))
    return _pick(builder, first, [0] * width)


def _pick(builder: ir.IRBuilder, vector: ir.Value, lanes: Any) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT, len(lanes))(list(lanes)))


def constant(like: ir.Value, number: float) -> ir.Value:
    return like.type([number] * like.type.count)


def call(builder: ir.IRBuilder, name: str, vector: ir.Value) -> ir.Value:
    """Emit a call of the LLVM intrinsic `name`, such as sqrt, on a vector."""
    suffix = f"v{vector.type.count}{vector.type.element.intrinsic_name}"
    signature = ir.FunctionType(vector.type, [vector.type])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, [vector])


def _declare(function: Any, result: Callable[..., Any], literal: bool = False) -> None:
    """Tell numba the type of a call. `result` maps the arguments' types to it, or to None."""

    class Typing(AbstractTemplate):
        key, prefer_literal = function, literal

        def generic(self, arguments: Any, keywords: Any) -> Any:
            returned = result(*arguments)
            return None if returned is None else returned(*arguments)

    infer_global(function, types.Function(Typing))


def compile_as(
    function: Any, result: Callable[..., Any], emit: Callable[..., Any], literal: bool = False
) -> None:
    """Compile calls of a Python function as `emit`. If `literal`, constants keep their values."""
    _declare(function, result, literal)
    lower_builtin(function, types.VarArg(types.Any))(emit)


def lanewise(function: Any, emit: Callable[..., ir.Value], mask: bool = False) -> None:
    """Compile `function` on vectors as `emit(builder, *vectors)`. `mask` means it is boolean."""

    def common(arguments: Any) -> VectorType | None:
        vectors = [each for each in arguments if isinstance(each, VectorType)]
        return max(vectors, key=lambda each: each.dtype != types.boolean, default=None)

    def result(*arguments: Any) -> VectorType | None:
        lanes = common(arguments)
        return VectorType(types.boolean, lanes.width) if lanes and mask else lanes

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        lanes: Any = common(signature.args)
        vectors = [
            value
            if isinstance(given, VectorType)
            else _splat(builder, context.cast(builder, value, given, lanes.dtype), lanes.width)
            for value, given in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    _declare(function, result)
    lower_builtin(function, VectorType, types.VarArg(types.Any))(lower)
    lower_builtin(function, types.Number, VectorType)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        lanewise(
            getattr(operator, _prefix + _name),
            lambda b, x, y, instruction=_instruction: getattr(b, instruction)(x, y, flags=FUSE),
        )
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    lanewise(getattr(operator, _name), lambda b, x, y, s=_symbol: b.fcmp_ordered(s, x, y), True)
lanewise(operator.and_, ir.IRBuilder.and_)
lanewise(operator.or_, ir.IRBuilder.or_)
lanewise(operator.neg, ir.IRBuilder.fneg)
lanewise(abs, lambda builder, x: call(builder, "fabs", x))


def larger(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


lanewise(where, ir.IRBuilder.select)
lanewise(maximum, larger)
lanewise(minimum, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


def _full(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    like, number = signature.args
    return _splat(builder, context.cast(builder, values[1], number, like.dtype), like.width)


def _total(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """Emit the sum of a vector's lanes, added in a fixed order."""
    result = values[0]
    while (width := result.type.count) > 1:
        # Fold whole registers onto the first, so that each product fuses with its addition.
        part = 8 if width > 8 and width % 8 == 0 else width // 2 if width % 2 == 0 else 1
        parts = [_pick(builder, result, range(at, at + part)) for at in range(0, width, part)]
        result = parts[0]
        for each in parts[1:]:
            result = builder.fadd(result, each, flags=FUSE)
    return builder.extract_element(result, INT(0))


compile_as(full, lambda like, number: like, _full)
compile_as(total, lambda vector: vector.dtype, _total)
