"""Events count as seen and inform lists, but never move a predicted rating."""

import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run, table

import mmmf
from mmmf.estimators.state import model_of, state_of

SAMPLE = mmmf.datasets.sample().to_frame().query("user <= 60 and item <= 80")
# A third of the rows are watches. Users 1 and 2, and item 9, have nothing else.
IS_WATCH = (np.arange(len(SAMPLE)) % 3 == 0) | (SAMPLE["user"] <= 2) | (SAMPLE["item"] == 9)
RATED, WATCHED = SAMPLE[~IS_WATCH], SAMPLE[IS_WATCH].drop(columns="rating")
EVERY_PAIR = [(user, item) for user in range(1, 62) for item in range(1, 82)]
KINDS = {
    "MMMF": lambda: mmmf.MMMF(rank=4, regularization=5.0, max_iter=8),
    "BayesianMMMF": lambda: mmmf.BayesianMMMF(rank=4, max_iter=20),
}


@pytest.fixture(scope="module", params=KINDS)
def models(request):
    """The same fit without the events, and with them."""
    return [KINDS[request.param]().fit(RATED, events=events) for events in (None, WATCHED)]


@pytest.fixture
def model(models):
    return copy(models[1])


def pairs(frame):
    return set(zip(frame["user"], frame["item"], strict=True))


def events_of(estimator):
    model = model_of(estimator)
    ids = model.users.index[model.events.rows], model.items.index[model.events.columns]
    return set(zip(*ids, strict=True))


def listed(model, user):
    return set(model.recommend(user, n=100)["item"])


def test_events_leave_every_predicted_rating_as_it_was(models):
    without, with_events = (model.predict_proba(EVERY_PAIR) for model in models)
    assert with_events == pytest.approx(without, abs=1e-5)
    assert models[1].predict_frame([(1, 9)])["known"].all()


def test_events_leave_an_update_as_it_was(models):
    added = [(1, 9, 5), (3, 9, 1), (70, 5, 4)]
    without, with_events = (copy(model).update(added).predict_proba(EVERY_PAIR) for model in models)
    assert with_events == pytest.approx(without, abs=1e-5)


def test_a_list_holds_all_but_the_rated_and_the_watched(model):
    everything = {(user, item) for user in set(SAMPLE["user"]) for item in set(SAMPLE["item"])}
    assert pairs(model.recommend(n=100)) == everything - pairs(SAMPLE)


def test_events_outlive_a_file_and_a_pickle(model, tmp_path):
    model.update(events=[(3, 500)]).save(tmp_path / "model")  # so that one time is unknown
    for twin in mmmf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert events_of(twin) == pairs(WATCHED) | {(3, 500)}
        pd.testing.assert_frame_equal(twin.recommend(), model.recommend())


def test_an_update_adds_events_and_keeps_the_earlier_ones(model):
    before = model.predict_proba(EVERY_PAIR)
    model.update(events=[(900, 5, "2030-01-01"), (900, 5, "2020-01-01"), (4, 901, "2020-01-01")])
    assert model.predict_proba(EVERY_PAIR) == pytest.approx(before, abs=1e-5)
    model.update([(902, 903, 5)], events=[(902, 6)])
    assert events_of(model) == pairs(WATCHED) | {(900, 5), (4, 901), (902, 6)}
    assert np.nanmax(model_of(model).events.times) == pd.Timestamp("2030-01-01").timestamp()


def test_a_fold_in_takes_events_alone_or_with_ratings(model):
    unseen = min(listed(model, 3))
    folded = model.fold_in(user="me", events=[5, 6]).fold_in({7: 5}, user="me", events=[8])
    folded = folded.fold_in(events=[(3, unseen), ("you", 5)])
    added = {("me", 5), ("me", 6), ("me", 8), (3, unseen), ("you", 5)}
    assert events_of(folded) == pairs(WATCHED) | added
    assert events_of(model) == pairs(WATCHED)
    assert listed(folded, "me") == set(SAMPLE["item"]) - {5, 6, 7, 8}
    assert listed(folded, 3) == listed(model, 3) - {unseen}


