"""The README, the docs' snippets and the examples of each release, run against today's code.

They are read from git. Left out are those that need a network, and those that edit the source.
"""

import re
import runpy
import shlex
import subprocess
import sys
import tarfile
from functools import wraps
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from command_line import run

import mmmf

RELEASES = {"1.0": "9fcd085", "1.1": "6374c2a"}
PAGES = {
    "1.0": "README bayesian data evaluation losses model-file using",
    "1.1": """README bayesian coming-from data evaluation formats later model model-file production
        ratings recommending regression research side-tables survey-details surveys using""",
}
LEFT_OUT = re.compile(r"@measure|@formula|datasets\.load\(|GridSearchCV|://|import faiss")
# Options that the test adds to a command, where its files need them or to save time.
ADDED = {
    "survey.csv --draws": "--missing -99",
    "survey.sav -o": "--items Q*",
    "--split replay(?!.*--windows)": "--windows 2",
    "--split kfold": "--folds 2",
}
# Of the examples that 1.0 had, 1.1 changed only fill_survey.py.
EXAMPLES = {
    ("1.0", "quickstart"): [],
    ("1.0", "recommend_films"): ["-o", "films.mmmf"],
    ("1.0", "fill_survey"): ["--draws", "2", "-o", "."],
    ("1.0", "compare_methods"): ["ratings.csv", "--folds", "2", "-o", "table.tex"],
    ("1.0", "generalization"): ["ratings.csv", "--seeds", "1", "--models", "defaults"],
    ("1.0", "kernel_regression"): [],
    ("1.1", "fill_survey"): ["-o", "."],
}

pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    """Stop the sampler early: these tests ask whether a program runs, not how accurate it is."""
    fit = mmmf.BayesianMMMF.fit

    @wraps(fit)
    def briefly(self, *arguments, **options):
        return fit(self.set_params(max_iter=self.max_iter or 20), *arguments, **options)

    monkeypatch.setattr(mmmf.BayesianMMMF, "fit", briefly)


@pytest.fixture
def names(release, tmp_path, monkeypatch):
    """Work in a copy of the release, with the files and the variables that its docs assume."""
    command = ["git", "archive", RELEASES[release], "README.md", "docs", "examples", "data"]
    try:
        archive = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs git, and the project's history")
    with tarfile.open(fileobj=BytesIO(archive)) as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)

    table = pd.read_csv("data/sample.csv").query("(user <= 60 or user == 196) and item <= 120")
    movies, ratings = pd.read_csv("data/sample-items.csv"), mmmf.read_ratings(table)
    train, test = ratings.split()
    answers = table.pivot(index="user", columns="item", values="rating").iloc[:, :6]
    answers = answers.set_axis([f"Q{n}" for n in range(1, 7)], axis=1)
    mine = movies.head(6).assign(rating=[5, 4, 1, 2, 5, 3])[["title", "rating"]]
    people = pd.DataFrame({"age": answers.index % 50 + 18}, answers.index)
    people["gender"] = np.where(people.index % 3, "F", "M")
    for name, frame in {
        "data/sample": table,
        "ratings": table,
        "songs": table.iloc[:, :3],
        "train": train.to_frame(),
        "test": test.to_frame(),
        "this-week": test.to_frame(),
        "asked": test.to_frame(),
        "pairs": table[["user", "item"]].head(),
        "tomorrow": table[["user", "item"]].head().assign(time="2040-01-01"),
        "movies": movies,
        "people": people.reset_index(),
        "me": people.head(1),
        "my-films": mine,
        "imdb": mine.assign(rating=mine["rating"] * 2),
        "goodreads": pd.DataFrame({"item": [1, 2, 3], "rating": [5, 0, 2]}),
        "my-ratings": pd.DataFrame({"item": [1, 2, 3], "rating": [5, 4, 2]}),
        "survey": answers.fillna(-99).astype(int).reset_index(),
    }.items():
        frame.to_csv(f"{name}.csv", index=False)
    Path("leavers.txt").write_text("3\n4\n")
    Path("withdrawn.txt").write_text("7\n")
    pyreadstat.write_sav(answers.assign(age=people["age"], region=people["gender"]), "survey.sav")
    model = mmmf.MMMF(rank=4).fit(train)
    for path in "films.mmmf", "model.mmmf":
        model.save(path)
    return {
        **{"mmmf": mmmf, "np": np, "pd": pd, "model": model, "ratings": ratings, "table": table},
        **{"train": train, "test": test, "new_users": test, "this_week": test, "asked": test},
        **{"pairs": table[["user", "item"]].head(), "frame": answers, "people": people},
        **{"movies": movies.set_index("item"), "in_stock": range(1, 60)},
    }


@pytest.mark.parametrize(
    ("release", "page"), [(release, page) for release in PAGES for page in PAGES[release].split()]
)
def test_a_released_page_still_runs(names, page):
    if page == "production":
        names["table"] = names["table"].assign(confidence=2)
        names["table"].to_csv("ratings.csv", index=False)
    if page == "side-tables":  # on which this week's file holds new films
        names["this_week"] = names["movies"].tail(3).rename(lambda item: item + 1000)
        names["this_week"].to_csv("this-week.csv")
    text = Path("README.md" if page == "README" else f"docs/{page}.md").read_text("utf-8")
    ran = 0
    for language, block in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        if language == "python" and not LEFT_OUT.search(block):
            exec(block.replace("4.5", "4"), names)  # these ratings have no half stars
            ran += 1
        for line in re.findall(r"^mmmf ([a-z]+ .*)", "" if language == "python" else block, re.M):
            if not LEFT_OUT.search(line):
                added = " ".join(more for where, more in ADDED.items() if re.search(where, line))
                run(*shlex.split(line, comments=True), *added.split())
                ran += 1
    assert ran


@pytest.mark.parametrize(("release", "example"), EXAMPLES)
def test_a_released_example_still_runs(names, release, example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example, *EXAMPLES[release, example]])
    runpy.run_path(f"examples/{example}.py", run_name="__main__")
    assert re.search(r"\d\.\d", capsys.readouterr().out)


@pytest.mark.parametrize("release", ["1.1"])
def test_the_released_service_still_answers(names):
    service = runpy.run_path("examples/service.py")
    app = service["create_app"](service["ServedModel"]("films.mmmf"))
    handlers = {route.name: route.endpoint for route in app.routes}
    assert len(handlers["recommend_to_visitor"]({"1": 5, "2": 1})) == 10
    assert handlers["recommend"]("5")[0]["known"]
    handlers["forget"]("5")
    assert not handlers["recommend"]("5")[0]["known"]
