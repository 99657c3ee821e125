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
    lines = run("fill_survey.py", "--draws", 3, "-o", tmp_path).splitlines()
    model, by_question = numbers(lines[0])
    assert model < by_question
    given, guesses, draws = pd.DataFrame(map(numbers, lines[-15:])).mean()[2:]
    assert abs(draws - given) < abs(guesses - given)
    assert pd.read_csv(tmp_path / "draw-3.csv", index_col=0).isin(range(1, 6)).all(axis=None)


def test_fill_survey_on_a_file_in_words(run, tmp_path):
    (tmp_path / "survey.csv").write_text(
        "id,Q1,Q2,Q3\n" + "".join(f"a{n},yes,,yes\nb{n},,no,no\nc{n},no,yes,\n" for n in range(9))
    )
    run("fill_survey.py", tmp_path / "survey.csv", "--levels", "no,yes", "-o", tmp_path)
    assert pd.read_csv(tmp_path / "filled.csv", index_col=0).isin(["no", "yes"]).all(axis=None)
