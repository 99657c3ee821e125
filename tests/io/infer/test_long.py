import numpy as np
import pandas as pd
import pytest

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import as_ratings, infer_scale, read, read_columns, read_pairs, read_ratings
from mmmf.io.infer import long

RIGHT = {("ann", "tea"): 1, ("ann", "jam"): 3, ("bo", "tea"): 2}
BODY = "ann,tea,1\nann,jam,3\nbo,tea,2\n"
HEADER = "user,item,rating\n"


def with_ratings(*values):
    return HEADER + "".join(f'u{n // 2},i{n % 2},"{value}"\n' for n, value in enumerate(values))


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "who,what,verdict\n" + BODY,
        "Spring tasting\n\n" + HEADER + BODY,
        "Spring tasting,,\n,,\n" + HEADER + BODY,
        "Exported,3 May\nBy,Ann\nRows,3\nKind,full\nMore,yes\n" + HEADER + BODY,
        "# a comment, with, several, commas\n\n" + BODY,
        "sep=;\n" + (HEADER + BODY).replace(",", ";"),
        HEADER + "ann,tea,1\n\n   \n,,\nann,jam,3.0\nbo,jam,\nbo,tea,2\ncy,tea,N/A\n",
        "ann,oat,\n" + BODY,
        HEADER + BODY.replace("\n", ",\n"),
        (HEADER + BODY).replace("\n", ",\n"),
        BODY.replace("\n", ",\n"),
        'user, item, rating\nann, "tea", 1\nann, jam , 3\nbo, tea, 2\n',
        "  ann  tea 1\nann  jam 3 \n bo  tea 2\n",
        "'ann','tea','1'\n'ann','jam','3'\n'bo','tea','2'\n",
        "item_id:token,user_id:token,rating:float\ntea,ann,1\njam,ann,3\ntea,bo,2\n",
        "overall,vote,reviewerID,asin\n1,7,ann,tea\n3,0,ann,jam\n2,0,bo,tea\n",
        "Name,Flavour,Rating\n" + BODY,
        "Stars,Product Name,Customer ID\n1,tea,ann\n3,jam,ann\n2,tea,bo\n",
        ",userId,title,movieId,Book-Rating\n0,ann,T,tea,1\n1,ann,J,jam,3\n2,bo,T,tea,2\n",
        'id,user,note,item,rating\n1,ann,"two\nlines",tea,1\n2,ann,,jam,3\n3,bo,5" tall,tea,2\n',
    ],
)
def test_untidy_tables_read_as_the_clean_one(text, file, cells):
    assert cells(read_ratings(file(text))) == RIGHT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        (HEADER, "no rows"),
        (HEADER + "ann,tea,\n", "no ratings"),
        (HEADER + "ann,tea,1\n\nann,Salt, Pepper,3\nbo,tea,2\n", "line 4: 4 cells.*quotes"),
        ("ann,Salt, Pepper,3\n" + BODY, "line 1: 4 cells"),
        ("ann,3\n" + BODY, "line [12]"),
        (HEADER + "ann,tea,1,5\nbo,tea,2,5\ncy,tea,3,5\n", "line 2: 4 cells"),
        ("a,b,c\nann,tea,1,5\nbo,tea,2,5\ncy,tea,3,5\n", "line 2: 4 cells"),
        (HEADER + BODY + "bo,ja", "line 5: 2 cells"),
        (HEADER + 'ann,tea,"1\n' + BODY, "line 2: a quote"),
        (HEADER + BODY + "Total,,3\n", "line 5, column 'item': the id is blank"),
        (HEADER + '"a\nb",tea,1\nbo,tea,two\n', "line 4: the rating 'two'.*`missing=`"),
        (HEADER + "ann,tea,good\nbo,tea,bad\n", "'good', 'bad'.*`levels=`"),
        (HEADER + BODY + "cy,tea,inf\n", "line 5: the rating 'inf'"),
        ("user,item,taste,smell\nann,tea,1,2\n", "holds the rating.*`rating=`"),
        ("item,rating\ntea,1\n", "holds the user"),
        ("Name,Year,Rating\nHeat,1995,4\n", "one person.*`user=`"),
        ("user,item,rating,rating\nann,tea,1,2\n", "`rating=`"),
        ("ann\nbo\n", "cannot tell"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "no format"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, message, file):
    with pytest.raises(InputError, match=message):
        read_ratings(file(text))


