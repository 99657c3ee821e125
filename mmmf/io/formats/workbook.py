"""Excel workbooks, through openpyxl."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from types import ModuleType
from typing import Any

import pandas as pd

from mmmf.data.cells import listed, quote, word
from mmmf.errors import InputError
from mmmf.io.formats.codebook import Codebook
from mmmf.io.formats.files import File, check_cells, failing_as, require
from mmmf.io.formats.grid import from_grid
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.keywords import Options

_STALE = re.compile(rb'fullCalcOnLoad="(1|true)"|</f></c>')


@dataclass(frozen=True, slots=True)
class Formatted:
    """A cell that is more than its value: a date, a number with a display format, or an error."""

    value: Any
    stored: Any  # for a date, the number that the workbook holds
    number_format: str
    is_error: bool


@dataclass(kw_only=True)
class _Workbook(Sheet):
    """One worksheet. Its cells' display formats are read only if it is to be written back."""

    file: File
    last_row: int

    def stored(self, column: int) -> pd.Series:
        return self._stored[column]

    @cached_property
    def _stored(self) -> list[pd.Series]:
        """The columns with their display formats, read again because only writing needs them."""
        columns = [[None if cell == "" else cell for cell in values] for values in self.columns]
        with _opened(self.file, calculated=True) as book:
            book._date_formats = set()  # so that dates stay numbers, and are not rounded
            sheet = book[self.codebook.title]
            sheet.reset_dimensions()
            rows = islice(sheet.iter_rows(), self.last_row - len(self), self.last_row)
            for row, cells in enumerate(rows):
                for values, cell in zip(columns, cells, strict=False):
                    if values[row] is None or cell.data_type in ("s", "b"):
                        continue
                    is_error = cell.data_type == "e"
                    if is_error or cell.number_format != "General":
                        # openpyxl reads a number that no date has as #VALUE!.
                        value = cell.value if isinstance(values[row], str) else values[row]
                        values[row] = Formatted(value, cell.value, cell.number_format, is_error)
        return [pd.Series(values, dtype=object) for values in columns]


def require_openpyxl() -> ModuleType:
    return require("openpyxl", "excel", "Workbooks")


def read(file: File, options: Options) -> Sheet:
    """Read the worksheet that `options` names, or else the largest visible one."""
    with _opened(file, calculated=False) as book:
        sheets, epoch = book.worksheets, book.epoch
        if options.sheet is None:
            chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        else:
            chosen = [sheet for sheet in sheets if word(sheet.title) == word(options.sheet)]
        if not chosen:
            raise InputError(
                f"{file.name} has no such sheet. Give `sheet=` one of"
                f" {listed(sheet.title for sheet in sheets)}."
            )
        grids = {sheet.title: _rows(file.name, sheet) for sheet in chosen}

    title = max(grids, key=lambda title: sum(map(len, grids[title])))
    guesses = []
    if len(filled := [title for title in grids if any(grids[title])]) > 1:
        what = f"the table is in the sheet {quote(title)}"
        guesses.append(Guess(what, "that is the largest", filled, "`sheet=` names another."))
    unwritten = [f"the sheet {quote(sheet.title)}" for sheet in sheets if sheet.title != title]
    if any(_may_be_formula(cell) for row in grids[title] for cell in row):
        _calculate(file, title, grids[title])
        unwritten.append("formulas, whose values take their place")
    width = max(map(len, grids[title]), default=0)
    columns = [
        pd.Series([row[column] if column < len(row) else "" for row in grids[title]], dtype=object)
        for column in range(width)
    ]
    table = from_grid(file.name, columns, options, lambda row: f"row {row + 1}", guesses)
    table.codebook = Codebook(program="Excel", title=title, epoch=epoch, unwritten=tuple(unwritten))
    return _Workbook(**vars(table), file=file, last_row=len(grids[title]))


@contextmanager
def _opened(file: File, calculated: bool) -> Iterator[Any]:
    """Open the workbook with its formulas or, if `calculated`, with their saved values."""
    openpyxl = require_openpyxl()
    complaint = f"Cannot read {file.name} as an .xlsx workbook (save other kinds as .xlsx or CSV)"
    with failing_as(complaint), file.open() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        yield openpyxl.load_workbook(stream, read_only=True, data_only=calculated)


def _calculate(file: File, title: str, rows: list[list]) -> None:
    """Replace each formula in `rows` with its saved value. Raise InputError if it has none."""
    with _opened(file, calculated=True) as book:
        sheet, is_stale = book[title], _awaits_calculation(file)
        sheet.reset_dimensions()
        for row, cells in zip(rows, sheet.iter_rows(), strict=False):
            for column, (written, cell) in enumerate(zip(row, cells, strict=False)):
                if not _may_be_formula(written):
                    continue
                is_absent = cell.value is None and cell.data_type == "n"
                if is_absent or (is_stale and cell.value in (None, 0)):
                    raise InputError(
                        f"{file.name}, cell {cell.coordinate}: its formula was never calculated."
                        " Open the workbook in a spreadsheet program, and save it."
                    )
                row[column] = "" if cell.value is None else cell.value


def _may_be_formula(cell: Any) -> bool:
    """Return whether a cell is text that starts with "=", or an array formula."""
    return cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")  # over a range


def _awaits_calculation(file: File) -> bool:
    """Return whether a formula's saved 0 may be a placeholder, as XlsxWriter's are."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        names = [name for name in archive.namelist() if name.startswith("xl/work")]
        return any(_STALE.search(archive.read(name)) for name in names)


def _rows(name: str, sheet: Any) -> list[list]:
    """Return a worksheet's rows, with "" for blanks and without trailing blank cells."""
    sheet.reset_dimensions()  # many programs write them wrongly
    rows, width = [], 0
    for cells in sheet.iter_rows(values_only=True):
        row = ["" if cell is None else cell for cell in cells]
        while row and row[-1] == "":
            row.pop()
        rows.append(row)
        width = max(width, len(row), 1)
        check_cells(name, len(rows), width)
    while rows and not rows[-1]:
        rows.pop()
    return rows
