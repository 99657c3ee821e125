"""Vectors from arrays, and back. Nothing here checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mmmf.compute.simd.vectors import VectorType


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
    return VectorType(array.dtype, width.literal_value)(array, index, width), _load


@intrinsic
def load_like(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """`load`, as wide as another vector."""
    return VectorType(array.dtype, like.width)(array, index, like), _load


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector to consecutive elements from `array[index]` on."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return (types.void(array, index, vector), emit) if array.dtype == vector.dtype else None
