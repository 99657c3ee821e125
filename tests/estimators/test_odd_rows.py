"""One odd row must not harm a whole model, and a quiet night must not stop a nightly job."""

import warnings
from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from serving import fit, make, test, train

import mmmf
from mmmf.data.times import latest_time
from mmmf.estimators.state import model_of, state_of

TABLE = train.to_frame()
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(TABLE)) * 7919 % 300, "D")
DATED = TABLE.assign(time=DAYS)


@cache
def fit_weighted():
    return mmmf.MMMF(4).fit(TABLE, sample_weight=np.full(len(TABLE), 2.0**-13))


def test_new_ratings_without_weights_count_as_the_training_ratings_do():
    plain, visitor = mmmf.MMMF(4).fit(TABLE), dict.fromkeys(range(12), 1)
    pairs = [("me", item) for item in range(40)]
    for change in (
        lambda model: model.fold_in(visitor, user="me"),
        lambda model: copy(model).update([("me", item, 1) for item in visitor]),
    ):
        found, wanted = (change(model).predict_proba(pairs) for model in (fit_weighted(), plain))
        assert_allclose(found, wanted, atol=0.01)
        assert found[:, 0].mean() > plain.predict_proba(pairs)[:, 0].mean() + 0.2


def test_ratings_that_come_back_without_their_weights_are_refused(tmp_path):
    fit_weighted().save(tmp_path / "bare", ratings=False, recommender=False)
    unweighted = mmmf.load(tmp_path / "bare", ratings=TABLE)
    for use in (
        lambda: unweighted.update(test),
        lambda: unweighted.fold_in({1: 5}, user=0),
        lambda: unweighted.explain(0, 1),
    ):
        with pytest.raises(mmmf.InputError, match=r"needs the weights.*`weight=`"):
            use()
    given = mmmf.read_ratings(TABLE.assign(w=2.0**-13), weight="w")
    again = mmmf.load(tmp_path / "bare", ratings=given).update(test)
    assert_allclose(again.thresholds_, copy(fit_weighted()).update(test).thresholds_, atol=1e-3)


@pytest.mark.parametrize("weight", [1e30, 1e-30])
def test_weights_beyond_single_precision_are_refused_by_name(weight):
    weights = np.full(len(TABLE), weight, np.float32)
    for arguments in {"X": TABLE, "sample_weight": weights}, {"X": replace(train, weights=weights)}:
        with pytest.raises(mmmf.InputError, match=r"weight.*1e\+12"):
            make("MMMF").fit(**arguments)


@pytest.mark.parametrize("strays", [[], [4.1e9], [4.1e9, 2.5e11, 4.1e9]])
def test_the_latest_time_leaves_aside_only_what_is_far_later(strays):
    times = np.r_[1.6e9 + 86400 * np.arange(1000), np.nan, 0, 1.6e9 + 86400 * 1500]
    assert latest_time(np.r_[times, strays]) == times[-1]


@pytest.mark.parametrize("method", ["fit", "update"])
def test_a_rating_dated_2099_is_named_and_leaves_the_correction_for_later_ratings(method):
    later = pd.DataFrame({"user": "new", "item": range(50), "time": pd.Timestamp("2021-01-01")})
    model, odd = make("MMMF").fit(DATED), DATED.iloc[:1].assign(time=pd.Timestamp("2099-01-01"))
    clean = model.predict_proba(later)
    with pytest.warns(mmmf.MMMFWarning, match=r"end on 2020-10-26.*1 rating.*2099-01-01"):
        model.update(odd) if method == "update" else model.fit(pd.concat([odd, DATED[1:]]))
    correction = np.abs(clean - model.predict_proba(later[["user", "item"]])).max()
    assert np.abs(model.predict_proba(later) - clean).max() < correction / 3


