"""Files as other programs write them: read rightly, or refused by name."""

import gzip
import io
import json
import pickle
import sqlite3
import tarfile
import uuid
import zipfile
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read_pairs, read_ratings
from mmmf.io.formats import open_sheet
from mmmf.io.keywords import Options

RIGHT = {("ann", "tea"): 1, ("ann", "jam"): 3, ("bo", "tea"): 2, ("bo", "jam"): 3}
FRAME = pd.DataFrame([(*pair, r) for pair, r in RIGHT.items()], columns=["user", "item", "rating"])
RECORDS = FRAME.to_dict("records")
CSV = FRAME.to_csv(index=False)
FILLER = "".join(f"u{n},tea,2,plain\n" for n in range(200))  # longer than any sample


def rows(path, **options):
    sheet = open_sheet(path, Options(**options))
    return [list(row) for row in zip(*sheet.columns, strict=True)]


@pytest.mark.parametrize("separator", " \t,;")
@pytest.mark.parametrize("labels", ["1234", "2579"])
def test_rs_row_names_are_left_aside(separator, labels, file, cells):
    lines = [f'"{n}" "{u}" "{i}" {r}' for n, ((u, i), r) in zip(labels, RIGHT.items(), strict=True)]
    text = "\n".join(['"user" "item" "rating"', *lines]).replace(" ", separator)
    assert cells(read_ratings(file(text))) == RIGHT


def test_rs_row_names_are_the_users_of_a_matrix(file, cells):
    text = '"tea" "jam"\n"ann" 1 3\n"bo" 2 3\n'
    assert cells(read_ratings(file(text))) == RIGHT
    with pytest.warns(MMMFWarning, match="row names"):
        assert cells(read_ratings(file(text.replace('"', "")))) == RIGHT


def test_a_last_column_without_a_name_does_not_shift_the_others(file):
    with pytest.raises(InputError, match="line 2: 4 cells"):
        read_ratings(file("user\titem\trating\n9\t1\t3\t881\n4\t1\t2\t882\n6\t2\t5\t883\n"))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"a \"fine\" cup, mostly"', 'a "fine" cup, mostly'),
        (r'"12\""', '12"'),
        (r'"so\", so"', 'so", so'),
        (r'"\"C:\\\""', '"C:\\"'),
        (r'"C:\tea\"', "C:\\tea\\"),
        ('"a ""fine""\ncup"', 'a "fine"\ncup'),
        ('"a "fine" cup"', 'a fine" cup"'),
        pytest.param(f'"{"long, " * 50_000}"', "long, " * 50_000, id="long"),
        pytest.param("x" * 9_000_000, "x" * 9_000_000, id="longer than a block"),
    ],
)
@pytest.mark.parametrize("filler", ["", FILLER], ids=["early", "late"])
def test_quotes_anywhere_in_the_file(written, meant, filler, file):
    path = file(f"user,item,rating,review\n{filler}ann,jam,3,{written}\nbo,jam,1,\\N\n")
    assert rows(path)[-2:] == [["ann", "jam", "3", meant], ["bo", "jam", "1", "\\N"]]


def test_long_reviews_do_not_hide_the_separator(file, cells):
    review = 'A "fine" cup, on the whole.\nI would have it again' + " and again" * 900
    assert cells(read_ratings(file(FRAME.assign(review=review).to_csv(index=False)))) == RIGHT


