"""JSON Lines and MatrixMarket."""

import io
import json

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from mmmf.errors import InputError
from mmmf.io.formats.files import File, check_cells, failing_as
from mmmf.io.formats.sheet import Sheet
from mmmf.io.options import Options


def read_json(file: File, options: Options) -> Sheet:
    """An object on each line, or one array of objects."""
    data, notes = file.utf8(options.encoding)
    if data.lstrip().startswith(b"["):
        with failing_as(f"Cannot read {file.name} as JSON"):
            records, unit = dict(enumerate(json.loads(data), 1)), "object"
    else:
        records, unit, number = {}, "line", 0
        try:
            for number, line in enumerate(data.splitlines(), 1):
                if line.strip():
                    records[number] = json.loads(line.decode())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file.name}, line {number}: not a whole JSON object.") from error
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{file.name}, {unit} {number}: not a JSON object.")

    names = list(dict.fromkeys(name for record in records.values() for name in record))
    check_cells(file.name, len(records), len(names))
    numbers = list(records)
    return Sheet(
        source=file.name,
        names=[_cell(name) for name in names],
        # As objects, since one null would turn a column of long integers into floats.
        columns=[
            pd.Series([_cell(record.get(name)) for record in records.values()], dtype=object)
            for name in names
        ],
        row_name=lambda row: f"{unit} {numbers[row]}",
        notes=notes,
    )


def _cell(value: object) -> object:
    if isinstance(value, str) and not value.isascii():  # JSON can hold half of a character
        return value.encode(errors="backslashreplace").decode()
    return json.dumps(value) if isinstance(value, list | dict) else value


def read_matrix_market(file: File, options: Options) -> Sheet:
    """Rows are users and columns are items, numbered from 1 as in the file."""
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
