"""Features from side tables and from who rated what, and what they do for predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import mmmf
from mmmf.data import Ids
from mmmf.data.csr import group
from mmmf.data.sparse_row import SparseRow
from mmmf.solvers.features.side_fit import fit_side
from mmmf.solvers.features.side_tables import fit_encoding


def explains(features, target):
    """Whether `target` is a linear function of the features."""
    features = np.column_stack([np.ones(len(features)), features])
    return np.allclose(features @ np.linalg.lstsq(features, target)[0], target, atol=1e-4)


def encoded(column):
    table = pd.DataFrame({"x": column})
    return fit_encoding(table, np.arange(len(table)))(table)


@pytest.mark.parametrize(
    "cells",
    [
        ["a|b", "b", "c| a", None],
        [["a", "b"], ["b"], ("c", "a"), []],
        ['["a", "b"]', "['b']", "[c, a]", "[]"],
    ],
    ids=["text", "lists", "lists as text"],
)
def test_each_member_of_a_list_is_a_feature(cells):
    features = encoded(cells * 3)
    assert_array_equal(features[:4] > 0, [[1, 1, 0], [0, 1, 0], [1, 0, 1], [0, 0, 0]])


def test_years_are_the_same_as_numbers_text_dates_or_the_end_of_a_title():
    years = np.random.default_rng(0).integers(1930, 2000, 100)
    titles = [f"Film (part {number}) ({year})" for number, year in enumerate(years)]
    dates = pd.to_datetime(years.astype(str))
    for column in (years.astype(str), dates, dates.astype(str), titles):
        assert_allclose(encoded(column), encoded(years), atol=1e-6)


def test_blanks_are_marked_and_outliers_do_no_harm():
    features = encoded([*range(40), 1e300, np.inf, np.nan, np.nan])
    assert np.abs(features).max() < 2
    assert explains(features, np.arange(44) > 40)


def test_numbers_that_are_codes_get_a_feature_each():
    codes = np.arange(60) % 6
    assert explains(encoded(codes), codes == 3)


def test_columns_that_say_nothing_give_no_features():
    for column in ([f"name {n}" for n in range(9)], [1] * 9, ["a"] * 9, [None] * 9, [np.nan] * 9):
        assert encoded(column).shape == (9, 0)


@pytest.mark.parametrize("form", [list, lambda matrix: SparseRow.split(csr_array(matrix))])
def test_vectors_become_their_principal_components(form):
    random = np.random.default_rng(0)
    vectors = 3 + random.normal(size=(300, 150)) * 0.95 ** np.arange(150)
    features = encoded(form(vectors))
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    assert features.shape == (300, 64)
    assert_allclose(
        abs(features[:, :20]), abs(left * sizes / sizes[0])[:, :20] * 300**0.5, atol=1e-3
    )


def test_a_missing_vector_is_the_average_one_and_prices_are_no_vectors():
    vectors = np.random.default_rng(0).normal(size=(9, 3)).tolist()
    assert_allclose(encoded([*vectors, None, [], [np.nan] * 3])[9:], 0, atol=1e-6)
    assert not encoded([f"{1000.5 + 7 * n:,}" for n in range(9)]).size


def test_the_pattern_spans_the_leading_singular_vectors():
    random = np.random.default_rng(0)
    kinds = np.arange(300)[:, None] % 3 == np.arange(90) % 3
    rated = random.random(kinds.shape) < np.where(kinds, 0.7, 0.03)
    rows, columns = (each.astype(np.int32) for each in np.nonzero(rated))
    by_user, by_item = group(rows, columns, rows, 300), group(columns, rows, rows, 90)
    ids = Ids(range(300))
    design = fit_side(ids, by_user, by_item, None, 32, random, None).design(ids, by_user)

    scaled = rated / rated.sum(axis=1, keepdims=True) ** 0.5 / rated.sum(axis=0) ** 0.25
    exact = np.linalg.svd(scaled, full_matrices=False)[0][:, 1:3]
    leading = design[:, [0, 2, 3, 4]]
    assert np.linalg.lstsq(leading, exact)[1].max() < 1e-3
    assert_allclose(
        design[:, 1], np.log(rated.sum(axis=1)) - np.log(rated.sum(axis=1)).mean(), atol=1e-5
    )


def two_camps():
    """Young users like cartoons, and old ones westerns. The last of each side has no ratings."""
    random = np.random.default_rng(0)
    users = pd.DataFrame({"age": random.integers(10, 70, 121)})
    items = pd.DataFrame({"genre": ["Cartoon|Short", "Western"] * 30})
    users.loc[120, "age"] = 12
    liking = np.outer(np.sign(users.age - 40), np.where(items.genre == "Western", 1, -1))
    table = np.clip(np.round(3 + 1.3 * liking + random.normal(0, 0.6, liking.shape)), 1, 5)
    table[random.random(table.shape) < 0.6] = np.nan
    return table[:120, :58], users, items


def test_users_and_items_with_features_and_no_ratings_get_real_predictions(tmp_path):
    table, users, items = two_camps()
    model = mmmf.BayesianMMMF(rank=4, max_iter=80)
    model.fit(table, user_features=users, item_features=items).save(tmp_path / "model")
    old = users.age[:120].idxmax()
    pairs = [(120, 0), (120, 1), (old, 58), (old, 59), (120, 58), (120, 59)]
    expected = model.predict_frame(pairs).expected
    assert (expected[[0, 3, 4]] > 3.6).all()
    assert (expected[[1, 2, 5]] < 2.4).all()
    assert_array_equal(mmmf.load(tmp_path / "model").predict_frame(pairs).expected, expected)

    folded = model.fold_in({0: 3}, user=120).predict_frame([(120, 2), (120, 3)]).expected
    assert folded[0] > folded[1] + 0.5


def test_a_table_about_other_ids_is_refused():
    table, _, items = two_camps()
    with pytest.raises(mmmf.InputError, match="No id in the table of item features"):
        mmmf.BayesianMMMF().fit(table, item_features=items.rename("film {}".format))
