import warnings

import numpy as np
import pandas as pd
import pytest

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, write_table

REFUSALS = "id,Q1,Q2\na,Low,Refused\nb,Not asked,High\nc,,Low\n"
TWO_KINDS = {"levels": "Low,High", "impute": "Refused", "missing": "Not asked"}


def topped(wide, shares=0.5):
    """The table with each question's highest level in its holes."""
    tops = {item: own.labels[-1] for item, own in zip(wide.items.index, wide.scales, strict=True)}
    return wide.filled([tops[item] for item in wide.blanks.items], shares)


def text_of(table, path):
    write_table(table, path)
    return path.read_text()


def test_refused_is_filled_and_not_asked_stays(file):
    path = file(REFUSALS)
    expected = "id,Q1,Q2\na,Low,High\nb,Not asked,High\nc,High,Low\n"
    assert text_of(topped(read(path, **TWO_KINDS).wide), path) == expected


def test_stacked_tables_come_under_the_one_with_gaps(file):
    path = file(REFUSALS)
    wide = read(path, **TWO_KINDS).wide
    lines = text_of(wide.stacked([topped(wide)] * 2, "NA"), path).splitlines()
    assert lines[:4] == [
        ".imp,.id,id,Q1,Q2",
        "0,1,a,Low,NA",
        "0,2,b,Not asked,High",
        "0,3,c,NA,Low",
    ]
    assert (len(lines), lines[-1]) == (10, "2,3,c,High,Low")


def test_a_frame_keeps_its_types_among_words_and_numbers():
    frame = pd.DataFrame(
        {
            "small": pd.array([1, None, 3], "Int8"),
            "half": np.array([np.nan, 0.5, 1], np.float32),
            "flag": pd.array([True, False, None], "boolean"),
            "loose": [True, None, False],
            "word": pd.Categorical(["lo", None, "hi"], ["lo", "hi"], ordered=True),
            "when": pd.to_datetime(["2024-01-01", None, "2024-01-03"]),
        },
        index=pd.Index(["z", "x", "y"], name="who"),
    )
    levels = {"small": "1..3", "half": "0..1:0.5", "flag,loose": "0,1"}
    filled = topped(read(frame, levels=levels, items=list(frame)[:5], user="who").wide)
    tops = {"small": 3, "half": 1, "flag": True, "loose": True, "word": "hi"}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # pandas 2 downcasts
        expected = frame.fillna(tops).astype(frame.dtypes)
    pd.testing.assert_frame_equal(filled, expected)
    assert filled.loc["x", "loose"] is True


def test_a_question_that_nobody_answered_stays_blank(file):
    path = file("id,Q1,Q2,Q3\na,1,,\nb,2,,2\n")
    wide = read(path).wide
    with pytest.warns(MMMFWarning, match="nobody answered.*Q2"):
        wide.warn_of_gaps_left()
    assert text_of(topped(wide), path) == "id,Q1,Q2,Q3\na,1,,2\nb,2,,2\n"


def test_means_are_written_beside_the_given_ratings(file):
    path = file("id,Q1,Q2,Q3\na,1,,-9\nb,2,3,\nc,1,1,1\n")
    filled = read(path, missing=-9).wide.filled_with_means(np.array([2.123456, 1.5], np.float32))
    assert text_of(filled, path) == "id,Q1,Q2,Q3\na,1,2.1235,-9\nb,2,3,1.5\nc,1,1,1\n"


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 6, (400, 3)), columns=["Q1", "Q2", "Q3"])
    frame = frame.assign(income=rng.lognormal(10, 1, 400), region=rng.integers(1, 5, 400))
    return frame.assign(town=rng.choice(list("abc"), 400)).mask(rng.random((400, 6)) < 0.2)


