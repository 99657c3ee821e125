"""Writing Parquet. A table that was read from Parquet keeps its types and its metadata."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mmmf.errors import warn_about
from mmmf.io.writing.cells import (
    as_arrow,
    as_text,
    codebook_of,
    is_text,
    plain,
    without_dictionary,
)


def write(frames: Iterator[pd.DataFrame], path: Path) -> None:
    """Write the frames as one Parquet file, in the types of the first frame that has rows."""
    from pyarrow.parquet import ParquetWriter

    tables = map(_as_table, map(plain, frames))
    first = next(tables, pa.table({}))
    while not len(first) and (following := next(tables, None)) is not None:
        first = following  # an empty block does not know its types
    with ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _as_table(frame: pd.DataFrame) -> pa.Table:
    """Convert a frame to Arrow, in its original types if it was read from Parquet."""
    names, source = list(map(str, frame.columns)), codebook_of(frame).schema
    columns = [column for _, column in frame.items()]
    if source is None:
        arrays = [_typed(column, "codebook" in frame.attrs) for column in columns]
        mixed = (
            column.name
            for column, array in zip(columns, arrays, strict=True)
            if "codebook" in frame.attrs and is_text(array) and _has_other_types(column)
        )
        warn_about(mixed, "Columns that become text in Parquet, since their cells differ in type")
        return pa.table(arrays, names)
    types = dict(zip(source.names, source.types, strict=True))
    arrays = [_restored(as_arrow(column), types.get(column.name)) for column in columns]
    # The metadata describes the columns, as pandas' does, so it goes only with the same ones.
    is_same = names == source.names and [array.type for array in arrays] == source.types
    return pa.table(arrays, schema=source) if is_same else pa.table(arrays, names)


def _typed(column: pd.Series, is_whole: bool) -> pa.Array:
    """Convert a column to an Arrow type that the table's other blocks will fit too.

    Unless the block `is_whole`, ids held as objects become text, as they may be in another block.
    So does a column of nulls, such as titles that were not found.
    """
    array = without_dictionary(as_arrow(column))
    are_ids = column.dtype == object and column.name in ("user", "item") and not is_whole
    return as_text(array) if are_ids or array.type == pa.null() else array


def _has_other_types(column: pd.Series) -> bool:
    """Return whether a column of objects holds anything besides text."""
    return column.dtype == object and pd.api.types.infer_dtype(column) not in ("string", "empty")


def _restored(array: pa.Array, kind: pa.DataType | None) -> pa.Array:
    """Cast a column back to its source file's type, unless that would change a filled cell."""
    if kind is not None and array.type != kind:
        with suppress(pa.ArrowException):
            if (restored := array.cast(kind)).cast(array.type).equals(array):
                return restored
    return array
