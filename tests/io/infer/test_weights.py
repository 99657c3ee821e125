import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import as_ratings, read, read_columns, read_ratings

FRAME = pd.DataFrame({"user": ["bo", "ann", "ann"], "item": [7, 7, 8], "rating": [1, 2, 3]})
PAIRS = FRAME[["user", "item"]]


def weighted(ratings):
    return {(row.user, row.item): row.weight for row in ratings.to_frame().itertuples()}


def test_weights_are_never_guessed():
    assert read_ratings(FRAME.assign(weight=2)).weights is None
    assert as_ratings(PAIRS, FRAME.rating).weights is None


def test_every_way_of_giving_weights_agrees(file):
    weights = [2, 0.5, 1]
    text = "w;user;item;rating\n2;bo;7;1\n;;;\n0,5;ann;7;2\n;cy;7;\n1;ann;8;3\n"
    for ratings in (
        read_ratings(file(text), weight="w"),
        read_ratings(file(text), weight=1),
        as_ratings(FRAME.assign(w=weights), sample_weight="w"),
        as_ratings(FRAME, sample_weight=weights),
        as_ratings(PAIRS, FRAME.rating, sample_weight=pd.Series(weights, [9, 8, 7])),
        as_ratings(read_ratings(FRAME), sample_weight=np.array(weights)),
    ):
        assert weighted(ratings) == {("bo", 7): 2, ("ann", 7): 0.5, ("ann", 8): 1}
        assert ratings.weights.dtype == np.float32


def test_a_sparse_matrix_has_a_weight_for_each_entry():
    matrix = scipy.sparse.csr_array([[1, 0, 2], [0, 0, 0], [0, 3, 0]])
    ratings = as_ratings(matrix, sample_weight=[4, 0, 5])
    assert (weighted(ratings), ratings.shape) == ({(0, 0): 4, (2, 1): 5}, (3, 3))


def test_a_row_of_a_wide_table_has_one_weight(file):
    reading = read(file("id,w,Q1,Q2\nann,2.5,1,2\nbo,0,2,2\ncy,1,,3\n"), weight="w")
    assert weighted(reading.ratings) == {("ann", "Q1"): 2.5, ("ann", "Q2"): 2.5, ("cy", "Q2"): 1}


def test_a_weight_of_zero_is_no_rating():
    """It brings no id and no level, and replaces no earlier rating."""
    more = pd.DataFrame({"user": ["cy", "bo"], "item": [9, 7], "rating": [99, 3]})
    weights = np.array([1, 1, 1, 0, 0], np.float32)
    ratings, plain = as_ratings(pd.concat([FRAME, more]), sample_weight=weights), as_ratings(FRAME)
    assert (ratings.shape, ratings.scale) == (plain.shape, plain.scale)
    pd.testing.assert_frame_equal(ratings.to_frame().drop(columns="weight"), plain.to_frame())
    assert weights.tolist() == [1, 1, 1, 0, 0]
    assert as_ratings(plain, sample_weight=[0, 1, 1]).users.index.tolist() == ["ann"]


def test_a_repeated_pair_has_the_weight_of_its_latest_rating():
    frame = pd.DataFrame({"user": 1, "item": 1, "rating": [2, 1], "time": [2e9, 1e9], "w": [3, 4]})
    with pytest.warns(MMMFWarning, match="repeated"):
        assert weighted(read_ratings(frame, weight="w")) == {(1, 1): 3}


@pytest.mark.parametrize("weight", ["-1", "inf", "1e99", "", "NaN", "heavy"])
def test_an_unusable_weight_is_refused(weight, file):
    path = file(f"user,item,rating,w\nann,tea,1,1\nbo,tea,2,{weight}\n")
    for reader in read_ratings, read_columns:
        with pytest.raises(InputError, match=f"line 3: a weight must be.*{weight}"):
            reader(path, weight="w")


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 1], "3 rows"), (2, "each row"), ([1, np.nan, 1], "row 1"), ([0, 0, 0], "weight")],
)
def test_unusable_sample_weights_are_refused(weights, message):
    for X, y in (FRAME, None), (PAIRS, FRAME.rating), (read_ratings(FRAME), None):
        with pytest.raises(InputError, match=message):
            as_ratings(X, y, sample_weight=weights)


def test_a_decimal_comma_settles_the_thousands(file):
    rows = "user;item;rating;w\na;x;1;{}\nb;x;2;1,200\nc;x;3;1.200\n"
    assert read_ratings(file(rows.format("0,125")), weight="w").weights.tolist() == pytest.approx(
        [0.125, 1.2, 1200]
    )
    with pytest.raises(InputError, match=r"line 3.*1,200"):
        read_ratings(file(rows.format("2")), weight="w")
