"""What is guessed is recorded, and what is guessed on weak grounds is warned of."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mmmf.cli import app
from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, read_columns, read_pairs, read_ratings

PLAYS = [1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 1, 1, 4, 2, 1, 5, 3, 8, 1, 12]


@pytest.fixture(autouse=True)
def every_warning_counts(no_unexpected_warnings):
    warnings.simplefilter("error")


def table(header, values):
    return header + "".join(f"{n % 4},{n // 4},{value}\n" for n, value in enumerate(values))


def dated(*dates, user="ann"):
    rows = (f"{user},i{n},{n + 1},{date}\n" for n, date in enumerate(dates))
    return "user,item,rating,date\n" + "".join(rows)


def questionnaire(item_column):
    rng = np.random.default_rng(0)
    ranges = {"joy": (0, 11), "calm": (1, 6), "rest": (1, 6), "smokes": (0, 2)}
    answers = pd.DataFrame({name: rng.integers(*span, 120) for name, span in ranges.items()})
    return answers.reset_index(names="user").melt("user", var_name=item_column, value_name="rating")


def scale_of(ratings, item):
    kind = ratings.scale.kinds_of(ratings.items)[ratings.items.locate([item])[0]]
    return str(ratings.scale.scales[kind])


def test_a_plain_table_has_only_firm_guesses(file):
    guesses = read(file(dated("31/01/2024", "02/02/2024"))).interpretation.guesses
    assert [(guess.what, guess.samples) for guess in guesses if "header" not in guess.what] == [
        ("each row is a rating", []),
        ("the user is column 'user'", ["ann"]),
        ("the item is column 'item'", ["i0", "i1"]),
        ("the rating is column 'rating'", ["1", "2"]),
        ("the time is column 'date'", ["31/01/2024", "02/02/2024"]),
        ("the scale is 1, 2", []),
        ("dates have the day first", ["31/01/2024"]),
    ]


def test_what_was_said_is_not_guessed(file):
    said = {"user": 1, "item": 2, "rating": 3, "time": 4, "levels": "1..5"}
    reading = read(file(dated("31/01/2024")), time_format="%d/%m/%Y", **said)
    assert all("header" in guess.what for guess in reading.interpretation.guesses)


def test_info_lists_the_guesses_with_flags_and_samples(file):
    path = str(file(table("user,track,plays\n", PLAYS)))
    shown = CliRunner().invoke(app, ["info", path]).stdout
    assert "weak guess" in shown
    assert "the rating is column 'plays' (1, 2, 3)" in shown
    facts = json.loads(CliRunner().invoke(app, ["info", path, "--json"]).stdout)
    (weak,) = (guess for guess in facts["guesses"] if guess["is_weak"])
    assert "--rating or --levels" in weak["remedy"]


@pytest.mark.parametrize("header", ["", "left,right,verdict\n"])
def test_roles_by_position_are_warned_of(header, file, cells):
    path = file(header + "Heat,ann,1\nJaws,ann,3\nHeat,bo,2\n")
    with pytest.warns(MMMFWarning, match="by position.*users like 'Heat' and items like 'ann'"):
        read_ratings(path)
    assert cells(read_ratings(path, user=2, item=1))["ann", "Jaws"] == 3
    assert cells(read_ratings(path, user=1))["Jaws", "ann"] == 3


@pytest.mark.parametrize("text", ["7,40,1\n7,41,2\n", "u1,x,1\nu2,x,2\n", "u,i,r\na,x,1\nb,x,2\n"])
def test_the_customary_order_is_only_noted(text, file):
    assert "chose by position" in read(file(text)).interpretation.summary()


def test_rows_of_items_are_not_taken_for_ratings_in_silence(file):
    with pytest.warns(MMMFWarning, match="`users=`"):
        read_ratings(file("movieId,ann,bo\n10,5,3\n20,4,2\n30,4,1\n"))


@pytest.mark.parametrize(
    "header",
    [
        "Proposal no,Ann,Bo,Cy",
        "Team,Judge A,Judge B,Judge C",
        "id,rater1,rater2,rater3",
        "file,listener_1,listener_2,listener_3",
    ],
)
def test_a_panel_with_a_column_for_each_rater_is_not_read_sideways_in_silence(header, file):
    path = file(f"{header}\nA7,5,3,4\nB2,4,2,\nC9,,1,3\nD4,2,,1\n")
    with pytest.warns(MMMFWarning, match="If each row is an item.*`users=`"):
        read_ratings(path)
    advised = read_ratings(path, users=header.split(",")[1:])
    assert advised.items.index.tolist() == ["A7", "B2", "C9", "D4"]


def test_a_crowd_export_finds_its_item_by_one_word_of_the_name(file, cells):
    rows = "".join(f"H{n},W{n % 4},c{n // 4}.wav,{n % 5 + 1}\n" for n in range(20))
    header = "HITId,WorkerId,Input.clip,Answer.rating,Approve,Reject\n"
    assert cells(read_ratings(file(header + rows)))["W1", "c2.wav"] == 5
    with pytest.raises(InputError, match=r"'WorkerId' repeat\. If each row is one rating.*'Input'"):
        read_ratings(file(header.replace(".clip", "") + rows))


def test_a_listening_test_is_read_by_its_names(file, cells):
    path = file("stimulus,listener,mos\na.wav,ann,1\nb.wav,ann,3\na.wav,bo,2\n")
    assert cells(read_ratings(path))["ann", "b.wav"] == 3


@pytest.mark.parametrize("questions", ["U1,U2,U3", "Customer care,Customer service,User manual"])
def test_questions_are_not_doubted_for_resembling_users(questions, file):
    assert len(read_ratings(file(f"id,{questions}\nA7,5,3,4\nB2,4,2,\nC9,,1,3\n")).users) == 3


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("play_count", [1, 2, 3, 3, 2]),
        ("Units sold", [1, 2, 5]),
        ("x", range(1, 13)),
        ("rating", PLAYS),
    ],
)
def test_counts_are_not_taken_for_a_scale_in_silence(name, values, file):
    path = file(table(f"user,item,{name}\n", values))
    with pytest.warns(MMMFWarning, match=f"'{name}'.*counts"):
        read_ratings(path)
    assert len(read_ratings(path, rating=name)) == len(values)
    assert len(read_ratings(path, levels="1..12")) == len(values)


def test_a_refusal_tells_of_the_weak_guess_behind_it(file):
    with pytest.raises(InputError, match=r"does not fit.*'plays'.*counts"):
        read_ratings(file(table("user,item,plays\n", [1, 2, 3, 4, 250])))


def test_a_harsh_crowd_is_not_counts(file):
    read_ratings(file(table("user,item,x\n", [1] * 20 + [2] * 10 + [3, 3, 4, 5])))


def test_a_choice_between_two_dates_is_warned_of(file):
    text = "user,item,rating,{},updated_at\nann,tea,1,2020-01-01,2024-01-01\n"
    with pytest.warns(MMMFWarning, match="'created_at'.*'updated_at'.*`time=`"):
        read_ratings(file(text.format("created_at")))
    assert read(file(text.format("release_date"))).interpretation.columns["time"] == "updated_at"


def test_one_file_settles_the_day_for_a_whole_folder(file):
    file(dated("01/02/2024", "03/04/2024"), "all/a.csv")
    folder = file(dated("12/31/2024", user="bo"), "all/b.csv").parent
    assert read_ratings(folder).to_frame().time.dt.month.tolist() == [1, 3, 12]
    assert read_pairs(folder).times.tolist() == read_ratings(folder).times.tolist()


def test_files_cannot_differ_in_the_order_of_their_dates(file):
    first = file(dated("31/01/2024", "05/01/2024"), "all/a.csv")
    second = file(dated("02/05/2024", "02/13/2024", user="bo"), "all/b.csv")
    with pytest.raises(InputError, match=r"a.csv, line 2.*b.csv, line 3.*one order"):
        read_ratings(first.parent)
    assert read_columns(first).attrs["day_order"] != read_columns(second).attrs["day_order"]


@pytest.mark.parametrize("form", ["Thu {}", "10:30 {}"])
def test_an_ambiguous_date_is_found_anywhere_in_its_cell(form, file):
    with pytest.raises(InputError, match="either the day or the month"):
        read_ratings(file(dated(form.format("01/02/2024"))))


def test_a_short_year_may_come_first(file):
    path = file(dated("24/01/05", "24/02/17", "24/03/30"))
    with pytest.warns(MMMFWarning, match="%y/%m/%d"):
        read_ratings(path)
    assert read_ratings(path, time_format="%y/%m/%d").to_frame().time.dt.day.tolist() == [5, 17, 30]


def test_files_on_different_scales_are_warned_of(file):
    def part(name, top):
        rows = (f"{name}{n % 7},i{n},{n % top + 1}\n" for n in range(20))
        return file("user,item,rating\n" + "".join(rows), f"all/{name}.csv").parent

    part("a", 10)
    assert len(read_ratings(part("b", 10))) == 40
    with pytest.warns(MMMFWarning, match=r"c.csv runs only from 1 to 5"):
        read_ratings(part("c", 5))


def test_files_cannot_differ_in_the_order_of_their_levels(tmp_path):
    for user, levels in ("ann", ["bad", "good"]), ("bo", ["good", "bad"]):
        rating = pd.Categorical(levels, levels, ordered=True)
        frame = pd.DataFrame({"user": user, "item": [1, 2], "rating": rating})
        frame.to_parquet(tmp_path / f"{user}.parquet")
    with pytest.raises(InputError, match=r"ann.parquet orders.*bo.parquet.*`levels=`"):
        read_ratings(tmp_path)
    assert read_ratings(tmp_path, levels="bad,good").codes.tolist() == [0, 1, 1, 0]


def test_a_melted_questionnaire_keeps_its_scales(cells):
    frame = questionnaire("question")
    ratings = read_ratings(frame)
    found = [scale_of(ratings, item) for item in ("joy", "calm", "rest", "smokes")]
    assert found == ["0 to 10", "1 to 5", "1 to 5", "0, 1"]
    assert cells(ratings) == frame.set_index(["user", "question"]).rating.to_dict()


def test_items_on_different_scales_are_warned_of():
    frame = questionnaire("item")
    with pytest.warns(MMMFWarning, match="questions on different scales.*`levels=`"):
        assert scale_of(read_ratings(frame), "smokes") == "0, 1"
    assert not read_ratings(frame, levels="0..10").scale.is_mixed
    ratings = read_ratings(frame, levels={"smokes": "0,1"})
    assert [scale_of(ratings, item) for item in ("joy", "smokes")] == ["0 to 10", "0, 1"]


def test_a_long_table_takes_scales_by_pattern(file, cells):
    text = "user,item,rating\nann,Q1,Yes\nann,R1,4\nbo,Q2,no\nbo,R1,Refused\n"
    options = {"levels": {"Q*": "No,Yes", "*": "1..5"}, "impute": "Refused"}
    ratings = read_ratings(file(text), **options)
    assert cells(ratings) == {("ann", "Q1"): "Yes", ("ann", "R1"): "4", ("bo", "Q2"): "No"}
    for levels in options["levels"], ratings.scale:
        with pytest.raises(InputError, match="rating 3 is not on the scale"):
            read_ratings(file(text + "cy,Q1,3\n"), levels=levels, impute="Refused")


def test_three_questions_are_not_a_user_an_item_and_a_rating():
    answers = questionnaire("item").pivot(index="user", columns="item", values="rating")
    reading = read(answers[["calm", "joy", "smokes"]].reset_index(drop=True))
    assert (reading.interpretation.layout, reading.ratings.shape) == ("wide", (120, 3))
