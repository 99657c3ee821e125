"""Excel workbooks, through openpyxl."""

import warnings
from types import ModuleType
from typing import Any

import pandas as pd

from mmmf.data.cells import listed, shown, word
from mmmf.errors import InputError
from mmmf.io.formats.files import File, check_cells, failing_as, require
from mmmf.io.formats.grid import from_grid
from mmmf.io.formats.sheet import Sheet
from mmmf.io.options import Options


def require_openpyxl() -> ModuleType:
    return require("openpyxl", "excel", "Workbooks")


def read(file: File, options: Options) -> Sheet:
    """The sheet that `options` names, or else the largest visible one."""
    openpyxl = require_openpyxl()
    complaint = f"Cannot read {file.name} as an .xlsx workbook (save other kinds as .xlsx or CSV)"
    with failing_as(complaint), file.open() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        if options.sheet is None:
            chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        else:
            chosen = [sheet for sheet in sheets if word(sheet.title) == word(options.sheet)]
        if not chosen:
            raise InputError(
                f"{file.name} has no such sheet. Give --sheet one of"
                f" {listed(sheet.title for sheet in sheets)}."
            )
        grids = {sheet.title: _rows(file.name, sheet) for sheet in chosen}

    title = max(grids, key=lambda title: sum(map(len, grids[title])))
    notes = []
    if sum(map(any, grids.values())) > 1:
        notes.append(f"read {shown(title)}, the largest sheet (--sheet chooses)")
    width = max(map(len, grids[title]), default=0)
    columns = [
        pd.Series([row[column] if column < len(row) else "" for row in grids[title]], dtype=object)
        for column in range(width)
    ]
    return from_grid(file.name, columns, options, lambda row: f"row {row + 1}", notes)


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
