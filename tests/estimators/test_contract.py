"""What MMMF and BayesianMMMF both promise: fitting, predicting, filling, and scikit-learn."""

import multiprocessing
import pickle
import pickletools
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from serving import make, pairs_of, test, train
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import mmmf
from mmmf.compute.kernels import FEW
from mmmf.data import Ids
from mmmf.data import pairs as locating
from mmmf.estimators import filling
from mmmf.synthetic import generate

WORDS = ["Awful", "Poor", "Fair", "Good", "Great"]


def test_it_beats_each_items_median_and_the_level_frequencies(fitted):
    medians = train.to_frame().groupby("item").rating.median()
    guesses = test.to_frame().item.map(medians).fillna(3)
    assert -fitted.score(test) < 0.9 * np.abs(guesses - test.values).mean()

    chances = fitted.predict_proba(test)[np.arange(len(test)), test.codes]
    frequencies = np.bincount(train.codes) / len(train)
    assert np.log(chances).mean() > np.log(frequencies[test.codes]).mean() + 0.1


def test_levels_and_means_follow_from_the_probabilities(fitted):
    chances = fitted.predict_proba(test)
    assert (chances >= 0).all()
    assert_allclose(chances.sum(axis=1), 1, atol=1e-5)

    table = fitted.predict_frame(test, probabilities=True)
    assert list(table) == [
        "user",
        "item",
        "rating",
        "expected",
        "known",
        *(f"p_{k}" for k in "12345"),
    ]
    assert_array_equal(table[["user", "item"]], pairs_of(test))
    assert_array_equal(table.rating, fitted.predict(test))
    assert_array_equal(table.rating, 1 + (chances.cumsum(axis=1) >= 0.5).argmax(axis=1))
    assert_array_equal(fitted.predict(test, rule="mode"), 1 + chances.argmax(axis=1))
    assert_allclose(table.expected, chances @ fitted.levels_, rtol=1e-6)
    assert fitted.score(test) == pytest.approx(-np.abs(table.rating - test.values).mean())
    assert_array_equal(fitted.predict(test, rule="mean"), table.expected)
    assert_allclose(
        fitted.fill(rule="mean").stack()[pd.MultiIndex.from_frame(pairs_of(test))],
        table.expected,
        rtol=1e-5,
    )
    with pytest.raises(mmmf.InputError, match="'median', 'mode' or 'mean'"):
        fitted.predict(test, rule="average")


def test_an_interval_holds_at_least_its_share_of_the_ratings(fitted):
    table = fitted.predict_frame(test, interval=0.8)
    assert table.rating.between(table.low, table.high).all()
    assert 0.8 < np.mean((table.low <= test.values) & (test.values <= table.high)) < 0.98
    with pytest.raises(mmmf.InputError, match="between 0 and 1"):
        fitted.predict_frame(test, interval=80)


@pytest.mark.parametrize("kind", [int, str, float])
def test_ids_are_found_whatever_type_they_are_asked_in(fitted, kind):
    pairs = pairs_of(test).astype(kind)
    expected = fitted.predict_proba(test)
    for form in (pairs, pairs.to_numpy(), list(pairs.itertuples(index=False, name=None))):
        assert_array_equal(fitted.predict_proba(form), expected)


@pytest.mark.parametrize("block", [100, FEW + 1], ids=["NumPy", "kernels"])
def test_blocks_and_threads_do_not_change_predictions(fitted, monkeypatch, block):
    pairs = np.random.default_rng(0).integers(-5, 130, (2 * FEW + 50, 2))
    parts = [fitted.predict_proba(part) for part in np.array_split(pairs, 3)]
    monkeypatch.setattr(locating, "MANY", 0)
    monkeypatch.setattr(locating, "BLOCK", block)
    in_blocks = copy(fitted).set_params(n_jobs=2).predict_proba(pairs)
    assert_allclose(in_blocks, np.concatenate(parts), atol=1e-5)
    assert_allclose(in_blocks.sum(axis=1), 1, atol=1e-5)


def test_many_integer_ids_are_found_as_a_few_are(fitted, monkeypatch):
    pairs = np.random.default_rng(0).integers(-50, 400, (2000, 2))
    by_hash = fitted.predict_frame(pairs)
    monkeypatch.setattr(locating, "MANY", 0)
    monkeypatch.setattr(Ids, "locate", None)  # only the table of integers can find them now
    pd.testing.assert_frame_equal(fitted.predict_frame(pairs), by_hash)
    users, items = (train.to_frame()[role] for role in ("user", "item"))
    assert_array_equal(by_hash.known, by_hash.user.isin(users) & by_hash.item.isin(items))


