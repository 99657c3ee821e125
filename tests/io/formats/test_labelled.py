"""SPSS and Stata files keep their codebook, checked with pyreadstat and pandas' Stata reader."""

import datetime
import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read_ratings, write_table
from mmmf.io.formats import files, open_sheet
from mmmf.io.formats.codebook import Codebook, Variable
from mmmf.io.keywords import Options

pyreadstat = pytest.importorskip("pyreadstat")

WORDS = {1: "Nie", 2: "Öfter", 3: "Immer"}
LABELS = {"id": "Case", "q1": "I sleep well", "q2": "I eat well"}
PEOPLE = pd.DataFrame({"id": [11, 12, 13, 14], "q2": [2, np.nan, 3, 1]}).assign(
    town=["Köln", "", "Ulm", "007"], born=datetime.date(1990, 2, 3)
)


@pytest.fixture
def spss(tmp_path):
    pyreadstat.write_sav(
        PEOPLE.assign(q1=[1, 97, 99, 3]),
        path := tmp_path / "in.sav",
        file_label="Wave 1",
        note="Pilot",
        column_labels=LABELS,
        variable_value_labels={"q1": {**WORDS, 97: "Not asked", 99: "Refused"}, "q2": WORDS},
        missing_ranges={"q1": [{"lo": 90, "hi": 98}, 99], "town": ["007"]},
        variable_measure={"q1": "ordinal"},
        variable_format={"q1": "F2.0"},
    )
    return path


@pytest.fixture
def stata(tmp_path):
    pyreadstat.write_dta(
        PEOPLE.assign(q1=[1, "n", "r", 3]),
        path := tmp_path / "in.dta",
        column_labels=LABELS,
        variable_value_labels={"q1": {**WORDS, "n": "Not asked", "r": "Refused"}, "q2": WORDS},
        missing_user_values={"q1": ["n", "r"]},
    )
    return path


def copy(source, target, said=None, **options):
    """Write a file's table to another file, and add the warnings to `said`."""
    sheet = open_sheet(source, Options(**options))
    with warnings.catch_warnings(record=True, action="always", category=MMMFWarning) as caught:
        write_table(sheet.rebuild(list(map(sheet.stored, range(len(sheet.names))))), target)
    if said is not None:
        said += [str(warning.message) for warning in caught]
    return target


@pytest.mark.parametrize("program", ["spss", "stata"])
def test_declared_missing_codes_are_no_answers(program, request, cells, file):
    path = request.getfixturevalue(program)
    expected = {(11, "q1"): 1, (14, "q1"): 3, (11, "q2"): 2, (13, "q2"): 3, (14, "q2"): 1}
    for source in (path, file(gzip.compress(path.read_bytes()), "unnamed")):
        assert cells(read_ratings(source, items="q*")) == expected


@pytest.mark.parametrize("suffix", [".sav", ".zsav", ".dta"])
@pytest.mark.parametrize("program", ["spss", "stata"])
def test_labels_and_missing_codes_survive(program, suffix, request, tmp_path):
    sheet = open_sheet(copy(request.getfixturevalue(program), tmp_path / f"o{suffix}"), Options())
    q1, column = sheet.codebook["q1"], sheet.names.index("q1")
    assert {name: v.label for name, v in sheet.codebook.items() if v.label} == LABELS
    assert q1.levels == [1, 2, 3]
    answers = [q1.value_labels[code] for code in sheet.as_written(column)]
    assert answers == ["Nie", "Not asked", "Refused", "Immer"]
    assert sheet.whole(column).isna().tolist() == [False, True, True, False]
    assert sheet.as_written(2).tolist() == PEOPLE.town.tolist()
    assert sheet.whole(3).tolist() == PEOPLE.born.tolist()


def test_an_spss_file_comes_back_as_it_was(spss, tmp_path):
    before, after = (
        pyreadstat.read_sav(path, user_missing=True)
        for path in (spss, copy(spss, tmp_path / "out.sav"))
    )
    pd.testing.assert_frame_equal(before[0], after[0])
    fields = "missing_ranges variable_measure original_variable_types notes file_label"
    for field in fields.split():
        assert getattr(before[1], field) == getattr(after[1], field), field


