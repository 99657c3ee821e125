"""Writing SPSS and Stata files, through pyreadstat.

Each file is read back before it is kept. A cell that differs is an error, and a label that
differs is a warning, so neither rests on what pyreadstat is believed to do.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import quote
from mmmf.errors import InputError, warn_about
from mmmf.io.formats.codebook import Codebook, Program, Variable
from mmmf.io.formats.files import File, check_cells
from mmmf.io.formats.labelled import WEIGHT_FIELD, parse, require_pyreadstat, slots, text_size
from mmmf.io.writing.cells import codebook_of
from mmmf.io.writing.variables import LONG, cut, is_integers, legal_names, translated

_MOST_IN_118 = 32_767  # variables; only Stata/MP opens format 119, which holds more
_STATA_NAME = 129  # bytes that a variable's name takes in those formats
_SPSS_TEXT = 32_767  # bytes

Columns = dict[str, pd.Series]


def check_shape(rows: int, columns: int) -> None:
    """Raise InputError if a table has too many cells to be written as SPSS or Stata."""
    check_cells("The table", rows, columns)


def write(blocks: Iterator[pd.DataFrame], path: Path, program: Program, is_zipped: bool) -> None:
    """Write an SPSS or Stata file with its labels, and warn of whatever it cannot store."""
    frames, rows = [], 0
    for block in blocks:
        frames.append(block)
        check_shape(rows := rows + len(block), block.shape[1])
    changes: dict[str, list] = defaultdict(list)
    # These formats have one header, and further rows of it would make every column text.
    if extra := frames[0].attrs.get("subheadings", 0):
        changes["Left out of the result"] = ["the header's rows after the first"]
    table = pd.concat(frames, ignore_index=True).iloc[extra:].reset_index(drop=True)
    columns, codebook = _as_stored(table, codebook_of(frames[0]), program, changes)

    # pyreadstat writes only to a path, and its file may need a patch.
    with tempfile.TemporaryDirectory(dir=path.parent if path.is_file() else None) as folder:
        scratch = Path(folder, "table")
        if program == "Stata":
            content = _stata_file(columns, codebook, scratch)
        else:
            content = _spss_file(columns, codebook, scratch, is_zipped)
    written, found = parse(File("the result", "", bytes(content)), program)
    for (name, column), copy in zip(columns.items(), written, strict=True):
        _compare(name, column, copy, program, changes)
        if _description(codebook[name]) != _description(found[name]):
            changes[f"Columns with labels or missing codes that {program} cuts or drops"].append(
                name
            )
    if program == "SPSS" and codebook.weight:
        content[WEIGHT_FIELD] = slots(found)[codebook.weight].to_bytes(4, sys.byteorder)
    for what, names in changes.items():
        warn_about(names, what)
    path.write_bytes(content)


def _as_stored(
    table: pd.DataFrame, source: Codebook, program: Program, changes: dict[str, list]
) -> tuple[Columns, Codebook]:
    """Return the columns as the program names and stores them, and their codebook."""
    columns, codebook = {}, Codebook(title=source.title if source else None, notes=source.notes)
    for legal, (name, column) in zip(legal_names(table, program), table.items(), strict=True):
        if source.program == program and name in source:
            variable = source[name]
        else:
            column, variable, change = translated(column, source, program)
            if change:
                changes[change].append(name)
        if legal != name:
            variable = variable._replace(label=variable.label or str(name))
            if name not in (".imp", ".id"):
                changes[f"Renamed for {program}"].append(f"{name} to {legal}")
        if name == source.weight:
            codebook.weight = legal
        columns[legal], codebook[legal] = column, variable
    return columns, codebook


def _is_text(column: pd.Series, variable: Variable) -> bool:
    """Return whether a Stata column is text. Numbers that are all tags, such as .a, are not."""
    is_tagged = (".a", ".z") in variable.missing
    return not is_tagged and pd.api.types.infer_dtype(column) in ("string", "empty")


def _floats(column: pd.Series) -> np.ndarray:
    """Return a column as float64, with NaN for any cell that is not a number."""
    return pd.to_numeric(column, "coerce").to_numpy(np.float64, na_value=np.nan)


def _spss_file(columns: Columns, codebook: Codebook, scratch: Path, is_zipped: bool) -> bytearray:
    """Return the bytes of a .sav file, written by way of the path `scratch`."""
    cells, variables = {}, {}
    for name, column in columns.items():
        variable = codebook[name]
        if text_size(variable) or (variable.format is None and _is_text(column, variable)):
            texts = [str(cell) for cell in column.astype(object).where(column.notna(), "")]
            longest = max((len(text.encode()) for text in texts), default=0)
            if longest > _SPSS_TEXT:
                raise InputError(
                    f"SPSS holds at most {_SPSS_TEXT:,} bytes in a cell, and {quote(name)} has"
                    " more: write .csv or .parquet instead."
                )
            # pyreadstat makes a column as wide as its longest cell. SPSS pads all with spaces.
            texts[:1] = [t + " " * (text_size(variable) - len(t.encode())) for t in texts[:1]]
            cells[name] = pd.Series(texts, dtype=object)
            variable = (
                variable if longest <= text_size(variable) else variable._replace(format=None)
            )
        else:
            cells[name] = _floats(column)
        labels = {code: cut(text, 120) for code, text in variable.value_labels.items()}
        missing: list = [
            low if low == high else {"lo": low, "hi": high} for low, high in variable.missing
        ]
        label = variable.label and cut(variable.label, 256)
        variables[name] = variable._replace(label=label, value_labels=labels, missing=missing)
    return _written(
        require_pyreadstat().write_sav,
        cells,
        variables,
        scratch,
        file_label=cut(codebook.title or "", 64),
        compress=is_zipped,
        row_compress=not is_zipped,
        note=[line for note in codebook.notes for line in _lines(note)] or None,
        missing_ranges=_each(variables, "missing"),
        variable_measure=_each(variables, "measure"),
        variable_display_width=_each(variables, "width"),
    )


def _lines(note: str) -> Iterator[str]:
    """Yield a note in SPSS's lines of 80 bytes. An accent that took one byte takes two in UTF-8."""
    yield (line := cut(note, 80))
    if line != note:
        yield from _lines(note[len(line) :])