def test_columns_are_chosen_by_name_or_position(file, cells):
    text = "9,1,tea,ann,x\n9,3,jam,ann,y\n9,2,tea,bo,z\n"
    assert cells(read_ratings(file(text), user=4, item="3", rating=2)) == RIGHT
    named = file("a,Taste,Good Thing,d,e\n" + text)
    assert cells(read_ratings(named, user="D", item="good_thing", rating="Taste")) == RIGHT
    with pytest.raises(InputError, match=r"no column 'who'.*'Taste'"):
        read_ratings(named, user="who")
    with pytest.raises(InputError, match="twice"):
        read_ratings(named, user="d", item=4)


@pytest.mark.parametrize(
    "ids",
    [
        ["0042", "042", "42"],
        ["0", "00", "0x10"],
        ["NA", "null", "None"],
        ["1e3", "1000", "1.10", "1.1"],
        ["9007199254740993", "9007199254740992", "99999999999999999999"],
    ],
)
def test_ids_stay_as_written(ids, file):
    ratings = read_ratings(file(HEADER + "".join(f"{one},{one},3\n" for one in ids)))
    assert ratings.to_frame().user.tolist() == ratings.to_frame().item.tolist() == ids


def test_one_id_in_two_spellings_is_one_id(file):
    text = "100000,Caf\xe9 Noir,1\n1e+05,tea,2\n7.0,Cafe\u0301\xa0Noir,3\n"
    ratings = read_ratings(file(text))
    assert (ratings.users.index.tolist(), len(ratings.items)) == ([7, 100000], 2)


def test_ids_rounded_by_a_spreadsheet_are_remarked_on(file):
    with pytest.warns(MMMFWarning, match="rounded by a spreadsheet"):
        read_ratings(file(HEADER + "ann,9.78031E+12,1\n"))


def test_a_leading_zero_deep_in_a_large_file_counts(file):
    text = "".join(f"{user},1,{user % 2 + 1}\n" for user in range(300_000)) + "07,1,1\n"
    assert read_ratings(file(text)).users.locate(["7", "07"]).min() >= 0


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([1, 2, 5], "1 2 3 4 5"),
        ([0, 2, 2, 3], "0 1 2 3"),
        (["2,5", 4, "3,0"], "2.5 3 3.5 4"),
        ([0.1, 0.1 + 0.2, 0.3, 0.2], "0.1 0.2 0.3"),
        ([-1, 1], "-1 1"),
        ([-2, 0, 1, 2], "-2 -1 0 1 2"),
        ([20, 40, 100], "20 40 60 80 100"),
        ([0.33, 0.67, 1], "0.33 0.67 1"),
        ([1, 7, 8, 10], "1 2 3 4 5 6 7 8 9 10"),
        ([4], "4"),
    ],
)
def test_the_scale_is_inferred(values, names, file):
    assert read_ratings(file(with_ratings(*values))).scale.names == names.split()


@pytest.mark.parametrize("stray", [99, 9, -1, -99, 3.7, 44])
def test_a_stray_value_is_refused_until_named(stray, file):
    path = file(with_ratings(1, 2, stray, 3, 4, 5, 5))
    with pytest.raises(InputError, match=f"line 4: the rating {stray} .*`missing=`.*`levels=`"):
        read_ratings(path)
    ratings = read_ratings(path, missing=str(stray))
    assert (len(ratings), len(ratings.scale)) == (6, 5)
    assert len(read_ratings(path, levels=[1, 2, 3, 4, 5, stray])) == 7


