"""SPSS and Stata files, in and out, through pyreadstat."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from types import ModuleType
from typing import Any

import pandas as pd

from mmmf.data.cells import shown
from mmmf.errors import InputError
from mmmf.io.formats.codebook import Codebook, Variable
from mmmf.io.formats.files import MAX_CELLS, File, check_cells, check_unpacked, failing_as, require
from mmmf.io.formats.sheet import Sheet
from mmmf.io.keywords import Options

SUFFIXES = (".sav", ".zsav", ".dta")
_TAGS = [f".{letter}" for letter in ascii_lowercase]  # Stata's missing values
# Text that a number gives back, so neither 007 nor an id too long for a float.
_NUMERAL = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?"
_SPSS_WORDS = "all and by eq ge gt le lt ne not or to with"
_STATA_WORDS = "byte double float if in int long using with"


@dataclass(kw_only=True)
class _Labelled(Sheet):
    """Codes that the file declares missing are blank in `columns`."""

    written: list[pd.Series]

    def as_written(self, column: int) -> pd.Series:
        return self.written[column]

    def rebuild(self, columns: list[pd.Series]) -> Any:
        restored = [
            column.astype(object).where(column.notna(), written).infer_objects()
            if (column.isna() & written.notna()).any()
            else column
            for column, written in zip(columns, self.written, strict=True)
        ]
        return super().rebuild(restored)


def require_pyreadstat() -> ModuleType:
    return require("pyreadstat", "surveys", "SPSS and Stata files")


def read_spss(file: File, options: Options) -> Sheet:
    return _read(file, options, "SPSS", require_pyreadstat().read_sav)


def read_stata(file: File, options: Options) -> Sheet:
    return _read(file, options, "Stata", require_pyreadstat().read_dta)


def _read(file: File, options: Options, program: str, read: Any) -> Sheet:
    def parse(**keywords: Any) -> tuple[pd.DataFrame, Any]:
        with failing_as(f"Cannot read {file.name} as {program}"), file.open() as stream:
            return read(stream, user_missing=True, encoding=options.encoding, **keywords)

    _, meta = parse(metadataonly=True)
    check_cells(file.name, meta.number_rows or 0, meta.number_columns)
    if file.start.startswith(b"$FL3"):  # a .zsav, which holds its own compression
        with file.open() as stream:
            size = (meta.number_rows or 0) * sum(meta.variable_storage_width.values())
            check_unpacked(file.name, size, stream.seek(0, os.SEEK_END))
    # Some programs do not count their rows.
    limit = 0 if meta.number_rows else MAX_CELLS // max(meta.number_columns, 1) + 1
    frame, meta = parse(row_limit=limit)
    check_cells(file.name, *frame.shape)

    codebook, written, columns = Codebook(), [], []
    codebook.title, codebook.notes = meta.file_label, tuple(meta.notes)
    for name, column in frame.items():
        codebook[name] = variable = _variable(meta, name, program)
        if letters := meta.missing_user_values.get(name):
            column = column.replace({letter: f".{letter}" for letter in letters})
        codes = filter(variable.is_missing, column.dropna().unique()) if variable.missing else ()
        written.append(column)
        columns.append(column.mask(column.isin(list(codes))).infer_objects())
    return _Labelled(
        source=file.name,
        names=list(frame.columns),
        columns=columns,
        written=written,
        codebook=codebook,
        row_name=lambda row: f"row {row + 1}",
    )


def _variable(meta: Any, name: str, program: str) -> Variable:
    labels = meta.variable_value_labels.get(name, {})
    missing = [(span["lo"], span["hi"]) for span in meta.missing_ranges.get(name, [])]
    if program == "Stata":  # pyreadstat gives .a as "a"
        letters = {*meta.missing_user_values.get(name, []), *labels} & set(ascii_lowercase)
        labels = {f".{code}" if code in letters else code: text for code, text in labels.items()}
        missing = [(f".{letter}",) * 2 for letter in sorted(letters)]
    measure = meta.variable_measure.get(name)
    return Variable(
        label=meta.column_names_to_labels.get(name),
        value_labels=labels,
        missing=missing,
        format=meta.original_variable_types.get(name),
        measure=None if measure == "unknown" else measure,
        width=meta.variable_display_width.get(name) if program == "SPSS" else None,
    )


def write(table: pd.DataFrame, codebook: Codebook, path: Path) -> None:
    """Write a table with its labels, as the program that the suffix names."""
    pyreadstat, suffix = require_pyreadstat(), path.suffix.lower()
    is_stata = suffix == ".dta"
    columns, variables = {}, {}
    for legal, (name, column) in zip(_legal(table.columns, is_stata), table.items(), strict=True):
        variable = codebook.get(name)
        if variable is None:
            column, variable = _typed(column), Variable(None, {}, [])
        if legal != name and not variable.label:
            variable = variable._replace(label=str(name))
        adapt = _for_stata if is_stata else _for_spss
        columns[legal], variables[legal] = adapt(column, variable)

    def each(field: str) -> dict[str, Any]:
        return {name: own for name, v in variables.items() if (own := getattr(v, field))}

    frame = pd.DataFrame(columns)
    keywords = {
        "file_label": codebook.title or "",
        "column_labels": each("label"),
        "variable_value_labels": each("value_labels"),
        "variable_format": each("format"),
    }
    try:
        if is_stata:
            tags = {name: [tag for tag, _ in spans] for name, spans in each("missing").items()}
            pyreadstat.write_dta(frame, path, missing_user_values=tags, **keywords)
        else:
            pyreadstat.write_sav(
                frame,
                path,
                compress=suffix == ".zsav",
                row_compress=suffix == ".sav",
                note=list(codebook.notes) or None,
                missing_ranges={
                    name: [low if low == high else {"lo": low, "hi": high} for low, high in spans]
                    for name, spans in each("missing").items()
                },
                variable_measure=each("measure"),
                variable_display_width=each("width"),
                **keywords,
            )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise OSError(str(error)) from error


def _legal(names: Iterable, is_stata: bool) -> list[str]:
    """Distinct names that the program allows: `How was it?` becomes `How_was_it`."""
    odd, size = (r"[^\w]+", 32) if is_stata else (r"[^\w.@#$]+", 64)
    reserved = (_STATA_WORDS if is_stata else _SPSS_WORDS).split()
    legal: dict[str, tuple[int, str]] = {}
    fold = str if is_stata else str.casefold
    # Names that are legal already go first, so that `.id` does not displace `id`.
    for place, name in sorted(enumerate(map(str, names)), key=lambda n: not n[1].isidentifier()):
        stem = name if name.isidentifier() else re.sub(odd, "_", name).strip("_.")
        if not (stem[:1].isalpha() or (is_stata and stem[:1] == "_")) or fold(stem) in reserved:
            stem = f"v{stem}"
        name, copies = _cut(stem, size), 1
        while fold(name) in legal:
            copies += 1
            name = f"{_cut(stem, size - 1 - len(str(copies)))}_{copies}"
        legal[fold(name)] = place, name
    return [name for _, name in sorted(legal.values())]


def _cut(text: str, size: int) -> str:
    """At most `size` bytes of whole characters."""
    return text.encode()[:size].decode(errors="ignore")


def _typed(column: pd.Series) -> pd.Series:
    """A column from another format, as dates, as numbers or else as text."""
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None)
    if column.dtype.kind in "bf":
        return column.astype("float64")
    text = column.astype("string").replace("", None)
    if text.dropna().str.fullmatch(_NUMERAL).all():
        return text.astype("float64")
    return text.fillna("").astype(object)


def _for_spss(column: pd.Series, variable: Variable) -> tuple[pd.Series, Variable]:
    """Stata's .a, .b and so on become declared missing codes below all the others."""
    if variable.format and variable.format.startswith("%"):
        variable = variable._replace(format=None)
        if tags := [tag for tag, _ in variable.missing]:
            lowest = min([0, *variable.levels, *column[~column.isin(tags)].dropna()]) // 1
            codes = {tag: lowest - 1.0 - number for number, tag in enumerate(tags)}
            column, variable = _recoded(column, variable, codes)
            column = column.astype("float64")
            variable = variable._replace(missing=[(lowest - len(tags), lowest - 1.0)])
    elif pd.api.types.is_string_dtype(column):  # its width is that of its longest cell
        variable = variable._replace(format=None)
    return column, variable


