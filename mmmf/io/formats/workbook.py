"""Excel workbooks, through openpyxl."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import pandas as pd

from mmmf.data.cells import listed, shown, word
from mmmf.errors import InputError
from mmmf.io.formats.files import File, check_cells, failing_as, require
from mmmf.io.formats.grid import from_grid
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.keywords import Options

_STALE = re.compile(rb'fullCalcOnLoad="(1|true)"|</f></c>')


def require_openpyxl() -> ModuleType:
    return require("openpyxl", "excel", "Workbooks")


def read(file: File, options: Options) -> Sheet:
    """The sheet that `options` names, or else the largest visible one."""
    with _opened(file, calculated=False) as book:
        sheets = book.worksheets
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
        what = f"the table is in the sheet {shown(title)}"
        guesses.append(Guess(what, "that is the largest", filled, "`sheet=` names another."))
    _calculate(file, title, grids[title])
    width = max(map(len, grids[title]), default=0)
    columns = [
        pd.Series([row[column] if column < len(row) else "" for row in grids[title]], dtype=object)
        for column in range(width)
    ]
    return from_grid(file.name, columns, options, lambda row: f"row {row + 1}", guesses)


@contextmanager
def _opened(file: File, calculated: bool) -> Iterator[Any]:
    """The workbook with its formulas, or with the values that they had when it was saved."""
    openpyxl = require_openpyxl()
    complaint = f"Cannot read {file.name} as an .xlsx workbook (save other kinds as .xlsx or CSV)"
    with failing_as(complaint), file.open() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        yield openpyxl.load_workbook(stream, read_only=True, data_only=calculated)


def _calculate(file: File, title: str, rows: list[list]) -> None:
    """Put each formula's saved value in its place. Libraries that write formulas save none."""
    if not any(_may_be_formula(cell) for row in rows for cell in row):
        return
    with _opened(file, calculated=True) as book:
        sheet, is_stale = book[title], _awaits_calculation(file)
        sheet.reset_dimensions()
        for row, cells in zip(rows, sheet.iter_rows(), strict=False):
            for column, (own, cell) in enumerate(zip(row, cells, strict=False)):
                if not _may_be_formula(own):
                    continue
                is_absent = cell.value is None and cell.data_type == "n"
                if is_absent or (is_stale and cell.value in (None, 0)):
                    raise InputError(
                        f"{file.name}, cell {cell.coordinate}: its formula was never calculated."
                        " Open the workbook in a spreadsheet program, and save it."
                    )
                row[column] = "" if cell.value is None else cell.value


def _may_be_formula(cell: Any) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")  # over a range


def _awaits_calculation(file: File) -> bool:
    """Whether a formula's 0 or empty text may be a stand-in, as XlsxWriter and openxlsx leave."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        names = [name for name in archive.namelist() if name.startswith("xl/work")]
        return any(_STALE.search(archive.read(name)) for name in names)


def _rows(name: str, sheet: Any) -> list[list]:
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
