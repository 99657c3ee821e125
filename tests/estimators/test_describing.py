"""Side tables in every form, at a fit and afterwards."""

from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from command_line import refusal, run, table
from numpy.testing import assert_allclose, assert_array_equal

import mmmf
from mmmf.estimators.state import with_model

NAMES = ["MMMF", "BayesianMMMF"]
_random = np.random.default_rng(0)
# Young users like cartoons, and old ones westerns. The last ten of each side have no ratings.
USERS = pd.DataFrame({"age": np.resize([15, 60, 20, 70], 130)}).rename_axis("user")
ITEMS = pd.DataFrame({"genre": ["Cartoon|Short", "Western"] * 45}).rename_axis("item")
SIGNS = np.resize([-1, 1], 130)
VECTORS = 5 + np.outer(SIGNS[:90], _random.normal(size=40)) + _random.normal(size=(90, 40))
_levels = np.round(3 + 1.3 * np.outer(SIGNS[:120], SIGNS[:80]) + _random.normal(0, 0.6, (120, 80)))
RATINGS = mmmf.read_ratings(np.where(_random.random((120, 80)) < 0.4, _levels.clip(1, 5), np.nan))


def estimator(name):
    return mmmf.MMMF(rank=4) if name == "MMMF" else mmmf.BayesianMMMF(rank=4, max_iter=48)


@cache
def fitted(name):
    return estimator(name).fit(RATINGS, user_features=USERS[:120], item_features=ITEMS[:80])


def assert_tastes(model, users, items):
    pairs = [(user, item) for user in users for item in items]
    frame = model.predict_frame(pairs)
    assert frame.known.all()
    assert ((frame.expected - 3) * SIGNS[frame.user] * SIGNS[frame.item] > 0.15).all()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("method", ["update", "fold_in"])
def test_users_and_items_arrive_with_features_alone(name, method, tmp_path):
    fitted(name).save(tmp_path / "model")
    model = mmmf.load(tmp_path / "model")
    model = getattr(model, method)(user_features=USERS[120:], item_features=ITEMS[80:])
    assert_tastes(model, [0, 1, 120, 121], [0, 1, 80, 81])
    assert_array_equal(model.predict_proba(RATINGS), fitted(name).predict_proba(RATINGS))
    assert model.recommend(1, n=1, candidates=[80, 81]).item.tolist() == [81]
    model.save(tmp_path / "model")
    assert_tastes(mmmf.load(tmp_path / "model").update([(2, 82)], [5]), [120, 121], [80, 81])


@pytest.mark.parametrize("name", NAMES)
def test_a_row_that_comes_later_gives_what_it_would_have_in_the_fit(name):
    whole = estimator(name).fit(RATINGS, user_features=USERS[:120], item_features=ITEMS)
    later = copy(whole).update(item_features=ITEMS[80:].rename(lambda item: item + 100))
    factors = later.item_factors_
    assert_allclose(factors.loc[180:], factors.loc[80:89], atol=0.15)


@pytest.mark.parametrize("name", NAMES)
def test_a_person_is_folded_in_with_their_features_and_keeps_them(name):
    young, old = (
        fitted(name).fold_in({0: 3}, user="me", user_features={"age": age}) for age in (15, 70)
    )
    pairs = [("me", 2), ("me", 3)]
    for more in lambda model: model, lambda model: model.fold_in({4: 3}, user="me"):
        assert_array_equal(
            more(young).predict(pairs, rule="mean") > more(old).predict(pairs, rule="mean"),
            [True, False],
        )
    assert young._model.sides[0].described.index[-1] == "me"
    assert len(fitted(name)._model.sides[0].described) == 120


def test_new_features_move_an_unrated_item_and_need_no_training_ratings(tmp_path):
    model = copy(fitted("MMMF")).update(item_features=ITEMS[81:82].set_axis([80]))
    assert_tastes(model.update(item_features=ITEMS[80:]), [0, 1], [80])
    fitted("MMMF").save(tmp_path / "bare", ratings=False, recommender=False)
    bare = mmmf.load(tmp_path / "bare").update(user_features=USERS, item_features=ITEMS)
    bare.save(tmp_path / "bare", ratings=False, recommender=False)
    assert_tastes(mmmf.load(tmp_path / "bare"), [0, 121], [0, 81])


