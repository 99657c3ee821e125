"""Each figure is worked out again from the estimators' public predictions."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import mmmf
from mmmf.evaluation.scoring import read_test
from mmmf.evaluation.splits import divide
from mmmf.synthetic import generate

WORDS = ["awful", "bad", "fair", "good", "great"]


def quick(**settings):
    return mmmf.MMMF(**{"rank": 4, "regularization": 5.0, "max_iter": 8, **settings})


@pytest.fixture(scope="module")
def ratings():
    return generate(200, 60, 5000, rank=2)


@pytest.fixture(scope="module")
def parts(ratings):
    return [part.to_frame() for part in ratings.split(0.2, random_state=0)]


@pytest.fixture(scope="module")
def model(parts):
    return quick().fit(parts[0])


def test_the_measures_are_those_of_the_models_predictions(model, parts):
    train, test = parts
    result = mmmf.evaluate(model, test)
    truth, levels, chances = test["rating"], model.predict(test), model.predict_proba(test)
    assert result.mae == pytest.approx(metrics.mean_absolute_error(truth, levels))
    assert result.mae == pytest.approx(-model.score(test))
    assert result.mae_se == pytest.approx((truth - levels).abs().sem())
    assert result.nmae == pytest.approx(result.mae / 1.6)
    assert result.zoe == pytest.approx(metrics.zero_one_loss(truth, levels))
    expected = chances @ np.arange(1.0, 6)
    assert result.rmse == pytest.approx(metrics.root_mean_squared_error(truth, expected))
    assert result.log_loss == pytest.approx(-np.log(chances[np.arange(1000), truth - 1]).mean())
    assert result.auc == pytest.approx(metrics.roc_auc_score(truth >= 4, chances[:, 3:].sum(1)))
    own = [rows for _, rows in test.assign(score=expected).groupby("user")]
    each = [metrics.ndcg_score([r.rating - 1], [r.score]) for r in own if r.rating.nunique() > 1]
    assert result.ndcg == pytest.approx(np.mean(each))
    assert result.mean_error == pytest.approx(np.mean(expected - truth), abs=1e-6)
    assert (result.n_train, result.n_test) == (len(train), len(test))


def test_high_chooses_the_level_for_roc_auc(model, parts):
    test = parts[1]
    expected = metrics.roc_auc_score(test["rating"] == 5, model.predict_proba(test)[:, 4])
    assert mmmf.evaluate(model, test, high=5).auc == pytest.approx(expected)
    with pytest.raises(mmmf.InputError, match="7"):
        mmmf.evaluate(model, test, high=7)


def test_the_baselines_are_the_medians_and_the_model_beats_them(model, parts):
    train, test = parts
    result = mmmf.evaluate(model, test)
    overall, by_item = result.baselines["overall median"], result.baselines["item median"]
    assert overall.mae == pytest.approx((test["rating"] - train["rating"].median()).abs().mean())
    assert overall.auc == 0.5
    medians = test["item"].map(train.groupby("item")["rating"].median())
    assert by_item.mae == pytest.approx((test["rating"] - medians).abs().mean(), abs=0.03)
    assert result.mae < by_item.mae < overall.mae
    assert result.log_loss < by_item.log_loss < overall.log_loss


@pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")
def test_top_10_follows_the_lists_themselves(model, parts):
    train, test = parts
    test = pd.concat([test, pd.DataFrame({"user": [999, 0], "item": [3, 999], "rating": 5})])
    likes = (train["rating"] >= 4).groupby(train["item"]).sum()[model.item_factors_.index]
    chart = likes.sort_values(ascending=False, kind="stable").index

    def ndcg(list_for):
        scores = []
        for user, liked in test[test["rating"] >= 4].groupby("user")["item"]:
            gain = sum(
                1 / np.log2(i + 2) for i, one in enumerate(list_for(user)) if one in {*liked}
            )
            scores.append(gain / sum(1 / np.log2(i + 2) for i in range(min(10, len(liked)))))
        return pytest.approx(np.mean(scores))

    result = mmmf.evaluate(model, test, top_10=True)
    assert result.ndcg_at_10 == ndcg(lambda user: model.recommend([user])["item"])
    assert result.baselines["item median"].ndcg_at_10 == ndcg(
        lambda user: chart[~chart.isin(train["item"][train["user"] == user])][:10]
    )
    assert mmmf.evaluate(model, test).to_dict()["ndcg_at_10"] is None

    liked = test[test["rating"] >= 4].groupby("user")["item"].agg(set)
    lists = model.recommend(liked.index).groupby("user")["item"].agg(set)
    shares = [len(items & lists[user]) / len(items) for user, items in liked.items()]
    assert result.recall_at_10 == pytest.approx(np.mean(shares))
    assert result.coverage_at_10 == pytest.approx(len(set().union(*lists)) / len(chart))


def test_top_10_of_the_most_liked_films_is_the_known_figure(real_data):
    train, test = (real_data / "ml-1m" / name for name in ("train.tsv", "test.tsv"))
    result = mmmf.cross_evaluate(quick(max_iter=1), train, test=test, top_10=True)
    assert result.baselines["item median"].ndcg_at_10 == pytest.approx(0.118, abs=0.0005)


def test_new_users_and_items_are_scored_and_counted(model):
    test = pd.DataFrame({"user": [0, 900, 900, 901], "item": [900, 1, 900, 2], "rating": 4})
    result = mmmf.evaluate(model, test)
    assert (result.n_test, result.n_unknown, result.n_new_users, result.n_new_items) == (4, 4, 2, 1)
    assert result.mae == np.abs(model.predict(test) - 4).mean()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["auc"] is None


def test_errors_are_in_the_scales_own_units(model, parts):
    halves = [part.assign(rating=part["rating"] / 2) for part in parts]
    words = [part.assign(rating=np.take(WORDS, part["rating"] - 1)) for part in parts]
    stars = mmmf.evaluate(model, parts[1])
    in_halves = mmmf.evaluate(quick().fit(halves[0]), halves[1])
    in_words = mmmf.evaluate(quick(levels=WORDS).fit(words[0]), words[1])
    assert (in_halves.mae, in_halves.nmae) == pytest.approx((stars.mae / 2, stars.nmae))
    assert (in_words.mae, in_words.high) == (stars.mae, "good")


def test_a_test_level_that_training_lacks(parts):
    train, test = parts[0].query("rating < 5"), parts[1]
    model = quick().fit(train)
    with pytest.warns(mmmf.MMMFWarning, match="lacks 5"):
        alone = mmmf.evaluate(model, test)
    assert alone.mae == pytest.approx(np.abs(model.predict(test) - test["rating"]).mean())
    with pytest.warns(mmmf.MMMFWarning, match="both together"):
        together = mmmf.cross_evaluate(quick(), train, test=test)
    assert together.model.levels_.tolist() == [1, 2, 3, 4, 5]
    assert together.log_loss < alone.log_loss < np.inf


def test_a_test_that_repeats_training_pairs_is_warned_of(parts):
    with pytest.warns(mmmf.MMMFWarning, match="7 of the 1,007 test pairs"):
        mmmf.cross_evaluate(quick(), parts[0], test=pd.concat([parts[1], parts[0].head(7)]))


def test_kfold_pools_the_folds(ratings):
    result = mmmf.cross_evaluate(quick(), ratings, split="kfold", folds=2, top_10=True)
    folds = [
        mmmf.evaluate(quick().fit(fold.train), fold.test, top_10=True)
        for fold in divide(ratings, "kfold", 0, folds=2)
    ]
    assert (result.n_train, result.n_test) == (2500, 5000)
    assert result.mae == pytest.approx(np.mean([fold.mae for fold in folds]))
    assert result.ndcg_at_10 == pytest.approx(np.mean([f.ndcg_at_10 for f in folds]), abs=0.003)


@pytest.mark.parametrize("estimator", [quick, lambda: mmmf.BayesianMMMF(rank=4, max_iter=40)])
def test_strong_folds_the_new_users_in_and_leaves_the_items(ratings, estimator):
    weak, strong = (mmmf.cross_evaluate(estimator(), ratings, split=s) for s in ("weak", "strong"))
    assert strong.n_new_users == 0
    assert strong.model.item_factors_.equals(weak.model.item_factors_)
    assert strong.log_loss < strong.baselines["overall median"].log_loss


def test_compare_tests_each_model_against_the_best(ratings, parts):
    models = {"rigid": quick(regularization=1e4), "good": quick()}
    table = mmmf.compare(models, parts[0], test=parts[1])
    rigid, good = (
        np.abs(model.fit(parts[0]).predict(parts[1]) - parts[1]["rating"])
        for model in models.values()
    )
    smaller, larger = (rigid < good).sum(), (rigid > good).sum()
    assert table["mae"].tolist() == pytest.approx([rigid.mean(), good.mean()])
    assert table.loc["rigid", ["smaller", "larger"]].tolist() == [smaller, larger]
    assert table.loc["rigid", "p_value"] == binomtest(smaller, smaller + larger).pvalue
    assert np.isnan(table.loc["good", "p_value"])


def test_compare_ranks_by_the_lists_when_they_are_asked_for(parts):
    models = {"rigid": quick(regularization=1e4), "good": quick()}
    table = mmmf.compare(models, parts[0], test=parts[1], top_10=True)
    best, other = table["ndcg_at_10"].idxmax(), table["ndcg_at_10"].idxmin()
    assert table.attrs["notes"][0] == f"The highest NDCG@10 is that of {best}."
    n_lists = parts[1].query("rating >= 4")["user"].nunique()
    assert table.loc[other, "smaller"] < table.loc[other, "larger"] < n_lists


def test_each_subset_is_scored_as_it_would_be_alone(ratings):
    frame = ratings.to_frame()
    is_new_user, is_new_item = frame["user"] < 20, frame["item"] < 5
    is_test = is_new_user | is_new_item | (frame.index % 10 == 0)
    model = quick().fit(frame[~is_test])
    result = mmmf.evaluate(model, frame[is_test], top_10=True)
    masks = {"known users": ~is_new_user, "new users": is_new_user}
    masks |= {"known items": ~is_new_item, "new items": is_new_item}
    assert list(result.subsets) == list(result.to_dict()["subsets"]) == list(masks)
    for name, mask in masks.items():
        alone = mmmf.evaluate(model, frame[is_test & mask], top_10=True)
        pd.testing.assert_frame_equal(result.subsets[name].to_frame(), alone.to_frame())
        assert name in repr(result)


def test_a_baseline_that_wins_is_named(model, parts):
    assert mmmf.evaluate(model, parts[1]).notes == []
    rigid = quick(regularization=1e6, plain=True, thresholds="shared").fit(parts[0])
    result = mmmf.evaluate(rigid, parts[1])
    best = result.to_frame()["mae"].idxmin()
    [note] = result.notes
    assert note.startswith(
        f'A baseline wins on MAE: "{best}" scores {result.baselines[best].mae:.4f}'
    )
    assert note in repr(result)


@pytest.fixture(scope="module")
def dated(ratings):
    return replace(ratings, times=np.random.default_rng(0).permutation(5000).astype(float))


def test_a_replay_pools_the_lists_of_all_its_windows(dated):
    result = mmmf.cross_evaluate(quick(), dated, split="replay", windows=3)
    folds = list(divide(dated, "replay", 0, windows=3))
    windows = [mmmf.evaluate(quick().fit(f.train), f.test, top_10=True) for f in folds]
    n_lists = [len(set(f.test.rows[f.test.values >= 4])) for f in folds]
    assert (result.split, result.n_fits, result.n_test) == ("replay", 3, 1000)
    for name in "model", "most liked lately":
        each = [window.to_frame().loc[name, "ndcg_at_10"] for window in windows]
        pooled = result.to_frame().loc[name, "ndcg_at_10"]
        assert pooled == pytest.approx(np.average(each, weights=n_lists))
    assert not any("flatters" in note for note in result.notes)


def test_live_scores_the_lists_of_users_who_were_just_folded_in(dated):
    result = mmmf.cross_evaluate(quick(), dated, split="live")
    [fold] = divide(dated, "live", 0)
    model = quick().fit(fold.train).fold_in(fold.newcomers)
    liked = fold.test.to_frame().query("rating >= 4")
    listed = liked.merge(model.recommend(liked["user"].unique()), "left", ["user", "item"])
    recalls = listed["rank"].notna().groupby(listed["user"]).mean()
    assert (result.recall_at_10, result.mae) == pytest.approx(
        (recalls.mean(), -model.score(fold.test))
    )
    assert {"neighbours in time", "EASE", "most liked lately"} < set(result.baselines)


def test_a_random_split_of_dated_ratings_says_that_it_flatters(ratings, dated):
    result = mmmf.cross_evaluate(quick(), dated, top_10=True)
    assert result.notes[-1].endswith('`split="replay"`.')
    assert "most liked lately" not in result.baselines
    assert "flatters" not in repr(mmmf.cross_evaluate(quick(), ratings))


@pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")
@pytest.mark.parametrize(("split", "by"), [("holdout", {"by": "picks"}), ("time", {})])
def test_only_a_later_test_scores_the_lists_for_now(dated, split, by):
    result = mmmf.cross_evaluate(quick(), dated, split=split, top_10=True)
    [fold] = divide(dated, split, 0)
    liked = fold.test.to_frame().query("rating >= 4")
    listed = liked.merge(
        result.model.recommend(liked["user"].unique(), **by), "left", ["user", "item"]
    )
    assert result.recall_at_10 == pytest.approx(
        listed["rank"].notna().groupby(listed["user"]).mean().mean()
    )


def test_weights_are_divided_with_their_ratings(ratings):
    weights = np.random.default_rng(0).uniform(0.2, 3, len(ratings)).astype(np.float32)
    result = mmmf.cross_evaluate(quick(), ratings.to_frame(), sample_weight=weights)
    train, test = replace(ratings, weights=weights).split()
    assert result.mae == pytest.approx(-quick().fit(train).score(replace(test, weights=None)))
    assert np.array_equal(result.model._model.ratings.weights, train.weights)


def test_a_test_file_needs_no_weights(parts):
    scale = mmmf.read_ratings(parts[0]).scale
    assert len(read_test(parts[1], scale, weight="trust").ratings) == 1000
    with pytest.raises(mmmf.InputError, match="oops"):
        read_test(parts[1].astype(str).replace({"rating": {"5": "oops"}}), scale, weight="trust")


def test_a_random_sample_corrects_the_model_and_gives_a_baseline(parts):
    train, asked = parts[0], parts[1].assign(rating=(parts[1]["rating"] - 2).clip(1))
    sample, test = asked[::5], asked.drop(asked.index[::5])
    result = mmmf.cross_evaluate(quick(), train, test=test, random_sample=sample)
    errors = (test["rating"] - sample["rating"].median()).abs()
    assert result.baselines["random sample median"].mae == pytest.approx(errors.mean())
    assert result.mae == pytest.approx(-quick().fit(train, random_sample=sample).score(test))
    assert "chose to give" in mmmf.cross_evaluate(quick(), train, random_sample=sample).notes[-1]
    with pytest.warns(mmmf.MMMFWarning, match="200 of the 1,000 test pairs are also in the random"):
        mmmf.cross_evaluate(quick(), train, test=asked, random_sample=sample)
