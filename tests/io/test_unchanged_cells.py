"""Filling a table changes no cell that was not a gap, from any format into any other."""

import json
import re
import shutil
import subprocess
import warnings
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from mmmf.errors import MMMFWarning
from mmmf.io import read, write_table
from mmmf.io.formats import open_sheet
from mmmf.io.keywords import Options
from mmmf.io.patching import Patch

pyreadstat = pytest.importorskip("pyreadstat")
from every_type import MAKERS, ROWS, SPSS_EPOCH, STATA_EPOCH  # noqa: E402

needs_pspp = pytest.mark.skipif(not shutil.which("pspp"), reason="PSPP is not installed")


def fill(source, target, stacked=False):
    """Put a 3 into each gap of Q1 and Q2, and return the warnings about the writing."""
    with warnings.catch_warnings(record=True, action="always", category=MMMFWarning) as caught:
        wide = read(source, items="Q*", levels="1..3").wide
        filled = wide.filled([3] * len(wide.blanks.items))
        caught.clear()
        write_table(wide.stacked([filled]) if stacked else filled, target)
    return [str(warning.message) for warning in caught]


def made(suffix, seed, folder):
    return (path := folder / f"in{suffix}"), MAKERS[suffix](path, np.random.default_rng(seed))


def exact(path):
    """Each column's type or format, and the `repr` of its stored cells, which tells 1 from 1.0."""
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        cells = {name: table[name] for name in table.column_names}
        cells = {n: c.cast("int64") if "[ns" in str(c.type) else c for n, c in cells.items()}
        cells = {name: own.to_pylist() for name, own in cells.items()}
        kinds = dict(zip(table.column_names, table.schema.types, strict=True))
    elif path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path, read_only=True)
        book._date_formats = set()
        header, *rows = book.active.iter_rows(max_col=len(next(book.active.values)))
        kinds = dict.fromkeys(cell.value for cell in header)
        cells = {
            name: [
                (c.value, c.data_type, c.data_type == "n" and c.value and c.number_format)
                for c in own
            ]
            for name, own in zip(kinds, zip(*rows, strict=True), strict=True)
        }
    elif path.suffix == ".dta":
        frame = pd.read_stata(path, convert_dates=False, convert_missing=True)
        cells = {name: list(map(str, own)) for name, own in frame.items()}
        kinds = pyreadstat.read_dta(path, metadataonly=True)[1].original_variable_types
    else:
        cells, meta = pyreadstat.read_sav(
            path, user_missing=True, disable_datetime_conversion=True, output_format="dict"
        )
        facts = meta.original_variable_types, meta.missing_ranges, meta.variable_value_labels
        kinds = {name: [own.get(name) for own in facts] for name in cells}
    return {name: (kinds[name], list(map(repr, own))) for name, own in cells.items()}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("suffix", MAKERS)
def test_a_file_comes_back_bit_for_bit_in_its_own_format(suffix, seed, tmp_path):
    source, _ = made(suffix, seed, tmp_path)
    target = tmp_path / f"out{suffix}"
    assert fill(source, target) == []
    before, after = exact(source), exact(target)
    assert list(before) == list(after)
    for name, (kind, cells) in before.items():
        if name.startswith("Q"):  # its first rows are 1, 2, 3 and a gap
            cells = [cells[2] if cell == cells[3] else cell for cell in cells]
        assert after[name] == (kind, cells), name
    if suffix == ".parquet":
        assert pq.read_schema(target).metadata[b"study"] == b"Wave 1"


@pytest.mark.parametrize("suffix", MAKERS)
def test_so_does_each_of_the_stacked_tables(suffix, tmp_path):
    source, _ = made(suffix, 3, tmp_path)
    target = tmp_path / f"out{suffix}"
    assert fill(source, target, stacked=True) == []
    after = exact(target)
    for name, (kind, cells) in exact(source).items():
        assert after[name][0] == kind, name
        assert after[name][1][:ROWS] == cells, name
        assert name.startswith("Q") or after[name][1][ROWS:] == cells, name


def values(path):
    """Each column's cells, with dates as dates, as read without mmmf."""
    if path.suffix == ".csv":
        return pd.read_csv(path, dtype=object, keep_default_na=False).to_dict("list")
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        return table.drop_columns([n for n in table.column_names if "fine" in n]).to_pydict()
    if path.suffix == ".xlsx":
        columns = zip(*openpyxl.load_workbook(path).active.values, strict=True)
        return {name: cells for name, *cells in columns}
    if path.suffix == ".dta":
        cells = pd.read_stata(path, convert_dates=False, convert_categoricals=False)
        meta = pyreadstat.read_dta(path, metadataonly=True)[1]
    else:
        cells, meta = pyreadstat.read_sav(path, user_missing=True, disable_datetime_conversion=True)
    clocks = {
        "S?DATE": lambda n: SPSS_EPOCH + timedelta(seconds=n),
        "TIME": lambda n: timedelta(seconds=n),
        "%tcHH": lambda n: timedelta(milliseconds=n),
        "%tc": lambda n: STATA_EPOCH + timedelta(milliseconds=n),
        "%td": lambda n: STATA_EPOCH + timedelta(n),
    }
    found = {}
    for name, form in meta.original_variable_types.items():
        convert = next((c for start, c in clocks.items() if re.match(start, form)), lambda n: n)
        found[name] = [None if pd.isna(cell) else convert(cell) for cell in cells[name].tolist()]
    return found


def span(cell):
    if isinstance(cell, int | float):
        return pd.Timedelta(seconds=cell)
    return pd.Timedelta(cell if isinstance(cell, timedelta) else str(cell))


