"""Writing a table in the format that its name asks for.

A table that was read from a file carries its cells as that file stores them, and a `Codebook` in
its `attrs`. The writer of the same format puts those cells back with no conversion. Every other
writer gets their plain values from `cells.plain`, and warns of what its format cannot carry.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mmmf.errors import InputError, warn_about
from mmmf.io.atomic import atomic, rehearsal, writable
from mmmf.io.formats.codebook import Codebook, Program
from mmmf.io.formats.labelled import require_pyreadstat
from mmmf.io.formats.workbook import require_openpyxl
from mmmf.io.writing import delimited, labelled, parquet, workbook
from mmmf.io.writing.cells import codebook_of, plain

__all__ = ["check_table_path", "holds_types", "plain", "rehearse", "write_table"]

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_PROGRAMS: dict[str, Program] = {
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".xlsx": "Excel",
    ".sav": "SPSS",
    ".zsav": "SPSS",
    ".dta": "Stata",
}
_OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".json", ".jsonl", ".ndjson", ".mtx", ".zip", ".xz")

Target = str | os.PathLike[str]


def check_table_path(path: Target) -> None:
    """Raise InputError, before any work, if mmmf cannot write the format that `path` names."""
    suffix = writable(path).suffix.lower()
    inner = Path(Path(path).stem).suffix.lower() if suffix in _COMPRESSIONS else ""
    if suffix in _OTHER_FORMATS or inner in (*_OTHER_FORMATS, *_PROGRAMS):
        raise InputError(
            f"Cannot write {path}: choose .csv, .tsv, .csv.gz, .parquet, .xlsx, .sav or .dta."
        )
    if _program(path) in ("SPSS", "Stata"):
        require_pyreadstat()
    if _program(path) == "Excel":
        require_openpyxl()


def holds_types(path: Target | None) -> bool:
    """Return whether a file of this name tells numbers, text and blanks apart, as CSV does not."""
    return _program(path) is not None


def write_table(
    table: pd.DataFrame | Iterable[pd.DataFrame],
    path: Target | None = None,
    guard_formulas: bool = True,
) -> None:
    """Write a frame, or its blocks, in the format that the suffix names; by default as CSV.

    With no path, the table goes to standard output. An earlier file stays whole until the new one
    is complete.
    """
    frames = _announced([table] if isinstance(table, pd.DataFrame) else table, _program(path))
    if path is None:
        for text in delimited.lines(frames, ",", guard_formulas):
            sys.stdout.write(text)
        return
    check_table_path(path)
    with atomic(path) as draft:
        _write(frames, path, draft, guard_formulas)


def rehearse(table: pd.DataFrame, path: Target | None, rows: int, files: int = 1) -> None:
    """Write a trial file and delete it, so that errors and warnings come before the long work.

    The real result will be `files` files like `path`, each of `rows` rows like those of `table`.
    """
    frames = _announced([table], program := _program(path))
    if path is None:
        return
    if program == "Excel":
        workbook.check_shape(rows, table.shape[1])
    if program in ("SPSS", "Stata"):
        labelled.check_shape(rows, table.shape[1])
    with rehearsal(path, copies=files * rows / max(len(table), 1)) as draft:
        _write(frames, path, draft, guard_formulas=False)


def _program(path: Target | None) -> Program | None:
    return _PROGRAMS.get(Path(path or "").suffix.lower())


def _write(frames: Iterator[pd.DataFrame], path: Target, draft: Path, guard_formulas: bool) -> None:
    """Write the frames to `draft`, in the format that the suffix of `path` names."""
    program, suffixes = _program(path), ["", *Path(Path(path).name.lower()).suffixes]
    if program == "Parquet":
        parquet.write(frames, draft)
    elif program == "Excel":
        workbook.write(frames, draft)
    elif program is not None:
        labelled.write(frames, draft, program, is_zipped=suffixes[-1] == ".zsav")
    else:
        separator = "\t" if ".tsv" in suffixes[-2:] else ","
        compression = _COMPRESSIONS.get(suffixes[-1])
        with draft.open("wb") as file, pa.output_stream(file, compression) as stream:
            for text in delimited.lines(frames, separator, guard_formulas):
                stream.write(text.encode())


def _announced(frames: Iterable[pd.DataFrame], program: Program | None) -> Iterator[pd.DataFrame]:
    """Return the frames, after warning of any metadata that the output format will lose."""
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return frames
    warn_about(_left_out(codebook_of(first), program), "Left out of the result")
    return chain([first], frames)


def _left_out(codebook: Codebook, program: Program | None) -> Iterator[str]:
    """Yield a description of each part of the codebook that `program` cannot store."""
    yield from codebook.unwritten
    if codebook.weight and program != "SPSS":
        yield f"the setting WEIGHT BY {codebook.weight}"
    if codebook.notes and program != "SPSS":
        yield "the file's notes"
    if program not in ("SPSS", "Stata"):
        if any(variable.label or variable.value_labels for variable in codebook.values()):
            yield "the labels of variables and values"
        if codebook.program == "SPSS" and any(variable.missing for variable in codebook.values()):
            yield "the declaration of missing codes, which will look like answers"
