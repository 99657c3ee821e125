import re

import numpy as np
import pandas as pd
import pytest
from command_line import run

import mmmf
from mmmf.data.columns import BLANK, Column
from mmmf.report.missing_data import missing_information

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
    assert "10% of the answers are missing</strong>: 40 gaps, in 2 of the columns" in page
    assert "would keep 80% of the people" in page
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


@pytest.mark.parametrize("kind", ["ordered", "nominal"])
def test_with_no_other_column_the_missing_information_is_the_share_of_gaps(kind):
    rng = np.random.default_rng(0)
    codes = np.concatenate([rng.integers(3, size=600), np.full(400, BLANK)])
    column = Column("q", kind, 1e9 + np.arange(3.0), codes)
    drawn = np.array([rng.multinomial(400, own) for own in rng.dirichlet(column.counts, 4000)])
    assert missing_information(column, drawn) == pytest.approx(0.4, abs=0.02)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The command's page for a file with routing, a split form, a quantity, names and free text."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("report")
    trait = rng.normal(size=200)
    table = pd.DataFrame(
        {f"Q{n}": np.digitize(trait + rng.normal(size=200), [-1, 0, 1]) for n in range(1, 6)}
    ).astype(object)
    table["<i>income"] = np.exp(10 + trait + rng.normal(size=200)).round()
    table["party"] = rng.choice(["Red", "<b>Green", "Blue"], 200)
    table["remark"] = [f"words {row}" if row < 50 else None for row in range(200)]
    table.loc[:49, "Q1"], table.loc[50:64, "Q1"] = "Not asked", None
    table.loc[:99, "Q2"] = table.loc[100:, "Q3"] = table.loc[30:, "<i>income"] = None
    table.loc[190:, "party"] = None
    table.to_csv(source := folder / "wave.csv", index=False)
    options = "--missing", "Not asked", "--max-iter", 40
    run("report", source, *options, "-o", folder / "page.html")
    return " ".join(re.sub(r'src="[^"]*"', "", (folder / "page.html").read_text()).split())


def test_the_page_opens_with_gaps_then_information_then_doubts(page):
    headings = re.findall("<h[12]>(.*?)</h", page)[:4]
    assert headings == [
        "The gaps in wave.csv",
        "Where are the gaps?",
        "How much information is missing?",
        "Is there reason for doubt?",
    ]
    assert not re.search(
        r"\b(ratings?|users?|items?|taste|NDCG)\b", re.sub("<code.*?code>", "", page)
    )
    assert "<i>" not in page


def test_every_column_is_counted_and_not_asked_is_no_gap(page):
    rows = (re.findall("<t[hd].*?>(.*?)</t", row) for row in re.findall("<tr>.*?</tr>", page))
    cells = {name: own[:5] for name, *own in rows}
    assert cells["Q1"] == ["ordered", "50", "135", "15", "10%"]
    assert cells["&lt;i&gt;income"] == ["quantity", "", "30", "170", "85%"]
    assert cells["party"] == ["nominal", "", "190", "10", "5.0%"]
    assert cells["remark"] == ["not filled", "", "50", "150", "75%"]
    assert "395 gaps, in 5 of the columns" in page


def test_the_doubts_name_their_columns(page):
    doubts = " ".join(re.findall('class="caution">(.*?)</p>', page)).replace("&#39;", "")
    assert re.search("Q2 and Q3.*never answered together", doubts)
    assert re.search("half of the information is missing for &lt;i&gt;income", doubts)
