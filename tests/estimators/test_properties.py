"""What should hold of any model of any ratings."""

import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mmmf

quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)
pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")

LEVELS = [1, 2, 3, 4]
PAIRS = [(user, item) for user in range(10) for item in range(8)]  # some are never rated
tables = st.dictionaries(
    st.tuples(st.integers(0, 8), st.integers(0, 6)), st.sampled_from(LEVELS), min_size=6
).map(
    lambda cells: pd.DataFrame(
        [(*p, y) for p, y in cells.items()], columns=["user", "item", "rating"]
    )
)
fitted_by_cg = st.builds(
    mmmf.MMMF,
    rank=st.just(4),
    loss=st.sampled_from(["all-threshold", "immediate-threshold", "ordistic", "squared"]),
    thresholds=st.sampled_from(["user", "shared"]),
    levels=st.just(LEVELS),
)
estimators = fitted_by_cg | st.builds(lambda: mmmf.BayesianMMMF(4, max_iter=24, levels=LEVELS))


@quick
@given(estimators, tables)
def test_probabilities_sum_to_one_and_thresholds_are_in_order(estimator, table):
    chances = estimator.fit(table).predict_proba(PAIRS)
    assert chances.min() >= 0
    assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert (np.diff(estimator.thresholds_, axis=1) >= 0).all()


@quick
@given(estimators, tables, st.randoms(use_true_random=False))
def test_row_order_changes_no_prediction(estimator, table, random):
    shuffled = table.iloc[random.sample(range(len(table)), len(table))]
    expected = estimator.fit(table).predict_proba(PAIRS)
    assert_allclose(estimator.fit(shuffled).predict_proba(PAIRS), expected, atol=1e-4)


@quick
@given(estimators, tables, st.sampled_from([str, float, "{}.0".format, np.int16]))
def test_the_spelling_of_ids_changes_no_prediction(estimator, table, spell):
    respelled = table.assign(user=table.user.map(spell), item=table.item.map(spell))
    expected = estimator.fit(table).predict_proba([(spell(u), spell(i)) for u, i in PAIRS])
    assert_allclose(estimator.fit(respelled).predict_proba(PAIRS), expected, atol=1e-4)


@quick
@given(estimators, tables, st.lists(st.text(min_size=1).filter(str.strip), min_size=9, max_size=9))
def test_saving_then_loading_is_the_identity(tmp_path_factory, estimator, table, names):
    path = tmp_path_factory.mktemp("model") / "model.mmmf"
    table = table.assign(user=[f"{names[user]}{user}" for user in table.user])
    estimator.fit(table).save(path)
    for loaded in mmmf.load(path), pickle.loads(pickle.dumps(estimator)):
        assert loaded.get_params() == estimator.get_params()
        assert_array_equal(loaded.predict_proba(table), estimator.predict_proba(table))
        pd.testing.assert_frame_equal(loaded.recommend(), estimator.recommend())
        loaded.save(path.with_name("again"))
        assert path.with_name("again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("estimator", [mmmf.MMMF(4), mmmf.BayesianMMMF(4, max_iter=24)], ids=repr)
def test_row_order_changes_neither_the_tuning_nor_the_lists(estimator):
    table = mmmf.datasets.sample().to_frame().query("user <= 60")
    table["time"] = table["time"].dt.floor("30D")  # so that many are tied
    shuffled = copy(estimator).fit(table.sample(frac=1, random_state=0))
    assert_allclose(
        shuffled.predict_proba(table), estimator.fit(table).predict_proba(table), atol=2e-3
    )
    assert (shuffled.recommend(n=3).item == estimator.recommend(n=3).item).mean() > 0.95
