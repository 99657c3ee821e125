"""A folder of files with the same columns, as Spark and Dask write them, read as one table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, listed
from mmmf.errors import InputError
from mmmf.io.formats.parquet import indexed_alike
from mmmf.io.formats.sheet import MAX_ROWS, Sheet


@dataclass(kw_only=True)
class _Stack(Sheet):
    sheets: list[Sheet]
    constants: list[dict[str, str]]  # for each file, the columns in its path: year=2024/

    def __len__(self) -> int:
        return sum(map(len, self.sheets))

    @property
    def files(self) -> list[Sheet]:
        return self.sheets

    def parts(self, column: int) -> Iterator[pd.Series]:
        name = self.names[column]
        for sheet, constants in zip(self.sheets, self.constants, strict=True):
            if name in constants:
                yield _constant(constants[name], len(sheet))
            else:
                in_place = sheet.names == self.sheets[0].names
                yield from sheet.parts(column if in_place else sheet.names.index(name))

    def where(self, row: int, column: int | None = None) -> str:
        for sheet in self.sheets:
            if row < len(sheet):
                break
            row -= len(sheet)
        return sheet.where(row)


def data_files(folder: str | Path) -> list[Path]:
    """The files under a folder, in order, without markers such as _SUCCESS and notes."""
    folder = Path(folder)
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        and path.stem.upper() not in ("README", "LICENSE")
        and path.stat().st_size
    )
    if not files:
        raise InputError(f"The folder {folder} holds no files to read.")
    return files


def read(folder: Path, open_sheet: Callable[[Path], Sheet]) -> Sheet:
    opened = {path: open_sheet(path) for path in data_files(folder)}
    files = [path for path, sheet in opened.items() if len(sheet)] or list(opened)
    sheets = indexed_alike([opened[path] for path in files])
    constants = [_partition(path.relative_to(folder), opened[path]) for path in files]
    first = sheets[0]
    names = [*first.names, *constants[0]]
    for sheet, own in zip(sheets, constants, strict=True):
        if sorted(map(str, [*sheet.names, *own])) != sorted(map(str, names)):
            raise InputError(
                f"The files in {folder} differ: {first.source} has the columns {listed(names)},"
                f" but {sheet.source} has {listed([*sheet.names, *own])}. Name one file instead."
            )
    if sum(map(len, sheets)) > MAX_ROWS:
        raise InputError(f"{folder} has more than {MAX_ROWS:,} rows, the most that mmmf reads.")
    notes = dict.fromkeys(note for sheet in sheets for note in sheet.notes)
    head = len(first.columns[0]) if first.columns else 0
    return _Stack(
        source=str(folder),
        names=names,
        columns=[*first.columns, *(_constant(value, head) for value in constants[0].values())],
        has_header=first.has_header,
        is_text=any(sheet.is_text for sheet in sheets),
        notes=[f"read {counted(len(opened), 'file')}", *notes],
        sheets=sheets,
        constants=constants,
    )


def _partition(path: Path, sheet: Sheet) -> dict[str, str]:
    pairs = [part.split("=", 1) for part in path.parent.parts if "=" in part]
    return {
        name: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
        if name not in sheet.names
    }


def _constant(value: str, length: int) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(np.zeros(length, np.int8), [value]))
