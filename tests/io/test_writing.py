import csv

import openpyxl
import pandas as pd
import pytest

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import check_table_path, read_ratings, write_table

RISKY = ["=2*3", "@me", "+a", "-b", "'=already", "-7", "'tis", "#N/A"]
TABLE = pd.DataFrame({"user": RISKY, "item": 10**17, "rating": [-1, 1] * 4})


def first_column(path):
    with path.open(newline="") as file:
        return [row[0] for row in csv.reader(file)][1:]


def test_formulas_are_guarded_in_csv_and_read_back(tmp_path):
    with pytest.warns(MMMFWarning, match="5 cells") as caught:
        write_table([TABLE[:2], TABLE[2:]], path := tmp_path / "out.csv")
    assert len(caught) == 1
    assert first_column(path) == [f"'{text}" for text in RISKY[:5]] + RISKY[5:]
    assert read_ratings(path).to_frame().user.tolist() == RISKY


def test_the_guard_can_be_turned_off(tmp_path):
    write_table(TABLE, path := tmp_path / "out.csv", guard_formulas=False)
    assert first_column(path) == RISKY


def test_ids_are_text_cells_in_a_workbook(tmp_path):
    with pytest.warns(MMMFWarning, match="control characters.*: title"):
        write_table(TABLE.assign(title="=A1\x07"), path := tmp_path / "out.xlsx")
    rows = list(openpyxl.load_workbook(path).active.iter_rows(min_row=2))
    assert {tuple(cell.data_type for cell in row) for row in rows} == {("s", "s", "n", "s")}
    assert [row[0].value for row in rows] == RISKY
    assert [cell.value for cell in rows[0][1:]] == [str(10**17), -1, "=A1\\x07"]


def test_plain_csv_goes_to_standard_output(capsys):
    frame = pd.DataFrame({"user": [1, 'a "b"'], "rating": [4.0, 4.5], "known": [True, False]})
    write_table(frame.assign(title=["x,y", None]))
    assert (
        capsys.readouterr().out == 'user,rating,known,title\n1,4,true,"x,y"\n"a ""b""",4.5,false,\n'
    )


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_failed_write_leaves_the_earlier_file(suffix, file):
    def blocks():
        yield TABLE[-2:]
        raise OSError("No space left on device")

    path = file("earlier", "out" + suffix)
    with pytest.raises((OSError, InputError), match="No space"):
        write_table(blocks(), path)
    assert [other.read_text() for other in path.parent.iterdir()] == ["earlier"]


def test_too_large_a_workbook_is_refused(tmp_path):
    with pytest.raises(InputError, match="1,048,576 rows"):
        write_table(pd.DataFrame({"n": range(2**20)}), tmp_path / "out.xlsx")


@pytest.mark.parametrize("name", ["out.xls", "out.json", "out.parquet.gz"])
def test_a_format_we_cannot_write_is_refused(name):
    with pytest.raises(InputError, match=r"choose \.csv"):
        check_table_path(name)


def test_ids_of_mixed_types_are_text_in_every_block_of_parquet(tmp_path):
    ids = pd.Series([7, 8, "ann"], dtype=object)
    blocks = [pd.DataFrame({"user": part, "item": 1}) for part in (ids[:2], ids[2:])]
    write_table(blocks, tmp_path / "lists.parquet")
    written = pd.read_parquet(tmp_path / "lists.parquet").to_dict("list")
    assert written == {"user": ["7", "8", "ann"], "item": [1, 1, 1]}


def test_characters_that_xml_forbids_are_spelled_out(tmp_path):
    table = pd.DataFrame({"user": ["a\ufffe", "b\uffff", "c\ud800"]}, dtype=object)
    with pytest.warns(MMMFWarning, match="control characters"):
        write_table(table, path := tmp_path / "o.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(path).active.values]
    assert cells == ["user", r"a\ufffe", r"b\uffff", r"c\ud800"]


def test_text_too_long_for_a_workbook_is_not_cut(tmp_path):
    with pytest.raises(InputError, match="32,767 characters"):
        write_table(pd.DataFrame({"review": ["x" * 40_000]}), tmp_path / "out.xlsx")
