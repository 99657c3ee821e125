import numpy as np
import pandas as pd
import pytest

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read_features, read_titles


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
