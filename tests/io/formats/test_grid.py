"""Which rows are the header, and that the guess is on record."""

import numpy as np
import pandas as pd
import pytest

from mmmf.errors import MMMFWarning
from mmmf.io import read_ratings
from mmmf.io.formats import open_sheet
from mmmf.io.keywords import Options

ANSWERS = np.random.default_rng(0).integers(1, 6, (30, 12))


def table(header, ids=None):
    width = len(header) - (ids is not None)
    frame = pd.DataFrame(ANSWERS[:, :width], index=ids)
    return ",".join(map(str, header)) + "\n" + frame.to_csv(header=False, index=ids is not None)


@pytest.mark.parametrize(
    ("text", "is_header", "is_weak"),
    [
        (table(range(1, 6)), True, True),
        (table(range(1, 13)), True, False),
        (table(range(6)), True, False),
        (table(range(101, 109)), True, False),
        (table([242, 51, 302]), True, True),
        (table(["who", 1, 2, 3], range(30)), True, False),
        (table(["who", 1, 2, 3, 4, 5], [f"p{n}" for n in range(30)]), True, True),
        (table([3, 1, 2, 5, 4]), False, False),
        (table([1, 2, 3, 5, 6, 7]), True, True),
        (table([1, 2, 3]), False, True),
        ("0,1,2\nann,tea,1\nbo,tea,2\n", True, False),
        ("0,1,2\n0,3,1\n1,1,2\n", False, True),
        ("196,242,3,881250949\n186,302,3,891717742\n22,377,1,878887116\n", False, False),
        ("1,2,3\n1,3,4\n2,2,5\n", False, False),
        ("ann,tea,good\nbo,jam,bad\n", True, True),
    ],
    ids=lambda value: value.split("\n")[0] if isinstance(value, str) else None,
)
def test_the_first_row(text, is_header, is_weak, file):
    sheet = open_sheet(file(text), Options())
    (guess,) = sheet.guesses
    assert (sheet.has_header, guess.is_weak) == (is_header, is_weak)
    assert guess.what.startswith("line 1 is")
    assert f"`header={not is_header}`" in guess.remedy
    for header in (True, False):
        sheet = open_sheet(file(text), Options(header=header))
        assert (len(sheet), sheet.guesses) == (text.count("\n") - header, [])


def test_a_doubtful_header_is_a_warning_until_it_is_settled(file):
    path = file(table(range(1, 6)))
    with pytest.warns(MMMFWarning, match="line 1 is a header"):
        assert read_ratings(path).shape == (30, 5)
    assert read_ratings(path, header=False).shape == (31, 5)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            "Id,Tea?,,,Jam?,Oats?\n,Hot,Iced,Green,Response,Response\n1,1,2,3,4,5\n2,1,2,3,4,5\n",
            ["Id", "Tea? - Hot", "Tea? - Iced", "Tea? - Green", "Jam?", "Oats?"],
        ),
        (
            "Id,Tried?,,\n,Tea,Jam,Oats\n1,Tea,,Oats\n2,,Jam,\n",
            ["Id", "Tried? - Tea", "Tried? - Jam", "Tried? - Oats"],
        ),
        ("Id,Day?,,\n,1,2,3\n7,4,4,5\n8,1,2,2\n", ["Id", "Day? - 1", "Day? - 2", "Day? - 3"]),
        ("Id,Tea?,Jam?\n,Response,Response\n1,Yes,No\n2,No,No\n", ["Id", "Tea?", "Jam?"]),
        (
            "Tea?,,Jam?,Oats?\nHot,Iced,Response,Response\n1,2,3,4\n2,3,4,5\n",
            ["Tea? - Hot", "Tea? - Iced", "Jam?", "Oats?"],
        ),
        ("Exported,3 May,,\n,tea,jam,oats\nann,1,2,3\nbo,2,3,1\n", ["", "tea", "jam", "oats"]),
    ],
)
def test_two_header_rows(text, names, file):
    sheet = open_sheet(file(text), Options())
    assert (sheet.names, len(sheet)) == (names, 2)


@pytest.mark.parametrize("name", ["pivot.csv", "pivot.xlsx"])
def test_the_three_header_rows_of_a_pivot_from_pandas(name, tmp_path):
    rows = [("ann", "jam", 3), ("ann", "tea", 1), ("bo", "oats", 2), ("cy", "tea", 3)]
    pivot = pd.DataFrame(rows, columns=["user", "item", "rating"]).pivot(
        index="user", columns="item"
    )
    (pivot.to_csv if name.endswith("csv") else pivot.to_excel)(tmp_path / name)
    assert sorted(read_ratings(tmp_path / name).to_frame().itertuples(False, None)) == rows