def test_a_quantity_is_filled_with_values_from_its_band(people):
    reading = read(people, covariates="income,town", nominal="region")
    assert list(reading.ratings.items.index) == ["Q1", "Q2", "Q3"]
    assert reading.ratings.covariates.count().equals(people.count()[3:])
    wide = reading.wide.with_ordered_covariates()
    with pytest.warns(MMMFWarning, match="no order.*region; town"):
        wide.warn_of_gaps_left(fills_names=False)
    gaps, richest = people["income"].isna(), set(people["income"].nlargest(17))
    typical, drawn = topped(wide), topped(wide, np.random.default_rng(0).random(wide.holes.sum()))
    assert typical["income"][gaps].nunique() == 1 < 12 < drawn["income"][gaps].nunique()
    assert {*typical["income"][gaps], *drawn["income"][gaps]} <= richest
    pd.testing.assert_frame_equal(drawn.where(people.notna()), people)
    pd.testing.assert_frame_equal(drawn[["region", "town"]], people[["region", "town"]])


def test_declaring_levels_gives_a_covariate_an_order(people):
    wide = read(people, covariates="income,region,town", levels={"town": "c,a,b"}).wide
    assert set(topped(wide.with_ordered_covariates())["town"][people["town"].isna()]) == {"b"}


def test_a_word_among_a_covariates_numbers_is_refused(people):
    people = people.astype({"income": object}).drop(columns=["town", "region"])
    people.loc[7, "income"] = "Refused"
    with pytest.raises(InputError, match=r"row 7, column 'income': 'Refused'.*`impute=`"):
        read(people, covariates="income")
    wide = read(people, covariates="income", impute="Refused").wide.with_ordered_covariates()
    assert topped(wide).loc[7, "income"] > 0


@pytest.fixture
def labelled(tmp_path):
    """Q1 declares its codes for no answer; Q2 only labels its own; Q3 labels its two ends."""
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = pd.DataFrame({"Q1": [1, 2, 8, 9], "Q2": [1, 2, 3, 4], "Q3": [1, 3, None, 4]})
    words = {1: "Low", 2: "Mid", 3: "High"}
    labels = {
        "Q1": words | {8: "Not asked", 9: "Refused"},
        "Q2": words | {4: "Don't know"},
        "Q3": {0: "Never", 10: "Always"},
    }
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"Q1": [8, 9]})
    return path


@pytest.mark.parametrize(
    ("options", "first", "second"),
    [
        ({}, [1, 2, 8, 3], [1, 2, 3, 3]),
        ({"impute": "not asked", "missing": "9,Don't know"}, [1, 2, 3, 9], [1, 2, 3, 4]),
        ({"levels": {"Q1": "Low,Mid", "Q2": "1..4"}}, [1, 2, 8, 2], [1, 2, 3, 4]),
    ],
)
def test_labels_give_the_scales_and_the_kinds_of_non_answer(labelled, options, first, second):
    filled = topped(read(labelled, items="Q*", **options).wide)
    assert filled.to_dict("list") == {"Q1": first, "Q2": second, "Q3": [1, 3, 10, 4]}


def test_a_last_category_that_is_no_answer_is_no_level():
    column = pd.Categorical(["lo", "hi", "Refused"], ["lo", "hi", "Refused"], ordered=True)
    frame = pd.DataFrame({"a": column, "b": column})
    with pytest.raises(InputError, match="'Refused' is not on the scale"):
        read(frame, items="*")
    filled = topped(read(frame, items="*", impute="Refused").wide)
    assert (filled["a"].tolist(), filled["a"].dtype) == (["lo", "hi", "hi"], column.dtype)


def test_a_nominal_variable_is_no_question_in_silence_and_has_no_order(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = pd.DataFrame(
        {"id": [*"abcd"], "A": [1, 2, 3, 1], "B": [3, 2, 1, 1], "party": [1, 2, 3, None]}
    )
    pyreadstat.write_sav(
        frame,
        path := tmp_path / "survey.sav",
        variable_value_labels={"party": {1: "Red", 2: "Green", 3: "Blue"}},
        variable_measure={"A": "ordinal", "B": "ordinal", "party": "nominal"},
    )
    with pytest.warns(MMMFWarning, match="'party'.*nominal.*`covariates=`"):
        read(path)
    assert len(read(path, covariates="party").wide.with_ordered_covariates().items) == 2


def test_covariates_are_refused_for_a_long_table(file):
    with pytest.raises(InputError, match="`user_features=`"):
        read(file("user,item,rating,age\na,x,1,30\nb,x,2,40\n"), covariates="age")