def test_a_gap_in_a_well_used_scale_is_remarked_on(file):
    with pytest.warns(MMMFWarning, match="nobody gave 8"):
        read_ratings(file(with_ratings(*np.repeat([1, 2, 3, 4, 5, 5, 6, 7, 9], 60))))


def test_many_zeros_are_remarked_on(file):
    path = file(with_ratings(0, 0, 0, 1, 2))
    with pytest.warns(MMMFWarning, match="`missing=0`"):
        assert len(read_ratings(path)) == 5
    assert len(read_ratings(path, missing=0)) == 2
    assert len(read_ratings(path, levels="0..2")) == 5


def test_continuous_scores_are_binned_on_request(file):
    scores = np.append(np.random.default_rng(0).uniform(0, 10, 300), [0, 10])
    path = file(with_ratings(*scores))
    with pytest.raises(InputError, match="`bins=10`"):
        read_ratings(path)
    binned = read_ratings(path, bins=11)
    assert binned.values.tolist() == scores.round().tolist()
    with pytest.warns(MMMFWarning, match=r"beyond the scale 0 to 10.*\(12\)"):
        rounded = read_ratings(file(with_ratings(2.2, 12)), bins=11, levels=binned.scale)
    assert rounded.codes.tolist() == [2, 10]


def test_words_are_levels_in_any_case(file):
    path = file("ann,tea,none\nann,jam, MILD \nbo,tea,Skip\nbo,jam,Severe\n")
    ratings = read_ratings(path, levels="None,Mild,Severe", missing="skip")
    assert (ratings.values.tolist(), ratings.scale.names) == ([1, 2, 3], ["None", "Mild", "Severe"])
    assert read_ratings(ratings.to_frame()).scale == ratings.scale


@pytest.mark.parametrize("most_sorted", [0, 1000])
def test_repeated_pairs_are_those_that_pandas_finds(monkeypatch, most_sorted):
    monkeypatch.setattr(long, "_MOST_SORTED", most_sorted)
    rows, columns = np.random.default_rng(0).integers(30, size=(2, 400), dtype=np.int32)
    expected = np.flatnonzero(pd.DataFrame({"u": rows, "i": columns}).duplicated(keep=False))
    assert long.repeated(rows, columns, (31, 30)).tolist() == expected.tolist()


def test_the_latest_of_a_repeated_pair_counts(file, cells):
    rows = "a,x,5,2024-03-01\na,x,1,2023-03-01\na,x,2,\nb,x,3,2024-01-01\nb,x,4,2024-01-01\n"
    with pytest.warns(MMMFWarning, match="3 repeated") as caught:
        assert cells(read_ratings(file(rows), user=1)) == {("a", "x"): 5, ("b", "x"): 4}
    assert len(caught) == 1


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
        "%Y%m%d",
        lambda day: int(day.timestamp()),
        lambda day: day.timestamp(),
        lambda day: int(day.timestamp()) * 1000,
        lambda day: day.value,
        lambda day: (day - pd.Timestamp("1899-12-30")).days,
        lambda day: day.tz_localize("UTC").tz_convert("Asia/Tokyo").isoformat(),
    ],
)
def test_dates_in_their_common_spellings(form, file):
    days = pd.to_datetime(["2021-02-03", "2022-12-25", "2023-07-01"])
    texts = [day.strftime(form) if isinstance(form, str) else form(day) for day in days]
    rows = "".join(f'ann,i{n},{n + 1},"{text}"\n' for n, text in enumerate(texts))
    for header in ("", "user,item,rating,date\n"):
        assert read_ratings(file(header + rows)).times.tolist() == [d.timestamp() for d in days]


def test_a_time_without_a_zone_is_utc_whatever_comes_before(file):
    path = file("user,item,rating,date\n1,1,1,1970-01-02T12:00+12:00\n1,2,2,1970-01-02T00:00\n")
    assert read_ratings(path).times.tolist() == [86_400, 86_400]


def test_an_ambiguous_date_is_not_guessed(file):
    path = file("user,item,rating,date\nann,tea,1,01/02/2024\nbo,tea,2,03/04/2024\n")
    with pytest.raises(InputError, match=r"line 2.*01/02/2024.*time_format="):
        read_ratings(path)
    assert read_ratings(path, time_format="%d/%m/%Y").to_frame().time[0].month == 2