def test_no_pairs_give_no_predictions(fitted):
    none = test.take(slice(0))
    assert fitted.predict(none).shape == (0,)
    assert fitted.predict_proba(none).shape == (0, 5)


def test_new_users_and_items_are_predicted_from_what_is_known(fitted):
    means = train.to_frame().groupby("item").rating.agg(["mean", "size"]).query("size > 30")["mean"]
    pairs = [("stranger", means.idxmax()), ("stranger", means.idxmin()), (0, "new"), ("x", "y")]
    table = fitted.predict_frame(pairs)
    assert not table.known.any()
    assert table.expected[0] > table.expected[1] + 1
    assert fitted.score(pairs, [1, 1, 1, 1]) == -np.abs(table.rating - 1).mean()


def test_fill_keeps_the_ratings_and_predicts_the_rest(fitted, monkeypatch):
    monkeypatch.setattr(filling, "BLOCK_CELLS", 1000)
    cells = fitted.fill().stack()
    given = train.to_frame().set_index(["user", "item"]).rating
    assert len(cells) == np.prod(train.compact().shape)
    assert_array_equal(cells[given.index], given)
    rest = cells.drop(given.index)
    assert_array_equal(rest, fitted.predict(rest.index.to_frame(index=False)))

    monkeypatch.setattr(filling, "MAX_CELLS", 1000)
    with pytest.raises(mmmf.InputError, match=r"limit is 1,000.*predict.*recommend"):
        fitted.fill()


def test_a_scale_of_words_is_answered_in_words(estimator, fitted):
    table = train.to_frame().assign(rating=np.array(WORDS)[train.codes])
    model = estimator.set_params(levels=WORDS).fit(table)
    assert list(model.levels_) == WORDS
    assert set(model.predict(test)) == set(model.fill().stack()) == set(WORDS)
    in_words = model.score(pairs_of(test), np.array(WORDS)[test.codes])
    assert in_words == pytest.approx(fitted.score(test), abs=0.05)
    assert set(model.recommend(0, high="Great").rating) <= set(WORDS)


@pytest.mark.filterwarnings("ignore:0 is the commonest")
def test_nan_is_missing_and_a_stored_zero_is_a_rating(estimator):
    wide = pd.DataFrame([[0, 0, np.nan], [0, 0, 0], [2, 1, 2], [np.nan, 2, 2]])
    rows, columns = np.nonzero(wide.notna().to_numpy())
    stored = sparse.coo_array((wide.to_numpy()[rows, columns], (rows, columns)))
    for source in (wide.to_numpy(), stored):
        filled = estimator.fit(source).fill()
        assert list(estimator.levels_) == [0, 1, 2]
        assert_array_equal(filled.to_numpy()[rows, columns], stored.data)
        assert filled.loc[0, 2] < filled.loc[3, 0]


@pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")
def test_the_smallest_tables(estimator):
    one = pd.DataFrame({"user": ["ann"], "item": ["tea"], "rating": [4]})
    with pytest.raises(mmmf.InputError, match="levels="):
        estimator.fit(one)
    model = estimator.set_params(levels=[1, 2, 3, 4, 5]).fit(one)
    assert np.isfinite(model.predict_proba([("ann", "tea"), ("bob", "jam")])).all()
    assert model.recommend().empty
    assert model.similar_items("tea").empty
    assert list(model.explain("ann", "tea").item) == ["tea"]


@pytest.mark.filterwarnings("ignore:The sampler had not settled")
def test_a_seed_gives_the_same_bits_with_any_number_of_threads(estimator):
    ratings = generate(1500, 200, 70_000)  # enough for several blocks
    one, two = (clone(estimator).set_params(n_jobs=n, max_iter=8).fit(ratings) for n in (1, 2))
    assert_array_equal(one.predict_proba(ratings), two.predict_proba(ratings))
    pd.testing.assert_frame_equal(one.recommend(), two.recommend(), check_exact=True)


def test_everything_is_refused_before_a_fit(estimator, tmp_path):
    for use in (
        lambda: estimator.predict([(0, 0)]),
        lambda: estimator.score(test),
        lambda: estimator.save(tmp_path / "model"),
        lambda: estimator.recommend(0),
        lambda: estimator.similar_items(0),
        lambda: estimator.explain(0, 0),
        lambda: estimator.fold_in(test),
        lambda: estimator.update(test),
        lambda: estimator.history_,
        estimator.fill,
    ):
        with pytest.raises(NotFittedError, match="call fit first"):
            use()
    assert not list(tmp_path.iterdir())


