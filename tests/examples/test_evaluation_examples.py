"""Run the examples about evaluating and filling, and read what they print."""

import re

import pandas as pd
import pytest

from mmmf.synthetic import generate


@pytest.fixture
def ratings(tmp_path):
    generate(90, 30, 1500, rank=2).to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path / "ratings.csv"


def numbers(line):
    return [float(number) for number in re.findall(r"\d+\.\d+", line)]


def test_quickstart(run):
    printed = run("quickstart.py")
    model, overall, by_item, _ = numbers(printed.splitlines()[1])
    assert model < by_item < overall
    assert "p_5" in printed


def test_compare_methods(run, ratings, tmp_path):
    run("compare_methods.py", ratings, "--folds", 2, "-o", tmp_path / "table.tex")
    rows = [line for line in (tmp_path / "table.tex").read_text().splitlines() if r"\pm" in line]
    assert len(rows) == 5
    assert "*" not in min(rows, key=numbers)


def test_generalization(run, ratings):
    rows = run("generalization.py", ratings, "--seeds", 1).splitlines()[2:]
    assert len(rows) == 3
    assert all(0 < nmae < 0.8 for row in rows for nmae in numbers(row))


def test_fill_survey(run, tmp_path):
    lines = run("fill_survey.py", "-o", tmp_path).splitlines()
    model, by_question = numbers(lines[1])
    assert model < by_question
    truth, answered, _, pooled = (numbers(line)[0] for line in lines[-4:])
    assert abs(pooled - truth) < abs(answered - truth) / 3
    assert set(pd.read_csv(tmp_path / "filled.csv")["smokes"]) == {"No", "Yes"}
