"""Read JSON, JSON Lines and MatrixMarket files."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mmmf.errors import InputError
from mmmf.io.formats.files import File, check_cells, failing_as
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer.names import count_roles
from mmmf.io.keywords import Options

_VALUE = re.compile(r"[^ \t\r\n,]")  # the first character of the next JSON value


def read_json(file: File, options: Options) -> Sheet:
    """Read a sequence of JSON objects, or one JSON value that holds all the rows."""
    data, guesses = file.utf8(options.encoding)
    values = dict(_values(file.name, data.decode()))
    starts, records = list(values), list(values.values())
    with failing_as(f"Cannot read {file.name}"):  # which may be nested too deeply
        inner = _rows_in(records[0]) if len(records) == 1 else None
    records = records if inner is None else inner

    def row_name(row: int) -> str:
        if inner is not None:
            return f"object {row + 1}"
        return f"line {data.decode().count(chr(10), 0, starts[row]) + 1}"

    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f"{file.name}, {row_name(row)}: not a JSON object.")
    names = list(dict.fromkeys(name for record in records for name in record))
    check_cells(file.name, len(records), len(names))
    return Sheet(
        source=file.name,
        names=[_cell(name) for name in names],
        # As objects, since one null would turn a column of long integers into floats.
        columns=[
            pd.Series([_cell(record.get(name)) for record in records], dtype=object)
            for name in names
        ],
        row_name=row_name,
        guesses=guesses,
    )


def _values(name: str, text: str) -> Iterator[tuple[int, Any]]:
    """Yield the starting position and the value of each JSON value in the text."""
    decode, end = json.JSONDecoder().raw_decode, 0
    while found := _VALUE.search(text, end):
        try:
            value, end = decode(text, found.start())
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(f"{name}, line {line}: not a whole JSON object ({error}).") from error
        yield found.start(), value


def _rows_in(value: Any) -> list | None:
    """Return the rows in an array, a wrapped array, nested objects or a pandas frame, or None."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    match value:
        case {"columns": list(names), "data": [list(), *_] as rows}:
            return [
                dict(zip(map(str, names), row, strict=False)) if isinstance(row, list) else row
                for row in rows
            ]
    if count_roles(value) < 2:
        arrays = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return arrays[0] if len(arrays) == 1 else _nested_rows(value)
    if all(isinstance(column, dict | list) for column in value.values()):
        columns = {n: c if isinstance(c, dict) else dict(enumerate(c)) for n, c in value.items()}
        labels = dict.fromkeys(label for column in columns.values() for label in column)
        check_cells("The JSON object", len(labels), len(columns))
        return [{name: column.get(label) for name, column in columns.items()} for label in labels]
    return None


def _nested_rows(value: dict) -> list | None:
    """Return the rows of a JSON object whose values are all objects, or None for any other.

    Each inner object is either one row, or all the ratings of one user or item.
    """
    if not value or not all(isinstance(inner, dict) for inner in value.values()):
        return None
    first = next(iter(value.values()))
    if len(value) == 1 and (rows := _rows_in(first)):  # {"data": {"ratings": [...]}}
        return rows
    if count_roles(first) >= 2:
        return list(value.values())
    return [
        {"outer key": outer, "inner key": key, "value": cell}
        for outer, inner in value.items()
        for key, cell in inner.items()
    ]


def _cell(value: object) -> object:
    """Return a JSON value as a cell: lists and objects become their JSON text."""
    if isinstance(value, str) and not value.isascii():  # JSON can hold half of a character
        return value.encode(errors="backslashreplace").decode()
    return json.dumps(value) if isinstance(value, list | dict) else value


def read_matrix_market(file: File, options: Options) -> Sheet:
    """Read a MatrixMarket file. Rows are users and columns are items, numbered from 1."""
    import scipy.io
    import scipy.sparse

    data, _ = file.utf8(options.encoding)
    with failing_as(f"Cannot read {file.name} as MatrixMarket"):
        _, _, entries, _, field, _ = scipy.io.mminfo(io.BytesIO(data))
        if entries > len(data):
            raise ValueError(f"it is too short for the {entries:,} entries that it announces")
        if field in ("pattern", "complex"):
            raise ValueError(f"a {field} matrix holds no ratings")
        matrix = scipy.io.mmread(io.BytesIO(data + b"\n"), spmatrix=False)
    if scipy.sparse.issparse(matrix):
        users, items, ratings = matrix.row, matrix.col, matrix.data
    else:
        (users, items), ratings = np.indices(matrix.shape).reshape(2, -1), matrix.ravel()
    return Sheet(
        source=file.name,
        names=["user", "item", "rating"],
        columns=[pd.Series(users + 1), pd.Series(items + 1), pd.Series(ratings)],
        row_name=lambda row: f"entry {row + 1}",
    )