def _fit_and_predict(estimator):
    return clone(estimator).set_params(n_jobs=2).fit(train).predict_proba(test)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_fits_after_a_fork_and_from_two_threads(estimator, fitted):
    with multiprocessing.get_context("fork").Pool(1) as processes:
        results = [processes.apply_async(_fit_and_predict, [estimator]).get(timeout=300)]
    with ThreadPoolExecutor(2) as threads:
        results += threads.map(_fit_and_predict, [estimator] * 2)
    for result in results:
        assert_array_equal(result, fitted.predict_proba(test))


def test_a_pickle_holds_the_model_file_and_names_only_the_public_class(fitted):
    changed = copy(fitted).set_params(rank=9).fold_in({1: 5}, user="me")
    pickled = pickle.dumps(changed)
    names = [text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)]
    assert [name for name in names if name.startswith(("mmmf", "numpy", "pandas"))] == ["mmmf"]
    restored = pickle.loads(pickled)
    assert restored.get_params() == changed.get_params()
    assert_array_equal(restored.predict_proba(test), fitted.predict_proba(test))
    assert restored.update(test).user_factors_.loc["me"].shape == (4,)
    assert not hasattr(pickle.loads(pickle.dumps(clone(fitted))), "classes_")


def test_scikit_learns_log_loss_scorer(fitted):
    X, y = pairs_of(test), test.values.astype(int)
    chances = fitted.predict_proba(X)[np.arange(len(y)), test.codes]
    assert get_scorer("neg_log_loss")(fitted, X, y) == pytest.approx(np.log(chances).mean(), 1e-5)
    assert (fitted.classes_.tolist(), fitted.n_features_in_) == ([1, 2, 3, 4, 5], 2)


def test_scikit_learn_routes_keywords_to_fit():
    seen, X, y = [], pairs_of(train), train.values
    with config_context(enable_metadata_routing=True):
        estimator = make("MMMF").set_params(max_iter=2, tol=0).set_fit_request(callback=True)
        cross_val_score(estimator, X, y, cv=2, params={"callback": seen.append})
    assert [step["iteration"] for step in seen] == [1, 2, 1, 2]


def test_a_pipeline_scores_with_metadata_routing():
    X, y, weights = pairs_of(train), train.values, np.arange(len(train)) % 3
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(make("MMMF")).fit(X, y)
        assert pipeline.score(X, y) == pipeline[0].score(X, y)
        with pytest.raises(UnsetMetadataPassedError):
            pipeline.score(X, y, sample_weight=weights)
        pipeline[0].set_score_request(sample_weight=True)
        assert pipeline.score(X, y, sample_weight=weights) == pipeline[0].score(X, y, weights)


def test_a_score_may_be_weighted(fitted):
    X, y, weights = pairs_of(test), test.values, np.arange(len(test)) % 3
    expected = fitted.score(X.iloc[np.arange(len(y)).repeat(weights)], y.repeat(weights))
    assert fitted.score(X, y, weights) == pytest.approx(expected)
    assert fitted.score(test, sample_weight=weights) == pytest.approx(expected)


def test_words_have_no_mean(estimator):
    words = np.array(["awful", "poor", "fair", "good", "great"])
    estimator.set_params(levels=list(words)).fit(pairs_of(train), words[train.codes])
    with pytest.raises(mmmf.InputError, match="words have no mean"):
        estimator.predict(test, rule="mean")


def test_threads_serve_from_a_model_while_another_changes_a_copy(fitted):
    def serve(user):
        return fitted.fold_in({1: 5, user: 1}, user="me").recommend(["me", user])

    expected = [serve(user) for user in range(2, 22)]
    with ThreadPoolExecutor(4) as pool:
        changing = pool.submit(lambda: copy(fitted).update(test).forget(users=[2, 3]).recommend(5))
        for found, wanted in zip(pool.map(serve, range(2, 22)), expected, strict=True):
            pd.testing.assert_frame_equal(found, wanted)
    assert len(changing.result()) == 10


def test_scikit_learns_searches_agree_in_series_and_in_parallel(estimator):
    X, y, folds = pairs_of(train), train.values, KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(estimator, {"rank": [1, 4]}, cv=folds, n_jobs=2, error_score="raise")
    search.fit(X, y)
    assert search.best_params_ == {"rank": 4}
    scores = cross_val_score(
        estimator, X.to_numpy(), y, cv=folds, scoring="neg_mean_absolute_error"
    )
    assert search.best_score_ == pytest.approx(scores.mean())


