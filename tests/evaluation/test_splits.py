from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmmf import InputError, MMMFWarning
from mmmf.evaluation.splits import SPLITS, divide, is_later
from mmmf.synthetic import generate


@pytest.fixture(scope="module")
def ratings():
    plain = generate(302, 80, 4000)
    return replace(plain, times=np.random.default_rng(0).integers(200, size=4000).astype(float))


def pairs(ratings):
    return set(
        zip(ratings.users.index[ratings.rows], ratings.items.index[ratings.columns], strict=True)
    )


def users(ratings):
    return {user for user, _ in pairs(ratings)}


@pytest.mark.parametrize("name", SPLITS)
def test_no_test_pair_is_learned_from_and_a_seed_repeats(ratings, name):
    for fold, again in zip(divide(ratings, name, 3), divide(ratings, name, 3), strict=True):
        assert pairs(fold.test) == pairs(again.test)
        assert not pairs(fold.test) & pairs(fold.train)
        assert not fold.newcomers or not pairs(fold.test) & pairs(fold.newcomers)


def test_kfold_tests_each_rating_once(ratings):
    folds = list(divide(ratings, "kfold", 0, folds=3))
    assert [len(fold.test) for fold in folds] == [1334, 1333, 1333]
    assert set().union(*(pairs(fold.test) for fold in folds)) == pairs(ratings)
    assert all(len(fold.train) + len(fold.test) == 4000 for fold in folds)


def test_time_tests_on_the_latest_and_trains_on_the_undated(ratings):
    times = np.where(np.arange(4000) < 100, np.nan, ratings.times)
    [fold] = divide(replace(ratings, times=times), "time", 0, test_size=0.2)
    assert np.nanmax(fold.train.times) < fold.test.times.min()
    assert np.isnan(fold.train.times).sum() == 100
    assert len(fold.test) == pytest.approx(780, abs=30)


