"""The personal baselines, against slow versions written from their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from mmmf.evaluation import personal
from mmmf.evaluation.lists import baseline_lists, recent_likes
from mmmf.evaluation.personal import TOP, History, ease, neighbours_in_time, personal_lists
from mmmf.synthetic import generate

RATINGS = replace(
    generate(60, 30, 900, rank=2), times=np.random.default_rng(0).permutation(900).astype(float)
)
HISTORY = History(RATINGS.rows, RATINGS.columns, RATINGS.codes >= 3, np.ones(900, bool)).take(
    np.lexsort((RATINGS.times, RATINGS.rows))
)


def own(row):
    mine = HISTORY.take(HISTORY.rows == row)
    return list(zip(mine.columns, np.where(mine.liked, 1, 0.5), strict=True))


def test_ease_regresses_each_item_on_the_others():
    picks = np.zeros((60, 30))
    picks[HISTORY.rows, HISTORY.columns] = np.where(HISTORY.liked, 1, 0.5)
    ridge = Ridge(300, fit_intercept=False).fit(picks[:, 1:], picks[:, 0])
    assert ease(HISTORY, 30)[:, 0] == pytest.approx([0, *ridge.coef_], abs=1e-5)


def test_neighbours_count_the_pairs_that_are_close_in_one_history():
    counts = np.zeros((30, 30))
    for items in map(own, range(60)):
        for i, (start, _) in enumerate(items):
            for j, (end, weight) in enumerate(items):
                if 0 < abs(j - i) <= 20:
                    counts[start, end] += weight / abs(j - i) ** 0.7 * (1 if j > i else 0.6)
    expected = counts / (counts.sum(axis=1, keepdims=True) + 5)
    assert neighbours_in_time(HISTORY, 30).toarray() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("later", [False, True])
def test_a_list_holds_the_best_unrated_items(later, monkeypatch):
    monkeypatch.setattr(personal, "BLOCK", 200)
    random = np.random.default_rng(1)
    table, chart = random.random((30, 30)), np.sort(random.random(30))[::-1]
    rows = np.array([*range(59, -1, -1), -1])
    lists = personal_lists(personal.Method(lambda *_: table, 30, 1), HISTORY, rows, chart, later)
    trends = np.sqrt((chart + 1e-3) / (np.bincount(HISTORY.columns) + 1)) if later else 1
    for row, found in zip(rows[:-1], lists, strict=False):
        latest_first = enumerate(reversed(own(row)), 1)
        scores = trends * sum(
            table[item] * w / (k if later else 1) for k, (item, w) in latest_first
        )
        unrated = [item for item in np.argsort(-scores) if item not in dict(own(row))]
        assert found.tolist() == [*unrated, *[-1] * TOP][:TOP]
    assert lists[-1].tolist() == list(range(TOP))  # a new user gets the chart


def test_what_was_folded_in_changes_only_its_own_users_lists():
    is_late = (RATINGS.rows < 30) & (RATINGS.times > 300)
    others, learned = np.arange(30, 60), np.ones(np.sum(~is_late), bool)
    with_late = baseline_lists(RATINGS, ~is_late, others, 3, 50)
    without = baseline_lists(RATINGS.take(~is_late), learned, others, 3, 50)
    assert list(with_late) == ["item median", "most liked lately", "EASE", "neighbours in time"]
    for name, lists in with_late.items():
        assert np.array_equal(lists, without[name])


def test_the_baselines_read_each_history_in_order_of_time():
    rows, learned = np.arange(60), np.ones(900, bool)
    chart = recent_likes(RATINGS, 3, 50)
    expected = personal_lists(personal.NEIGHBOURS, HISTORY, rows, chart, True)
    found = baseline_lists(RATINGS, learned, rows, 3, 50)["neighbours in time"]
    assert np.array_equal(found, expected)


def test_a_large_history_is_cut_to_some_users_and_the_top_of_the_chart(monkeypatch):
    monkeypatch.setattr(personal, "MOST_LEARNED", 300)
    sizes = []

    def learn(history, n_items):
        sizes.append(len(history.rows))
        return np.ones((n_items, n_items))

    method, chart = personal.Method(learn, 20, 1), np.arange(30.0)
    lists = personal_lists(method, HISTORY, np.arange(60), chart, False)
    assert set(lists[lists >= 0]) == set(range(10, 30))
    assert sizes == [pytest.approx(300, rel=0.3)]