def written(suffix, write):
    def source(vectors, ids, folder):
        write(pd.DataFrame({"item": ids, "vector": vectors.tolist()}), folder / f"t.{suffix}")
        return folder / f"t.{suffix}"

    return source


FORMS = {
    "lists": lambda vectors, ids, _: pd.DataFrame({"vector": vectors.tolist()}, ids),
    "arrays": lambda vectors, ids, _: pd.Series(list(vectors), ids, name="vector"),
    "columns": lambda vectors, ids, _: pd.DataFrame(vectors, ids),
    "matrix": lambda vectors, ids, _: (ids, vectors),
    "sparse": lambda vectors, ids, _: (ids, scipy.sparse.csc_matrix(vectors > 6)),
    "csv": written("csv", lambda frame, path: frame.to_csv(path, index=False)),
    "parquet": written("parquet", lambda frame, path: frame.to_parquet(path)),
    "jsonl": written("jsonl", lambda f, path: f.to_json(path, orient="records", lines=True)),
}


@pytest.mark.parametrize("form", FORMS)
def test_embeddings_in_any_form_place_new_items(form, tmp_path):
    first = FORMS[form](VECTORS[:82], np.arange(82), tmp_path)
    estimator("MMMF").fit(RATINGS, item_features=first).save(tmp_path / "model", recommender=False)
    later = FORMS[form](VECTORS[82:], np.arange(82, 90), tmp_path)
    model = mmmf.load(tmp_path / "model").update(item_features=later)
    assert_tastes(model, [0, 1], range(80, 90))


@pytest.mark.parametrize("matrix", [VECTORS, scipy.sparse.csr_array(VECTORS)], ids=type)
def test_a_bare_matrixs_rows_are_the_ids_from_0(matrix):
    assert_tastes(estimator("BayesianMMMF").fit(RATINGS, item_features=matrix), [0, 1], [88, 89])


def test_columns_that_cannot_be_used_are_named():
    plots = [f"The story of someone who goes to place number {n}" for n in range(85)]
    items = ITEMS.assign(plot=plots + ["No plot is known for this one"] * 5, kind="film")[::-1]
    with pytest.warns(mmmf.MMMFWarning, match=r"item features are not used.*\(2\): 'plot'; 'kind'"):
        estimator("MMMF").fit(RATINGS, item_features=items)


def test_text_in_a_column_of_numbers_is_named():
    with pytest.warns(mmmf.MMMFWarning, match="blank, as 'age' is read as numbers.*'old'"):
        fitted("MMMF").fold_in(user="me", user_features={"age": "old"})


def test_tables_that_do_not_fit_are_refused_and_change_nothing():
    model = estimator("MMMF").fit(RATINGS, item_features=FORMS["lists"](VECTORS, None, None))
    before = model._model
    for tables, message in [
        ({}, "nothing to add"),
        ({"user_features": USERS}, "fitted without any"),
        ({"item_features": ITEMS}, "lacks 'vector'.*It has 'genre'"),
        ({"item_features": {"vector": [[0.5, 1]]}}, "have 2 numbers.*fitted on 40"),
        ({"item_features": {"vector": [[0.5, 1], [1, 2, 3]]}}, "that of 1 has 3"),
        ({"item_features": ([1, 2], VECTORS)}, "2 ids for 90 rows"),
    ]:
        with pytest.raises(mmmf.InputError, match=message):
            model.update(**tables)
    assert model._model is before

    sides = before.sides[0], replace(before.sides[1], encoding=None)
    with pytest.raises(mmmf.InputError, match="from a release that kept no way"):
        with_model(model, before.with_sides(*sides)).update(item_features=ITEMS)


def test_the_commands_take_side_tables(tmp_path):
    model, items, me, ratings = (tmp_path / name for name in ("m", "i.csv", "me.csv", "r.csv"))
    fitted("MMMF").save(model)
    ITEMS[80:].to_csv(items)
    assert "new items: 10" in run("update", model, "--item-features", items, "-o", model).stderr
    assert_tastes(mmmf.load(model), [0, 1], [80, 81])
    assert "--item-features" in refusal("update", model, "-o", model)

    ratings.write_text("item,rating\n0,3\n")
    for age, parity in (15, 0), (70, 1):
        me.write_text(f"age\n{age}\n")
        options = "--new-user", ratings, "--user-features", me, "--by", "rating"
        assert (table("recommend", model, *options).item % 2 == parity).all()
