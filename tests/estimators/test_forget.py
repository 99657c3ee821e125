"""Forgetting users and items, for both estimators."""

import pickle
import warnings
from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose
from serving import make, train

import mmmf
from mmmf.estimators.state import state_of

USER, ITEM = "user-0005", "item-0007"
RATINGS = train.to_frame().assign(
    user=lambda table: table.user.map("user-{:04}".format),
    item=lambda table: table.item.map("item-{:04}".format),
    time=1.6e9 + 977.0 * np.arange(len(train)),
)
THEIRS = (RATINGS.user == USER) | (RATINGS.item == ITEM)


SALARY, CLUB = 123456.789, "the-club-of-three"
MEMBERS = [USER, "user-0006", "user-0007"]


@cache
def fit(name):
    random = np.random.default_rng(0)
    users, items = (
        pd.DataFrame({"size": random.normal(size=len(ids))}, index=ids)
        for ids in (RATINGS.user.unique(), RATINGS.item.unique())
    )
    items["text"] = list(random.normal(size=(len(items), 5)))
    users.loc[USER, "size"] = SALARY
    users["club"] = np.where(users.index.isin(MEMBERS), CLUB, "none of them")
    estimator = make(name).set_params(**{"who_rated": True} if name == "MMMF" else {})
    sample = RATINGS.sample(500, random_state=0)
    return estimator.fit(RATINGS, user_features=users, item_features=items, random_sample=sample)


@cache
def fit_wide(name):
    """On a frame whose `ITEM` has a scale of its own, which a parameter names."""
    wide = RATINGS.pivot(index="user", columns="item", values="rating")
    wide[ITEM] = wide[ITEM].clip(upper=2)
    with warnings.catch_warnings(action="ignore"):
        return make(name).set_params(levels={ITEM: "1..2", "item*": "1..5"}).fit(wide)


@pytest.fixture(params=["MMMF", "BayesianMMMF"])
def model(request):
    return copy(fit(request.param))


def traces(model):
    """The bytes of what the model holds on the two ids."""
    inner = state_of(model).to_keep(1)
    row, column = inner.users.locate([USER])[0], inner.items.locate([ITEM])[0]
    user_side, item_side = inner.sides
    arrays = [
        model.user_factors_.loc[USER].to_numpy(),
        model.item_factors_.loc[ITEM].to_numpy(),
        model.thresholds_.loc[USER].to_numpy(),
        inner.recommender.next.tastes[row],
        inner.recommender.next.factors[column],
        item_side.table[item_side.described.locate([ITEM])[0]],
        np.float64(SALARY),
        user_side.projection[column],
        item_side.projection[row],
        *RATINGS.time[THEIRS].to_numpy(),
    ]
    return [USER.encode(), ITEM.encode(), *(array.tobytes() for array in arrays)]


def test_the_saved_file_holds_nothing_of_theirs(model, tmp_path):
    model.save(tmp_path / "before")
    sought, n_described = traces(model), len(model._model.sides[0].table)
    model.forget(users=USER, items=[ITEM]).save(tmp_path / "after")
    before, after = (tmp_path / "before").read_bytes(), (tmp_path / "after").read_bytes()
    assert all(trace in before for trace in sought)
    assert not any(trace in after + pickle.dumps(model) for trace in sought)
    loaded = mmmf.load(tmp_path / "after")._model
    assert len(loaded.sides[0].table) == n_described - 1
    assert len(loaded.ratings) == (~THEIRS).sum()


def test_a_category_goes_with_the_last_who_had_it(model):
    newcomer = pd.DataFrame({"size": [0.3], "club": "none of them"}, index=["zoe"])
    before = model.fold_in(user_features=newcomer).user_factors_.loc["zoe"]
    assert CLUB.encode() in pickle.dumps(model.forget(users=MEMBERS[:2]))
    loaded = pickle.loads(contents := pickle.dumps(model.forget(users=MEMBERS[2])))
    assert CLUB.encode() not in contents
    after = loaded.fold_in(user_features=newcomer).user_factors_.loc["zoe"]
    assert_allclose(after, before, atol=0.01)


