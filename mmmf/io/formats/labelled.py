"""Reading SPSS and Stata files, through pyreadstat.

pyreadstat is asked for raw numbers only. Its own dates drop whole days and times of day, and it
knows few of the display formats.
"""

import codecs
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from string import ascii_lowercase
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from mmmf.io.formats.codebook import Codebook, Program, Variable
from mmmf.io.formats.dates import decoded, missing_codes
from mmmf.io.formats.files import MAX_CELLS, File, check_cells, check_unpacked, failing_as, require
from mmmf.io.formats.sheet import Sheet
from mmmf.io.keywords import Options

TAGS = {letter: f".{letter}" for letter in ascii_lowercase}  # pyreadstat gives Stata's .a as "a"
WEIGHT_FIELD = slice(76, 80)  # of a .sav file's header, which pyreadstat neither reads nor writes


@dataclass(kw_only=True)
class _Labelled(Sheet):
    """Codes that the file declares missing are blank in `columns`."""

    raw: list[pd.Series]

    def as_written(self, column: int) -> pd.Series:
        return decoded(self.raw[column], self.codebook[self.names[column]])

    def stored(self, column: int) -> pd.Series:
        return self.raw[column]


def require_pyreadstat() -> ModuleType:
    return require("pyreadstat", "surveys", "SPSS and Stata files")


def read_spss(file: File, options: Options) -> Sheet:
    return _read(file, "SPSS", options.encoding)


def read_stata(file: File, options: Options) -> Sheet:
    return _read(file, "Stata", options.encoding)


def _read(file: File, program: Program, encoding: str | None) -> Sheet:
    """Read an SPSS or Stata file, decoding dates and blanking its declared missing codes."""
    raw, codebook = parse(file, program, encoding, row_limit=_row_limit(file, program, encoding))
    check_cells(file.name, len(raw[0]) if raw else 0, len(raw))
    columns = []
    for column, variable in zip(raw, codebook.values(), strict=True):
        if program == "SPSS" or column.dtype == object:
            column = column.mask(column.isin(missing_codes(column, variable))).infer_objects()
        columns.append(decoded(column, variable._replace(missing=[])))
    return _Labelled(
        source=file.name,
        names=list(codebook),
        columns=columns,
        raw=raw,
        codebook=codebook,
        row_name=lambda row: f"row {row + 1}",
    )


def _row_limit(file: File, program: Program, encoding: str | None) -> int:
    """Return the most rows to read, or 0 for all. Raise InputError if the file is too large."""
    _, meta = _parsed(file, program, encoding, metadataonly=True)
    check_cells(file.name, meta.number_rows or 0, meta.number_columns)
    if file.start.startswith(b"$FL3"):  # a .zsav, which holds its own compression
        with file.open() as stream:
            size = (meta.number_rows or 0) * sum(meta.variable_storage_width.values())
            check_unpacked(file.name, size, stream.seek(0, os.SEEK_END))
    return 0 if meta.number_rows else MAX_CELLS // max(meta.number_columns, 1) + 1


def parse(
    file: File, program: Program, encoding: str | None = None, row_limit: int = 0
) -> tuple[list[pd.Series], Codebook]:
    """Return a file's columns as it stores them, and its codebook."""
    # In pyreadstat's frame, a blank that follows .a among integers is uninitialised memory.
    form = "dict" if program == "Stata" else "pandas"
    cells, meta = _parsed(file, program, encoding, row_limit=row_limit, output_format=form)
    codebook = Codebook(program=program, title=meta.file_label, notes=tuple(meta.notes))
    codebook.update({name: _variable(meta, name, program) for name in meta.column_names})
    if program == "Stata":
        return [_stata_column(cells.pop(name), meta, name) for name in codebook], codebook
    order: Any = "little" if file.start[64] else "big"  # the header holds a 2 or a 3 there
    slot = int.from_bytes(file.start[WEIGHT_FIELD], order)
    codebook.weight = next((name for name, start in slots(codebook).items() if start == slot), None)
    codebook.unwritten = tuple(f"the multiple-response set ${name}" for name in meta.mr_sets or ())
    return [cells[name] for name in codebook], codebook


def _parsed(file: File, program: Program, encoding: str | None, **keywords: Any) -> tuple[Any, Any]:
    """Run pyreadstat's reader on the file, and return its cells and its metadata."""
    pyreadstat = require_pyreadstat()
    read = pyreadstat.read_dta if program == "Stata" else pyreadstat.read_sav
    with failing_as(f"Cannot read {file.name} as {program}"), file.open() as stream:
        return read(
            stream,
            user_missing=True,
            disable_datetime_conversion=True,
            encoding=encoding and _iconv_name(encoding),
            **keywords,
        )


def _iconv_name(encoding: str) -> str:
    """Translate one of Python's encoding names, such as `latin-1`, for pyreadstat's iconv."""
    with suppress(LookupError):
        encoding = codecs.lookup(encoding).name.replace("_", "-").replace("iso8859", "iso-8859")
    return {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}.get(encoding, encoding)


def _stata_column(cells: list, meta: Any, name: str) -> pd.Series:
    kind = meta.readstat_variable_types[name]
    if kind == "string":
        return pd.Series(cells, name=name)
    if name in meta.missing_user_values:
        return pd.Series([TAGS.get(cell, cell) for cell in cells], dtype=object, name=name)
    numbers = np.fromiter(cells, np.float64, len(cells))
    is_whole = kind.startswith("int") and not np.isnan(numbers).any()
    return pd.Series(numbers.astype(np.int64) if is_whole else numbers, name=name)


def _variable(meta: Any, name: str, program: Program) -> Variable:
    """Return one column's codebook entry, from pyreadstat's metadata."""
    labels, kind = meta.variable_value_labels.get(name, {}), meta.readstat_variable_types[name]
    missing = [(span["lo"], span["hi"]) for span in meta.missing_ranges.get(name, [])]
    if program == "Stata" and kind != "string":
        labels = {TAGS.get(code, code): text for code, text in labels.items()}
        missing = [(".a", ".z")]
    measure = meta.variable_measure.get(name)
    return Variable(
        label=meta.column_names_to_labels.get(name),
        value_labels=labels,
        missing=missing,
        format=meta.original_variable_types.get(name),
        measure=None if measure == "unknown" else measure,
        width=meta.variable_display_width.get(name) if program == "SPSS" else None,
        is_integer=kind.startswith("int"),
    )


def text_size(variable: Variable) -> int:
    """Return how many bytes an SPSS text variable holds, or 0 for any other variable."""
    found = re.fullmatch(r"A(HEX)?(\d+)", variable.format or "")
    return int(found[2]) // (2 if found[1] else 1) if found else 0


def slots(codebook: Codebook) -> dict[str, int]:
    """Return where each SPSS variable starts in a row, counted in slots of 8 bytes from 1."""
    starts, slot = {}, 1
    for name, variable in codebook.items():
        starts[name], size = slot, text_size(variable)
        pieces = (size - 1) // 252 if size > 255 else 0  # of a very long text, 32 slots each
        slot += 32 * pieces + max(ceil((size - 252 * pieces) / 8), 1)
    return starts
