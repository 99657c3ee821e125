import pickle
import uuid

import numpy as np
import pandas as pd
import pytest

from mmmf.data import Ids, Scale
from mmmf.errors import InputError
from mmmf.io import as_ratings, read_ratings
from mmmf.synthetic import generate


@pytest.mark.parametrize("repeats", [1, 5])  # a few ids and many take different paths
@pytest.mark.parametrize("known", [[3, 7], ["3", "7"], [3.0, 7.0], ["x", 7]])
def test_an_id_is_found_under_any_type(known, repeats):
    asked = [7, "7", 7.0, "7.0", "007", 7.5, None, 2**70] * repeats
    assert Ids(known).locate(asked).tolist() == [1, 1, 1, 1, -1, -1, -1, -1] * repeats


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float64", "str", "Int64", "category", "O"])
def test_ids_are_found_in_any_array(dtype):
    asked = pd.Series([7, 8, 3] * 5).astype(dtype)
    assert Ids([3, 7]).locate(asked).tolist() == [1, -1, 0] * 5


def test_extending_keeps_old_positions():
    assert Ids([5, 2]).extend(Ids(["2", "9"])).index.tolist() == [5, 2, 9]
    assert Ids([5, 2]).extend(Ids(["2", "09"])).index.tolist() == [5, 2, "09"]


def test_ids_of_any_type_come_back(cells):
    key, day = uuid.UUID(int=5), pd.Timestamp("2024-01-02")
    rows = [((1, "a"), key, 1), (day, "b", 2), (3, 2.5, 3)]
    ratings = pickle.loads(pickle.dumps(read_ratings(rows)))
    assert cells(ratings) == {(user, item): rating for user, item, rating in rows}
    assert ratings.users.locate([(1, "a"), day, 3] * 3).min() >= 0


@pytest.mark.parametrize(
    ("levels", "names"),
    [
        ("1..3", ["1", "2", "3"]),
        ("0-2", ["0", "1", "2"]),
        ("-1..1", ["-1", "0", "1"]),
        ("0.5..2:0.5", ["0.5", "1", "1.5", "2"]),
        ("3, 1,2.0", ["1", "2", "3"]),
        ('Bad,"Good, mostly"', ["Bad", "Good, mostly"]),
        (np.float32([0.1, 0.2]), ["0.1", "0.2"]),
    ],
)
def test_declared_levels(levels, names):
    assert Scale.of(levels).names == names


@pytest.mark.parametrize(
    "levels", ["1,1,2", "a,A", "", "1..1e9", "1..99999999", "5..1", range(300)]
)
def test_unusable_levels_are_refused(levels):
    with pytest.raises(InputError, match="levels="):
        Scale.of(levels)


def test_split_is_a_seeded_partition(cells):
    ratings = generate(30, 20, 200)
    train, test = ratings.split(0.25, random_state=3)
    assert (len(train), len(test)) == (150, 50)
    assert cells(train) | cells(test) == cells(ratings)
    assert cells(ratings.split(50, random_state=3)[1]) == cells(test)
    assert cells(ratings.split(50, random_state=4)[1]) != cells(test)


@pytest.mark.parametrize("size", [0, 1.0, -0.2, 200, 2.5, float("nan")])
def test_split_refuses_an_empty_side(size):
    with pytest.raises(InputError, match="test size"):
        generate(30, 20, 200).split(size)


def test_compact_drops_only_unused_ids(cells):
    ratings = generate(30, 20, 200)
    few = ratings.take(np.arange(10))
    assert cells(few.compact()) == cells(few)
    assert few.compact().shape == (len(set(few.rows)), len(set(few.columns)))


def test_merge_prefers_the_newer_rating(cells):
    old = read_ratings([(1, "a", 1), (2, "a", 2), (2, "b", 3)])
    merged = old.merge(read_ratings([("2", "a", 3, 1e9), ("7", "c", 3, 1e9)]))
    assert cells(merged) == {(1, "a"): 1, (2, "b"): 3, (2, "a"): 3, (7, "c"): 3}
    assert merged.users.index.tolist() == [1, 2, 7]
    assert np.isnan(merged.times).tolist() == [True, True, False, False]


def test_ratings_move_to_a_wider_scale(cells):
    ratings = read_ratings([(1, "a", 2), (2, "a", 3)])
    wider = as_ratings(ratings, levels="1..5")
    assert (wider.codes.tolist(), cells(wider)) == ([1, 2], cells(ratings))
    with pytest.raises(InputError, match="3 is not on the scale"):
        as_ratings(ratings, levels=[1, 2])


@pytest.mark.parametrize("shape", [(200, 100, 3000), (5, 4, 20), (50, 4, 20), (1, 9, 3)])
def test_generated_ratings_are_as_many_as_asked(shape, cells):
    ratings = generate(*shape, levels=7, seed=2)
    assert (ratings.shape, len(cells(ratings)), len(ratings.scale)) == (shape[:2], shape[2], 7)
    assert cells(generate(*shape, levels=7, seed=2)) == cells(ratings)
