"""Every part of every benchmark runs at a toy size, and without its peers, so that none rots."""

import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

import benchmarks

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")


@pytest.fixture(scope="module")
def harness(real_data, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMMF_TOY", "1")
        for home in "MMMF_PEERS", "MMMF_RECTOOLS":
            patch.setenv(home, str(tmp_path_factory.mktemp("empty")))
        yield import_module("benchmarks.harness")


def images():
    return {path: path.stat().st_mtime_ns for path in (ROOT / "docs" / "images").iterdir()}


@pytest.mark.parametrize("name", benchmarks.MODULES)
def test_each_part_prints_figures_and_leaves_the_manual_alone(harness, name, capsys):
    module, before = import_module(f"benchmarks.{name}"), images()
    for part in module.PARTS:
        part()
        assert re.search(r"(\| |  )[-+]?\d", capsys.readouterr().out), part.__name__
    assert images() == before


def test_a_part_is_run_by_name_with_its_options_and_a_missing_peer_is_named(
    harness, monkeypatch, capsys
):
    monkeypatch.setattr(sys, "argv", ["later", "latest", "--data", "ml-100k"])
    harness.main(import_module("benchmarks.later").PARTS)
    printed = capsys.readouterr().out
    assert printed.startswith("lightgbm is not installed")
    assert "| ml-100k | MMMF |" in printed
    assert "LightGBM" not in printed
    assert "Timestamps" not in printed


def test_make_benchmarks_runs_every_module_that_has_parts():
    paths = (ROOT / "benchmarks").glob("*.py")
    with_parts = {path.stem for path in paths if "\nPARTS = " in path.read_text()}
    assert with_parts == set(benchmarks.MODULES)
