"""Compile loads and stores of vectors. Nothing here checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from mmmf.compute.alignment import CACHE_LINE
from mmmf.compute.simd import LANES, load, load_like, prefetch, store, take
from mmmf.compute.simd.vectors import INT, VectorType, compile_as


def _address(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """Emit the unchecked address of `array[index]`. Axes that the index omits are at zero."""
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


def _take(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """Emit `take`, which gathers one column of a matrix at `LANES` rows."""
    matrix, rows = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:2], values, strict=False)
    )
    column = context.cast(builder, values[2], signature.args[2], types.intp)
    top, width = builder.gep(matrix.data, [column]), builder.extract_value(matrix.shape, 1)
    result = context.get_value_type(signature.return_type)(None)
    for lane in map(INT, range(LANES)):
        row = builder.zext(builder.load(builder.gep(rows.data, [lane])), width.type)
        number = builder.load(builder.gep(top, [builder.mul(row, width)]))
        result = builder.insert_element(result, number, lane)
    return result


def _store(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
    address = _address(context, builder, signature, values)
    builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)


def _prefetch(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
    """Emit a prefetch of each cache line that the matching `load` would read."""
    array, _, width = signature.args
    start = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [start.type, INT, INT, INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for byte in range(0, width.literal_value * array.dtype.bitwidth // 8, CACHE_LINE):
        # The three numbers mean: to be read, into the second-level cache, as data.
        builder.call(function, [builder.gep(start, [INT(byte)]), INT(0), INT(2), INT(1)])


compile_as(prefetch, lambda array, index, width: types.void, _prefetch, literal=True)
compile_as(
    load, lambda array, _, width: VectorType(array.dtype, width.literal_value), _load, literal=True
)
compile_as(load_like, lambda array, _, like: VectorType(array.dtype, like.width), _load)
compile_as(store, lambda array, _, x: types.void if array.dtype == x.dtype else None, _store)
compile_as(take, lambda matrix, rows, column: VectorType(matrix.dtype, LANES), _take)