def test_time_keeps_a_crowded_last_day_together(ratings):
    [fold] = divide(replace(ratings, times=np.arange(4000.0) // 2000), "time", 0)
    assert len(fold.test) == 2000


@pytest.mark.parametrize(
    "at",
    ["2017-01-01", "2017", "2017-01-01T01:00+01:00", pd.Timestamp("2017-01-01"), 1483228800],
    ids=repr,
)
def test_time_tests_from_a_date_on(ratings, at):
    dated = replace(ratings, times=1483228800 + 86400 * (ratings.times - 150))
    [fold] = divide(dated, "time", 0, at=at)
    assert pairs(fold.test) == pairs(ratings.take(ratings.times >= 150))


def test_replay_shows_each_window_all_that_came_before(ratings):
    times = np.where(np.arange(4000) < 500, np.nan, ratings.times)
    folds = list(divide(replace(ratings, times=times), "replay", 0))
    assert [len(fold.test) for fold in folds] == [35] * 20
    assert all(np.nanmax(fold.train.times) <= fold.test.times.min() for fold in folds)
    later = [pairs(fold.train) for fold in folds[1:]] + [pairs(ratings)]
    assert [pairs(fold.train) | pairs(fold.test) for fold in folds] == later


def test_a_replay_of_coarse_dates_is_warned_of(ratings):
    with pytest.warns(MMMFWarning, match="only 1 different time"):
        next(divide(replace(ratings, times=ratings.times // 100), "replay", 0))


def test_live_folds_in_each_users_first_later_ratings_and_tests_the_next_ten():
    busy = replace(generate(40, 90, 2000), times=np.random.default_rng(0).permutation(2000) / 1)
    # Item 0 has only later ratings, and user 0 has a single later rating.
    last_of_user_0 = busy.times == busy.times[busy.rows == 0].max()
    busy = busy.take(
        np.where(busy.times < 1200, busy.columns > 0, (busy.rows > 0) | last_of_user_0)
    )
    [fold] = divide(busy, "live", 0, at=1200)
    assert pairs(fold.train) == pairs(busy.take(busy.times < 1200))
    folded, tested = set(), set()
    later = busy.take((busy.times >= 1200) & (busy.columns > 0)).to_frame().sort_values("time")
    for user, items in later.groupby("user")["item"]:
        if (n := len(items)) >= 2:
            folded |= {(user, item) for item in items.iloc[: min(n // 2, 5)]}
            tested |= {(user, item) for item in items.iloc[min(n // 2, 5) :].head(10)}
    assert (pairs(fold.newcomers), pairs(fold.test)) == (folded, tested)
    assert 0 not in users(fold.test) and len(folded) + len(tested) < len(later) - 1


def test_weak_and_strong_share_a_fit_and_hide_one_rating_of_each_user(ratings):
    [weak], [strong] = divide(ratings, "weak", 1), divide(ratings, "strong", 1)
    assert pairs(weak.train) == pairs(strong.train)
    assert len(users(weak.train)) == 250  # of 302, as 5,000 is of 6,040
    assert users(weak.test) <= users(weak.train)
    assert users(strong.test) <= users(strong.newcomers) == users(ratings) - users(weak.train)
    tested = np.bincount(np.concatenate([weak.test.rows, strong.test.rows]), minlength=302)
    assert np.array_equal(tested, np.bincount(ratings.rows) > 1)
    assert sum(map(len, [weak.train, weak.test, strong.newcomers, strong.test])) == 4000


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("random", {}, "one of holdout, kfold"),
        ("kfold", {"folds": 1}, "`folds=`"),
        ("kfold", {"test_size": 0.2}, "`test_size=` means nothing"),
        ("weak", {"folds": 3}, "`folds=` means nothing"),
        ("replay", {"windows": 0}, "into 0 windows"),
        ("replay", {"windows": 801}, "800 ratings into 801 windows"),
        ("time", {"at": "01/02/2017"}, "written as in 2017-01-31"),
        ("time", {"at": "2017-01-01"}, "No rating is at or after"),
        ("time", {"at": 0}, "No rating is before"),
        ("time", {"at": 100, "test_size": 0.2}, "give only one"),
        ("time", {"test_size": 1.5}, "between 0 and 1"),
    ],
)
def test_senseless_settings_are_refused(ratings, name, settings, message):
    with pytest.raises(InputError, match=message):
        list(divide(ratings, name, 0, **settings))


def test_ratings_that_a_split_cannot_divide_are_refused(ratings):
    one_each = ratings.take(np.unique(ratings.rows, return_index=True)[1])
    for data, name, message in [
        (replace(ratings, times=None), "time", "`time=`"),
        (replace(ratings, times=np.zeros(4000)), "time", "all the same"),
        (one_each, "strong", "two or more ratings"),
    ]:
        with pytest.raises(InputError, match=message):
            list(divide(data, name, 0))


def test_time_leaves_the_moment_at_the_cut_in_training(ratings):
    [fold] = divide(replace(ratings, times=np.arange(4000.0) // 1000), "time", 0, test_size=0.3)
    assert set(fold.test.times) == {3}


def test_a_replay_keeps_the_rows_of_one_moment_in_order_and_live_shuffles_them(ratings):
    two_days = replace(ratings, times=np.arange(4000.0) // 2000)
    [fold] = divide(two_days, "replay", 0, windows=1)
    assert pairs(fold.test) == pairs(two_days.take(slice(3200, None)))
    [first], [second] = (divide(two_days, "live", seed) for seed in (0, 1))
    assert pairs(first.train) != pairs(second.train)


def test_the_seed_decides_which_ratings_are_hidden(ratings):
    first, second = (next(divide(ratings, "kfold", seed)).test for seed in (0, 1))
    assert len(pairs(first) & pairs(second)) < 0.3 * len(first)
    first, second = (next(divide(ratings, "weak", seed)).test for seed in (0, 1))
    assert len(pairs(first) & pairs(second)) < 0.3 * len(first)


@pytest.mark.parametrize(("n_later", "expected"), [(4, False), (6, True)])
def test_a_test_is_later_if_most_of_it_is(ratings, n_later, expected):
    test = replace(ratings.take(slice(10)), times=np.where(np.arange(10) < n_later, 500.0, 5))
    assert is_later(test, ratings) == expected