@pytest.mark.parametrize("method", ["fit", "update"])
def test_an_event_dated_2099_is_named_once(method):
    model = make("MMMF").fit(DATED)
    odd = pd.DataFrame({"user": ["new"], "item": 3, "time": pd.Timestamp("2099-01-01")})
    with pytest.warns(mmmf.MMMFWarning, match=r"end on 2020-10-26.*1 event.*'new' on 2099-01-01"):
        model.update(events=odd) if method == "update" else model.fit(DATED, events=odd)
    with warnings.catch_warnings(action="error"):
        model.update(DATED[:5], events=DATED[:5])


def test_a_row_dated_2099_that_is_both_a_rating_and_an_event_gets_one_warning():
    export = pd.concat([DATED[:1].assign(time=pd.Timestamp("2099-01-01")), DATED[1:]])
    with pytest.warns(mmmf.MMMFWarning, match="2099") as said:
        make("MMMF").fit(export, events=export)
    assert len(said) == 1


def test_the_first_dated_ratings_of_an_undated_model_get_a_warning():
    model = make("MMMF").fit(DATED.drop(columns="time"))
    with pytest.warns(mmmf.MMMFWarning, match="fitted without times"):
        model.update(DATED[:20])
    with warnings.catch_warnings(action="error"):
        model.update(DATED[20:40])


def test_an_update_without_times_is_the_newest():
    model = make("MMMF").fit(DATED)
    fashion = pd.DataFrame({"user": range(250), "item": 999, "rating": 5})
    undated = copy(model).update(fashion)
    dated = copy(model).update(fashion.assign(time=DAYS.max() + pd.Timedelta(seconds=1)))
    assert_frame_equal(undated.recommend([0, 290]), dated.recommend([0, 290]))
    assert 999 in set(undated.recommend(290).item)


def test_a_quiet_night_changes_nothing(fitted):
    model, nothing = copy(fitted), TABLE[:0]
    with pytest.warns(mmmf.MMMFWarning, match=r"no rows.*changes nothing"):
        model.update(nothing, events=nothing[["user", "item"]])
    with pytest.warns(mmmf.MMMFWarning, match="Not forgotten"):
        model.forget(users=["nobody"], pairs=[("nobody", 1)])
    assert state_of(model.forget(users=[])) is state_of(fitted)


@pytest.mark.parametrize("contents", ["user,item,rating\n", ""], ids=["a header", "no bytes"])
def test_the_commands_survive_a_quiet_night(tmp_path, contents):
    model, empty, nobody = tmp_path / "model", tmp_path / "night.csv", tmp_path / "nobody.txt"
    fit("MMMF").save(model, recommender=False)
    empty.write_text(contents)
    nobody.write_text("nobody\n" if contents else "")
    said = run("update", model, empty, "--events", empty, "-o", model)
    assert "changes nothing" in said.stderr and "0 added" in said.stderr
    said = run("forget", model, "--users", nobody, "--pairs", empty, "-o", tmp_path / "same")
    assert "Users forgotten: 0" in said.stderr
    assert_array_equal(
        mmmf.load(tmp_path / "same").predict_proba(test), fit("MMMF").predict_proba(test)
    )


@pytest.mark.parametrize("name", ["MMMF", "BayesianMMMF"])
def test_a_forgotten_question_leaves_neither_its_name_nor_its_answers(name, tmp_path):
    random = np.random.default_rng(0)
    often, drugs = ["Never", "Sometimes", "Often"], ["Clean", "Cannabis", "Heroin"]
    survey = pd.DataFrame({f"Q{k}": random.choice(often, 60) for k in range(4)})
    survey["Qdrug_use"] = random.choice(drugs, 60)
    with warnings.catch_warnings(action="ignore"):
        model = make(name).set_params(levels={"Qdrug_use": drugs, "Q*": often}).fit(survey)
        before = model.predict_proba([(0, "Q1")])
        model.forget(items=["Qdrug_use"]).save(tmp_path / "model")
    contents = (tmp_path / "model").read_bytes()
    assert [word for word in ["drug_use", *drugs] if word.encode() in contents] == []
    loaded = mmmf.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba([(0, "Q1")]), before)
    assert set(loaded.fill().stack()) == set(often) and len(model_of(loaded).items) == 4
