"""Random calls on an estimator, beside a twin that is never asked anything and a saved copy."""

import pickle
import tempfile
import warnings
from copy import copy, deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from pandas.testing import assert_frame_equal

import mmmf
from mmmf.lists import replay, signals
from mmmf.synthetic import generate

# Users and items from 50 and 30 on are new to the first fit.
USERS, ITEMS = st.integers(0, 54), st.integers(0, 32)
LEVELS = st.integers(1, 5)
ASKED = [0, 7, 21, 50, 51, 52, "stranger"]
PAIRS = [(user, item) for user in ASKED for item in (0, 5, 11, 30, 31)]
ESTIMATORS = {
    "MMMF": mmmf.MMMF(4, regularization=3.0, max_iter=3, n_jobs=1),
    "BayesianMMMF": mmmf.BayesianMMMF(4, max_iter=8, n_jobs=1),
}


@cache
def table(is_dated):
    """Ratings in no order of user, with many ties in time."""
    ratings = generate(50, 30, 700, rank=2).to_frame().sample(frac=1, random_state=0)
    return ratings.assign(time=1.6e9 + 86400 * (np.arange(700) // 9)) if is_dated else ratings


@cache
def first_fit(name, is_dated):
    return pickle.dumps(copy(ESTIMATORS[name]).fit(table(is_dated)))


def answers(estimator):
    """The questions about one user come first, as they may be served by a part of the model."""
    lists = [estimator.recommend(user, n=3) for user in ASKED[2:]]
    lists += [estimator.recommend(ASKED, n=3, by=by) for by in (None, "picks", "rating")]
    return [estimator.predict_frame(PAIRS, probabilities=True), *lists]


def assert_same_answers(one, other):
    for mine, theirs in zip(answers(one), answers(other), strict=True):
        assert_frame_equal(mine, theirs, check_exact=False, rtol=1e-5, atol=1e-7)


class Calls(RuleBasedStateMachine):
    """`used` takes every call. `twin` takes only those that change a model."""

    def __init__(self, name, is_dated, path):
        super().__init__()
        self.path, self.is_dated = path, is_dated
        self.used = pickle.loads(first_fit(name, is_dated))
        self.twin = copy(ESTIMATORS[name]).fit(table(is_dated))

    def change(self, call):
        self.used, self.twin = call(self.used), call(self.twin)

    @rule(keep=st.integers(500, 700))
    def fit(self, keep):
        self.change(lambda model: model.fit(table(self.is_dated)[:keep]))

    @rule(rows=st.dictionaries(st.tuples(USERS, ITEMS), LEVELS, min_size=1, max_size=4))
    def update(self, rows):
        self.change(lambda model: model.update(list(rows), list(rows.values())))

    @rule(user=st.sampled_from(ASKED[:-1]), levels=st.lists(LEVELS, min_size=3, max_size=3))
    def fold_in(self, user, levels):
        self.change(lambda model: model.fold_in(dict(enumerate(levels, 1)), user=user))

    @rule(user=st.sampled_from(ASKED), items=st.lists(st.integers(5, 32), max_size=1))
    def forget(self, user, items):
        self.change(lambda model: model.forget(users=[user], items=items))

    @rule(user=USERS, item=ITEMS)
    def add_an_event(self, user, item):
        self.change(lambda model: model.update(events=[(user, item)]))

    @rule(user=st.sampled_from(ASKED))
    def forget_pairs(self, user):
        self.change(lambda model: model.forget(pairs=[(user, item) for item in range(3)]))

    @rule(users=st.sampled_from([None, 0, 50]), by=st.sampled_from([None, "picks", "rating"]))
    def recommend(self, users, by):
        self.used.recommend(users, by=by)

    @rule()
    def save_and_load(self):
        self.used.save(self.path)
        self.used = mmmf.load(self.path)

    @rule(way=st.sampled_from([copy, deepcopy, lambda model: pickle.loads(pickle.dumps(model))]))
    def duplicate(self, way):
        self.used = way(self.used)

    @rule(
        call=st.sampled_from(
            [
                lambda model: model.fit(table(False).assign(rating=3)),
                lambda model: model.update([(0, 1), (0, 2)], [3, 9]),
                lambda model: model.update([(0, 1)], [3], item_features=pd.DataFrame({"a": [1]})),
                lambda model: model.fold_in({1: 9}, user=0),
                lambda model: model.forget(items=range(40)),
                lambda model: model.recommend(0, by="chance"),
            ]
        )
    )
    def refused(self, call):
        with pytest.raises(mmmf.InputError):
            call(self.used)

    @invariant()
    def a_saved_copy_answers_as_the_original(self):
        self.used.save(self.path)
        assert_same_answers(self.used, mmmf.load(self.path))

    def teardown(self):
        assert_same_answers(self.used, self.twin)


@pytest.mark.parametrize("is_dated", [False, True], ids=["undated", "dated"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_only_the_calls_that_change_a_model_change_its_answers(name, is_dated, monkeypatch):
    # The lists are learned again after most calls, so a brief replay has to do.
    monkeypatch.setitem(signals._EFFORT, "maxiter", 1)
    monkeypatch.setattr(replay, "_WINDOWS", 2)
    monkeypatch.setattr(replay, "_UNDATED_WINDOWS", 2)
    quick = settings(
        max_examples=4,
        stateful_step_count=8,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        machine = seed(0)(lambda: Calls(name, is_dated, Path(folder) / "model"))
        run_state_machine_as_test(machine, settings=quick)
