"""Where one feature meets another, and the slips that are easy to make there."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from serving import make, pairs_of, test, train

import mmmf
from mmmf.model.similarity import most_similar


def test_parameters_set_after_a_fit_wait_for_the_next_one(tmp_path):
    model = make("MMMF").fit(train)
    changed = copy(model).set_params(thresholds="shared", loss="squared", rank=2, ranking_weight=1)
    changed.set_params(n_jobs=1).save(tmp_path / "model", recommender=False)
    assert mmmf.load(tmp_path / "model").get_params() == model.get_params() | {"n_jobs": 1}
    pd.testing.assert_frame_equal(changed.explain(5, 7), model.explain(5, 7))
    assert_array_equal(changed.fold_in(test).thresholds_, model.fold_in(test).thresholds_)
    assert_array_equal(changed.update(test).thresholds_, model.update(test).thresholds_)
    changed.set_params(loss="all-threshold", ranking_weight=0).fit(train)
    assert changed.update(test).user_factors_.shape[1] == 2


def test_a_model_without_ratings_serves_strangers_and_warns_of_lost_ones(fitted, tmp_path):
    fitted.save(tmp_path / "bare", ratings=False)
    bare = mmmf.load(tmp_path / "bare")
    with pytest.warns(mmmf.MMMFWarning, match="average user's list"):
        pd.testing.assert_frame_equal(bare.recommend("nobody"), fitted.recommend("nobody"))
    with pytest.warns(mmmf.MMMFWarning, match=r"earlier ratings \(1\): 5"):
        bare.fold_in([(5, 7, 1), ("zoe", 7, 5)])


def test_ratings_given_back_are_missed_if_a_user_has_too_few(fitted, tmp_path):
    fitted.save(tmp_path / "bare", ratings=False)
    all_but_one = np.delete(np.arange(len(train)), np.argmax(train.rows == 5))
    with pytest.warns(mmmf.MMMFWarning, match=r"was fitted on \(1\): 5"):
        short = mmmf.load(tmp_path / "bare", ratings=train.take(all_but_one))
    short.save(tmp_path / "bare", ratings=False)
    assert mmmf.load(tmp_path / "bare")._model.user_counts.sum() == len(train)
    mmmf.load(tmp_path / "bare").fold_in({7: 5, 8: 1}, user="zoe").save(tmp_path / "joined")
    with pytest.warns(mmmf.MMMFWarning, match=r"was fitted on \(1\): zoe"):
        mmmf.load(tmp_path / "joined", ratings=train)


@pytest.mark.filterwarnings("error")
def test_users_known_only_by_their_features_are_not_missed(tmp_path):
    ages = pd.DataFrame({"age": [20, 30, 40]}, index=[5, 6, 9999])
    make("MMMF").fit(train, user_features=ages).save(tmp_path / "bare", ratings=False)
    assert mmmf.load(tmp_path / "bare", ratings=train).recommend(9999)["known"].all()


def test_validation_may_be_pairs_and_levels():
    whole = make("MMMF").fit(train, validation=test)
    apart = make("MMMF").fit(train, validation=(pairs_of(test), test.values))
    assert_array_equal(apart.history_.validation_mae, whole.history_.validation_mae)


def test_a_much_rated_item_is_not_likened_to_a_short_row_that_happens_to_point_its_way():
    asked, fluke, sequel = [4, 0], [1.5, 0], [3, 1.5]
    factors = np.array([asked, fluke, sequel] + [[0, 1]] * 20)
    nearest, _ = most_similar(np.vstack([factors, -factors]), 0, 2)
    assert list(nearest) == [2, 1]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda model: model.score([(5, 7)], [np.nan]), "missing or text"),
        (lambda model: model.score([(5, 7)], ["good"]), "missing or text"),
        (lambda model: model.score([], []), "needs ratings"),
        (lambda model: model.fold_in({7: 5, 8: 1}), "name them with user="),
        (lambda model: model.fold_in({7: 5}, user=["a", "b"]), "one id"),
        (lambda model: model.fold_in([7, 8], [5, 1], user="me"), "both the items and ratings"),
        (lambda model: model.recommend(pd.DataFrame({"user": [5]})), "not as a table"),
        (lambda model: copy(model).fit(train, validation=test, patience="3"), "patience must"),
    ],
)
def test_slips_are_named(fitted, slip, message):
    with pytest.raises(mmmf.InputError, match=message):
        slip(fitted)