def test_a_fold_may_hold_the_only_rating_of_a_level(fitted):
    assert fitted.score([(0, 0)], [6]) == fitted.predict([(0, 0)])[0] - 6


def test_a_callback_sees_each_iteration_and_can_stop_the_fit(estimator):
    seen = []
    model = estimator.fit(train, callback=lambda step: seen.append(step) or len(seen) == 3)
    assert model.history_.to_dict("records") == seen
    assert list(np.diff(model.history_.iteration)) == [1, 1]
    assert np.isfinite(model.predict_proba(test)).all()


def test_watching_a_validation_set_does_not_change_the_fit(estimator, fitted):
    model = estimator.fit(train, validation=test)
    assert_array_equal(model.predict_proba(test), fitted.predict_proba(test))
    assert model.history_.validation_mae.iloc[-1] == pytest.approx(-model.score(test), abs=0.02)


def test_early_stopping_keeps_the_best_iteration(estimator):
    model = estimator.set_params(max_iter=100).fit(train, validation=test, patience=2)
    errors = model.history_.validation_mae
    assert errors.idxmin() == len(errors) - 3
    assert -model.score(test) == pytest.approx(errors.min())
    with pytest.raises(mmmf.InputError, match="validation"):
        estimator.fit(train, patience=2)


def test_a_repeated_pair_is_never_on_both_sides_of_a_split():
    table = train.to_frame()
    with pytest.warns(mmmf.MMMFWarning, match="repeat"):
        ratings = mmmf.read_ratings(pd.concat([table, table.assign(rating=1)]))
    one, other = ratings.split(0.5)
    assert pairs_of(one).merge(pairs_of(other)).empty


def test_it_runs_where_no_compiled_code_can_be_kept(tmp_path):
    # Permissions do not stop root, so a file stands wherever a cache folder would have to be.
    package = tmp_path / "mmmf"
    shutil.copytree(Path(mmmf.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    script = (
        "import mmmf; model = mmmf.MMMF(rank=1, regularization=1, max_iter=2);"
        "print(mmmf.__file__, model.fit([[0, 0], [1, 1]], [0, 1]).predict([(1, 1)]))"
    )
    environment = {"HOME": str(home), "PYTHONPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert printed.decode().split() == [str(package / "__init__.py"), "[1]"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_parameters_set_after_a_fit_wait_for_the_next_one(tmp_path):
    model = make("MMMF").fit(train)
    changed = copy(model).set_params(thresholds="shared", loss="squared", rank=2, ranking_weight=1)
    changed.set_params(n_jobs=1).save(tmp_path / "model", recommender=False)
    assert mmmf.load(tmp_path / "model").get_params() == model.get_params() | {"n_jobs": 1}
    pd.testing.assert_frame_equal(changed.explain(5, 7), model.explain(5, 7))
    assert_array_equal(changed.fold_in(test).thresholds_, model.fold_in(test).thresholds_)
    assert_array_equal(changed.update(test).thresholds_, model.update(test).thresholds_)
    changed.set_params(loss="all-threshold", ranking_weight=0).fit(train)
    assert changed.update(test).user_factors_.shape[1] == 2


def test_validation_may_be_pairs_and_levels():
    whole = make("MMMF").fit(train, validation=test)
    apart = make("MMMF").fit(train, validation=(pairs_of(test), test.values))
    assert_array_equal(apart.history_.validation_mae, whole.history_.validation_mae)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda model: model.score([(5, 7)], [np.nan]), "missing or text"),
        (lambda model: model.score([(5, 7)], ["good"]), "missing or text"),
        (lambda model: model.score([], []), "needs ratings"),
        (lambda model: model.fold_in({7: 5, 8: 1}), "name them with `user=`"),
        (lambda model: model.fold_in({7: 5}, user=["a", "b"]), "one id"),
        (lambda model: model.fold_in([7, 8], [5, 1], user="me"), "both the items and ratings"),
        (lambda model: model.recommend(pd.DataFrame({"user": [5]})), "not as a table"),
        (lambda model: copy(model).fit(train, validation=test, patience="3"), "patience must"),
    ],
)
def test_slips_are_named(fitted, slip, message):
    with pytest.raises(mmmf.InputError, match=message):
        slip(fitted)
