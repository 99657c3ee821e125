"""Folding in, updating and explaining, with both estimators."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from serving import make, pairs_of, test, train
from sklearn.base import clone

import mmmf
from mmmf.data import Ids
from mmmf.estimators import state
from mmmf.model import explain
from mmmf.synthetic import generate

TABLE = train.to_frame()


def ratings_of(user, as_user):
    return TABLE[TABLE.user == user].assign(user=as_user)


def test_folded_in_users_are_predicted_nearly_as_well_as_fitted_ones(estimator, fitted):
    late, their_test = train.rows >= 240, test.take(test.rows >= 240)
    model = estimator.fit(train.take(~late))
    before = model.predict_proba(test)
    folded = model.fold_in(train.take(late))

    assert folded.score(their_test) > fitted.score(their_test) - 0.04
    assert folded.score(their_test) > model.score(their_test) + 0.1
    assert_array_equal(model.predict_proba(test), before)
    assert_array_equal(folded.predict_proba(test)[test.rows < 240], before[test.rows < 240])
    pd.testing.assert_frame_equal(folded.item_factors_, model.item_factors_)


def test_a_newcomer_gets_the_list_of_the_user_whom_they_copy(fitted, monkeypatch):
    folded = fitted.fold_in(ratings_of(5, "twin"))
    with monkeypatch.context() as patch:
        patch.setattr(state, "join", None)  # one user's list must not copy the whole model
        alone = folded.recommend("twin")
    assert len(set(alone.item) & set(fitted.recommend(5).item)) >= 8

    among_all = folded.recommend().query("user == 'twin'")
    assert_array_equal(among_all.item, alone.item)
    assert_allclose(among_all.score, alone.score, rtol=1e-4)
    assert 5 in set(folded.similar_users("twin", 30).user)  # of 300; a short chain is noisy


def test_one_persons_ratings_by_id_or_by_title(fitted):
    titles = pd.Series({1: "Long Road, The (1999)", 2: "Rain (1950)", 3: "Rain (2001)"})
    by_title = pd.DataFrame(
        {"Name": ["The Long Road", "Rain", "Lost"], "Year": [1999, 2001, 1980], "Rating": [5, 1, 3]}
    )
    with pytest.warns(mmmf.MMMFWarning, match="Lost"):
        named = fitted.fold_in(by_title, user="me", titles=titles)
    numbered = fitted.fold_in({1: 5, 3: 1}, user="me")
    pd.testing.assert_frame_equal(named.recommend("me"), numbered.recommend("me"))


def test_fold_in_names_unknown_items_and_refuses_what_it_cannot_use(fitted):
    with pytest.warns(mmmf.MMMFWarning, match="nonesuch"):
        folded = fitted.fold_in([("a", 1), ("b", "nonesuch")], [5, 4])
    assert list(folded.predict_frame([("a", 2), ("b", 2)]).known) == [True, False]
    with pytest.raises(mmmf.InputError, match="none of the rated items"):
        fitted.fold_in([("b", "nonesuch")], [4])
    with pytest.raises(mmmf.InputError, match="7"):
        fitted.fold_in([("a", 1)], [7])


def test_earlier_ratings_count_when_a_user_is_folded_in_again(fitted):
    own = ratings_of(5, "twin")
    at_once = fitted.fold_in(own)
    in_steps = fitted.fold_in(own[:-3].assign(rating=1)).fold_in(own[:-3]).fold_in(own[-3:])
    pairs = [("twin", item) for item in range(20)]
    assert_allclose(in_steps.predict_proba(pairs), at_once.predict_proba(pairs), atol=0.03)

    changed = fitted.fold_in([(5, own.item.iloc[0])], [1])
    assert list(changed.fill().loc[5, own.item]) == [1, *own.rating[1:]]
    assert len(changed.user_factors_) == len(fitted.user_factors_)


def test_an_update_comes_close_to_a_refit_with_new_users_and_items(estimator, fitted):
    late = (train.rows >= 295) | (train.columns >= 118) | (np.arange(len(train)) % 30 == 0)
    model = estimator.fit(train.take(~late))
    model.recommend(0)
    assert model.update(train.take(late).to_frame()) is model

    assert model.score(test) > fitted.score(test) - 0.015
    assert_array_equal(model.predict_frame(test).known, fitted.predict_frame(test).known)
    lists = model.recommend(n=5).merge(fitted.recommend(n=10), on=["user", "item"])
    assert len(lists) > 0.9 * len(fitted.recommend(n=5))


def test_a_new_rating_of_a_pair_replaces_the_old_one(estimator, fitted):
    model = estimator.fit(train)
    reversed_ = ratings_of(5, 5).assign(rating=lambda table: 6 - table.rating)
    model.update(reversed_)
    assert len(model._model.ratings) == len(train)
    assert list(model.fill().loc[5, reversed_.item]) == list(reversed_.rating)
    assert model.score(reversed_) > fitted.score(reversed_) + 0.3


def test_a_refused_update_leaves_the_model_as_it_was(fitted):
    before = fitted.predict_proba(test)
    with pytest.raises(mmmf.InputError, match="9"):
        fitted.update([(0, 0), (0, 1)], [3, 9])
    assert_array_equal(fitted.predict_proba(test), before)


def test_effects_are_what_leaving_each_rating_out_does(fitted):
    user = TABLE.user.value_counts().loc[lambda counts: counts < 20].index[0]
    own, item = ratings_of(user, "copy"), int(pairs_of(test).item[0])

    def expected(ratings):
        return fitted.fold_in(ratings).predict_frame([("copy", item)]).expected[0]

    truth = pd.Series({i: expected(own) - expected(own[own.item != i]) for i in own.item})
    table = fitted.explain(user, item, n=5)
    assert list(table) == ["item", "rating", "effect"]
    assert_allclose(table.effect, truth[table.item], atol=2e-3)
    assert_allclose(table.effect.abs(), truth.abs().nlargest(5), atol=2e-3)
    assert_array_equal(table.rating, own.set_index("item").rating[table.item])


def test_the_shortlist_holds_the_ratings_that_matter(fitted, monkeypatch):
    user = TABLE.user.value_counts().index[0]
    every = fitted.explain(user, 7, n=1000)
    monkeypatch.setattr(explain, "_FEWEST_MEASURED", 1)
    monkeypatch.setattr(explain, "_COPIED_RATINGS", 500)
    assert len(every) > 80
    assert len(set(fitted.explain(user, 7, n=5).item) & set(every.item[:5])) >= 4


def test_a_copy_of_an_item_is_the_most_similar_to_it(estimator):
    item = TABLE.item.value_counts().index[0]
    model = estimator.fit(pd.concat([TABLE, TABLE[TABLE.item == item].assign(item=999)]))
    table = model.similar_items(str(item), n=1000)
    assert table.item[0] == 999
    assert sorted(table.item) == sorted(set(model.item_factors_.index) - {item})
    assert table.similarity.is_monotonic_decreasing
    assert table.similarity.between(-1, 1).all()
    with pytest.raises(mmmf.InputError, match="does not know the item nonesuch"):
        model.similar_items("nonesuch")


def test_the_frames_give_the_predictions_back(fitted):
    pairs = pairs_of(test)[fitted.predict_frame(test).known]
    U, V = fitted.user_factors_.loc[pairs.user], fitted.item_factors_.loc[pairs.item]
    offsets = (
        fitted.user_offsets_.loc[pairs.user].values + fitted.item_offsets_.loc[pairs.item].values
    )
    z = (U.values * V.values).sum(axis=1, keepdims=True) + offsets
    levels = 1 + (z > fitted.thresholds_.loc[pairs.user].values).sum(axis=1)
    assert U.shape[1] == 4
    assert list(fitted.thresholds_) == ["1|2", "2|3", "3|4", "4|5"]
    assert np.mean(levels == fitted.predict(pairs)) > 0.93


def test_fitting_again_forgets_folded_in_users(fitted):
    again = fitted.fold_in(ratings_of(5, "twin")).fit(train)
    assert not again.predict_frame([("twin", 0)]).known[0]
    assert not hasattr(clone(again), "history_")


@pytest.mark.filterwarnings("ignore:The sampler")
@pytest.mark.parametrize("name", ["MMMF", "BayesianMMMF"])
def test_folding_in_takes_no_more_memory_with_a_larger_model(name):
    def peak(n_users, n_items):
        ratings = generate(n_users, n_items, 4 * max(n_users, n_items), rank=2).compact()
        ratings = replace(ratings, items=Ids(range(len(ratings.items))))
        model = make(name).set_params(max_iter=8).fit(ratings)

        def serve():
            for user in "me", 5:  # a new user, and one whose earlier ratings still count
                twice = model.fold_in({1: 5, 2: 1}, user=user).fold_in({3: 4}, user=user)
                twice.predict_frame([(user, 7)])

        def taken():
            tracemalloc.start()
            serve()
            size = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return size

        # The first request fills caches, and other tests' threads may allocate during any one.
        return min(taken() for _ in range(5))

    # Python's own allocations vary by some tens of kB. One float32 for each user would take 160.
    assert peak(40_000, 40_000) < peak(300, 300) + 80_000
