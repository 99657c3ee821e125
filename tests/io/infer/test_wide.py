import numpy as np
import pandas as pd
import pytest

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, read_ratings, write_table

RIGHT = {("ann", "Q1"): 1, ("ann", "Q2"): 3, ("bo", "Q2"): 2, ("cy", "Q1"): 3}
WORDS = {"levels": "Never,Sometimes,Always", "missing": "Skipped"}
IN_WORDS = """When,I cook,I bake,I shop,Remarks
1/2/2024,Never,always ,Sometimes,"fine, thanks"
1/3/2024,Skipped,,Never,
1/4/2024,,Never,Always,007
"""


def filled_text(path, level, **options):
    wide = read(path, **options).wide
    write_table(wide.filled([level] * len(wide.blanks.users)), path)
    return path.read_text()


@pytest.mark.parametrize(
    "text",
    [
        "user,Q1,Q2\nann,1,3\nbo,,2\ncy,3,NA\n",
        ",Q1,Q2\nann,1,3\nbo,,2\ncy,3,\n",
        "Name,Q1,Submitted,Q2\nann,1,45000,3\nbo,,45001,2\ncy,3,45002,\n",
        "nickname,Q1,Q2\nann,1,3\nbo,,2\ncy,3,\n",
        "Poll,,\n\nid,Q1,Q2\nann,1,3\n,,\nbo,,2\ncy,3,\n",
        "Date,Q1,Respondent ID,Q2,Comment\n2024-01-02,1,ann,3,ok\n2024-01-02,,bo,2,\n,3,cy,,hm\n",
        'ResponseId,Q1,Q2\nResponse ID,Tea,Jam\n"{""ImportId"":1}",a,b\nann,1,3\nbo,,2\ncy,3,\n',
    ],
)
def test_wide_tables_need_no_options(text, file, cells):
    assert cells(read_ratings(file(text))) == RIGHT


def test_numbered_items_and_unnamed_users(file, cells):
    pivot = read_ratings(file("userId,10,20\n7,1,\n8,2,3\n"))
    assert cells(pivot) == {(7, 10): 1, (8, 10): 2, (8, 20): 3}
    bare = read_ratings(file("A,B,C\n1,2,\n,,\n2,2,3\n"))
    assert cells(bare) == {(0, "A"): 1, (0, "B"): 2, (1, "A"): 2, (1, "B"): 2, (1, "C"): 3}


@pytest.mark.parametrize("items", ["Q1,Q2", "Q*", "q[12]", ["Q1", "Q?"]])
def test_items_are_named_or_matched(items, file, cells):
    path = file("id,Q1,sex,Q2,minutes\nann,1,1,3,45\nbo,,2,2,70\ncy,3,2,,38\n")
    assert cells(read_ratings(path, items=items)) == RIGHT
    with pytest.raises(InputError, match=r"'minutes' is off.*fit it: 'Q1', 'Q2'\..*'sex'.*items="):
        read_ratings(path)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,Q1,Q2,gender\na,1,2,1\nb,3,2,2\n", {}, "'gender'.*items=.*covariates="),
        ("id,Q1,Q2,Q3\na,1,2,1\nb,3,2x,2\n", {}, "line 3, column 'Q2'.*'2x'"),
        ("id,Q1,Q2,Q3\na,1,2,4\nb,3,99,2\nc,5,1,1\n", {}, "line 3, column 'Q2'.*`missing=`"),
        ("id,Q1,Q2,Q3\na,1,2 stars,1\nb,3,4 stars,2\n", {}, "column 'Q2'.*'2 stars'"),
        ("id,Q1,Q2,Q3\na,1,2,1\nb,3,2,2\nTotal,4,4,3\n", {}, "line 4: 'Total'"),
        ("customer,Hotel,Spa,Overall\na,1,2,1\nb,3,2,2\n", {}, "`items=`"),
        ("id,Q1,Q2\na,1,2\n", {"items": "Z*"}, r"no column like 'Z\*'"),
        ("id,Q1,Q2\na,1,2\n", {"items": "Q*", "rating": "Q1"}, "one or the other"),
        ("user,a,b,c\nu,1,1,1\nu,2,2,2\nu,3,3,1\n", {}, "repeat.*item="),
        (IN_WORDS, {}, "'Never'.*'Skipped'.*`levels=`.*`missing=`"),
        (IN_WORDS, {"levels": WORDS["levels"]}, "line 3, column 'I cook'.*'Skipped'"),
    ],
)
def test_doubts_are_refused(text, options, message, file):
    with pytest.raises(InputError, match=message):
        read_ratings(file(text), **options)


def test_row_numbers_and_lists_are_not_items():
    frame = pd.DataFrame({"#1": range(1, 7), "A": 2, "B": 3, "tags": [["x"], []] * 3})
    assert read(frame).interpretation.columns == {"user": "#1", "items": ["A", "B"]}


def test_a_column_that_uses_few_levels_is_remarked_on():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 7, (80, 4)), columns=list("ABCD"))
    with pytest.warns(MMMFWarning, match="'smoker'.*few of the levels"):
        read_ratings(frame.assign(smoker=[1] * 78 + [2] * 2))