def test_one_persons_events_may_name_titles_and_unknown_items(model):
    titles = pd.Series({5: "Heat (1995)", 6: "Up (2009)"})
    with pytest.warns(mmmf.MMMFWarning, match="does not know these items.*Jaws"):
        folded = model.fold_in(user="me", events=["Up (2009)", "Jaws"], titles=titles)
    assert events_of(folded) - pairs(WATCHED) == {("me", 6)}


def test_forgetting_a_user_or_an_item_takes_its_events(model):
    model.forget(users=[1, 4], items=[9, 5])
    assert events_of(model) == pairs(WATCHED.query("user not in (1, 4) and item not in (9, 5)"))


def test_forgetting_pairs_removes_just_those_and_refits_their_users(models, model):
    loved = sorted(pairs(RATED.query("user == 3 and rating >= 4")))
    watch, only = min(pairs(WATCHED)), sorted(pairs(RATED.query("user == 5")))
    with pytest.warns(mmmf.MMMFWarning, match=r"Not forgotten.*\(3, 999\)"):
        model.forget(pairs=[*loved, watch, *only, (3, 999)])
    assert pairs(model_of(model).ratings.to_frame()) == pairs(RATED) - {*loved, *only}
    assert events_of(model) == pairs(WATCHED) - {watch}
    assert {item for _, item in loved} <= listed(model, 3)
    before, after = (each.predict(loved, rule="mean").mean() for each in (models[1], model))
    assert after < before - 0.2
    others = [pair for pair in EVERY_PAIR if pair[0] not in (3, 5)]
    assert model.predict_proba(others) == pytest.approx(models[1].predict_proba(others), abs=1e-6)
    assert model.predict_proba([(5, 1)]) == pytest.approx(model.predict_proba([(61, 1)]), abs=0.02)


def test_a_file_without_ratings_has_no_events_until_they_are_given_back(model, tmp_path):
    model.save(tmp_path / "bare", ratings=False)
    assert events_of(mmmf.load(tmp_path / "bare")) == set()
    with pytest.warns(mmmf.MMMFWarning, match="fitted with events"):
        mmmf.load(tmp_path / "bare", ratings=RATED)
    restored = mmmf.load(tmp_path / "bare", ratings=RATED, events=WATCHED)
    pd.testing.assert_frame_equal(restored.recommend(), model.recommend())
    visitor = {"user": "me", "events": [5, 6]}
    lists = (
        each.fold_in(**visitor).recommend("me") for each in (mmmf.load(tmp_path / "bare"), model)
    )
    pd.testing.assert_frame_equal(*lists)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.update([(3, 4, 5)], events=[(3, 4), (5, None)]), "id is blank"),
        (lambda model: model.update(events=WATCHED[["user"]]), "which column holds the item"),
        (lambda model: model.fit(RATED, events="nowhere.csv"), "nowhere.csv"),
        (lambda model: model.fold_in(user="me", events=[999]), "knows none"),
        (lambda model: model.fold_in(user="me", events=WATCHED), "one person"),
        (lambda model: model.forget(pairs=RATED.head(1), items=range(999)), "no items"),
        (lambda model: model.forget(pairs=RATED), "no ratings"),
        (lambda model: model.forget(pairs=(3, 4)), "come in a list"),
    ],
)
def test_a_refused_call_changes_nothing(model, call, message):
    before = model_of(model)
    with pytest.raises((mmmf.InputError, FileNotFoundError), match=message):
        call(model)
    assert model_of(model) is before


def test_events_under_other_ids_are_warned_of():
    with pytest.warns(mmmf.MMMFWarning, match="None of the events' items has a rating"):
        KINDS["MMMF"]().fit(RATED, events=WATCHED.assign(item=WATCHED["item"] + 1000))


@pytest.mark.parametrize("role", ["user", "item"])
def test_a_later_file_of_events_under_other_ids_is_warned_of(model, role):
    with pytest.warns(mmmf.MMMFWarning, match=f"None of the events' {role}s has a rating"):
        model.update(events=WATCHED.assign(**{role: WATCHED[role] + 1000}))