def test_stray_quotes_in_the_last_column_swallow_no_rows(file):
    text = f'user,item,rating,review\n{FILLER}a,x,1,"so\nb,x,2,fine\nc,x,3,"good\n'
    with pytest.raises(InputError, match="line 202: a quote"):
        read_ratings(file(text))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_netflix_prize(end, file, cells, tmp_path):
    first, second = "7:\n31,2,2004-05-06\n30,4,2005-01-02\n", "12:\n\n30,3,2003-11-12\n"
    file(first.replace("\n", end), "set/mv_7.txt")
    file(second.replace("\n", end), "set/mv_12.txt")
    for source in (file((first + "9:\n" + second).replace("\n", end)), tmp_path / "set"):
        ratings = read_ratings(source)
        assert cells(ratings) == {(31, 7): 2, (30, 7): 4, (30, 12): 3}
        assert ratings.to_frame().time.min() == pd.Timestamp("2003-11-12")
    for pairs in map(
        read_pairs, [file("7:\n31\n30\n", "a"), file("7:\n31,2005-01-02\n30,2005-01-03\n", "b")]
    ):
        assert (list(pairs.users), list(pairs.items)) == ([31, 30], [7, 7])
    with pytest.raises(InputError, match="line 7: 32,1"):
        read_ratings(file(first + second + "32,1\n"))


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "".join(map(json.dumps, RECORDS)),
        "\ufeff\n" + json.dumps(RECORDS, indent="\t").replace("\n", "\r\n"),
        json.dumps({"count": 4, "results": RECORDS}, indent=1),
        json.dumps({"data": {"ratings": RECORDS}}),
        json.dumps(FRAME.to_dict("list")),
        *(FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")),
    ],
)
def test_json_in_any_layout(text, file, cells):
    assert cells(read_ratings(file(text, "export"))) == RIGHT


def test_ratings_nested_in_json_leave_the_roles_in_doubt(file, cells):
    path = file(json.dumps({"ann": {"tea": 1, "jam": 3}, "bo": {"tea": 2}}, indent=2))
    with pytest.warns(MMMFWarning, match='`user="inner key"` and `item="outer key"` swap'):
        assert cells(read_ratings(path)) == {("ann", "tea"): 1, ("ann", "jam"): 3, ("bo", "tea"): 2}
    assert list(read_ratings(path, user="inner key").items.index) == ["ann", "bo"]


def test_a_bad_value_in_indented_json_is_found_by_its_line(file):
    records = [*RECORDS, {"user": "cy", "item": "tea", "rating": "?!"}]
    with pytest.raises(InputError, match="line 21"):
        read_ratings(file("\n".join(json.dumps(record, indent=2) for record in records)))


def workbook(path, formula_cell, is_saved=True):
    """A sheet whose cell C3 is this XML, as a library leaves it or as Excel saves it."""
    book, draft = openpyxl.Workbook(), io.BytesIO()
    for row in [list(FRAME), *FRAME.values.tolist()]:
        book.active.append(row)
    book.calculation.fullCalcOnLoad = not is_saved
    book.save(draft)
    with zipfile.ZipFile(draft) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b'<c r="C3" t="n"><v>3</v></c>', formula_cell)
            )
    return path


def test_formulas_count_as_their_saved_values(tmp_path, cells):
    path = tmp_path / "book.xlsx"
    for is_saved in (True, False):
        workbook(path, b'<c r="C3"><f>1+2</f><v>3</v></c>', is_saved)
        assert cells(read_ratings(path)) == RIGHT
    assert rows(workbook(path, b'<c r="C3"><f>1-1</f><v>0</v></c>'))[1][2] == 0
    assert len(read_ratings(workbook(path, b'<c r="C3" t="str"><f>""</f><v></v></c>'))) == 3


@pytest.mark.parametrize(
    ("cell", "is_saved"),
    [
        (b'<c r="C3"><f>1+2</f><v/></c>', True),
        (b'<c r="C3" t="str"><f>1+2</f></c>', True),
        (b'<c r="C3"><f>1+2</f><v>0</v></c>', False),
        (b'<c r="C3"><f t="array" ref="C3">1+2</f><v/></c>', True),
    ],
)
def test_a_formula_that_was_never_calculated_is_refused(cell, is_saved, tmp_path):
    with pytest.raises(InputError, match=r"cell C3.*Open the workbook.*save"):
        read_ratings(workbook(tmp_path / "book.xlsx", cell, is_saved))