def means(cell, meant):
    """Whether a cell has this value, in its own type or as text."""
    if meant in (None, ""):
        return cell in (None, "")
    if isinstance(meant, str):
        return cell == meant
    if isinstance(meant, bool):
        return str(cell).lower() in (str(meant).lower(), f"{meant:.1f}", f"{meant:d}")
    if isinstance(meant, list | dict):
        return json.loads(cell) == meant
    if isinstance(meant, date):
        cell, meant = pd.Timestamp(cell), pd.Timestamp(meant)
        return abs(cell.tz_localize(None) - meant.tz_localize(None)) < timedelta(microseconds=2)
    if isinstance(meant, time | timedelta):
        return span(cell) == span(meant)
    return Decimal(str(cell)) == Decimal(str(meant)) or (
        isinstance(meant, float) and np.float32(cell) == meant  # Arrow's shortest float32
    )


@pytest.mark.parametrize(
    ("suffix", "to"), [(a, b) for a in MAKERS for b in (".csv", *MAKERS) if a != b]
)
def test_every_cell_keeps_its_value_in_any_other_format(suffix, to, tmp_path):
    source, meant = made(suffix, 4, tmp_path)
    fill(source, target := tmp_path / f"out{to}")
    found = values(target)
    for name, cells in meant.items():
        for cell, own in zip(found[name], cells, strict=True):
            assert means(cell, own), (name, cell, own)
    assert [float(cell) for cell in found["Q1"][:4]] == [1, 2, 3, 3]


@pytest.mark.parametrize("suffix", MAKERS)
def test_a_column_of_any_type_is_filled_with_its_own_cells(suffix, tmp_path):
    source, meant = made(suffix, 5, tmp_path)
    sheet, holes = open_sheet(source, Options()), np.arange(ROWS) == 0
    columns, donors = list(map(sheet.stored, range(len(sheet.names)))), {}
    for name, cells in meant.items():
        rows = [row for row in range(1, ROWS) if cells[row] not in (None, "")]
        if rows and name != "mixed" and not isinstance(cells[rows[0]], list | dict):
            column, donors[name] = sheet.names.index(name), rows[0]
            answer = sheet.as_written(column).tolist()[rows[0]]
            patch = Patch.of(sheet, column, sheet.distinct(column)[0], holes, [answer])
            columns[column] = patch.put(0)
    write_table(sheet.rebuild(columns), target := tmp_path / f"out{suffix}")
    before, after = exact(source), exact(target)
    for name, row in donors.items():
        kind, cells = before[name]
        assert after[name] == (kind, [cells[row], *cells[1:]]), name


def pspp(syntax, folder):
    """Run PSPP, which must have no complaint, and return what it prints."""
    run = ["pspp", "--no-statrc", "-O", "format=csv"]
    done = subprocess.run(run, input=syntax, cwd=folder, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert not (done.returncode or re.search("warning|error", said)), said
    return done.stdout


@needs_pspp
@pytest.mark.parametrize("name", ["out.sav", "out.zsav"])
def test_pspp_sees_the_same_file_but_for_the_gaps(name, tmp_path):
    made(".sav", 6, tmp_path)
    pspp(
        """GET FILE='in.sav'.
        STRING essay (A600) / town (A20).
        COMPUTE town = 'Köln'.
        COMPUTE wt = 1 + $CASENUM / 7.
        VALUE LABELS town 'Köln' 'Cologne' / Q1 1 'Low' 3 'High'.
        MISSING VALUES town ('none') / Q2 (LO THRU -1, 99).
        VARIABLE LEVEL Q1 (ORDINAL).
        ADD DOCUMENT 'Déjà vu'.
        WEIGHT BY wt.
        SAVE OUTFILE='weighted.sav'.""".replace("        ", ""),
        tmp_path,
    )
    assert fill(tmp_path / "weighted.sav", tmp_path / name) == []
    show = "DISPLAY DICTIONARY.\nDISPLAY DOCUMENTS.\nSHOW WEIGHT.\nLIST.\n"
    after = pspp(f"GET FILE='{name}'.\nEXECUTE.\n{show}", tmp_path)
    assert after == pspp(f"GET FILE='weighted.sav'.\nRECODE Q1 Q2 (SYSMIS=3).\n{show}", tmp_path)
    assert re.search(r"WEIGHT.*wt", after)


@needs_pspp
@pytest.mark.parametrize("suffix", [".dta", ".xlsx", ".parquet"])
def test_pspp_opens_what_came_from_other_formats(suffix, tmp_path):
    fill(made(suffix, 7, tmp_path)[0], tmp_path / "out.sav")
    rows = pspp("GET FILE='out.sav'.\nLIST Q1 /CASES=TO 4.\n", tmp_path).split()[-4:]
    assert list(map(float, rows)) == [1, 2, 3, 3]


def test_a_workbook_keeps_17_digits_its_epoch_and_its_name(tmp_path):
    book = openpyxl.Workbook()
    book.epoch, book.active.title = datetime(1904, 1, 1), "Wave 1"
    for row in [["Q1", "Q2", "share", "day"], [1, None, 0.75, date(2024, 1, 2)], [2, 3, 0.5, None]]:
        book.active.append(row)
    book.create_sheet("Notes")
    book.save(draft := tmp_path / "draft.xlsx")
    with zipfile.ZipFile(draft) as old, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as new:
        for name in old.namelist():  # as Excel writes it; openpyxl would round it
            new.writestr(name, old.read(name).replace(b">0.75<", b">0.30000000000000004<"))
    said = fill(tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    assert said == ["Left out of the result (1): the sheet 'Notes'"]
    row = list(openpyxl.load_workbook(tmp_path / "out.xlsx")["Wave 1"].values)[1]
    assert row == (1, 3, 0.1 + 0.2, datetime(2024, 1, 2))
