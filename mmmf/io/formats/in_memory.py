"""Frames, arrays, sparse matrices and lists of rows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mmmf.data.ids import spelling
from mmmf.io.formats.files import failing_as
from mmmf.io.formats.sheet import Sheet

_BINARY = re.compile(r"\w*binary\w*(\[\d+\])?|extension<arrow.uuid>")  # Arrow's types for bytes


@dataclass(kw_only=True)
class _Frame(Sheet):
    """A pandas frame or an array. A meaningful index comes first among the columns."""

    frame: pd.DataFrame
    is_array: bool

    def rebuild(self, columns: list[pd.Series]) -> Any:
        cells = columns[len(columns) - self.frame.shape[1] :]
        table = pd.DataFrame(dict(enumerate(column.array for column in cells)), self.frame.index)
        return table.to_numpy() if self.is_array else table.set_axis(self.frame.columns, axis=1)


def read(source: Any) -> Sheet:
    """Return a `Sheet` for a frame, an array, a sparse matrix, an Arrow table or a list."""
    with failing_as(f"Cannot read this {type(source).__name__} as a table"):
        if hasattr(source, "tocoo") and not isinstance(source, pd.DataFrame | pd.Series):
            entries = source.tocoo()  # keeps stored zeros, and does not sum repeats
            columns = {"user": entries.row, "item": entries.col, "rating": entries.data}
            return _from_pandas(pd.DataFrame(columns, copy=False), "the matrix")
        if isinstance(source, pd.Series):
            return _from_pandas(source.to_frame(source.name or "rating"), "the series")
        if isinstance(source, pd.DataFrame | Mapping):
            return _from_pandas(pd.DataFrame(source), "the frame")
        if isinstance(source, np.ndarray):
            if source.ndim != 2 and not source.dtype.names:
                raise ValueError(f"it needs rows and columns, but its shape is {source.shape}")
            return _from_pandas(pd.DataFrame(source, copy=False), "the array", is_array=True)
        if hasattr(source, "__dask_graph__"):
            raise TypeError("only MMMF.fit takes a Dask DataFrame, so call its compute() first")
        if hasattr(source, "__arrow_c_stream__"):  # Polars, Arrow, DuckDB
            table = pa.table(source)
            series = [from_arrow(column) for column in table.columns]
            return Sheet(source="the frame", names=table.column_names, columns=series)
        if isinstance(source, Iterable) and not isinstance(source, bytes):
            return _from_rows(list(source))
        raise TypeError("pass a path, a data frame, a sparse matrix, an array or a list of rows")


def from_arrow(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    """Convert an Arrow column to pandas, without copying text or rounding nullable integers."""
    column.validate(full=True)  # Parquet's reader does not check that text is UTF-8
    kind = column.type
    if _BINARY.fullmatch(str(kind.value_type if pa.types.is_dictionary(kind) else kind)):
        return _from_binary(column)
    if pa.types.is_dictionary(kind):
        if pa.types.is_string_view(kind.value_type):
            kind = pa.dictionary(pa.int32(), pa.large_string(), kind.ordered)
        return column.cast(kind).to_pandas()
    if pa.types.is_string_view(kind):
        column, kind = column.cast(pa.large_string()), pa.large_string()
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    if is_text or (pa.types.is_integer(kind) and column.null_count):
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    if pa.types.is_float16(kind):  # which pandas cannot index
        return column.cast(pa.float32()).to_pandas()
    try:
        return column.to_pandas()
    except (ValueError, OverflowError):  # a nanosecond or a year that Python's times cannot hold
        return from_arrow(column.cast(pa.large_string()))


def _from_binary(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    """Decode a column of bytes, which is how Impala and older Spark store text."""
    codes, values = pd.factorize(pd.Series(column.to_pylist(), dtype=object))
    texts = pa.array(map(spelling, values), pa.large_string())
    return from_arrow(texts.take(pa.array(codes, mask=codes < 0)))


def _from_rows(rows: list) -> Sheet:
    """Return a list of rows as a `Sheet`. Plain tuples are taken as (user, item, rating, time)."""
    frame = pd.DataFrame(rows)
    if rows and type(rows[0]) is tuple and frame.shape[1] in (3, 4):
        frame.columns = ["user", "item", "rating", "time"][: frame.shape[1]]
    return _from_pandas(frame, "the list")


def _from_pandas(frame: pd.DataFrame, source: str, is_array: bool = False) -> Sheet:
    """Return a frame as a `Sheet`. Its index becomes columns, unless it is 0, 1, 2..."""
    names, columns = list(frame.columns), [column for _, column in frame.items()]
    has_header = names != list(range(len(names)))
    index = frame.index
    is_named = any(name is not None for name in index.names)
    is_numbered = not is_named and index.equals(pd.RangeIndex(len(index)))
    if not is_numbered:
        names = ["" if name is None else name for name in index.names] + names
        columns = [pd.Series(index.get_level_values(n)) for n in range(index.nlevels)] + columns
    return _Frame(
        source=source,
        names=names,
        columns=columns,
        has_header=has_header or is_named,
        is_numbered=is_numbered,
        frame=frame,
        is_array=is_array,
    )
