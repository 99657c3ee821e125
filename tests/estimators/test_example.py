"""examples/recommend_films.py, as a user runs it."""

import runpy
import sys
from pathlib import Path

import mmmf

EXAMPLE = Path(__file__).parents[2] / "examples" / "recommend_films.py"


def test_the_example_recommends_to_a_newcomer_and_saves_them(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["recommend_films.py", "-o", str(tmp_path / "films.mmmf")])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    lists, why, similar = capsys.readouterr().out.strip().split("\n\n")
    titles = mmmf.datasets.sample_items()["title"]
    best = titles[mmmf.load(tmp_path / "films.mmmf").recommend("me")["item"]].tolist()
    assert [line.split("  ")[0] for line in lists.splitlines()[2:]] == best
    assert best[0] in why
    assert best[0] in similar