@pytest.mark.parametrize("time", ["12345678x", "9" * 15, "9" * 30, "now"])
def test_an_unreadable_time_does_not_cost_the_rating(time, file):
    with pytest.warns(MMMFWarning, match=f"line 3.*{time}"):
        ratings = read_ratings(file(f"1,1,1,900000000\n1,2,2,900000001\n2,1,3,{time}\n"))
    assert ratings.to_frame().time.isna().tolist() == [False, False, True]


def test_a_spreadsheets_day_number_keeps_its_minute(file):
    ratings = read_ratings(file("user,item,rating,date\nann,tea,1,45322.4166666667\n"))
    assert ratings.to_frame().time[0] == pd.Timestamp("2024-01-31 10:00")


def test_the_account_says_what_was_done(file):
    text = "Tasting\nStars;Product;Customer\n1;t\xe9;ann\n;;\n;jam;ann\n9;jam;bo\n2;jam;cy\n"
    interpretation = read(file(text.encode("cp1252")), missing=9).interpretation
    assert interpretation.columns == {"user": "Customer", "item": "Product", "rating": "Stars"}
    assert interpretation.notes == [
        "the text is in Windows-1252",
        "skipped 1 row above the table",
        "no rating: 1 coded 9",
        "skipped 1 empty row",
        "skipped 1 blank rating",
        "skipped 1 missing value",
    ]
    assert "2 ratings, 2 users, 2 items" in interpretation.summary()


@pytest.mark.parametrize(
    "text",
    [
        "bo,007\nann,7\nbo,007\n",
        "bo,007,?\nann,7,\n\n,,\nbo,007,bad\n",
        "Item ID,rating,User ID\n007,1,bo\n7,99,ann\n007,,bo\n",
    ],
)
def test_pairs_keep_their_order_and_repeats(text, file):
    pairs = read_pairs(file(text))
    assert (list(pairs.users), list(pairs.items)) == (["bo", "ann", "bo"], ["007", "7", "007"])


@pytest.mark.parametrize("row", [",tea", "ann,"])
def test_half_a_pair_is_refused(row, file):
    with pytest.raises(InputError, match=r"line 3.*blank"):
        read_pairs(file(f"user,item\nann,tea\n{row}\n"))


def test_pairs_and_ratings_as_scikit_learn_passes_them(cells):
    pairs, y = list(RIGHT), list(RIGHT.values())
    frame = pd.DataFrame(pairs, [5, 3, 9], ["who", "what"])
    for X in (pairs, np.array(pairs), frame, read_pairs(pairs)):
        assert cells(as_ratings(X, pd.Series(y, [7, 8, 9]))) == RIGHT
    with pytest.raises(InputError, match="3 pairs"):
        as_ratings(pairs, y[:2])


def test_files_read_apart_share_one_scale(file):
    parts = [read_columns(file(with_ratings(*values))) for values in ([1, 2, ""], ["4.0", 99, 2])]
    counts = pd.concat([part.rating.value_counts() for part in parts])
    scale, codes = infer_scale(list(counts.index), counts, missing="99")
    assert scale.names == ["1", "2", "3", "4"]
    assert dict(zip(map(str, counts.index), codes, strict=True)) == {
        "1": 0,
        "2": 1,
        "4.0": 3,
        "": -1,
        "99": -2,
    }


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_a_full_panel_of_sliders_has_one_scale(layout):
    random = np.random.default_rng(0)
    given = random.normal(np.linspace(15, 90, 10), 12, (24, 10)).round().clip(1, 100).astype(int)
    frame = pd.DataFrame(given).add_prefix("clip").reset_index(names="user")
    if layout == "long":
        frame = frame.melt("user", var_name="item", value_name="rating")
    ratings = read_ratings(frame)
    assert (len(ratings), str(ratings.scale)) == (240, "1 to 100")