def test_the_time_of_the_last_rating_goes_even_from_a_model_without_ratings(model, tmp_path):
    last = RATINGS.loc[RATINGS.time.idxmax()]
    model.save(tmp_path / "bare", ratings=False)
    before = (tmp_path / "bare").read_bytes()
    mmmf.load(tmp_path / "bare").forget(users=last.user).save(tmp_path / "bare")
    after = (tmp_path / "bare").read_bytes()
    assert str(last.time).encode() in before
    assert str(last.time).encode() not in after and np.float64(last.time).tobytes() not in after


@pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")
@pytest.mark.parametrize("name", ["MMMF", "BayesianMMMF"])
def test_an_item_with_its_own_scale_beside_one_that_came_later(name, tmp_path):
    model = copy(fit_wide(name)).update([("user-0006", "item-new", 3)])
    model.forget(users=USER, items=ITEM).save(tmp_path / "model")
    contents = (tmp_path / "model").read_bytes() + pickle.dumps(model)
    assert USER.encode() not in contents and ITEM.encode() not in contents
    assert mmmf.load(tmp_path / "model").fill().shape == (299, 120)
    assert ITEM in fit_wide(name).levels and ITEM in fit_wide(name).fill()


@pytest.mark.filterwarnings("error")
def test_ratings_given_back_are_not_missed_once_their_item_is_forgotten(model, tmp_path):
    model.save(tmp_path / "bare", ratings=False)
    whole = mmmf.load(tmp_path / "bare", ratings=RATINGS)
    whole.forget(users=USER, items=ITEM).save(tmp_path / "bare", ratings=False)
    assert len(mmmf.load(tmp_path / "bare", ratings=RATINGS[~THEIRS]).recommend("user-0006")) == 10


def test_the_others_are_served_as_before(model):
    pairs = RATINGS[~THEIRS][["user", "item"]]
    chances, lists = model.predict_proba(pairs), model.recommend(exclude=[ITEM], by="rating")
    newcomer = {"item-0009": 5, "item-0011": 1}
    folded = model.fold_in(newcomer, user="zoe").user_factors_.loc["zoe"]
    model.forget(users=[USER], items=[ITEM])
    assert_allclose(model.predict_proba(pairs), chances, atol=1e-6)
    assert list(model.recommend(by="rating").item) == list(lists.item[lists.user != USER])
    assert_allclose(model.fold_in(newcomer, user="zoe").user_factors_.loc["zoe"], folded, atol=0.3)
    assert ITEM not in set(model.recommend(n=500, include_rated=True).item)
    assert not model.predict_frame([(USER, "item-0009")]).known.any()
    assert model.update([(USER, ITEM, 5)]).predict_frame([(USER, ITEM)]).known.all()


def test_a_folded_in_user_and_a_model_without_ratings(model, tmp_path):
    model.save(tmp_path / "bare", ratings=False)
    folded = mmmf.load(tmp_path / "bare").fold_in({ITEM: 5}, user="zoe-from-the-web")
    folded.forget(users=["zoe-from-the-web", USER]).save(tmp_path / "bare")
    assert b"zoe-from-the-web" not in (tmp_path / "bare").read_bytes()
    assert len(mmmf.load(tmp_path / "bare").recommend("user-0006", include_rated=True)) == 10


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "Nothing to forget"),
        ({"items": RATINGS.item.unique()}, "no items"),
        ({"users": RATINGS}, "not as a table"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(model, asked, message):
    before = model._model
    with pytest.raises(mmmf.InputError, match=message):
        model.forget(**asked)
    assert model._model is before


def test_the_command(model, tmp_path):
    model.save(tmp_path / "model")
    (tmp_path / "users.txt").write_text(f"{USER}\r\nnobody\r\n", encoding="utf-8-sig")
    said = run(
        "forget", tmp_path / "model", "--users", tmp_path / "users.txt", "-o", tmp_path / "model"
    )
    assert "Users forgotten: 1; items: 0" in said.stderr and "nobody" in said.stderr
    assert USER.encode() not in (tmp_path / "model").read_bytes()
