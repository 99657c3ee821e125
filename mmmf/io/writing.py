"""Writing a table in the format that its name asks for, with text kept as text."""

import math
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmmf.data.cells import counted, shown
from mmmf.data.coding import BLOCK
from mmmf.errors import InputError, MMMFWarning
from mmmf.io import formulas
from mmmf.io.atomic import atomic, writable
from mmmf.io.formats import labelled
from mmmf.io.formats.codebook import Codebook
from mmmf.io.formats.files import check_cells
from mmmf.io.formats.workbook import require_openpyxl
from mmmf.io.infer import names
from mmmf.text import printable

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".json", ".jsonl", ".ndjson", ".mtx", ".zip", ".xz")
_IDS = ("user", "item")
_WORKBOOK_SHAPE = 1_048_576, 16_384
_WORKBOOK_CELL = 32_767
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_table_path(path: str | os.PathLike[str]) -> None:
    """Refuse, before the work, a name that promises a format we cannot write."""
    suffix = writable(path).suffix.lower()
    inner = Path(Path(path).stem).suffix.lower() if suffix in _COMPRESSIONS else ""
    if suffix in _OTHER_FORMATS or inner in (
        *_OTHER_FORMATS,
        *_PARQUET,
        ".xlsx",
        *labelled.SUFFIXES,
    ):
        raise InputError(
            f"Cannot write {path}: choose .csv, .tsv, .csv.gz, .parquet, .xlsx, .sav or .dta."
        )
    if suffix in labelled.SUFFIXES:
        labelled.require_pyreadstat()
    if suffix == ".xlsx":
        require_openpyxl()


def write_table(
    table: pd.DataFrame | Iterable[pd.DataFrame],
    path: str | os.PathLike[str] | None = None,
    guard_formulas: bool = True,
) -> None:
    """Write a frame, or its blocks, in the format that the suffix names; by default as CSV.

    With no path, it goes to standard output. An earlier file stays whole until the new one is.
    """
    blocks = _blocks([table] if isinstance(table, pd.DataFrame) else table)
    if path is None:
        for text in _delimited(blocks, ",", guard_formulas):
            sys.stdout.write(text)
        return
    check_table_path(path)
    suffixes = ["", *Path(Path(path).name.lower()).suffixes]
    with atomic(path) as draft:
        if suffixes[-1] in _PARQUET:
            _write_parquet(blocks, draft)
        elif suffixes[-1] == ".xlsx":
            _write_workbook(blocks, draft)
        elif suffixes[-1] in labelled.SUFFIXES:
            _write_labelled(blocks, draft)
        else:
            separator = "\t" if ".tsv" in suffixes[-2:] else ","
            compression = _COMPRESSIONS.get(suffixes[-1])
            with draft.open("wb") as file, pa.output_stream(file, compression) as stream:
                for text in _delimited(blocks, separator, guard_formulas):
                    stream.write(text.encode())


