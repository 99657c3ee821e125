"""Lists of best items, from both estimators."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from serving import fit, make, pairs_of, test, train

import mmmf
from mmmf.data import Scale
from mmmf.data.scale import high_code
from mmmf.estimators import recommending
from mmmf.estimators.state import state_of
from mmmf.lists import top_n
from mmmf.synthetic import generate

RATED = set(pairs_of(train).itertuples(index=False, name=None))
ITEMS = train.compact().items.index


def pairs_in(lists):
    return set(zip(lists.user, lists.item, strict=True))


@pytest.mark.parametrize("by", ["picks", "rating"])
def test_lists_are_ranked_unrated_items_with_their_predictions(fitted, by):
    lists = fitted.recommend([5, 3], n=7, by=by)
    assert list(lists) == ["user", "item", "rank", "score", "rating", "p_high", "known", "because"]
    assert list(lists.user) == [5] * 7 + [3] * 7
    assert list(lists["rank"]) == [*range(1, 8)] * 2
    assert lists.groupby("user").score.is_monotonic_decreasing.all()
    assert not pairs_in(lists) & RATED
    pairs = lists[["user", "item"]]
    assert_array_equal(lists.rating, fitted.predict(pairs))
    assert_allclose(lists.p_high, fitted.predict_proba(pairs)[:, 3:].sum(axis=1), rtol=1e-6)


@pytest.mark.parametrize("by", ["picks", "rating"])
def test_a_long_list_holds_every_unrated_item_and_starts_with_the_short_one(fitted, by):
    everything = fitted.recommend(n=10**9, by=by)
    assert len(everything) == len(pairs_in(everything)) == 300 * len(ITEMS) - len(RATED)
    assert not pairs_in(everything) & RATED
    first = everything.query("rank <= 5").reset_index(drop=True)
    pd.testing.assert_frame_equal(fitted.recommend(n=5, by=by), first, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("novelty", [0, 0.5])
def test_the_lists_are_the_best_scores_of_the_formula_in_dense_algebra(novelty):
    model = fit("MMMF")
    inner, host = state_of(model).base, state_of(model).host
    lists, ranking = model.recommend(n=5, high=5, novelty=novelty), host.ranking("picks", 1)
    history, weights = ranking.weighed(host.source.entries(np.arange(len(inner.users))))
    own, links = (
        np.zeros((2, len(inner.users), len(inner.items))),
        np.zeros((len(inner.items),) * 2),
    )
    own[:, history.entries.rows, history.entries.columns] = weights
    table, Q = ranking.neighbours, ranking.factors
    np.add.at(links, (table.sources, table.columns), table.values)
    tastes = own[0] @ Q @ np.linalg.inv(ranking.gram) @ Q.T
    dense = np.maximum(ranking.popularity + ranking.scales * tastes, ranking.floors)
    pairs = pd.MultiIndex.from_product([inner.users.index, inner.items.index]).to_frame()
    chances = model.predict_proba(pairs.to_numpy())[:, -1].reshape(dense.shape)
    scores = ((1 - 0.9 * novelty) * dense + (own[1] @ links).clip(0)) * np.cbrt(chances)
    scores *= np.maximum(ranking.counts / np.median(ranking.counts), 1) ** (-novelty / 2)
    scores[history.entries.rows, history.entries.columns] = 0
    assert_allclose(lists.score, -np.sort(-scores)[:, :5].ravel(), rtol=2e-3)


def test_ranking_by_rating_follows_the_expected_rating(fitted):
    pairs = pd.MultiIndex.from_product([train.users.index, ITEMS], names=["user", "item"])
    expected = fitted.predict_frame(pairs.to_frame(index=False)).set_index(pairs).expected
    best = expected.groupby("user").nlargest(10)
    for candidates in None, ITEMS, pairs.to_frame(index=False):
        lists = fitted.recommend(by="rating", include_rated=True, candidates=candidates)
        assert_allclose(lists.score, best, atol=1e-4)
        assert_allclose(expected[pd.MultiIndex.from_frame(lists.iloc[:, :2])], best, atol=1e-4)


def test_weighing_picks_finds_more_of_what_users_went_on_to_like(fitted):
    liked = pairs_in(test.to_frame().query("rating >= 4"))
    hits = {by: len(pairs_in(fitted.recommend(n=5, by=by)) & liked) for by in ("picks", "rating")}
    assert hits["picks"] > 1.2 * hits["rating"]


def test_candidates_and_exclusions(fitted):
    unrated = list(fitted.recommend(5, n=6).item)
    rated = next(item for user, item in RATED if user == 5)
    with pytest.warns(mmmf.MMMFWarning, match="candidates.*nonesuch"):
        lists = fitted.recommend(
            5, candidates=[*unrated[2:], rated, "nonesuch"], exclude=unrated[3]
        )
    assert list(lists.item) == [unrated[2], *unrated[4:]]
    assert list(fitted.recommend("5", n=2, exclude={str(unrated[0]), -7}).item) == unrated[1:3]
    assert fitted.recommend(5, candidates=[]).empty
    assert fitted.recommend([]).empty


@pytest.mark.parametrize("by", ["picks", "rating"])
def test_a_stranger_gets_a_marked_list(fitted, by):
    with pytest.warns(mmmf.MMMFWarning, match="new.*stranger"):
        lists = fitted.recommend(["stranger", 5], n=3, by=by)
    assert list(lists.known) == [False] * 3 + [True] * 3
    assert lists.p_high[:3].mean() > np.mean(train.values >= 4)


def test_blocks_do_not_change_the_lists(fitted, monkeypatch):
    whole = fitted.recommend(n=3)
    monkeypatch.setattr(top_n, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(recommending, "_TASK_ROWS", 60)
    monkeypatch.setattr(recommending, "_TABLE_TASKS", 4)
    pd.testing.assert_frame_equal(fitted.recommend(n=3), whole, rtol=1e-4)


def test_lists_for_everyone_never_hold_the_whole_table():
    n_users, n_items = 6000, 5000
    model = make("MMMF").set_params(max_iter=1, n_jobs=2).fit(generate(n_users, n_items, 60_000))
    model.recommend(0)
    tracemalloc.start()
    lists = model.recommend()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(lists) == 10 * n_users
    assert peak < 0.1 * 4 * n_users * n_items


def test_who_picks_what_waits_until_a_list_needs_it(estimator):
    model = estimator.fit(train)
    model.fold_in(test).score(test)
    model.recommend(5, by="rating")
    assert state_of(model).host.learned.recommender is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n": 0}, "length"),
        ({"n": 2.5}, "length"),
        ({"by": "luck"}, "luck"),
        ({"high": 9}, "2, 3, 4, 5"),
    ],
)
def test_options_that_mean_nothing_are_refused(fitted, options, cause):
    with pytest.raises(mmmf.InputError, match=cause):
        fitted.recommend(5, **options)


@pytest.mark.parametrize(
    ("levels", "high"), [([0, 1], 1), (range(1, 6), 4), (np.arange(1, 11) / 2, 4), (range(11), 8)]
)
def test_a_high_rating_is_in_the_top_quarter_of_the_scale(levels, high):
    scale = Scale.of(levels)
    assert scale.labels[high_code(scale)] == high
    assert high_code(scale, f"{high}.0") == high_code(scale)
