"""The README, the docs' snippets and the examples of each release, run against today's code.

They are read from git. Left out are those that need a network, and those that edit the source.
"""

import re
import runpy
import shlex
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run

import mmmf

RELEASES = ["9fcd085"]
PAGES = ["README", "bayesian", "data", "evaluation", "losses", "model-file", "using"]
LEFT_OUT = re.compile(r"@measure|@formula|datasets\.load\(|GridSearchCV")
EXAMPLES = {
    "quickstart": [],
    "recommend_films": ["-o", "films.mmmf"],
    "fill_survey": ["--draws", "2", "-o", "."],
    "compare_methods": ["ratings.csv", "--folds", "2", "-o", "table.tex"],
    "generalization": ["ratings.csv", "--seeds", "1", "--models", "defaults"],
    "kernel_regression": [],
}

pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")


@pytest.fixture(params=RELEASES)
def names(request, tmp_path, monkeypatch):
    """Work in a copy of the release, with the files and the variables that its docs assume."""
    command = ["git", "archive", request.param, "README.md", "docs", "examples", "data"]
    try:
        archive = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs git, and the project's history")
    with tarfile.open(fileobj=BytesIO(archive)) as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)

    table = pd.read_csv("data/sample.csv").query("user <= 200 and item <= 120")
    movies, ratings = pd.read_csv("data/sample-items.csv"), mmmf.read_ratings(table)
    train, test = ratings.split()
    answers = table.pivot(index="user", columns="item", values="rating").iloc[:, :12]
    mine = movies.head(6).assign(rating=[5, 4, 1, 2, 5, 3])[["title", "rating"]]
    for name, frame in {
        "ratings": table,
        "train": train.to_frame(),
        "test": test.to_frame(),
        "this-week": test.to_frame(),
        "pairs": table[["user", "item"]].head(),
        "movies": movies,
        "my-films": mine,
        "survey": answers.add_prefix("Q").fillna(-99).astype(int).reset_index(),
    }.items():
        frame.to_csv(f"{name}.csv", index=False)
    model = mmmf.MMMF(rank=4).fit(train)
    for path in "films.mmmf", "model.mmmf":
        model.save(path)
    return {
        **{"mmmf": mmmf, "np": np, "model": model, "ratings": ratings, "table": table},
        **{"train": train, "test": test, "pairs": test, "new_users": test, "this_week": test},
        **{"movies": movies.set_index("item"), "in_stock": range(1, 60)},
    }


@pytest.mark.parametrize("page", PAGES)
def test_a_released_page_still_runs(names, page):
    text = Path("README.md" if page == "README" else f"docs/{page}.md").read_text()
    ran = 0
    for language, block in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        if language == "python" and not LEFT_OUT.search(block):
            exec(block.replace("4.5", "4"), names)  # these ratings have no half stars
            ran += 1
        for line in re.findall(
            r"^mmmf (?:info|evaluate|fit|pred|rec|fill|upd|comp|rep).*", block, re.M
        ):
            missing = ["--missing", "-99"] if "survey.csv --draws" in line else []
            run(*shlex.split(line, comments=True)[1:], *missing)
            ran += 1
    assert ran


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_released_example_still_runs(names, example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example, *EXAMPLES[example]])
    runpy.run_path(f"examples/{example}.py", run_name="__main__")
    assert re.search(r"\d\.\d", capsys.readouterr().out)
