"""A folder of files with the same columns, as Spark and Dask write them, read as one table."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, listed
from mmmf.errors import InputError
from mmmf.io.formats.codebook import Codebook
from mmmf.io.formats.dates import clock_of
from mmmf.io.formats.files import is_non_data
from mmmf.io.formats.parquet import indexed_alike
from mmmf.io.formats.sheet import MAX_ROWS, Sheet
from mmmf.places import Address, locate

# For each versioned table format: a path that marks it, and the call that reads its current rows.
_VERSIONED = {
    "a Delta Lake": (r"/_delta_log/", "deltalake.DeltaTable(path).to_pyarrow_table()"),
    "an Iceberg": (r"/metadata/.*\.metadata\.json", "PyIceberg's table.scan().to_arrow()"),
    "a Hudi": (r"/\.hoodie/", "the rows that Hudi's own reader gives"),
}


@dataclass(kw_only=True)
class _Stack(Sheet):
    """The sheets of a folder's files, one under another."""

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

    def as_written(self, column: int) -> pd.Series:
        return self._joined(column, "as_written") if self.codebook.program else self.whole(column)

    def stored(self, column: int) -> pd.Series:
        return self._joined(column, "stored" if self.codebook.program else "as_written")

    def _joined(self, column: int, form: str) -> pd.Series:
        """Concatenate a column over the files. `form` names the `Sheet` method that reads it."""
        name = self.names[column]
        if name in self.constants[0] or not any(s.codebook.program for s in self.sheets):
            return self.whole(column)
        parts = [getattr(sheet, form)(sheet.names.index(name)) for sheet in self.sheets]
        return pd.concat(parts, ignore_index=True)

    def where(self, row: int, column: int | None = None) -> str:
        for sheet in self.sheets:
            if row < len(sheet):
                break
            row -= len(sheet)
        return sheet.where(row)


def is_folder(place: Path | Address) -> bool:
    # Unlike a path's method, this one does not raise for text that is too long to be a name.
    return place.is_dir() if isinstance(place, Address) else os.path.isdir(place.expanduser())  # noqa: PTH112


def data_files(folder: str | Path) -> list[Path | Address]:
    """Return the files under a folder, sorted, without markers such as _SUCCESS or READMEs."""
    return list(_data_files(locate(folder)).values())


def _data_files(folder: Path | Address) -> dict[PurePath, Path | Address]:
    """Return the folder's data files by relative path. Raise InputError if there are none."""
    folder = folder if isinstance(folder, Address) else folder.expanduser()
    sizes = _sizes(folder)
    _refuse_versioned(folder, sizes)
    names = sorted(name for name, size in sizes.items() if size and not is_non_data(name))
    if not names:
        raise InputError(f"The folder {folder} holds no files to read.")
    return {name: folder.joinpath(name.as_posix()) for name in names}


def _sizes(folder: Path | Address) -> dict[PurePath, int]:
    """Return the size in bytes of every file under a folder, by its relative path."""
    if isinstance(folder, Address):
        return {PurePosixPath(name): size for name, size in folder.sizes().items()}
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder): path.stat().st_size for path in files}


def _refuse_versioned(folder: Path | Address, names: Iterable[PurePath]) -> None:
    """Raise InputError for a Delta Lake, Iceberg or Hudi table, whose files keep deleted rows."""
    paths = [f"/{name.as_posix()}" for name in names]
    # The folder may be one of a table's partitions, and the log above it.
    whole = str(folder) if isinstance(folder, Address) else folder.resolve().as_posix()
    root = re.sub(r"(?<!/)(/data)?(/[^/]*=[^/]*)*/?$", "", whole)
    for log in ("_delta_log", "metadata", ".hoodie") if root != whole.rstrip("/") else ():
        with suppress(InputError, OSError):  # we may not be allowed to look there
            paths += [f"/{log}/{name}" for name in _sizes(locate(f"{root}/{log}"))]
    for kind, (mark, call) in _VERSIONED.items():
        if any(re.search(mark, path) for path in paths):
            raise InputError(
                f"{folder} holds {kind} table, whose files include rows that were deleted or"
                f" changed. Export its current version as Parquet, or pass mmmf {call}."
            )


def read(folder: Path | Address, open_sheet: Callable[[Path | Address], Sheet]) -> Sheet:
    """Read a folder's files as one table. Raise InputError if their columns differ."""
    opened = {name: open_sheet(file) for name, file in _data_files(folder).items()}
    files = [name for name, sheet in opened.items() if len(sheet)] or list(opened)
    sheets = indexed_alike([opened[name] for name in files])
    constants = [_partition(name, opened[name]) for name in files]
    first = sheets[0]
    names = [*first.names, *constants[0]]
    for sheet, extra in zip(sheets, constants, strict=True):
        if sorted(map(str, [*sheet.names, *extra])) != sorted(map(str, names)):
            raise InputError(
                f"The files in {folder} differ: {first.source} has the columns {listed(names)},"
                f" but {sheet.source} has {listed([*sheet.names, *extra])}. Name one file instead."
            )
    if sum(map(len, sheets)) > MAX_ROWS:
        raise InputError(f"{folder} has more than {MAX_ROWS:,} rows, the most that mmmf reads.")
    notes = dict.fromkeys(note for sheet in sheets for note in sheet.notes)
    # Keep each guess once. It is weak if it was weak for any file.
    made = sorted((guess for sheet in sheets for guess in sheet.guesses), key=lambda g: g.is_weak)
    guesses = {guess.what: guess for guess in made}
    head = len(first.columns[0]) if first.columns else 0
    return _Stack(
        source=str(folder),
        names=names,
        columns=[*first.columns, *(_constant(value, head) for value in constants[0].values())],
        has_header=first.has_header,
        is_text=any(sheet.is_text for sheet in sheets),
        notes=[f"read {counted(len(opened), 'file')}", *notes],
        guesses=list(guesses.values()),
        codebook=_shared_codebook(sheets),
        sheets=sheets,
        constants=constants,
    )


def _shared_codebook(sheets: list[Sheet]) -> Codebook:
    """Return the first file's codebook, with no `program` unless all store their cells alike."""

    def storage(book: Codebook) -> tuple:
        codes = {
            name: (variable.missing, clock_of(variable.format)) for name, variable in book.items()
        }
        return book.program, book.epoch, codes

    first = sheets[0].codebook
    if all(storage(sheet.codebook) == storage(first) for sheet in sheets):
        return first
    shared = Codebook(unwritten=("missing codes, which differ between the files",) if first else ())
    shared.update(
        {name: variable._replace(format=None, missing=[]) for name, variable in first.items()}
    )
    return shared


def _partition(path: PurePath, sheet: Sheet) -> dict[str, str]:
    """Return the columns that a file's Hive-style path gives it, as in year=2024/."""
    pairs = [part.split("=", 1) for part in path.parent.parts if "=" in part]
    return {
        name: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
        if name not in sheet.names
    }


def _constant(value: str, length: int) -> pd.Series:
    """Return a categorical column that repeats one value."""
    return pd.Series(pd.Categorical.from_codes(np.zeros(length, np.int8), [value]))
