"""`mmmf fill` finds out before the fit that a write will fail, and what it will lose."""

import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from command_line import refusal, run

from mmmf import MMMF, BayesianMMMF

pyreadstat = pytest.importorskip("pyreadstat")

ANSWERS = pd.DataFrame({"Q1": [1, 2, 3, None] * 300, "Q2": [3, None, 2, 1] * 300})


@pytest.fixture(autouse=True)
def no_fit(monkeypatch):
    def fit(*_, **__):
        raise SystemExit(77)

    for estimator in (MMMF, BayesianMMMF):
        monkeypatch.setattr(estimator, "fit", fit)


@pytest.mark.parametrize(
    ("note", "options", "message"),
    [
        ("x" * 40_000, ["out.xlsx"], "32,767 characters"),
        ("x" * 40_000, ["out.sav"], "32,767 bytes"),
        ("x", ["out.xlsx", "--draws", 1000, "--stacked"], "1,048,576 rows"),
    ],
    ids=["cell of Excel", "cell of SPSS", "rows"],
)
def test_what_the_format_cannot_hold_is_refused(note, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ANSWERS.assign(note=[note, *[""] * 1199]).to_csv("in.csv", index=False)
    assert message in refusal("fill", "in.csv", "--items", "Q*", "-o", *options)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_too_many_pairs_for_a_workbook_are_refused(tmp_path):
    ids = range(1100)
    table = pd.DataFrame({"user": ids, "item": ids, "rating": [1, 2] * 550})
    table.to_csv(path := tmp_path / "in.csv", index=False)
    assert "1,048,576 rows" in refusal("fill", path, "-o", tmp_path / "out.xlsx")


def test_a_disk_without_room_for_the_draws_is_refused(tmp_path, monkeypatch):
    ANSWERS.to_csv(path := tmp_path / "in.csv", index=False)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=20_000))
    fill = "fill", path, "--items", "Q*", "-o", tmp_path / "out.csv", "--draws"
    assert "No space left" in run(*fill, 50, code=1).stderr
    run(*fill, 2, code=77)


def test_what_will_be_lost_is_named(tmp_path):
    labels = {"Q1": {1: "Low", 2.5: "Between", 3: "High"}}
    pyreadstat.write_sav(ANSWERS, path := tmp_path / "in.sav", variable_value_labels=labels)
    fill = "fill", path, "--items", "Q*", "--levels", "1..3", "-o"
    assert "Stata cuts or drops (1): Q1" in run(*fill, tmp_path / "out.dta", code=77).stderr
    assert "the labels of variables" in run(*fill, tmp_path / "out.csv", code=77).stderr
    assert "Warning" not in run(*fill, tmp_path / "out.sav", code=77).stderr
