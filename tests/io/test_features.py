import numpy as np
import pandas as pd
import pytest

from mmmf.data import Ids, Scale
from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read_features, read_person, read_titles

TITLES = {
    1: "Long Walk, The (1999)",
    2: "Amélie & Co. (Fabuleux destin, Le) (2001)",
    3: "Twin (1980)",
    4: "Twin (2010)",
    5: "3 (2011)",
    9: "Long Walk, The (1950)",
}
MODEL = Ids([1, 2, 3, 4, 5]), Scale.of("1..5")


@pytest.mark.parametrize(
    "text",
    [
        "7::Tea, Hot (1990)::A|B::31::01234\n8::Jam (1991)::B::::99999\n",
        '7|Tea, Hot (1990)|"A|B"|31|01234\n8|Jam (1991)|B|NA|99999\n',
        'title,genres,movieId,minutes,zip\n"Tea, Hot (1990)",A|B,7,31,01234\n'
        ",,,,\nJam (1991),B,8,,99999\n",
    ],
)
def test_feature_files(text, file):
    table = read_features(file(text), "item")
    assert table.index.tolist() == [7, 8]
    assert table.loc[7].tolist() == ["Tea, Hot (1990)", "A|B", 31, "01234"]
    assert np.isnan(table.iloc[1, 2])
    assert read_titles(file(text)).to_dict() == {7: "Tea, Hot (1990)", 8: "Jam (1991)"}


def test_a_frames_id_is_its_id_column_or_its_index():
    frame = pd.DataFrame({"age": [30, 40], "user_id": ["b", "a"]})
    for source in (
        frame,
        frame.set_index("user_id"),
        frame[["age"]].set_axis(["b", "a"]),
        frame[::-1],
    ):
        assert read_features(source, "user").age.to_dict() == {"b": 30, "a": 40}
    assert read_features(frame[["age"]]).age.to_dict() == {0: 30, 1: 40}


def test_an_id_may_repeat_only_with_the_same_features(file):
    assert len(read_features(file("id,age\n1,30\n1,30\n2,40\n"))) == 2
    with pytest.raises(InputError, match=r"line 4.*the id 1"):
        read_features(file("id,age\n1,30\n2,40\n1,31\n"))


def test_numbers_that_stay_text_are_remarked_on(file):
    with pytest.warns(MMMFWarning, match="'budget' is read as categories"):
        read_features(file('id,budget\n1,"1,200"\n2,"35,000"\n'))


def test_titles_take_their_year(file):
    titles = read_titles(file("id,genre,Title,Year\n1,Drama,1917,2019\n2,Drama,None,\n"))
    assert titles.to_dict() == {1: "1917 (2019)", 2: "None"}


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
    person = read_person(file(export), *MODEL, TITLES)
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
