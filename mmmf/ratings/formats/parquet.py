"""Parquet, read a column and a batch at a time: a large file is never in memory as it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import pyarrow.parquet as pq

from mmmf.errors import InputError
from mmmf.ratings.coding import BLOCK
from mmmf.ratings.formats.files import File, failing_as
from mmmf.ratings.formats.memory import from_arrow
from mmmf.ratings.options import Options
from mmmf.ratings.sheet import MAX_ROWS, Sheet


@dataclass(kw_only=True)
class _Parquet(Sheet):
    file: File
    length: int

    def __len__(self) -> int:
        return self.length

    def parts(self, column: int) -> Iterator[pd.Series]:
        if len(self.columns[column]) == self.length:
            yield self.columns[column]
            return
        with failing_as(f"Cannot read {self.source} as Parquet"), self.file.open() as stream:
            reader = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
            rows = 0
            for batch in reader.iter_batches(BLOCK, columns=[self.names[column]]):
                if (rows := rows + len(batch)) > self.length:
                    break
                yield from_arrow(batch.column(0))
            if rows != self.length:
                raise ValueError("its rows are not as many as it says")


def read(file: File, options: Options) -> Sheet:
    with failing_as(f"Cannot read {file.name} as Parquet"), file.open() as stream:
        reader = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
        length, schema = reader.metadata.num_rows, reader.schema_arrow
        if length > MAX_ROWS:
            raise InputError(f"{file.name} has {length:,} rows; mmmf reads up to {MAX_ROWS:,}.")
        head = next(reader.iter_batches(1000), schema.empty_table())
        return _Parquet(
            source=file.name,
            names=schema.names,
            columns=[from_arrow(column) for column in head.columns],
            row_name=lambda row: f"row {row + 1}",
            file=file,
            length=length,
        )
