import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import mmmf
from mmmf import report
from mmmf.synthetic import generate

QUICK = {"rank": 4, "regularization": 5.0, "max_iter": 8}
ESTIMATORS = [
    *(mmmf.MMMF(loss=loss, **QUICK) for loss in ("immediate-threshold", "ordistic", "squared")),
    mmmf.MMMF(penalty="hinge", **QUICK),
    mmmf.BayesianMMMF(rank=4, max_iter=40),
]


@pytest.fixture(scope="module")
def ratings():
    return generate(150, 50, 4000, rank=2)


def pictures(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [ElementTree.fromstring(base64.b64decode(text)) for text in found]


def page_of(evaluation, folder, **options):
    report.save(evaluation, folder / "report.html", **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_plots_show_the_models_own_numbers(ratings):
    train, test = ratings.split(0.25, random_state=0)
    model = mmmf.MMMF(**QUICK).fit(train)
    axes = {name: plot.axes[0] for name, plot in report.figures(mmmf.evaluate(model, test)).items()}
    truth, levels = test.values, model.predict(test)

    heights = [bar.get_height() for bar in axes["levels"].patches]
    assert heights == pytest.approx(np.bincount(train.codes) / len(train))
    assert axes["errors"].patches[0].get_width() == pytest.approx(-model.score(test))
    confusion = axes["confusion"].images[0].get_array()
    assert confusion[4, 3] == pytest.approx(np.mean(levels[truth == 5] == 4))
    chances, shares = axes["calibration"].lines[1].get_data()
    assert np.mean(shares) == pytest.approx(np.mean(truth >= 4))
    assert np.mean(chances) == pytest.approx(model.predict_proba(test)[:, 3:].sum(axis=1).mean())
    assert np.array_equal(axes["training"].lines[0].get_ydata(), model.history_["objective"])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_harsh_raters_draw_every_line_further_right(ratings, estimator):
    plots = report.figures(mmmf.cross_evaluate(estimator, ratings))
    edges = np.array(
        [[bar.get_x() for bar in bars] for bars in plots["thresholds"].axes[0].containers]
    )
    assert edges.shape == (5, 5)
    assert (np.diff(edges, axis=0) >= 0).all()
    assert (edges[1:, 0] > edges[1:, -1]).all()


def test_the_page_stands_alone_and_keeps_text_as_text(ratings, tmp_path):
    words = ["<i>no</i>", "$a$", "b & c", "映画", r"$\oops$"]
    frame = ratings.to_frame().assign(rating=np.take(words, ratings.codes))
    result = mmmf.cross_evaluate(mmmf.MMMF(levels=words, **QUICK), frame)
    titles = pd.Series("<script>$\\x$\x1b", index=range(50))
    page = page_of(result, tmp_path, heading="<script>alert(1)</script>", titles=titles)

    assert not re.search(r"<script|<i>|<link|https?:", page)
    assert "&lt;script&gt;alert(1)" in page
    assert len(pictures(page)) == page.count("<img") == 10
    drawn = {text for picture in pictures(page) for text in picture.itertext()}
    assert drawn >= {*words, r"<script>$\x$\x1b"}


def test_the_smallest_data_get_an_honest_page(tmp_path):
    train = pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1], "rating": [1, 0, 1]})
    test = pd.DataFrame({"user": [3], "item": [3], "rating": [1]})
    result = mmmf.cross_evaluate(mmmf.MMMF(rank=1, regularization=1.0), train, test=test)
    page = page_of(result, tmp_path)
    assert "not clearly differ" in page
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]+"', "", page))


@pytest.fixture(scope="module")
def dated(ratings):
    days = np.random.default_rng(0).permutation(len(ratings))
    return replace(ratings, times=pd.Timestamp("2010-01-01").timestamp() + 86400.0 * days)


@pytest.mark.parametrize(
    ("split", "words"),
    [
        ("holdout", "hidden from it <strong>at random"),
        ("kfold", "In 5 such rounds"),
        ("time", "later in time</strong>, from 2019-11-10 to 2020-12-13"),
        ("strong", "who joined afterwards"),
    ],
)
def test_the_page_names_its_split(dated, tmp_path, split, words):
    page = page_of(mmmf.cross_evaluate(mmmf.MMMF(**QUICK), dated, split=split), tmp_path)
    assert words in page
    assert ("flatters" in page) == (split != "time")


def test_a_replay_is_plotted_window_by_window(dated, tmp_path):
    estimator = mmmf.MMMF(**QUICK)
    result = mmmf.cross_evaluate(estimator, dated, split="replay", windows=2)
    last = mmmf.cross_evaluate(estimator, dated, split="time", top_10=True)
    plots = report.figures(result)
    assert plots["errors_over_time"].axes[0].lines[1].get_ydata()[1] == pytest.approx(last.mae)
    assert plots["lists_over_time"].axes[0].lines[1].get_ydata()[1] == pytest.approx(
        last.ndcg_at_10
    )
    assert "replayed in order of time" in page_of(result, tmp_path)


def test_the_page_says_when_a_baseline_wins(ratings, tmp_path):
    rigid = mmmf.MMMF(rank=1, regularization=1e6, plain=True, thresholds="shared")
    assert "<strong>worse</strong>" in page_of(mmmf.cross_evaluate(rigid, ratings), tmp_path)