def _blocks(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for frame in frames:
        for start in range(0, max(len(frame), 1), BLOCK):
            yield frame.iloc[start : start + BLOCK]


def _top(frame: pd.DataFrame) -> list[list]:
    """The rows above the data: the header, or what the file that was filled had there."""
    top = frame.attrs.get("top")
    return [list(frame.columns)] if top is None else top


def _arrow(column: pd.Series) -> pa.Array:
    """A column in Arrow's types; as text if it has no single type.

    Ids held as objects are of mixed types, even in a block that happens to hold only numbers.
    """
    with suppress(pa.ArrowException, OverflowError, TypeError):
        array = pa.array(column, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
        is_exotic = pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType)
        are_ids = column.name in _IDS and pa.types.is_integer(array.type)
        is_mixed = column.dtype == object and (are_ids or pa.types.is_floating(array.type))
        if not (is_exotic or is_mixed):
            return array
    cells = zip(column.tolist(), column.isna(), strict=True)
    return pa.array([None if is_null else str(cell) for cell, is_null in cells], pa.string())


def _delimited(blocks: Iterator[pd.DataFrame], separator: str, guard: bool) -> Iterator[str]:
    guarded = 0

    def as_cells(column: pd.Series) -> pa.Array:
        nonlocal guarded
        array = _arrow(column)
        text = array.cast(pa.string()).fill_null("")
        if array.type not in (pa.string(), pa.large_string()):
            return text
        if guard and (count := pc.sum(risky := formulas.needs_guard(text)).as_py()):
            text, guarded = formulas.guard(text, risky), guarded + count
        needs_quotes = pc.match_substring_regex(text, f'["\r\n{separator}]')
        if not pc.any(needs_quotes).as_py():
            return text
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        return pc.if_else(needs_quotes, quoted, text)

    for number, block in enumerate(blocks):
        if separator == "," and block.attrs.get("semicolons"):
            separator = ";"
        for row in _top(block) if number == 0 else ():
            texts = as_cells(pd.Series([str(cell) for cell in row], dtype=object))
            yield separator.join(texts.to_pylist()) + "\n"
        if len(block):
            cells = [as_cells(column) for _, column in block.items()]
            yield "\n".join(pc.binary_join_element_wise(*cells, separator).to_pylist()) + "\n"
    if guarded:
        warnings.warn(
            f"Put an apostrophe before {counted(guarded, 'cell')} that a spreadsheet would run as"
            " a formula. mmmf takes it off when it reads the file; `raw_text=True` leaves it out.",
            MMMFWarning,
            stacklevel=2,
        )


def _write_parquet(blocks: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    def as_table(block: pd.DataFrame) -> pa.Table:
        return pa.table([_arrow(own) for _, own in block.items()], list(map(str, block.columns)))

    tables = map(as_table, blocks)
    first = next(tables, pa.table({}))
    while not len(first) and (following := next(tables, None)) is not None:
        first = following  # an empty block does not know its types
    # Nor does a column of nulls, which in our tables is text: titles that were not found.
    schema = pa.schema(f.with_type(pa.string()) if f.type == pa.null() else f for f in first.schema)
    with ParquetWriter(path, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _write_workbook(blocks: Iterator[pd.DataFrame], path: Path) -> None:
    openpyxl = require_openpyxl()
    frames, rows = [], 1
    for block in blocks:  # gathered first, so that too large a table is refused at once
        frames.append(block)
        rows += len(block)
        if rows > _WORKBOOK_SHAPE[0] or block.shape[1] > _WORKBOOK_SHAPE[1]:
            raise InputError(
                "A workbook holds at most {:,} rows and {:,} columns:"
                " write .csv or .parquet instead.".format(*_WORKBOOK_SHAPE)
            )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("mmmf")

    def cell(value: Any, is_id: bool) -> Any:
        if value is None or value == "":
            return None
        is_exact = isinstance(value, float) and math.isfinite(value)
        is_exact |= isinstance(value, int) and abs(value) < 1e15
        if not is_id and (is_exact or (isinstance(value, datetime) and not value.tzinfo)):
            return value
        text = _NOT_XML.sub(lambda found: printable(found[0]), str(value))
        if len(text) > _WORKBOOK_CELL:
            raise InputError(
                f"A workbook's cell holds at most {_WORKBOOK_CELL:,} characters, and {shown(text)}"
                " has more: write .csv or .parquet instead."
            )
        written = openpyxl.cell.WriteOnlyCell(sheet, text)
        written.data_type, written.number_format = "s", "@"  # or "=1+1" would be a formula
        return written

    with closing(sheet):
        for number, frame in enumerate(frames):
            for row in _top(frame) if number == 0 else ():
                sheet.append([cell(value, True) for value in row])
            are_ids = [str(name) in _IDS or names.is_id(name) for name in frame.columns]
            for row in frame.astype(object).where(frame.notna(), None).itertuples(False, None):
                sheet.append([cell(*pair) for pair in zip(row, are_ids, strict=True)])
    book.save(path)


def _write_labelled(blocks: Iterator[pd.DataFrame], path: Path) -> None:
    frames, rows = [], 0
    for block in blocks:
        frames.append(block)
        check_cells("The table", rows := rows + len(block), block.shape[1])
    table = pd.concat(frames, ignore_index=True)
    # These formats have one header, and further rows of it would make every column text.
    table = table.iloc[frames[0].attrs.get("subheadings", 0) :]
    labelled.write(table, frames[0].attrs.get("codebook", Codebook()), path)
