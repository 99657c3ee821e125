"""Run the papers' experiments at a small size, and the code on the page about losses."""

import re
import runpy
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.optimize import minimize

import mmmf
from mmmf.losses import penalties

ROOT = Path(__file__).parents[2]
USAGE, (*_, NEW_PENALTY) = (
    re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    for page in ("regression.md", "losses.md")
)


def table_rows(printed):
    """The first number of each cell, by the row's name. The first table to use a name wins."""
    rows = [line.strip("| ").split("|") for line in printed.splitlines() if line.startswith("| ")]
    return {
        name.strip(): [float(found[0]) for c in cells if (found := re.search(r"\d\.\d+", c))]
        for name, *cells in reversed(rows)
    }


def test_table1(run):
    printed = run(
        "table1.py", "--data=sample", "--features=7", "--splits=1", "--penalties=logistic"
    )
    rows = table_rows(printed)
    multi_class, immediate, all_threshold, _ = rows["logistic"]
    assert all_threshold < min(multi_class, immediate)
    assert rows["squared error"][0] < 1 < rows["squared error, no intercept"][0]


def test_table1_has_the_papers_training_set(real_data):
    example = runpy.run_path(str(ROOT / "examples/table1.py"))
    table = mmmf.datasets.load("ml-1m").to_frame()
    features, ratings = example["describe_films"](table, 200, 2000)
    split = example["draw_split"](ratings, 0)
    assert features.shape == (2000, 200)
    assert len(split.test) == len(split.validation) == 5840
    assert len(split.train) == pytest.approx(769_659, abs=10)


def test_wine(run, monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["acid", "sugar"])
    quality = (6 + X["acid"] + rng.normal(0, 0.4, len(X))).round().clip(5, 7)
    monkeypatch.setattr(mmmf.datasets, "wine_quality", lambda color: (X, quality))
    rows = table_rows(run("wine.py", "--splits=2", "--plot", tmp_path / "wine.png"))
    del rows["Method"]
    assert len(rows) == 8
    assert all(0.8 < auc <= 1 for auc, *_ in rows.values())
    assert imread(tmp_path / "wine.png").std() > 0


def test_copies_of_a_wine_stay_together():
    wines = pd.DataFrame({"acid": np.arange(120) % 40, "quality": 5})
    train, test = runpy.run_path(str(ROOT / "examples/wine.py"))["part"](wines, 0)
    assert (len(train), len(test)) == (90, 30)
    assert not set(train["acid"]) & set(test["acid"])


def test_kernel_regression(run):
    linear, kernel = map(float, re.findall(r"MAE (\S+)", run("kernel_regression.py")))
    assert kernel < linear / 3


def test_plot_losses(run, tmp_path):
    drawn = run("plot_losses.py", tmp_path).splitlines()
    assert [Path(path).stem for path in drawn] == ["penalties", "losses", "ranking"]
    assert all(imread(path).std() > 0 for path in drawn)


@pytest.mark.parametrize("code", USAGE, ids=["one", "per user"])
def test_the_documented_regressions(code):
    names = {}
    exec(code, names)
    assert names["model"].thresholds_.shape[-1] in (3, 4)


def test_adding_a_penalty_as_the_docs_say(tmp_path):
    source = Path(penalties.__file__).read_text("utf-8")
    # A new source each time: kernels cached for a module that is gone cannot be loaded again.
    (tmp_path / "edited.py").write_text(f"{source}\n\n{NEW_PENALTY}\n# {uuid4()}", "utf-8")
    added = runpy.run_path(str(tmp_path / "edited.py"))["PENALTIES"]["exponential"]
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = np.digitize(x + rng.normal(size=200), [-1, 1])
    train, test = mmmf.datasets.sample().split(0.1, 0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(penalties.PENALTIES, "exponential", added)
        regression = mmmf.OrdinalRegression(penalty="exponential").fit(x[:, None], y)
        factorization = mmmf.MMMF(rank=8, penalty="exponential", regularization=15.0).fit(train)
        assert (
            -factorization.score(test) < 0.9 * np.abs(test.values - np.median(test.values)).mean()
        )

    def objective(point):
        signs = np.where(y[:, None] > [0, 1], -1, 1)
        return np.exp(-signs * (point[1:] - point[0] * x[:, None])).sum() + point[0] ** 2 / 2

    found = np.r_[regression.coef_, regression.thresholds_]
    np.testing.assert_allclose(found, minimize(objective, np.zeros(3)).x, atol=1e-3)
