"""Any generated table, written in any supported form, reads back the same."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, read_ratings, write_table
from mmmf.io.formats import files, parquet
from mmmf.synthetic import generate

AWKWARD = [
    "007",
    "7",
    "NA",
    "Zoë",
    "Bœuf à l'ail",
    "a,b",
    "a;b",
    "a|b",
    '5" nail',
    "two words",
    "1e5",
]
SCALES = [[1, 2, 3, 4, 5], [0.5, 1, 1.5, 2], [-2, -1, 0, 1, 2], ["Bad", "So-so", "Very good"]]
HEADERS = [
    ("user", "item", "rating"),
    ("userId", "movieId", "Stars"),
    ("Customer ID", "SKU", "score"),
]
PLAIN = b"user,item,rating\n1,a,1\n2,a,2\n"
BAD_TEXT = pd.DataFrame({"user": ["Bob"]}).to_parquet(compression=None).replace(b"Bob", b"Bo\xf5")


def choose(rng, options):
    return options[rng.integers(len(options))]


def random_table(rng):
    """A long frame that uses every level, and the options that it needs."""
    pools = [
        AWKWARD,
        list(range(11)),
        [10**17 + n for n in range(11)],
        [f"id{n}" for n in range(11)],
    ]
    users, items, levels = choose(rng, pools), choose(rng, pools), choose(rng, SCALES)
    pairs = rng.permutation(121)[: rng.integers(40, 100)]
    codes = np.append(np.arange(len(levels)), rng.integers(len(levels), size=len(pairs)))
    rows = [(users[p // 11], items[p % 11], levels[c]) for p, c in zip(pairs, codes, strict=False)]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    return frame, {"levels": levels} if levels[0] in ("Bad", -2) else {}


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("set/ratings.csv", data)
        writer.writestr("set/README", "Hello")
    return archive.getvalue()


def as_text(frame, rng, header=True):
    separator = choose(rng, ",;\t|" if frame.isna().any(axis=None) else ",;\t| ")
    text = frame.to_csv(
        index=False,
        header=header,
        sep=separator,
        decimal=choose(rng, ".," if separator == ";" else "."),
        quoting=choose(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=choose(rng, ["\n", "\r\n", "\r"]),
    )
    title = choose(rng, ["", "", "Results\n\n"]) if header else ""
    data = (title + text).encode(choose(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    zstd = pa.Codec("zstd").compress
    return bytes(
        choose(rng, [bytes] * 4 + [gzip.compress, bz2.compress, lzma.compress, zipped, zstd])(data)
    )


def same(ratings, frame):
    def rows(table):
        return sorted(
            (str(user), str(item), rating) for user, item, rating in table.itertuples(False)
        )

    return rows(ratings.to_frame()) == rows(frame)


@pytest.mark.parametrize("seed", range(120))
def test_delimited_text(seed, file):
    rng = np.random.default_rng(seed)
    frame, options = random_table(rng)
    has_header, table = rng.random() < 0.7, frame
    if has_header:
        table = frame.set_axis(choose(rng, HEADERS), axis=1).assign(remark="as ever, fine")
        table = table[rng.permutation(table.columns)[:4]]
    assert same(read_ratings(file(as_text(table, rng, has_header)), **options), frame)


@pytest.mark.parametrize("seed", range(40))
def test_wide_text(seed, file):
    rng = np.random.default_rng(seed)
    frame, options = random_table(rng)
    table = frame.pivot(index="user", columns="item", values="rating").reset_index()
    assert same(read_ratings(file(as_text(table, rng)), **options), frame)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".parquet", ".xlsx"])
def test_what_we_write(suffix, seed, tmp_path):
    frame, options = random_table(np.random.default_rng(seed))
    write_table([frame[:0], frame[:7], frame[7:]], path := tmp_path / f"out{suffix}")
    assert same(read_ratings(path, **options), frame)


@pytest.mark.parametrize("seed", range(8))
def test_records_frames_and_folders(seed, file, tmp_path):
    polars = pytest.importorskip("polars")
    frame, options = random_table(np.random.default_rng(seed))
    records = frame.to_dict("records")
    for number, part in enumerate([frame[:9], frame[9:][["rating", "item", "user"]]]):
        file(part.to_csv(index=False), f"texts/{number}.csv")
        file(part.to_parquet(), f"parts/{number}.parquet")
    file("done", "parts/_SUCCESS")
    frame.to_parquet(tmp_path / "hive", partition_cols=["user"], index=False)
    sources = [
        file("\n".join(map(json.dumps, records)), "ratings.jsonl"),
        file(json.dumps(records, indent=1), "ratings.json"),
        file(gzip.compress(frame.to_parquet()), "no-suffix"),
        *(tmp_path / folder for folder in ("texts", "parts", "hive")),
        io.StringIO(frame.to_csv()),
        frame,
        frame.sample(frac=1, random_state=0),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.astype("category"),
        frame.set_index(["user", "item"]).rating,
        frame.pivot(index="user", columns="item", values="rating"),
        polars.from_pandas(frame),
        polars.from_pandas(frame).cast({"user": polars.String}).cast({"user": polars.Categorical}),
        pa.Table.from_pandas(frame),
        records,
        list(frame.itertuples(False, None)),
    ]
    for number, source in enumerate(sources):
        assert same(read_ratings(source, **options), frame), number


def test_double_colons_and_standard_input(cells, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'1::"A: b, c::4\n2::d::5\n')))
    assert cells(read_ratings("-")) == {(1, '"A: b, c'): 4, (2, "d"): 5}


def test_half_a_character_in_json(file):
    path = file(r'{"user": "a\ud800", "item": 1, "rating": 2, "\ud800": 0}', "r.jsonl")
    assert read_ratings(path).users.index.tolist() == [r"a\ud800"]


def test_a_named_encoding(file):
    path = file("user,item,rating\n1,Чай,1\n".encode("cp1251"))
    assert read_ratings(path, encoding="cp1251").items.index.tolist() == ["Чай"]
    for wrong in ("utf-8", "martian"):
        with pytest.raises(InputError, match="`encoding=`"):
            read_ratings(path, encoding=wrong)


def test_a_stored_zero_is_a_rating_and_repeats_are_not_summed(cells, tmp_path):
    matrix = scipy.sparse.coo_array(([0, 1, 2, 2], ([0, 2, 2, 0], [1, 3, 3, 0])), shape=(4, 5))
    scipy.io.mmwrite(tmp_path / "m.mtx", matrix)
    with pytest.warns(MMMFWarning, match="1 repeated"):
        ratings, from_file = read_ratings(matrix), read_ratings(tmp_path / "m.mtx")
    assert (ratings.shape, cells(ratings)) == ((4, 5), {(0, 1): 0, (2, 3): 2, (0, 0): 2})
    assert cells(from_file) == {(1, 2): 0, (3, 4): 2, (1, 1): 2}


def test_parquet_in_many_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK", 300)
    frame = generate(400, 50, 3000).to_frame().sample(frac=1, random_state=0)
    frame = frame.assign(user=frame.user + 2**60, item="i" + frame.item.astype(str))
    extra = pd.DataFrame({"user": pd.array([None], "Int64"), "item": [None], "rating": [np.nan]})
    pd.concat([frame, extra, frame[:5]]).to_parquet(tmp_path / "r.parquet", index=False)
    with pytest.warns(MMMFWarning, match="5 repeated"):
        assert same(read_ratings(tmp_path / "r.parquet"), frame)


def test_the_largest_sheet_is_read_unless_one_is_named(tmp_path):
    frame = generate(5, 5, 20).to_frame().assign(date=pd.Timestamp("2024-02-03"))
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        frame[:3].to_excel(book, sheet_name="Pilot", index=False)
        frame.to_excel(book, sheet_name="Main", index=False, startrow=2, startcol=1)
    reading = read(path)
    assert (len(reading.ratings), "'Main'" in reading.interpretation.summary()) == (20, True)
    assert set(reading.ratings.to_frame().time) == {pd.Timestamp("2024-02-03")}
    assert len(read_ratings(path, sheet="pilot")) == 3
    with pytest.raises(InputError, match="'Pilot', 'Main'"):
        read_ratings(path, sheet="Other")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.csv.gz", gzip.compress(PLAIN, mtime=0)[:-9], "Cannot unpack"),
        ("r.parquet", PLAIN, "as Parquet"),
        ("r.parquet", BAD_TEXT, "as Parquet"),
        ("r.xlsx", PLAIN, "workbook"),
        ("r.jsonl", b'{"user": 1}\n{"user": \n', "line 2"),
        ("r.jsonl", b'{"user": 1}\n[1]\n', "line 2"),
        ("r.jsonl", b"", "no rows"),
        ("r.mtx", b"%%MatrixMarket matrix array real general\n99999 99999\n1\n", "too short"),
        ("r.mtx", b"%%MatrixMarket matrix coordinate pattern general\n1 1 1\n1 1\n", "no ratings"),
    ],
)
def test_damaged_files_are_refused(name, content, message, file):
    with pytest.raises(InputError, match=message):
        read_ratings(file(content, name))


def test_what_is_no_table_is_refused(tmp_path, file):
    file(PLAIN, "mixed/ratings.csv")
    file("item,title\n1,A\n", "mixed/movies.csv")
    (tmp_path / "bare").mkdir()
    for source in (
        tmp_path / "absent.csv",
        tmp_path / "mixed",
        tmp_path / "bare",
        5,
        None,
        [],
        np.ones(3),
    ):
        with pytest.raises(InputError):
            read_ratings(source)


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, zipped])
def test_a_file_that_unpacks_to_too_much_is_refused(pack, file, monkeypatch):
    monkeypatch.setattr(files, "ANY_RATIO", 10_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_ratings(file(pack(PLAIN + b"\n" * 2_000_000)))


@pytest.mark.parametrize("name", ["id", None])
@pytest.mark.parametrize("n_users", [4, 1500])
def test_parquet_keeps_ids_that_pandas_stored_as_a_range(name, n_users, tmp_path, cells):
    answers = np.random.default_rng(0).integers(1, 6, (n_users, 4))
    index = pd.RangeIndex(101, 101 + 2 * n_users, 2, name=name)
    wide = pd.DataFrame(answers, index, ["Q1", "Q2", "Q3", "Q4"])
    wide.to_parquet(tmp_path / "wide.parquet")
    assert cells(read_ratings(tmp_path / "wide.parquet")) == wide.stack().to_dict()


def test_the_row_numbers_of_a_slice_do_not_replace_its_ids(tmp_path):
    wide = pd.DataFrame({"who": list("abcde"), "Q1": 1, "Q2": 2, "Q3": 3, "Q4": 4})
    wide[2:].to_parquet(tmp_path / "wide.parquet")
    assert read_ratings(tmp_path / "wide.parquet").users.index.tolist() == ["c", "d", "e"]


def test_a_folder_of_slices_whose_indexes_are_stored_in_three_ways(tmp_path, cells):
    frame = generate(40, 20, 300).to_frame()
    parts = frame[:100], frame[100:200], frame[200:].sample(frac=1, random_state=0)
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{number}.parquet")
    assert cells(read_ratings(tmp_path)) == cells(read_ratings(frame))
