"""Tables shaped as well-known sites and survey tools export them."""

import numpy as np
import pandas as pd
import pytest

from mmmf.cli.flags import with_flags
from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, read_pairs, read_ratings, write_table

SURVEY_MONKEY = """\
Respondent ID,Collector ID,Start Date,Email Address,Rate us,,,Overall,Comments
,,,,Food,Service,Price,Response,Open-Ended Response
114001,4567,01/15/2024 10:00,,{1},{2},{3},{1},
114002,4567,01/15/2024 10:01,,{2},{0},{1},{3},
114003,4567,01/15/2024 10:02,,{3},{1},{2},{2},
"""


def survey(names):
    answers = np.random.default_rng(0).integers(1, 6, (60, len(names)))
    return pd.DataFrame(answers, columns=names)


def refilled(path, level, output=None, **options):
    wide = read(path, **options).wide
    write_table(wide.filled([level] * len(wide.blanks.users)), output or path)
    return output or path


@pytest.mark.parametrize("levels", [["1", "2", "3"], ["Bad", "Fair", "Good"]])
def test_questions_that_span_columns(levels, file):
    path = file(SURVEY_MONKEY.format("", *levels))
    assert read(path, levels=levels).interpretation.columns == {
        "user": "Respondent ID",
        "items": ["Rate us - Food", "Rate us - Service", "Rate us - Price", "Overall"],
    }
    filled = refilled(path, levels[1], levels=levels)
    assert filled.read_text() == SURVEY_MONKEY.format(levels[1], *levels)


def test_a_first_row_with_an_unnamed_remark_is_data(file):
    assert len(read_ratings(file("A,B,\n,2,late\n1,3,\n"), items="A,B")) == 3


@pytest.mark.parametrize("title", ['"Poll, 2024"\n\n', "Poll,,\n,,\n"])
def test_filling_keeps_a_title(title, file, tmp_path):
    text = title + "id,Q1,Q2\nann,1,{}\nbo,2,3\n"
    book = refilled(file(text.format("")), 2, tmp_path / "filled.xlsx")
    assert "skipped 1 row above the table" in read(book).interpretation.notes
    assert refilled(file(text.format("")), 2).read_text() == text.format(2)


def test_a_question_on_a_longer_scale_keeps_it():
    frame = survey(["Food", "Room", "Staff"]).assign(Recommend=np.arange(60) % 11)
    assert str(read_ratings(frame).scale) == "1 to 5; 0 to 10"


@pytest.mark.parametrize("form", ["Q{}", "Rate [part {}]"])
def test_a_background_column_on_the_scale_is_remarked_on(form):
    with pytest.warns(MMMFWarning, match="items too .'children'"):
        reading = read(survey([*map(form.format, range(20)), "children"]))
    assert reading.interpretation.summary().endswith("'children'")


@pytest.mark.parametrize("bins", [None, 10])
def test_a_code_beside_continuous_scores_is_refused(bins):
    scores = np.random.default_rng(0).uniform(-10, 10, (40, 10)).round(2)
    scores[::3, ::2] = 99
    with pytest.raises(InputError, match=r"99.* does not fit.*`missing=`"):
        read_ratings(scores, bins=bins)
    assert len(read_ratings(scores, bins=10, missing=99)) == np.sum(scores != 99)


def test_loose_quotes_between_tabs_swallow_no_rows(file, cells):
    text = 'user\titem\trating\na\t"Big\t1\nb\tPlain\t2\nc\t12" disc\t3\n'
    assert cells(read_ratings(file(text))) == {
        ("a", '"Big'): 1,
        ("b", "Plain"): 2,
        ("c", '12" disc'): 3,
    }
    quoted = 'user\titem\trating\na\t"12"" disc"\t1\nb\t"x"\t2\n'
    assert cells(read_ratings(file(quoted))) == {("a", '12" disc'): 1, ("b", "x"): 2}


def test_a_review_title_is_not_the_item(file):
    text = "rating,title,parent_asin,user_id\n5,Great,B1,U1\n4,Fine,B1,U2\n"
    assert read(file(text)).interpretation.columns["item"] == "parent_asin"


@pytest.mark.parametrize(
    "text",
    [
        "Date,Name,Year,Letterboxd URI,Rating\n2024-01-02,Heat,1995,x.test/1,4.5\n",
        "Book Id,Title,ISBN,My Rating,Average Rating\n1,Emma,0141,4,3.9\n",
    ],
)
def test_one_persons_export_is_sent_to_recommend(text, file):
    with pytest.raises(InputError, match="fold_in") as refusal:
        read_ratings(file(text))
    assert "recommend --new-user" in with_flags(str(refusal.value))


@pytest.mark.parametrize(
    "names", [["Respondent", "Course", "Teacher", "Rating"], ["Movie", "Ann", "Bo"]]
)
def test_ids_that_never_recur_are_remarked_on(names):
    frame = survey(names).assign(**{names[0]: [f"x{row}" for row in range(60)]})
    with pytest.warns(MMMFWarning, match="second rating"):
        read_ratings(frame)


def test_a_row_number_is_not_the_user_of_a_pair(file):
    with pytest.raises(InputError, match="`user=` and `item=`"):
        read_pairs(file("Id,u,i\n1,20,30\n2,20,31\n"))


def test_a_test_size_from_the_command_line_may_be_a_count():
    assert len(read_ratings(survey(["A", "B", "C", "D"])).split(7.0)[1]) == 7
