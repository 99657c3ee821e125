"""The commands and the Python of the README and of each job's guide, run as they stand."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from command_line import run

import mmmf

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")


@pytest.fixture
def names(tmp_path, monkeypatch):
    """The files and the variables that the pages assume."""
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    table = pd.read_csv(ROOT / "data/sample.csv").query("user <= 200 and item <= 120")
    for name, part in {"ratings": table, "data/sample": table, "this-week": table[::50]}.items():
        part.to_csv(f"{name}.csv", index=False)
    for name in "movies.csv", "data/sample-items.csv":
        shutil.copy(ROOT / "data/sample-items.csv", name)

    random = np.random.default_rng(0)
    latents = random.normal(size=(120, 1)) + random.normal(size=(120, 6))
    answers = (latents + 3).round().clip(1, [2, 2, 5, 5, 5, 5])
    frame = pd.DataFrame(answers, columns=[f"Q{n}" for n in range(1, 7)])
    frame = frame.mask(random.random(frame.shape) < 0.15)
    background = {"age": random.integers(18, 80, 120), "region": random.choice(["N", "S"], 120)}
    pyreadstat.write_sav(frame.assign(**background), "survey.sav")
    return {"frame": frame}


@pytest.mark.parametrize(
    ("page", "result"),
    [
        ("README.md", "imputed.sav"),
        ("docs/ratings.md", "lists.csv"),
        ("docs/surveys.md", "imputed.sav"),
        ("docs/scores.md", "scores.csv"),
        ("docs/research.md", "results.csv"),
    ],
)
def test_a_guide_runs(names, page, result):
    text = (ROOT / page).read_text("utf-8")
    for language, block in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
        for line in re.findall(r"^mmmf (.*)", block if language == "sh" else "", re.MULTILINE):
            run(*shlex.split(line, comments=True))
    assert Path(result).stat().st_size > 100


def test_the_recipe_for_a_search_index_retrieves_nearly_all_of_the_exact_lists(names):
    pytest.importorskip("faiss")
    shutil.copy(ROOT / "data/sample.csv", "ratings.csv")  # it has more items than are retrieved
    names["model"] = model = mmmf.MMMF(rank=4, max_iter=5).fit("ratings.csv")
    text = (ROOT / "docs/recommending.md").read_text("utf-8").split("## Vectors")[1]
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    exact = model.recommend()
    assert len(exact.merge(names["lists"], on=["user", "item"])) > 0.98 * len(exact)
