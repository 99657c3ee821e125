import numpy as np
import pandas as pd
import pytest

import mmmf

pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")


def evaluated(frame, **options):
    estimator = mmmf.BayesianMMMF(max_iter=24, thresholds="item")
    return mmmf.cross_evaluate(estimator, mmmf.read_ratings(frame, items="*"), **options)


@pytest.fixture
def frame():
    trait = np.random.default_rng(0).normal(size=(100, 4)).cumsum(axis=1)
    words = pd.Categorical.from_codes(np.digitize(trait[:, 3], [-1, 1]), ["$a$", "<b>", "c"], True)
    columns = {"<i>$x^": np.digitize(trait[:, 0], [0]), "words": words}
    return pd.DataFrame(columns | {f"Q{n}": trait[:, n].round().clip(-2, 2) for n in (1, 2)})


@pytest.mark.parametrize("split", ["holdout", "kfold"])
def test_the_page_counts_the_tables_own_gaps_and_not_the_hidden_answers(frame, split, tmp_path):
    frame.loc[:19, ["Q1", "words"]] = np.nan
    result = evaluated(frame, split=split)
    mmmf.report.save(result, tmp_path / "page.html")
    page = " ".join((tmp_path / "page.html").read_text().split())
    assert "10.0% of the cells have no answer, and 80% of the people answered everything" in page
    assert "Did the chains agree?" in page
    panels = mmmf.report.figures(result)["imputed"].axes
    assert [panel.get_title("left") for panel in panels] == ["words (20)", "Q1 (20)"]
    for bars in panels[1].containers:
        assert sum(bar.get_height() for bar in bars) == pytest.approx(1, abs=1e-5)


def test_a_shared_scale_with_no_gaps_has_the_other_plots(frame):
    plots = mmmf.report.figures(evaluated(frame[["Q1", "Q2"]]))
    assert {"gaps", "loadings", "item_thresholds", "styles", "convergence"} <= set(plots)
    assert "imputed" not in plots


def test_long_names_that_start_alike_are_told_apart(frame):
    grid = frame[["Q1", "Q2"]].add_prefix("How far do you agree with the following? ")
    labels = mmmf.report.figures(evaluated(grid))["gaps"].axes[0].get_yticklabels()
    assert [label.get_text()[-2:] for label in labels] == ["Q1", "Q2"]
