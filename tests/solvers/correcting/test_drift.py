"""Later ratings, in a world where people who rate once are kind and everyone's first is kinder."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mmmf
from mmmf.data.pairs import Cells
from mmmf.solvers.correcting.drift import fit_drift


@cache
def history():
    random = np.random.default_rng(0)
    counts = np.where(random.random(3000) < 0.7, 1, 12)
    users = np.repeat(np.arange(3000), counts)
    turns = np.arange(len(users)) - (counts.cumsum() - counts)[users]
    items = (random.integers(60, size=3000)[users] + 5 * turns) % 60
    waits = np.where(turns > 0, 0.02 * turns, 0)
    latents = random.normal(0, 0.5, 60)[items] + 1.5 * (counts == 1)[users] + 0.5 * (turns == 0)
    levels = np.digitize(latents + random.normal(size=len(users)), [-1, 0, 1, 2]) + 1
    times = 1e9 + 1e7 * (random.random(3000)[users] + waits)
    table = pd.DataFrame({"user": users, "item": items, "rating": levels, "time": times})
    ratings = mmmf.read_ratings(table[times < 1.01e9])
    return ratings.take(ratings.times < 1.009e9).compact(), ratings.take(ratings.times >= 1.009e9)


@cache
def fitted(name):
    estimator = mmmf.MMMF(rank=2) if name == "MMMF" else mmmf.BayesianMMMF(rank=2, max_iter=48)
    return estimator.fit(history()[0])


def errors(model, ratings):
    """Expected less true, averaged for users with no earlier rating and with one."""
    rows = model._model.users.locate(ratings.users.index)[ratings.rows]
    counts = np.append(model._model.user_counts, 0)[rows]
    error = model.predict(ratings, rule="mean") - ratings.values
    return np.array([error[counts == count].mean() for count in (0, 1)])


@pytest.mark.parametrize("name", ["MMMF", "BayesianMMMF"])
def test_new_and_returning_users_are_not_taken_for_those_who_rated_once(name):
    model, later = fitted(name), history()[1]
    timeless, timed = errors(model, replace(later, times=None)), errors(model, later)
    assert (timeless > 0.4).all()
    assert (abs(timed) < 0.4 * timeless).all()


def test_pairs_within_the_training_period_are_untouched():
    model, (earlier, later) = fitted("MMMF"), history()
    both = earlier.merge(later)
    timeless = model.predict_proba(replace(both, times=None))
    assert_array_equal(model.predict_proba(both)[: len(earlier)], timeless[: len(earlier)])
    assert_array_equal(model.predict(both)[: len(earlier)], model.predict(earlier))


def test_the_drift_is_saved_without_the_ratings_and_moves_on_with_an_update(tmp_path):
    model, later = fitted("MMMF"), history()[1]
    model.save(tmp_path / "bare", ratings=False, recommender=False)
    bare = mmmf.load(tmp_path / "bare")
    assert_array_equal(bare.predict_proba(later), model.predict_proba(later))
    updated = mmmf.MMMF(rank=2).fit(history()[0]).update(later)
    assert updated._model.drift.end == later.times.max()


@pytest.mark.parametrize("dates", ["one", "two", "some missing", "all missing"])
def test_coarse_or_missing_dates_give_sound_chances(dates):
    model, times = fitted("MMMF")._model, history()[0].times
    times = {
        "one": 0 * times,
        "two": 1.0 * (times > np.quantile(times, 0.95)),
        "some missing": np.where(np.arange(len(times)) % 3, times, np.nan),
        "all missing": np.nan * times,
    }[dates]
    model = replace(model, ratings=replace(model.ratings, times=times))
    model = replace(model, drift=fit_drift(model))
    chances = model.probabilities(
        Cells(np.array([0, -1, 0]), np.array([0, 0, -1]), np.full(3, 2e9))
    )
    assert (chances > 0).all()
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_a_new_user_is_told_of_an_item_that_has_fallen_from_favour():
    earlier = history()[0]
    fallen = (earlier.columns == 0) & (earlier.times > np.quantile(earlier.times, 0.6))
    model = mmmf.MMMF(rank=2).fit(replace(earlier, codes=np.where(fallen, 0, earlier.codes)))
    assert model._model.drift.trends.argmin() == 0
    pairs = pd.DataFrame({"user": "new", "item": [0, 5, 59], "time": 2e9})
    before = model.predict_proba(pairs)
    assert_array_equal(model.forget(items=[1, 2]).predict_proba(pairs), before)
