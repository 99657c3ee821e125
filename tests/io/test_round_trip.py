"""What is written is read back, in every format and whatever the ids."""

import warnings

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmmf.data.ids import spelling
from mmmf.errors import MMMFWarning
from mmmf.io import read_ratings, write_table

# Spaces around an id do not count in text, and control characters are spelled out in a workbook.
LETTERS = st.sampled_from("\"',;|:\t\n \\=+-@#%.017e") | st.characters(exclude_categories="C")
TEXT = st.text(LETTERS, min_size=1, max_size=8).filter(lambda text: text == text.strip())
NUMBERS = st.integers(-(2**63), 2**63 - 1)
IDS = st.one_of(
    st.lists(kind, min_size=2, max_size=5, unique_by=spelling)
    for kind in (TEXT, NUMBERS, TEXT | NUMBERS)
)
SCALES = st.sampled_from([[1, 2, 3], [-1, 0, 1], [0.5, 1, 1.5], ["Bad", "So, so", "Très bon"]])
SECONDS = st.integers(0, 4 * 10**9)


@st.composite
def tables(draw):
    users, items, levels = draw(IDS), draw(IDS), draw(SCALES)
    rows = [(u, i, draw(st.sampled_from(levels))) for u in users for i in items]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    if draw(st.booleans()):
        frame["time"] = pd.to_datetime([draw(SECONDS) for _ in rows], unit="s")
    return frame, levels


def rows_of(frame):
    return {(spelling(user), spelling(item)): rest for user, item, *rest in frame.values.tolist()}


@pytest.mark.parametrize(
    "suffix",
    [
        ".csv",
        ".tsv",
        ".csv.gz",
        ".tsv.bz2",
        ".csv.zst",
        ".parquet",
        ".xlsx",
        ".sav",
        ".zsav",
        ".dta",
    ],
)
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(tables(), st.integers(0, 4))
def test_write_then_read_is_the_identity(suffix, tmp_path_factory, table, cut):
    frame, levels = table
    path = tmp_path_factory.getbasetemp() / f"round-trip{suffix}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MMMFWarning)  # of guarded formulas
        write_table([frame[:cut], frame[cut:]], path)
    back = read_ratings(path, levels=levels).to_frame()
    assert rows_of(back.astype(object)) == rows_of(frame.astype(object))
