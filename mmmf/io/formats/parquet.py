"""Parquet, read a column and a batch at a time: a large file is never in memory as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from mmmf.data.coding import BLOCK
from mmmf.errors import InputError
from mmmf.io.formats.codebook import Codebook
from mmmf.io.formats.files import File, failing_as
from mmmf.io.formats.in_memory import from_arrow
from mmmf.io.formats.sheet import MAX_ROWS, Sheet
from mmmf.io.keywords import Options

_UNNAMED_INDEX = "__index_level_0__"


@dataclass(kw_only=True)
class _Parquet(Sheet):
    """A Parquet file, of which `columns` holds only the first rows. `parts` reads the rest."""

    file: File
    length: int
    # pandas range indexes, stored only as metadata
    counted: dict[str, range] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.length

    def parts(self, column: int) -> Iterator[pd.Series]:
        if len(self.columns[column]) == self.length:
            yield self.columns[column]
            return
        if (name := self.names[column]) in self.counted:
            for start in range(0, self.length, BLOCK):
                yield pd.Series(self.counted[name][start : start + BLOCK], dtype="int64")
            return
        with _opened(self.file) as reader:
            rows = 0
            for batch in reader.iter_batches(BLOCK, columns=[name], use_threads=False):
                if (rows := rows + len(batch)) > self.length:
                    break
                yield from_arrow(batch.column(0))
            if rows != self.length:
                raise ValueError("its rows are not as many as it says")

    def stored(self, column: int) -> pd.Series:
        if (name := self.names[column]) in self.counted:
            return self.whole(column)
        with _opened(self.file) as reader:
            cells = reader.read([name], use_threads=False).column(0)
        # pandas cannot pick cells from these two in Arrow's memory. The writer restores their type.
        if pa.types.is_dictionary(cells.type) or pa.types.is_string_view(cells.type):
            return from_arrow(cells)
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))

    def with_index(self, name: str, labels: range) -> Self:
        """Return the sheet with one more column, which holds the range `labels`."""
        head = pd.Series(labels[: len(self.columns[0])], dtype="int64")
        names, columns = [*self.names, name], [*self.columns, head]
        return replace(self, names=names, columns=columns, counted={name: labels})


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    """Yield a reader of the Parquet file, and turn its errors into InputError."""
    from pyarrow.parquet import ParquetFile

    with failing_as(f"Cannot read {file.name} as Parquet"), file.open() as stream:
        # As nanoseconds, Spark's INT96 times would wrap around: 9999 would be read as 1816.
        yield ParquetFile(
            stream, pre_buffer=False, buffer_size=1 << 20, coerce_int96_timestamp_unit="us"
        )


def read(file: File, options: Options) -> Sheet:
    """Open a Parquet file as a `Sheet` that holds its first rows, and reads the rest lazily."""
    with _opened(file) as reader:
        length, schema = reader.metadata.num_rows, reader.schema_arrow
        if length > MAX_ROWS:
            raise InputError(f"{file.name} has {length:,} rows; mmmf reads up to {MAX_ROWS:,}.")
        head = next(reader.iter_batches(1000, use_threads=False), schema.empty_table())
        sheet = _Parquet(
            source=file.name,
            names=schema.names,
            columns=[from_arrow(column) for column in head.columns],
            row_name=lambda row: f"row {row + 1}",
            codebook=Codebook(program="Parquet", schema=schema),
            file=file,
            length=length,
        )
        # pandas stores an index of evenly spaced integers, which may be ids, as a mere description.
        for index in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index["name"] not in schema.names:
                labels = range(index["start"], index["stop"], index["step"])
                # Beside a first column of text, an unnamed one is the row numbers of a slice.
                may_be_ids = labels != range(length) and sheet.columns[0].dtype.kind not in "OU"
                if len(labels) == length and (index["name"] or may_be_ids):
                    return sheet.with_index(str(index["name"] or _UNNAMED_INDEX), labels)
        return sheet


def indexed_alike(sheets: list[Sheet]) -> list[Sheet]:
    """Add the index column to the parts of a frame that lack it, if any part has one.

    pandas leaves the index out of a part in which it is 0, 1, 2 and so on.
    """
    if not any(_UNNAMED_INDEX in sheet.names for sheet in sheets):
        return sheets
    return [
        sheet.with_index(_UNNAMED_INDEX, range(len(sheet)))
        if isinstance(sheet, _Parquet) and _UNNAMED_INDEX not in sheet.names
        else sheet
        for sheet in sheets
    ]
