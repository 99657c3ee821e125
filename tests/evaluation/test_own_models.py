"""Anyone's model can be evaluated, and gets the figures that its own answers deserve."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mmmf
from mmmf.evaluation import protocols
from mmmf.evaluation.lists import baseline_lists, places_in
from mmmf.evaluation.splits import divide
from mmmf.metrics import list_ndcgs
from mmmf.synthetic import generate

pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")
RATINGS = replace(
    generate(80, 40, 1500, rank=2), times=np.random.default_rng(0).permutation(1500).astype(float)
)
TRAIN, TEST = (part.to_frame() for part in RATINGS.split())


def quick():
    return mmmf.MMMF(rank=4, regularization=5.0, max_iter=8)


class ItemMean:
    def fit(self, ratings):
        self.means = ratings.groupby("item")["rating"].mean()

    def predict(self, pairs):
        return pairs["item"].map(self.means)


class Chart:
    """The most liked unrated items, in the form that `shape` makes of a dict."""

    def __init__(self, shape=dict):
        self.shape = shape

    def fit(self, ratings):
        self.ratings = ratings

    def recommend(self, users, n):
        likes = (self.ratings["rating"] >= 4).groupby(self.ratings["item"]).sum()
        chart = likes.sort_values(ascending=False, kind="stable").index
        seen = self.ratings.groupby("user")["item"].agg(set)
        return self.shape({u: [i for i in chart if i not in seen.get(u, ())][:n] for u in users})


class Wrapped:
    def __init__(self):
        self.inner = quick()

    def fit(self, X, y):
        self.inner.fit(X, y)

    def fold_in(self, ratings):
        self.inner = self.inner.fold_in(ratings)

    def predict(self, pairs):
        return self.inner.predict(pairs)


def test_numbers_are_rounded_to_a_level_except_for_the_rmse():
    given = ItemMean()
    result = mmmf.cross_evaluate(given, RATINGS, top_10=True)
    means = TEST["item"].map(TRAIN.groupby("item")["rating"].mean())
    assert result.mae == pytest.approx((np.ceil(means - 0.5) - TEST["rating"]).abs().mean())
    assert result.rmse == pytest.approx(metrics.root_mean_squared_error(TEST["rating"], means))
    assert result.auc == pytest.approx(metrics.roc_auc_score(TEST["rating"] >= 4, means))
    assert (result.to_dict()["log_loss"], result.to_dict()["ndcg_at_10"]) == (None, None)
    assert f"{result.rmse:.4f}" in repr(result)
    assert hasattr(result.model, "means") and not hasattr(given, "means")


@pytest.mark.parametrize(
    "shape",
    [
        dict,
        lambda lists: list(lists.values()),
        lambda lists: pd.Series(lists).explode().rename_axis("user").reset_index(name="item"),
    ],
    ids=["dict", "lists", "frame"],
)
def test_a_chart_of_ones_own_scores_as_the_baseline_does(shape):
    result = mmmf.cross_evaluate(Chart(shape), RATINGS)
    lists = ["ndcg_at_10", "recall_at_10", "coverage_at_10"]
    table = result.to_frame()
    assert table.loc["model", lists].tolist() == table.loc["item median", lists].tolist()
    assert np.isnan(result.mae) and "NDCG@10" in repr(result)


def test_a_scikit_learn_classifier_gets_a_log_loss():
    encoder = make_column_transformer((OneHotEncoder(), ["user", "item"]))
    pipeline = make_pipeline(encoder, LogisticRegression())
    result = mmmf.cross_evaluate(pipeline, RATINGS)
    chances = pipeline.fit(TRAIN[["user", "item"]], TRAIN["rating"]).predict_proba(TEST)
    assert result.log_loss == pytest.approx(metrics.log_loss(TEST["rating"], chances))


def test_newcomers_are_folded_in_or_else_fitted():
    undated = replace(RATINGS, times=None)
    theirs, ours = (mmmf.cross_evaluate(m, undated, split="strong") for m in (Wrapped(), quick()))
    assert theirs.mae == ours.mae
    [fold] = divide(RATINGS, "live", 0)
    fitted = mmmf.cross_evaluate(Chart(), RATINGS, split="live").model.ratings
    assert len(fitted) == len(fold.train) + len(fold.newcomers)


def test_compare_ranks_by_what_every_model_offers():
    table = mmmf.compare({"mean": ItemMean(), "mmmf": quick()}, RATINGS)
    assert table.attrs["notes"][0] == "The lowest MAE is that of mmmf."
    assert table.loc["mean", "smaller"] < table.loc["mean", "larger"]
    table = mmmf.compare({"mean": ItemMean(), "chart": Chart(), "mmmf": quick()}, RATINGS)
    assert table.attrs["notes"][0].endswith(f"NDCG@10 is that of {table['ndcg_at_10'].idxmax()}.")
    assert table["p_value"].notna().sum() == 1 and np.isnan(table.loc["mean", "p_value"])


def having(**methods):
    return type("Mine", (), {"fit": lambda self, ratings: None, **methods})()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (having(), "needs the method fit, and predict or recommend"),
        (ItemMean, r"write ItemMean\(\)"),
        (having(predict=lambda self, pairs: [3]), "1 values for 150 pairs"),
        (having(predict=lambda self, pairs: [np.nan] * 150), "no number for 150 of 150"),
        (having(recommend=lambda self, users, n: [1, 2]), "one list of items for each user"),
        (
            having(predict=lambda self, X: [3] * 150, predict_proba=lambda self, X: np.ones(150)),
            "each of the 5 levels",
        ),
    ],
)
def test_a_model_that_breaks_the_contract_is_told_how(model, message):
    with pytest.raises(mmmf.InputError, match=message):
        mmmf.cross_evaluate(model, RATINGS)


def test_what_needs_one_of_our_models_says_so():
    with pytest.raises(mmmf.InputError, match="cross_evaluate"):
        mmmf.evaluate(ItemMean(), TEST)
    with pytest.raises(mmmf.InputError, match="cannot describe ItemMean"):
        mmmf.report.figures(mmmf.cross_evaluate(ItemMean(), RATINGS))


def test_only_the_first_ten_of_a_longer_list_count():
    long, short = (
        having(recommend=lambda _, users, n, k=k: [range(k)] * len(users)) for k in (30, 10)
    )
    assert (
        mmmf.cross_evaluate(long, RATINGS).ndcg_at_10
        == mmmf.cross_evaluate(short, RATINGS).ndcg_at_10
    )


def test_predictions_may_be_words_and_chances_may_be_for_some_levels():
    words = ["awful", "bad", "fair", "good", "great"]
    ratings = replace(RATINGS, scale=mmmf.data.Scale.of(words))
    model = having(
        classes_=["good", "bad"],
        predict=lambda self, pairs: ["good"] * len(pairs),
        predict_proba=lambda self, pairs: [[0.75, 0.25]] * len(pairs),
    )
    result = mmmf.cross_evaluate(model, ratings)
    assert result.mae == pytest.approx((TEST["rating"] - 4).abs().mean())
    chances = TEST["rating"].map({4: 0.75, 2: 0.25}).fillna(1e-15)
    assert result.log_loss == pytest.approx(-np.log(chances).mean())


def test_the_live_split_compares_lists():
    class Both(ItemMean, Chart):
        def fit(self, ratings):
            ItemMean.fit(self, ratings), Chart.fit(self, ratings)

    table = mmmf.compare({"mean": ItemMean(), "both": Both()}, RATINGS, split="live")
    assert table.attrs["notes"][0] == "The highest NDCG@10 is that of both."


def test_the_time_is_that_of_the_fit(monkeypatch):
    clock = iter([10, 12, 20, 24])
    monkeypatch.setattr(protocols, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    assert mmmf.cross_evaluate(ItemMean(), RATINGS, split="kfold", folds=2).fit_seconds == 3


def test_in_a_live_test_the_baselines_know_just_what_the_model_does():
    result = mmmf.cross_evaluate(ItemMean(), RATINGS, split="live")
    [fold] = divide(RATINGS, "live", 0)
    known, liked = fold.train.merge(fold.newcomers), fold.test.take(fold.test.codes >= 3)
    rows, owners = np.unique(liked.rows, return_inverse=True)
    learned = np.arange(len(known)) < len(fold.train)
    for name, lists in baseline_lists(known, learned, rows, 3, 300).items():
        ndcgs = list_ndcgs(owners, places_in(lists, owners, liked.columns), 10)
        assert result.baselines[name].ndcg_at_10 == pytest.approx(ndcgs.mean())
    assert np.array_equal(result._rows["n_rated"], np.bincount(known.rows)[fold.test.rows])


def test_a_later_test_gets_the_recent_biases_and_says_whether_their_win_is_clear():
    drifting = replace(RATINGS, codes=np.where(RATINGS.times < 900, 4, 1).astype(np.uint8))
    result = mmmf.cross_evaluate(ItemMean(), drifting, split="time")
    assert result.baselines["user and item biases"].mae == 0
    assert result.notes[0].endswith(f"the model's {result.mae:.4f}.")
    one_miss = having(predict=lambda self, pairs: [3] + [2] * (len(pairs) - 1))
    assert "could be chance" in mmmf.cross_evaluate(one_miss, drifting, split="time").notes[0]


@pytest.mark.parametrize(("split", "horizon"), [("live", 300), ("time", 150)])
def test_the_chart_is_tuned_for_as_long_as_the_test_lasts(split, horizon, monkeypatch):
    monkeypatch.setattr("mmmf.evaluation.lists.recent_likes", spy := Mock(return_value=np.ones(40)))
    mmmf.cross_evaluate(ItemMean(), RATINGS, split=split, top_10=True)
    assert spy.call_args.args[1:] == (3, horizon)