def test_another_library_reads_our_stata_file(spss, tmp_path):
    frame = pd.read_stata(copy(spss, tmp_path / "out.dta"))
    assert frame.q1.dropna().tolist() == ["Nie", "Immer"]


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_a_text_table_gets_numbers_and_legal_names(suffix, file, tmp_path):
    long = "Größe " * 20
    source = file(f"id,How was it?,How was it!,7,with,{long}\n007,1,2.5,,a,1\n8,2,3,4,b,2\n")
    sheet = open_sheet(copy(source, tmp_path / f"out{suffix}"), Options())
    assert sheet.names[:5] == ["id", "How_was_it", "How_was_it_2", "v7", "vwith"]
    assert sheet.codebook["How_was_it_2"].label == "How was it!"
    assert [column.iloc[0] for column in sheet.columns[:3]] == ["007", 1, 2.5]


@pytest.mark.parametrize("program", ["spss", "stata"])
def test_damage_and_size_are_refused(program, request, monkeypatch, file):
    path = request.getfixturevalue(program)
    with pytest.raises(InputError, match=r"as (SPSS|Stata)"):
        read_ratings(file(path.read_bytes()[:300], f"cut{path.suffix}"))
    monkeypatch.setattr(files, "MAX_CELLS", 10)
    with pytest.raises(InputError, match="past the limit"):
        read_ratings(path)


def test_a_zsav_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    write_table(pd.DataFrame({"text": ["x" * 200] * 20_000}), path := tmp_path / "big.zsav")
    monkeypatch.setattr(files, "ANY_RATIO", 10_000)
    monkeypatch.setattr(files, "MAX_RATIO", 20)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_ratings(path)


@pytest.mark.parametrize("version", [114, 117, 118])
@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_statas_own_types_come_back(version, suffix, tmp_path):
    frame = pd.DataFrame(
        {
            "small": np.array([1, 2], "int8"),
            "single": np.array([0.5, np.nan], "float32"),
            "answer": pd.Categorical(["No", None], ["No", "Yes"]),
            "seen": pd.to_datetime(["2024-01-02 03:04:05", None]),
            "text": ["a" * (200 if version == 114 else 3000), ""],
        }
    )
    frame.to_stata(source := tmp_path / "old.dta", write_index=False, version=version)
    before, after = (
        open_sheet(path, Options()) for path in (source, copy(source, tmp_path / f"new{suffix}"))
    )
    assert after.codebook["answer"].value_labels == {0: "No", 1: "Yes"}
    for old, new in zip(before.columns, after.columns, strict=True):
        assert old.dropna().tolist() == new.dropna().tolist()


def test_a_blank_after_a_tag_among_integers_is_blank(tmp_path):
    frame = pd.DataFrame({"q1": [1, "a", *[None] * 200, 2], "q2": 1})
    pyreadstat.write_dta(frame, path := tmp_path / "in.dta", missing_user_values={"q1": ["a"]})
    assert open_sheet(path, Options()).whole(0).dropna().tolist() == [1, 2]


@pytest.mark.parametrize("last", [2, 2.5, ".b"])
def test_a_column_may_start_with_many_tags_and_blanks(last, stata, tmp_path):
    cells = [".a", None] * 100 + [last]
    table = pd.DataFrame({"q1": pd.Series(cells, dtype=object)})
    table.attrs["codebook"] = open_sheet(stata, Options()).codebook
    write_table(table, path := tmp_path / "out.dta")
    written = pd.read_stata(path, convert_missing=True, convert_categoricals=False).q1
    assert list(map(str, written[-3:])) == [".a", ".", str(last)]