def test_filling_changes_nothing_but_the_blanks(file):
    expected = IN_WORDS.replace("Skipped,,", "Skipped,Always,").replace("2024,,", "2024,Always,")
    assert filled_text(file(IN_WORDS), "Always", **WORDS) == expected


def test_filling_keeps_subheadings_codes_and_unanswered_rows(file):
    top = "StartDate,ResponseId,Q1,Q2,zip\nStart Date,Response ID,Tea,Jam,Zip\n"
    top += "2024-01-02,d,1,1,\n"
    text = top + "2024-01-02,a,{0},2.0,01234\n2024-01-02,b,-9,1,\n2024-01-03,c,{0},{0},1e3\n"
    assert filled_text(file(text.format("")), 2, items="Q*", missing=-9) == text.format(2)


def test_filling_keeps_semicolons_and_decimal_commas(file):
    text = "id;A;B\nann;1,5;{}\nbo;2;1\n"
    assert filled_text(file(text.format("")), 1.5) == text.format("1,5")


def test_filling_adds_no_header(file):
    assert filled_text(file("1,,3,1\n2,2,,1\n"), 3) == "1,3,3,1\n2,2,3,1\n"


def test_each_blank_gets_its_own_level():
    frame = pd.DataFrame(
        {"a": [1, np.nan, np.nan], "b": pd.array([None, 2, 3], "Int64"), "town": list("xyz")},
        index=[30, 10, 20],
    )
    wide, before = read(frame).wide, frame.copy()
    answers = {(10, "a"): 2, (20, "a"): 3, (30, "b"): 1}
    filled = wide.filled([answers[pair] for pair in zip(*wide.blanks[:2], strict=True)])
    expected = frame.assign(a=[1.0, 2.0, 3.0], b=pd.array([1, 2, 3], "Int64"))
    pd.testing.assert_frame_equal(filled, expected)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("width", [2, 3, 4, 9])
def test_an_array_with_nan_is_a_matrix(width):
    matrix = np.random.default_rng(0).integers(1, 6, (15, width)).astype(float)
    matrix[3, -1] = np.nan
    reading = read(matrix)
    assert (reading.ratings.shape, len(reading.ratings)) == (matrix.shape, matrix.size - 1)
    assert reading.wide.filled([4]).tolist() == np.nan_to_num(matrix, nan=4).tolist()


def test_a_pivot_table_of_films_or_with_margins_is_not_taken_in_silence():
    pivot = pd.DataFrame({"ann": [5, 3, 1], "bo": [4, 2, 2]}, ["Film 0", "Film 1", "movie_3"])
    with pytest.warns(MMMFWarning, match="If each row is an item"):
        read_ratings(pivot)
    with pytest.raises(InputError, match="'All' heads a summary"):
        read_ratings(pivot.set_axis(["a", "b", "All"]))


def test_a_pattern_matches_names_that_follow_a_space(tmp_path):
    (path := tmp_path / "spaced.csv").write_text("Q1, Q2, Q3\n1, 2, 3\n3, 1, 2\n")
    assert list(read_ratings(path, items="Q*").items.index) == ["Q1", "Q2", "Q3"]


def test_a_repeated_question_is_told_apart_by_position(file, cells):
    path = file("id,mood,mood.1,mood\na,1,2,3\nb,3,2,1\n")
    found = cells(read_ratings(path))
    assert [found["a", name] for name in ("mood", "mood.1", "mood.2")] == [1, 2, 3]


def test_brackets_match_themselves_before_they_match_letters(file):
    path = file("id,G1[S1],G1[S2],G2[S1],A1\na,1,2,3,1\nb,3,2,1,2\n")
    assert list(read_ratings(path, items="*[S1]*").items.index) == ["G1[S1]", "G2[S1]"]
    assert list(read_ratings(path, items="[AB][1-5]").items.index) == ["A1"]


@pytest.mark.parametrize("name", ["Nr", "sheet"])
def test_a_serial_number_that_starts_again_is_no_id_and_no_question(name):
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (260, 3)), columns=list("ABC"))
    frame.insert(0, name, [*range(1, 231), *range(1, 31)])
    assert read_ratings(frame).shape == (260, 3)


def test_a_pivot_of_many_items_is_read_and_filled_as_a_narrow_one_is(file, cells):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 6, (3, 1100)), pd.Index([*"abc"], name="user"))
    frame = frame.add_prefix("film ").astype("Int8").mask(rng.random(frame.shape) < 0.1)
    for source in frame, file(frame.to_csv()):
        assert cells(read_ratings(source)) == frame.stack().dropna().to_dict()
    assert filled_text(source, 2) == frame.fillna(2).to_csv()
    frame.loc["b", "film 700"] = 9
    with pytest.raises(InputError, match=r"row 1, column 'film 700'.* 9 is not on the scale"):
        read_ratings(frame, levels="1..5")


def test_too_many_columns_are_refused(file):
    with pytest.raises(InputError, match="100,001 columns, and the limit"):
        read_ratings(file("a" + ",a" * 100_000 + "\n1" + ",1" * 100_000))
