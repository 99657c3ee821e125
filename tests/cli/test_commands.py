"""Each command against the same job done in Python."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run, table

import mmmf
from mmmf.synthetic import generate

QUICK = "--rank", 4, "--regularization", 5, "--max-iter", 8
BAYES = "--bayes", "--rank", 4, "--max-iter", 40
WORDS = ["Never", "Rarely", "Sometimes", "Often", "Always"]


def quick():
    return mmmf.MMMF(rank=4, regularization=5.0, max_iter=8)


def facts(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    frame = generate(120, 40, 2500, rank=2).to_frame()
    frame["timestamp"] = 1_600_000_000 + np.random.default_rng(0).permutation(2500)
    test = frame.sample(500, random_state=0)
    test.to_csv(folder / "test.csv", index=False)
    frame.drop(test.index).to_csv(folder / "train.csv", index=False)
    run("fit", folder / "train.csv", "-o", folder / "model.mmmf", *QUICK)
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture(scope="module")
def survey(folder):
    wide = generate(60, 6, 300, rank=1).to_frame().pivot(index="user", columns="item")["rating"]
    wide = wide.map(lambda level: WORDS[int(level) - 1], na_action="ignore").add_prefix("Q")
    wide.iloc[0, 0] = "Skipped"
    wide.iloc[1] = None
    wide.insert(2, "postcode", "00123")
    wide.to_csv(folder / "survey.csv")
    return "survey.csv", "--items", "Q*", "--levels", ",".join(WORDS), "--missing", "Skipped"


def as_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_evaluate_gives_what_python_gives():
    expected = mmmf.evaluate(quick().fit("train.csv"), "test.csv", high=3, top_10=True).to_dict()
    options = "--test", "test.csv", "--high", 3, "--top-10"
    fitted = facts("evaluate", "train.csv", *options, *QUICK)
    assert fitted["fit_seconds"] > 0
    assert fitted | {"fit_seconds": None} == expected == facts("evaluate", "model.mmmf", *options)
    rows = table("evaluate", "model.mmmf", *options, index_col="predictor")
    assert rows.index.tolist() == [
        "model",
        "overall median",
        "item median",
        "user and item biases",
        "EASE",
    ]
    assert rows.loc["model", "mae"] == pytest.approx(expected["mae"])


@pytest.mark.parametrize("split", ["holdout", "kfold", "time", "weak", "strong"])
def test_evaluate_splits_as_python_does(split):
    model = quick().set_params(random_state=7)
    expected = mmmf.cross_evaluate(model, "train.csv", split=split, random_state=7)
    printed = facts("evaluate", "train.csv", "--split", split, "--seed", 7, *QUICK)
    assert (printed["rmse"], printed["n_test"]) == (expected.rmse, expected.n_test)


def test_evaluate_refuses_options_that_contradict_the_files():
    assert "no split" in refusal("evaluate", "train.csv", "--test", "test.csv", "--split", "weak")
    assert "--test FILE" in refusal("evaluate", "model.mmmf")
    assert "already fitted" in refusal("evaluate", "model.mmmf", "--test", "test.csv", "--rank", 2)
    assert "saved model" in refusal("fit", "model.mmmf", "-o", "other.mmmf")


def test_predict_keeps_the_order_and_marks_what_is_new(folder):
    (folder / "pairs.csv").write_text("item,user,rating\n3,5,99\n1,777,\n3,5,1\n888,2,1\n")
    rows = table("predict", "model.mmmf", "pairs.csv", "--probabilities")
    levels = [f"p_{level}" for level in range(1, 6)]
    assert rows.columns.tolist() == ["user", "item", "rating", "expected", "known", *levels]
    assert rows[["user", "item"]].to_numpy().tolist() == [[5, 3], [777, 1], [5, 3], [2, 888]]
    assert rows["known"].tolist() == [True, False, True, False]
    assert np.array_equal(rows["rating"], mmmf.load("model.mmmf").predict(rows[["user", "item"]]))
    assert np.allclose(rows[levels] @ np.arange(1, 6), rows["expected"], atol=1e-4)


def test_predict_says_which_columns_it_took(folder):
    (folder / "pairs.csv").write_text("who,what\n5,3\n")
    said = run("predict", "model.mmmf", "pairs.csv").stderr
    assert "1 pair; columns: user 'who', item 'what'" in said


def test_predict_gives_the_mode_and_writes_a_file():
    options = "--rule", "mode", "--probabilities", "-o", "out.parquet"
    assert run("predict", "model.mmmf", "test.csv", *options).stdout == ""
    rows = pd.read_parquet("out.parquet")
    assert np.array_equal(rows["rating"], rows.filter(like="p_").to_numpy().argmax(axis=1) + 1)


def test_the_bayesian_model_takes_features_and_gives_intervals(folder):
    (folder / "items.csv").write_text("item,genre\n0,Drama\n1,Comedy|Drama\n500,Comedy\n")
    run("fit", "train.csv", "-o", "bayes.mmmf", *BAYES, "--item-features", "items.csv")
    assert 500 in mmmf.load("bayes.mmmf").item_factors_.index
    rows = table("predict", "bayes.mmmf", "test.csv", "--interval", 0.8)
    assert pd.read_csv("test.csv")["rating"].between(rows["low"], rows["high"]).mean() > 0.8


def test_fit_stops_early():
    options = "--regularization", 0.01, "--validation", "test.csv", "--patience", 2
    run("fit", "train.csv", "-o", "early.mmmf", "--max-iter", 200, *options)
    model = mmmf.load("early.mmmf")
    errors = model.history_["validation_mae"]
    assert len(errors) == errors.argmin() + 3
    assert -model.score("test.csv") == errors.min()


def test_info_on_a_model_says_what_the_file_holds():
    leaving = "--without-ratings", "--without-recommender"
    run("fit", "train.csv", "-o", "bare.mmmf", *QUICK, *leaving)
    full, bare = facts("info", "model.mmmf"), facts("info", "bare.mmmf")
    assert (full["ratings"], full["holds_recommender"], full["regularization"]) == (2000, True, 5)
    assert (bare["ratings"], bare["holds_recommender"], bare["items"]) == (2000, False, 40)
    assert table("info", "bare.mmmf", index_col="fact").loc["holds ratings", "value"] == "no"
    assert facts("evaluate", "bare.mmmf", "--test", "test.csv")["baselines"] == {}


def test_info_on_ratings():
    frame, printed = pd.read_csv("train.csv"), facts("info", "train.csv")
    assert [printed[key] for key in ("ratings", "users", "items")] == [2000, *frame.nunique()[:2]]
    assert printed["levels"] == [1, 2, 3, 4, 5]
    assert printed["level_counts"] == frame["rating"].value_counts().sort_index().tolist()
    assert table("info", "train.csv", index_col="fact").loc["time column", "value"] == "timestamp"


def test_fill_answers_a_long_table_with_every_pair():
    rows, given = table("fill", "train.csv", *QUICK), pd.read_csv("train.csv")
    assert rows.columns.tolist() == ["user", "item", "rating", "observed"]
    assert rows["observed"].sum() == len(rows[rows["observed"]].merge(given)) == len(given)
    wide = rows.pivot(index="user", columns="item", values="rating")
    assert np.array_equal(wide, mmmf.load("model.mmmf").fill().loc[wide.index, wide.columns])


def test_fill_refuses_too_many_cells_before_it_fits(folder):
    rows = "".join(f"{n},{n},{n % 5 + 1}\n" for n in range(20_000))
    (folder / "sparse.csv").write_text("user,item,rating\n" + rows)
    message = refusal("fill", "sparse.csv", "-o", "never.csv")
    assert "predict" in message and "recommend" in message and "Fitting" not in message


def test_fill_answers_a_survey_in_its_own_shape_and_words(survey):
    run("fill", *survey, *QUICK, "-o", "filled.csv")
    before, after = as_text("survey.csv"), as_text("filled.csv")
    assert after.where(before != "", "").equals(before)
    assert after.filter(like="Q").isin([*WORDS, "Skipped"]).all(axis=None)


def test_fill_draws_tables_that_differ_only_in_the_blanks(survey):
    run("fill", *survey, *BAYES[1:], "--draws", 2, "-o", "drawn.csv")
    before, first, second = map(as_text, ["survey.csv", "drawn-1.csv", "drawn-2.csv"])
    assert not first.equals(second)
    for drawn in first, second:
        assert drawn.where(before != "", "").equals(before)
        assert (drawn != "").all(axis=None)
    assert "-o" in refusal("fill", *survey, "--draws", 2)


def test_compare_tries_each_combination_that_means_something():
    grid = "--vary", "loss=all-threshold,squared", "--vary", "penalty=logistic,hinge"
    rows = table("compare", "train.csv", *grid, *QUICK, index_col="model")
    assert rows.index.tolist() == [
        "loss=all-threshold penalty=logistic",
        "loss=all-threshold penalty=hinge",
        "loss=squared",
    ]
    squared = facts("evaluate", "train.csv", "--loss", "squared", *QUICK)
    assert rows.loc["loss=squared", "rmse"] == pytest.approx(squared["rmse"])
    assert rows.index[rows["p_value"].isna()].tolist() == [rows["mae"].idxmin()]


def test_compare_sets_the_two_estimators_side_by_side():
    rows = facts("compare", "train.csv", "--vary", "bayes=no,yes", "--test", "test.csv", *QUICK)
    assert rows["bayes=no"]["mae"] == -mmmf.load("model.mmmf").score("test.csv")
    assert rows["bayes=yes"]["rmse"] != rows["bayes=no"]["rmse"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary colour=red,blue", "OPTION is one of"),
        ("--vary loss=squared,cubic", "cubic"),
        ("--vary rank=4", "two or more"),
        ("--vary rank=4,8 --rank 2", "second time"),
        ("--vary penalty=hinge,logistic --bayes", "--penalty means nothing with --bayes"),
    ],
)
def test_compare_refuses_a_grid_that_means_nothing(options, message):
    assert message in refusal("compare", "train.csv", *options.split())


def test_report_writes_a_page_with_the_evaluations_error(folder):
    run("report", "train.csv", "-o", "report.html", *QUICK)
    mae = facts("evaluate", "train.csv", *QUICK)["mae"]
    assert f"<td>{mae:.4f}</td>" in (folder / "report.html").read_text(encoding="utf-8")
