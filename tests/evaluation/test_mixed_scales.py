import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run, table

import mmmf
from mmmf import report

pytestmark = pytest.mark.filterwarnings("ignore:The sampler had not settled")
LEVELS = {"agree*": "1..5", "smokes*": "No,Yes", "mood*": "0..10:2"}
DECLARED = [f"--item-levels={patterns}={levels}" for patterns, levels in LEVELS.items()]


def quick(**settings):
    return mmmf.BayesianMMMF(rank=2, max_iter=24, **settings)


@pytest.fixture(scope="module")
def survey():
    """A wide table with a fifth of its answers hidden, and a long table of those."""
    rng = np.random.default_rng(0)
    trait, columns = rng.normal(size=200), {}
    for kind, levels in (
        ("agree", [1, 2, 3, 4, 5]),
        ("smokes", ["No", "Yes"]),
        ("mood", range(0, 11, 2)),
    ):
        for number in range(3):
            codes = pd.qcut(trait + 0.5 * rng.normal(size=200), len(levels), labels=False)
            columns[f"{kind}{number}"] = np.array(levels, object)[codes]
    whole = pd.DataFrame(columns).rename_axis(index="id", columns="question")
    hidden = rng.random(whole.shape) < 0.2
    test = whole.where(hidden).stack().dropna().rename("answer").reset_index()
    return whole.mask(hidden).reset_index(), test


def as_numbers(answers):
    return pd.Series(answers).map(lambda one: {"No": 1, "Yes": 2}.get(one, one)).astype(float)


def test_each_answer_is_scored_on_its_own_questions_scale(survey):
    wide, test = survey
    result = mmmf.cross_evaluate(quick(levels=LEVELS), wide, test=test)
    pairs = test[["id", "question"]]
    errors = (as_numbers(result.model.predict(pairs)) - as_numbers(test["answer"])).abs()
    kinds = test["question"].str[:-1]
    guessing = kinds.map({"agree": 1.6, "smokes": 0.5, "mood": 2 * 35 / 18})
    assert result.mae == pytest.approx(errors.mean())
    assert result.nmae == pytest.approx((errors / guessing).mean())
    assert result.subsets["scale 1 to 5"].mae == pytest.approx(errors[kinds == "agree"].mean())
    assert result.high is None
    assert np.isnan([result.auc, result.ndcg]).all()

    [(name, baseline)] = result.baselines.items()
    counts = [
        ((wide[question] == answer).sum() + 0.5)
        / (wide[question].count() + wide[question].nunique() / 2)
        for question, answer in zip(test["question"], test["answer"], strict=True)
    ]
    assert (name, baseline.log_loss) == ("item median", pytest.approx(-np.log(counts).mean()))
    assert result.mae < baseline.mae


def test_an_answer_that_its_question_lacks_gets_no_chance(survey):
    wide = survey[0].filter(regex="id|agree|mood")
    model = quick(levels={"agree*": "1..5", "mood*": "0..10:2"}).fit(wide)
    test = pd.DataFrame({"id": [0], "question": ["agree0"], "answer": [6]})
    with pytest.warns(mmmf.MMMFWarning, match="lacks 6"):
        assert mmmf.evaluate(model, test).log_loss == pytest.approx(-np.log(1e-4))


@pytest.mark.parametrize("split", ["kfold", "strong"])
def test_other_splits_and_the_report_work(survey, split):
    result = mmmf.cross_evaluate(quick(levels=LEVELS), survey[0], split=split)
    assert result.log_loss < result.baselines["item median"].log_loss
    axes = report.figures(result)["errors_by_item"].axes[0]
    assert {label.get_text() for label in axes.get_yticklabels()} <= set(survey[0])


def test_the_commands_take_a_long_test_for_a_wide_table(survey, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey[0].assign(age=np.arange(200)).to_csv("wide.csv", index=False)
    survey[1].to_csv("long.csv", index=False)
    given = "wide.csv", "--test", "long.csv", "--items", "agree*,smokes*,mood*", *DECLARED
    given += "--max-iter", 24
    expected = mmmf.cross_evaluate(quick(levels=LEVELS), survey[0], test=survey[1]).mae
    assert table("evaluate", *given, "--rank", 2)["mae"][0] == pytest.approx(expected, abs=1e-6)
    assert table("compare", *given, "--vary", "rank=2,1")["mae"][0] == pytest.approx(expected)
    both = table("compare", *given, "--rank", 2, "--vary", "bayes=no,yes")["mae"]
    assert both[0] != both[1] == pytest.approx(expected)
    run("report", *given, "--rank", 2, "-o", "report.html")
    assert "its question's own scale" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "drop --top-10" in refusal("evaluate", *given, "--top-10")
    assert "drop --high" in refusal("evaluate", *given, "--high", 4)