def _stata_file(columns: Columns, codebook: Codebook, scratch: Path) -> bytearray:
    """Return the bytes of a .dta file, written by way of the path `scratch`."""
    cells, variables = {}, {}
    for place, (name, column) in enumerate(columns.items()):
        # pyreadstat names a set of labels by adding a count to its variable's name, which may give
        # too long a name or another set's. So it gets stand-ins, which are replaced below.
        stand_in, variable = f"{name[:18]}_{place}_", codebook[name]
        labels: dict = {}
        tags: list = []
        if _is_text(column, variable):
            cells[stand_in] = column.astype(object).where(column.notna(), "")
        else:
            cells[stand_in], tags = _stata_numbers(column, variable)
            labels = {
                code[1] if isinstance(code, str) else int(code): text
                for code, text in variable.value_labels.items()
                if isinstance(code, str) or (abs(code) < LONG and code % 1 == 0)
            }
            tags = sorted({*tags, *(code for code in labels if isinstance(code, str))})
        label = variable.label and variable.label[:80]
        variables[stand_in] = variable._replace(label=label, value_labels=labels, missing=tags)
    content = _written(
        require_pyreadstat().write_dta,
        cells,
        variables,
        scratch,
        file_label=(codebook.title or "")[:80],
        version=14 if len(columns) <= _MOST_IN_118 else 15,
        missing_user_values=_each(variables, "missing"),
    )
    names = b"".join(name.encode().ljust(_STATA_NAME, b"\0") for name in columns)
    start = content.index(mark := b"</variable_types><varnames>") + len(mark)
    content[start : start + len(names)] = names
    return content


def _stata_numbers(column: pd.Series, variable: Variable) -> tuple[pd.Series, list]:
    """Return a numeric column for pyreadstat, with "a" for .a, and the letters that it uses."""
    numbers = _floats(column)
    is_tag = np.isnan(numbers) & column.notna().to_numpy()
    cells = pd.Series(numbers)
    if variable.is_integer and is_integers(numbers):
        cells = cells.astype("Int32")
    letters = [tag[1] for tag in column[is_tag]]
    if letters:
        cells = cells.astype(object)
        cells[is_tag] = letters
        # pyreadstat would take a column of objects for text if its first 100 held no number.
        kinds = sorted(cells.dropna().unique(), key=lambda cell: isinstance(cell, str))
        cells = cells.astype(pd.CategoricalDtype(pd.Index(kinds, dtype=object)))
    return cells, letters


def _each(variables: dict[str, Variable], field: str) -> dict[str, Any]:
    """Return one field of each variable by name, leaving out the empty ones."""
    return {
        name: value for name, variable in variables.items() if (value := getattr(variable, field))
    }


def _written(
    write: Any, cells: dict, variables: dict[str, Variable], scratch: Path, **keywords: Any
) -> bytearray:
    """Call one of pyreadstat's writers on the path `scratch`, and return the file's bytes."""
    pyreadstat = require_pyreadstat()
    try:
        write(
            pd.DataFrame(cells),
            scratch,
            column_labels=_each(variables, "label"),
            variable_value_labels=_each(variables, "value_labels"),
            variable_format=_each(variables, "format"),
            **keywords,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"Cannot write this table: {error}. Write .csv or .parquet.") from error
    finally:
        # pyreadstat ignores a failed write. Appending a byte raises the error of a full disk.
        with scratch.open("ab") as file:
            file.write(b"\0")
    return bytearray(scratch.read_bytes()[:-1])


def _compare(
    name: str, column: pd.Series, copy: pd.Series, program: Program, changes: dict[str, list]
) -> None:
    """Raise InputError if `copy`, the column as read back from the file, differs from it."""
    if column.dtype.kind in "iuf":
        is_same = np.array_equal(_floats(column), _floats(copy), equal_nan=True)
    else:
        cells, copies = (
            each.astype(object).where(each.notna(), "").tolist() for each in (column, copy)
        )
        is_same = cells == copies
        if not is_same and program == "SPSS":
            is_same = [c.rstrip(" ") if isinstance(c, str) else c for c in cells] == copies
            changes["Columns with texts that end in spaces, which SPSS drops"].append(name)
    if not is_same:
        raise InputError(
            f"{program} cannot hold the cells of {quote(name)} as they are: write .csv or .parquet."
        )


def _description(variable: Variable) -> tuple:
    """Return a variable's label, value labels and missing codes, in a form to compare."""
    labels = {code: text.rstrip() for code, text in variable.value_labels.items()}
    missing = set(variable.missing) - {(".a", ".z")}
    return (variable.label or "").rstrip(), labels, missing
