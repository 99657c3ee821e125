"""One person's ratings, as film and book sites export them."""

import numpy as np
import pandas as pd
import pytest

from mmmf.data import Ids, Scale
from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read_person
from mmmf.io.infer.other_scale import by_position

ITEMS, HALVES, TENS = Ids([1, 2, 3, 4]), Scale.of("0.5..5:0.5"), Scale.of("1..10")
TITLES = {1: "Harbour, The (1999)", 2: "Salt (1995)", 3: "Orchard (1987)", 4: "Kite (2001)"}
FILMS = """\
Const,Your Rating,Date Rated,Title,IMDb Rating,Year,Num Votes,Release Date
tt0000011,{},2024-01-02,The Harbour,8.7,1999,2000,1999-03-31
tt0000012,4,2024-01-03,Salt,8.3,1995,1000,1995-11-22
tt0000013,5,2024-01-04,Orchard,8.3,1987,700,1987-12-15
"""
BOOKS = '''\
Book Id,Title,ISBN,ISBN13,My Rating,Year Published,Original Publication Year,Date Read,Date Added
{},"The Harbour (Coast, #1)","=""0000000011""","=""9780000000011""",4,2015,1999,,2024/01/05
{},Salt,"=""""","=""""",0,1995,1995,,2024/01/06
{},Orchard,"=""000000013X""","=""9780000000013""",2,1987,,2023/11/30,2024/01/07
'''


def rated(person):
    frame = person.ratings.to_frame()
    return dict(zip(frame.item, frame.rating, strict=True))


def test_ratings_out_of_ten_are_mapped_and_said_to_be(file):
    person = read_person(file(FILMS.format(9)), ITEMS, HALVES, TITLES, levels="1..10")
    assert rated(person) == {1: 4.5, 2: 2, 3: 2.5}
    assert "4 to 2, 5 to 2.5, 9 to 4.5" in person.summary()
    assert rated(read_person({1: 9, 2: 1}, ITEMS, HALVES, levels="1..10")) == {1: 4.5, 2: 0.5}


@pytest.mark.parametrize("bins", [None, 10])
def test_ratings_out_of_ten_are_never_cut_off(bins, file):
    with pytest.raises(InputError, match=r'line 2: the rating 9 .*`levels="1..10"`'):
        read_person(file(FILMS.format(9)), ITEMS, HALVES, TITLES, bins=bins)


def test_a_scale_that_fits_by_chance_is_doubted(file):
    with pytest.warns(MMMFWarning, match='`levels="1..10"`'):
        read_person(file(FILMS.format(3)), ITEMS, HALVES, TITLES)
    with pytest.warns(MMMFWarning, match='`levels="1..5"`'):
        read_person(file(BOOKS.format(1, 2, 3)), ITEMS, TENS, missing=0)
    assert rated(read_person(file(FILMS.format(3)), ITEMS, TENS, TITLES)) == {1: 3, 2: 4, 3: 5}


@pytest.mark.parametrize(
    ("own", "model", "mapped"),
    [
        ("1..10", "1..5", [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]),
        ("1..5", "0.5..5:0.5", [1, 2, 3, 4, 5]),
        ("1..5", "1..10", [2, 4, 6, 8, 10]),
        ("down,up", "1..5", [1, 5]),
        ("bad,fair,good", "0..10", [0, 5, 10]),
    ],
)
def test_levels_are_mapped_by_position(own, model, mapped):
    model = Scale.of(model)
    assert model.labels[by_position(Scale.of(own), model)].tolist() == mapped


def test_the_item_is_the_column_that_matches_the_model(file):
    path = file(BOOKS.format(1, 2, 3))
    person = read_person(path, ITEMS, HALVES, missing=0)
    assert (rated(person), person.unrated) == ({1: 4, 3: 2}, 1)
    isbns = Ids(["0000000011", "000000013X"])
    assert np.array_equal(read_person(path, isbns, HALVES, missing=0).ratings.columns, [0, 1])
    by_title = read_person(file(BOOKS.format(71, 72, 73)), ITEMS, HALVES, TITLES, missing=0)
    assert rated(by_title) == {1: 4, 3: 2}
    consts = Ids(["tt0000013", "tt0000011"])
    assert rated(read_person(file(FILMS.format(9)), consts, TENS)) == {
        "tt0000011": 9,
        "tt0000013": 5,
    }


def test_ids_that_match_by_chance_are_doubted(file):
    path = file(BOOKS.format(2, 3, 4))
    with pytest.warns(MMMFWarning, match="'Title' differs.*`item=`"):
        read_person(path, ITEMS, HALVES, TITLES, missing=0)
    assert rated(read_person(path, ITEMS, HALVES, TITLES, missing=0, item="Title")) == {1: 4, 3: 2}


CATALOGUE = {
    1: "Long Walk, The (1999)",
    2: "Amélie & Co. (Fabuleux destin, Le) (2001)",
    3: "Twin (1980)",
    4: "Twin (2010)",
    5: "3 (2011)",
    9: "Long Walk, The (1950)",
}
MODEL = Ids([1, 2, 3, 4, 5]), Scale.of("1..5")


def test_an_export_is_matched_by_title_and_year(file, cells):
    export = """Date,Name,Year,Rating
2024-06-01,The Long Walk,1999,5
2024-01-01,the long walk,1999,1
2024-01-02,Amelie and Co,2002,4
2024-01-03,Twin,2010,3
2024-01-04,Twin,,2
2024-01-05,3,2011,1
2024-01-06,The Long Walk,1950,2
2024-01-07,Unseen,2000,
"""
    person = read_person(file(export), *MODEL, CATALOGUE)
    assert cells(person.ratings) == {("new", 1): 5, ("new", 2): 4, ("new", 4): 3, ("new", 5): 1}
    assert (person.unknown, person.unrated) == (["Twin", "The Long Walk (1950)"], 1)


def test_a_person_is_matched_by_id(file, cells):
    texts = [
        "3,4\n1,5\n77,2\n",
        "me,3,4\nme,1,5\n",
        "Your Rating,IMDb Rating,movieId\n4,7.7,3\n5,8,1\n",
    ]
    sources = [file(text, f"{n}.csv") for n, text in enumerate(texts)]
    for source in [*sources, {3: 4, "1": 5.0}, {3: "4", 1: 5, 2: None}, pd.Series({3: 4, 1: 5})]:
        assert cells(read_person(source, *MODEL).ratings) == {("new", 3): 4, ("new", 1): 5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title,rating\nTwin (1980),4\n", "`titles=`"),
        ("item,rating\n1,4.5\n", "line 2.*not on the scale 1 to 5"),
        ("item,rating\n1,\n", "no item is rated"),
        ("user,item,rating\na,1,4\nb,1,4\n", "one person"),
    ],
)
def test_unusable_exports_are_refused(text, message, file):
    with pytest.raises(InputError, match=message):
        read_person(file(text), *MODEL)
