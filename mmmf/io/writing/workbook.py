"""Writing Excel workbooks, through openpyxl."""

import math
import re
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mmmf.data.cells import quote
from mmmf.errors import InputError, warn_about
from mmmf.io.formats.workbook import Formatted, require_openpyxl
from mmmf.io.infer import names
from mmmf.io.writing.cells import as_arrow, as_text, codebook_of, plain, spelled, top_rows
from mmmf.text import printable

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_576, 16_384, 32_767
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_INEXACT = "Columns with numbers or dates that a workbook can hold exactly only as text"
_UNPRINTABLE = "Columns with control characters, which are spelled out in a workbook"
_RETURNS = "Columns with carriage returns, which become line feeds in a workbook"


def check_shape(rows: int, columns: int) -> None:
    """Raise InputError if a table has more rows or columns than a worksheet holds."""
    if rows + 1 > _MOST_ROWS or columns > _MOST_COLUMNS:
        raise InputError(
            f"A workbook holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns:"
            " write .csv or .parquet instead."
        )


def write(blocks: Iterator[pd.DataFrame], path: Path) -> None:
    """Write the blocks as one worksheet, and warn of cells that Excel cannot hold exactly."""
    frames, rows = [], 0
    for block in blocks:  # gathered first, so that too large a table is refused at once
        frames.append(block)
        check_shape(rows := rows + len(block), block.shape[1])
    codebook = codebook_of(frames[0] if frames else pd.DataFrame())
    is_stored = codebook.program == "Excel"
    book = require_openpyxl().Workbook(write_only=True)
    book.epoch = codebook.epoch or book.epoch
    with closing(book.create_sheet(codebook.title if is_stored else "mmmf")) as sheet:
        cells = _Cells(sheet)
        for row in top_rows(frames[0]) if frames else ():
            sheet.append([cells.of(value, "the header", not is_stored) for value in row])
        for frame in frames:
            # Ids are text in mmmf's own tables. In a user's table they stay as they are.
            are_ids = [
                "codebook" not in frame.attrs and (name in ("user", "item") or names.is_id(name))
                for name in frame.columns
            ]
            labels = list(frame.columns)
            columns = [
                _values(column) for _, column in (frame if is_stored else plain(frame)).items()
            ]
            for values in zip(*columns, strict=True):
                sheet.append(list(map(cells.of, values, labels, are_ids)))
    book.save(path)
    for what, changed in cells.changed.items():
        warn_about(changed, what)


def _values(column: pd.Series) -> list:
    """Return a column's cells as Python objects, with None for a blank."""
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column.astype(object).where(column.notna(), None).tolist()
    array = as_arrow(column)
    try:  # Python's times have no nanoseconds, and its years end at 9999
        return (array.cast(pa.time64("us")) if pa.types.is_time(array.type) else array).to_pylist()
    except (ValueError, OverflowError):
        return as_text(array).to_pylist()


class _Cells:
    """Makes a sheet's cells, and records the columns in which a cell could not stay as it was."""

    def __init__(self, sheet: Any) -> None:
        self.sheet, self.new = sheet, require_openpyxl().cell.WriteOnlyCell
        self.changed: dict[str, dict] = {_INEXACT: {}, _UNPRINTABLE: {}, _RETURNS: {}}

    def of(self, value: Any, column: Any, as_text: bool = False) -> Any:
        """Return the openpyxl cell for a value in `column`.

        It is text if no other type is exact.
        """
        if isinstance(value, Formatted):
            cell = self.of(value.stored, column)
            cell = cell if hasattr(cell, "number_format") else self.new(self.sheet, cell)
            cell.number_format = value.number_format
            cell.data_type = "e" if value.is_error else cell.data_type
            return cell
        if value is None or value == "":
            return None
        if isinstance(value, int | float | Decimal | date | time | timedelta) and not as_text:
            if _is_exact(value):
                return self._number(value) if isinstance(value, float | Decimal) else value
            self.changed[_INEXACT][column] = True
        return self._text(value if isinstance(value, str) else spelled(value), column)

    def _number(self, value: float | Decimal) -> Any:
        """Return a number for openpyxl, in a form that keeps all its digits."""
        if float(f"{value:.16g}") == float(value):
            return float(value)
        cell = self.new(self.sheet, repr(float(value)))  # openpyxl would write only 16 digits
        cell.data_type = "n"
        return cell

    def _text(self, given: str, column: Any) -> Any:
        """Return a text cell that Excel will not run as a formula, without control characters."""
        text = _NOT_XML.sub(lambda found: printable(found[0]), given)
        if text != given:
            self.changed[_UNPRINTABLE][column] = True
        if "\r" in text:
            text, self.changed[_RETURNS][column] = re.sub("\r\n?", "\n", text), True
        if len(text) > _LONGEST_TEXT:
            raise InputError(
                f"A workbook's cell holds at most {_LONGEST_TEXT:,} characters, and {quote(text)}"
                " has more: write .csv or .parquet instead."
            )
        cell = self.new(self.sheet, text)
        cell.data_type, cell.number_format = "s", "@"  # or "=1+1" would be a formula
        return cell


def _is_exact(value: Any) -> bool:
    """Return whether a workbook can hold this number or time exactly.

    It holds 15 digits, dates from 1900 on, and times to the millisecond with no time zone.
    """
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < 1e15
    if isinstance(value, Decimal):
        return value == Decimal(f"{float(value):.15g}")
    if isinstance(value, timedelta):
        return not value % timedelta(milliseconds=1)
    if isinstance(value, datetime | time) and (
        value.tzinfo or value.microsecond % 1000 or getattr(value, "nanosecond", 0)
    ):
        return False
    return isinstance(value, time) or value.year >= 1900