@pytest.mark.parametrize(
    ("mark", "name"),
    [
        ("_delta_log/00.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
@pytest.mark.parametrize("inner", ["..", ".", "data", "data/year=2024"])
def test_a_table_that_keeps_old_files_is_refused(mark, name, inner, file, tmp_path):
    file("{}", f"table/{mark}")
    file(FRAME.to_parquet(), "table/data/year=2024/0.parquet")
    with pytest.raises(InputError, match=name):
        read_ratings(tmp_path / "table" / inner)


def test_what_desktops_leave_in_a_folder_or_an_archive(file, tmp_path, cells):
    litter = [
        "desktop.ini",
        "Thumbs.db",
        "a.lnk",
        "~$part.xlsx",
        ".DS_Store",
        "__MACOSX/._part.csv",
    ]
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name, content in [("part.csv", CSV), *((name, "\0\1") for name in litter)]:
            archive.write(file(content, f"set/{name}"), f"set/{name}")
    assert (
        cells(read_ratings(tmp_path / "set")) == cells(read_ratings(tmp_path / "set.zip")) == RIGHT
    )


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(3), "dictionary"])
def test_ids_stored_as_bytes_are_text(kind, tmp_path, cells):
    items = pa.array(FRAME.item.map(str.encode).tolist())
    items = items.dictionary_encode() if kind == "dictionary" else items.cast(kind)
    pq.write_table(pa.table({**FRAME, "item": items}), tmp_path / "r.parquet")
    assert cells(read_ratings(tmp_path / "r.parquet")) == RIGHT
    in_memory = read_ratings(FRAME.assign(item=FRAME.item.map(str.encode)))
    assert in_memory.items.locate(["jam", "tea"]).tolist() == [0, 1]


@pytest.mark.parametrize("kind", [pa.binary(16), pa.uuid()])
def test_uuids_are_spelled_as_usual(kind, tmp_path):
    ids = [uuid.UUID(int=(255 << 120) + n) for n in (1, 1, 2, 2)]
    users = pa.array([one.bytes for one in ids], kind)
    pq.write_table(pa.table({**FRAME, "user": users}), tmp_path / "r.parquet")
    assert read_ratings(tmp_path / "r.parquet").to_frame().user.tolist() == list(map(str, ids))


def as_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        FRAME.to_sql("ratings", connection)


def as_tar(path):
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("ratings.csv"))


@pytest.mark.parametrize("encoding", [None, "latin-1", "utf-16"])
@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("r.mat", lambda path: scipy.io.savemat(path, {"Y": np.eye(3)}), "MATLAB.*loadmat"),
        ("r.mat", lambda path: scipy.io.savemat(path, {"Y": np.eye(3)}, format="4"), "MATLAB"),
        ("r.npy", lambda path: np.save(path, np.eye(3)), "NumPy"),
        ("r.npz", lambda path: scipy.sparse.save_npz(path, scipy.sparse.eye(3)), "load_npz"),
        ("r", lambda path: path.write_bytes(pickle.dumps(FRAME)), "pickle"),
        ("r", FRAME.to_feather, "Feather"),
        ("r", FRAME.to_html, "web page"),
        ("r", as_sqlite, "read_sql"),
        ("r", as_tar, "tar archive"),
        ("r", lambda path: path.write_bytes(gzip.compress(b"RDX3\nX\n\0\0\0\3")), "write.csv"),
        ("r.xls", lambda path: path.write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1"), r"as \.xlsx"),
        ("r", lambda path: path.write_bytes(b"\x07\0\0\0\x81\xfe" * 50), "a binary file"),
    ],
)
def test_other_formats_are_refused_by_name(name, write, message, encoding, tmp_path):
    write(path := tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_ratings(path, encoding=encoding)


def test_a_nul_byte_is_found_by_its_line(file):
    with pytest.raises(InputError, match="line 3 has a NUL"):
        read_ratings(file(CSV.replace("ann,jam", "ann,j\0am")))


def test_text_under_the_name_of_a_workbook(file, cells):
    assert cells(read_ratings(file(CSV.replace(",", "\t").encode("utf-16"), "r.xls"))) == RIGHT


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_the_advice_for_utf16_without_a_mark_works(encoding, file, cells):
    with pytest.raises(InputError, match=f'`encoding="{encoding}"`'):
        read_ratings(path := file(CSV.encode(encoding)))
    assert cells(read_ratings(path, encoding=encoding)) == RIGHT


def test_another_alphabet_is_not_taken_for_western_in_silence(file):
    with pytest.warns(MMMFWarning, match="Windows-1252.*`encoding=`"):
        read_ratings(file(CSV.replace("tea", "Чай").encode("cp1251")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["Été", "€", "¿¡§¶", "Größe"])
def test_one_accent_anywhere_is_decoded(encoding, name, file):
    for text in (f"{name},tea,1,x\n{FILLER}", f"{FILLER}{name},tea,1,x\n"):
        assert name in [row[0] for row in rows(file(text.encode(encoding)), header=False)]