def test_an_event_dated_2099_does_not_move_the_moment_that_lists_are_for():
    odd = WATCHED.head(1).assign(time=pd.Timestamp("2099-01-01"))
    model = KINDS["MMMF"]().fit(RATED, events=pd.concat([WATCHED, odd]))
    now = state_of(model).host.ranking("next", 1).now
    assert 0 <= now - SAMPLE["time"].max().timestamp() + 86400 < 2 * 86400


@pytest.mark.parametrize("split", ["holdout", "time", "live"])
def test_an_evaluation_hides_the_events_of_test_pairs_and_of_the_future(split):
    result = mmmf.cross_evaluate(KINDS["MMMF"](), RATED, split=split, top_10=True, events=SAMPLE)
    [fold] = mmmf.evaluation.splits.divide(mmmf.read_ratings(RATED), split, 0)
    known = (
        SAMPLE
        if split == "holdout"
        else SAMPLE[SAMPLE["time"] <= fold.train.to_frame()["time"].max()]
    )
    assert events_of(result.model) == pairs(known) - pairs(fold.test.to_frame())
    alone = mmmf.cross_evaluate(KINDS["MMMF"](), RATED, split=split, top_10=True)
    assert result.baselines["EASE"].ndcg_at_10 != alone.baselines["EASE"].ndcg_at_10


def test_the_commands_take_an_export_whose_blank_ratings_are_watches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SAMPLE.assign(rating=SAMPLE["rating"].mask(IS_WATCH)).to_csv("all.csv", index=False)
    quick = "--rank", 4, "--regularization", 5, "--max-iter", 8
    run("fit", "all.csv", "--events", "all.csv", *quick, "-o", "model")
    lists = table("recommend", "model", "--all", "-n", 100)
    assert not pairs(lists) & pairs(SAMPLE) and 1 in set(lists["user"])
    run("fit", "all.csv", "--events", "all.csv", *quick, "-o", "bare", "--without-ratings")
    given_back = "--ratings", "all.csv", "--events", "all.csv"
    assert table("recommend", "bare", "--all", "-n", 100, *given_back).equals(lists)

    pd.DataFrame({"item": [5, 6], "rating": [5, None]}).to_csv("me.csv", index=False)
    for ratings in ["--new-user", "me.csv"], []:
        mine = table("recommend", "model", *ratings, "--events", "me.csv", "-n", 100)
        assert set(mine["item"]) == set(SAMPLE["item"]) - {5, 6}

    lists.head(2)[["user", "item"]].to_csv("two.csv", index=False)
    assert "events: 2" in run("update", "model", "--events", "two.csv", "-o", "more").stderr
    assert events_of(mmmf.load("more")) == pairs(SAMPLE) | pairs(lists.head(2))
    assert "events: 2" in run("forget", "more", "--pairs", "two.csv", "-o", "more").stderr
    assert events_of(mmmf.load("more")) == pairs(SAMPLE)
    assert "Not forgotten" in run("forget", "more", "--pairs", "two.csv", "-o", "more").stderr
    assert "does not carry" in refusal("forget", "bare", "--pairs", "two.csv", "-o", "bare")
    assert "mmmf update" in refusal("recommend", "model", "--for", 3, "--events", "two.csv")

    nightly = "--ratings", "all.csv", "--events", "two.csv", "-o", "bare"
    assert "does not carry its earlier events" in run("update", "bare", *nightly).stderr
    WATCHED.head(1)[["item", "user"]].set_axis(["a", "b"], axis=1).to_csv("one.csv", index=False)
    columns = "--user", "b", "--item", "a", "-o", "more"
    assert "events: 1" in run("forget", "more", "--pairs", "one.csv", *columns).stderr
    assert "--users" in refusal("forget", "more", *columns)
    assert f"events,{len(SAMPLE)}\n" in run("info", "model").stdout
