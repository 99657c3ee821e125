"""A table's cells in the three forms that writers need: plain values, Arrow arrays and text."""

import json
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mmmf.data.ids import spelling
from mmmf.io.formats.codebook import Codebook
from mmmf.io.formats.dates import decoded
from mmmf.io.formats.workbook import Formatted

_NUMBERS = {int, float, np.int64, np.float64}
_SPELLED_BY_ARROW = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_boolean,
    pa.types.is_date,
    pa.types.is_time,
    pa.types.is_timestamp,
    pa.types.is_null,
)


def codebook_of(frame: pd.DataFrame) -> Codebook:
    """Return the codebook that came with a frame from its file, or an empty one."""
    return frame.attrs.get("codebook", Codebook())


def top_rows(frame: pd.DataFrame) -> list[list]:
    """Return the rows above the data: the source file's titles and header, or the names."""
    top = frame.attrs.get("top")
    return [list(frame.columns)] if top is None else top


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with the values that its stored cells stand for, such as dates."""
    codebook = codebook_of(frame)
    if codebook.program not in ("SPSS", "Stata", "Excel"):
        return frame
    columns = (plain_column(column, codebook) for _, column in frame.items())
    values = pd.DataFrame(dict(enumerate(columns))).set_axis(frame.columns, axis=1)
    values.attrs = frame.attrs
    return values


def plain_column(column: pd.Series, codebook: Codebook) -> pd.Series:
    """Return one column with the values that its stored cells stand for."""
    if codebook.program == "Excel" and column.dtype == object:
        values = [cell.value if isinstance(cell, Formatted) else cell for cell in column]
        return pd.Series(values, column.index, object, column.name)
    variable = codebook.get(column.name)
    return decoded(column, variable) if variable and codebook.program else column


def as_arrow(column: pd.Series) -> pa.Array:
    """Return a column in one of Arrow's types, or as text if no one type holds all its cells."""
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        if column.dtype != object or _has_one_type(column):
            array = pa.array(column, from_pandas=True)
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    cells = zip(column.tolist(), column.isna(), strict=True)
    return pa.array([None if is_null else spelled(cell) for cell, is_null in cells], pa.string())


def _has_one_type(column: pd.Series) -> bool:
    """Return whether the cells are all of one type, or all numbers.

    Otherwise Arrow would take a number among dates for a date, and cut a timestamp to its day.
    """
    if pd.api.types.infer_dtype(column) in ("string", "integer"):
        return True
    types = set(map(type, column.dropna()))
    return len(types) <= 1 or types <= _NUMBERS


def without_dictionary(array: pa.Array) -> pa.Array:
    """Return a dictionary-encoded Arrow array decoded, and any other as it is."""
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def is_text(array: pa.Array) -> bool:
    return array.type in (pa.string(), pa.large_string(), pa.string_view())


def as_text(array: pa.Array) -> pa.Array:
    """Return each cell as text from which its value can be read back. A null stays null."""
    array = without_dictionary(array)
    if not (is_text(array) or any(is_type(array.type) for is_type in _SPELLED_BY_ARROW)):
        return pa.array([None if c is None else spelled(c) for c in array.to_pylist()], pa.string())
    # These casts fail if they would lose anything. They avoid 1.2e+10 and 12:00:00.000000.
    with suppress(pa.ArrowInvalid):
        if pa.types.is_float64(array.type):
            array = array.cast(pa.int64())
        elif pa.types.is_timestamp(array.type):
            array = array.cast(pa.timestamp("s", array.type.tz))
        elif pa.types.is_time(array.type):
            array = array.cast(pa.time32("s"))
    return array.cast(pa.string())


def spelled(cell: Any) -> str:
    """Return one cell as text. A duration is hours, minutes and seconds, as in 25:00:00."""
    if isinstance(cell, timedelta):
        minutes, rest = divmod(abs(cell), timedelta(minutes=1))
        nanoseconds = 1000 * rest.microseconds + getattr(rest, "nanoseconds", 0)
        fraction = f".{nanoseconds:09}".rstrip("0").rstrip(".")
        sign = "-" * (cell < timedelta(0))
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    if isinstance(cell, bytes):
        return spelling(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=spelled, ensure_ascii=False)
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell).encode(errors="backslashreplace").decode()