def _for_stata(column: pd.Series, variable: Variable) -> tuple[pd.Series, Variable]:
    """SPSS's missing codes become .a, .b and so on. Stata labels only those and integers."""
    is_spss = variable.format is not None and not variable.format.startswith("%")
    variable = variable._replace(
        label=variable.label and variable.label[:80],
        format=None if is_spss or pd.api.types.is_string_dtype(column) else variable.format,
    )
    if is_spss and pd.api.types.is_string_dtype(column):
        return column, variable._replace(value_labels={}, missing=[])
    known = {*variable.value_labels, *column.dropna().unique()} if variable.missing else ()
    codes = sorted(filter(variable.is_missing, known))
    if len(codes) > len(_TAGS):
        raise InputError(
            f"{shown(column.name)} has {len(codes)} missing codes, and Stata has room for"
            f" {len(_TAGS)}: write .sav instead."
        )
    letters = dict(zip(codes, ascii_lowercase if is_spss else [c[1] for c in codes], strict=False))
    column, variable = _recoded(column, variable, letters)
    labels = {
        code if isinstance(code, str) else int(code): text
        for code, text in variable.value_labels.items()
        if isinstance(code, str) or (code % 1 == 0 and abs(code) < 2**31 - 28)
    }
    missing = [(letter, letter) for letter in letters.values()]
    return column, variable._replace(value_labels=labels, missing=missing)


def _recoded(column: pd.Series, variable: Variable, codes: dict) -> tuple[pd.Series, Variable]:
    labels = {codes.get(code, code): text for code, text in variable.value_labels.items()}
    if codes:
        recoded = [codes.get(cell, cell) for cell in column]
        column = pd.Series(recoded, column.index, object, column.name)
    return column, variable._replace(value_labels=labels)