@pytest.mark.parametrize(
    ("form", "number"), [("%tdnn/dd/CCYY", 23_377), ("%-tcCCYY", 23_377 * 86_400_000)]
)
def test_a_date_in_any_display_format_is_a_time(form, number, tmp_path):
    frame = pd.DataFrame({"user": [1, 2], "item": 1, "rating": [1, 2], "date": float(number)})
    pyreadstat.write_dta(frame, path := tmp_path / "in.dta", variable_format={"date": form})
    assert set(read_ratings(path).times) == {pd.Timestamp("2024-01-02").timestamp()}


def test_a_missing_code_among_dates_is_no_date(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"born": [86_400.0 * 150_000, -99, None], "n": 1}),
        path := tmp_path / "in.sav",
        variable_format={"born": "DATE11"},
        missing_ranges={"born": [-99]},
    )
    text = copy(path, tmp_path / "out.csv", said := []).read_text()
    assert text == "born,n\n1993-06-21,1\n-99,1\n,1\n"
    assert "missing codes" in said[0]
    stata = open_sheet(copy(path, tmp_path / "out.dta"), Options())
    assert stata.as_written(0).tolist()[:2] == [datetime.date(1993, 6, 21), ".a"]
    assert stata.codebook["born"].value_labels == {".a": "-99"}


def test_stata_gets_format_118_and_each_variable_its_own_labels(tmp_path):
    names = ["v11", *(f"w{n}" for n in range(9)), "v1", "é" * 32, "x" * 32, "_n", "str12"]
    sheet = open_sheet(pd.DataFrame({name: [1] for name in names}), Options())
    table, codebook = sheet.rebuild(sheet.columns), Codebook()
    codebook.update({name: Variable(None, {1: name}, []) for name in names})
    table.attrs["codebook"] = codebook
    with pytest.warns(MMMFWarning, match="Renamed for Stata.*_n to v_n; str12 to vstr12"):
        write_table(table, path := tmp_path / "out.dta")
    assert path.read_bytes().startswith(b"<stata_dta><header><release>118<")
    frame = pd.read_stata(path)
    assert (list(frame)[:-2], frame.iloc[0].tolist()) == (names[:-2], names)


def test_text_in_an_older_encoding_outgrows_its_room_and_is_kept_or_named(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"town": ["K~ln"], "q": 1}),
        path := tmp_path / "in.sav",
        note="~" * 80,
        variable_value_labels={"q": {1: "~" * 100}},
    )
    path.write_bytes(path.read_bytes().replace(b"~", b"\xf6"))
    target = copy(path, tmp_path / "out.sav", said := [], encoding="latin-1")
    frame, meta = pyreadstat.read_sav(target)
    assert (frame.town[0], "".join(meta.notes)) == ("Köln", "ö" * 80)
    assert said == ["Columns with labels or missing codes that SPSS cuts or drops (1): q"]


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_a_cell_that_would_change_is_refused(suffix, tmp_path):
    with pytest.raises(InputError, match="cannot hold the cells of 'note'"):
        write_table(pd.DataFrame({"note": ["cut\0here"]}), tmp_path / f"out{suffix}")


def test_a_folder_of_labelled_files_keeps_its_codes(spss, tmp_path):
    (folder := tmp_path / "waves").mkdir()
    for name in ("1.sav", "2.sav"):
        (folder / name).write_bytes(spss.read_bytes())
    frame, _ = pyreadstat.read_sav(copy(folder, tmp_path / "out.sav"), user_missing=True)
    assert frame.q1.tolist() == [1, 97, 99, 3] * 2
    assert frame.born.tolist() == PEOPLE.born.tolist() * 2


def test_numbers_that_a_workbook_holds_as_text_become_numbers(tmp_path):
    table = pd.DataFrame({"q1": [1, "2"], "q2": ["3", "4"], "zip": ["007", "8"]})
    table.to_excel(source := tmp_path / "in.xlsx", index=False)
    frame, _ = pyreadstat.read_sav(copy(source, tmp_path / "out.sav"))
    assert frame.to_dict("list") == {"q1": [1, 2], "q2": [3, 4], "zip": ["007", "8"]}
