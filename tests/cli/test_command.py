"""What holds for every command: help, exit codes, streams and the care taken of files."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import typer.core
from command_line import refusal, run

import mmmf
from mmmf.cli import COMMANDS, main
from mmmf.cli.output import TERMINAL_ROWS, Output
from mmmf.synthetic import generate

PROGRAM = [sys.executable, "-c", "from mmmf.cli import main; main()"]


@pytest.fixture
def ratings(tmp_path):
    generate(30, 20, 300).to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path / "ratings.csv"


@pytest.fixture
def no_fitting(monkeypatch):
    monkeypatch.setattr(mmmf.MMMF, "fit", lambda *_, **__: pytest.fail("a fit began"))


def test_help_loads_no_numerical_library():
    program = [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"]
    done = subprocess.run(program, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "numba", "rich"}
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name):
    text = run(name, "--help").stdout
    assert f"{name} [OPTIONS]" in text
    first = text.partition("Start with these:")[2].partition("\n\n")[0]
    assert 1 <= first.count("\n  -") <= (9 if name == "fill" else 5)


def test_fills_help_leads_with_the_survey_options_and_hides_losses_and_solvers():
    text = run("fill", "--help").stdout
    assert text.index("--nominal") < text.index("--delta") < text.index("Other options")
    assert "--loss" not in text
    assert "--solver" not in text
    assert "--loss" in run("fit", "--help").stdout


def test_version():
    assert run("--version").stdout == f"mmmf {mmmf.__version__}\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bayes --loss ordistic", "--loss means nothing with --bayes"),
        ("--bayes --regularization 3", "--regularization means nothing with --bayes"),
        ("--bayes --plain", "--plain means nothing with --bayes"),
        ("--loss squared --penalty hinge", "--penalty means nothing with --loss squared"),
        ("--priors fixed", "without --loss ordistic"),
        ("--ranking-margin 1", "without --ranking-weight"),
        ("--patience 2", "without --validation"),
        ("--regularization strong", "auto or a number"),
        ("--regularization -1", "egularization"),
        ("--rank -1", "ank"),
        ("--loss cubic", "all-threshold"),
        ("--penalty cubic", "smooth-hinge"),
        ("--solver alternating --ranking-weight 1", "needs the joint one"),
        ("--split kfold --test-size 0.5", "--test-size means nothing"),
        ("--split time", "--time"),
        ("--high 9", "9"),
    ],
)
def test_options_that_mean_nothing_are_refused(ratings, options, message):
    assert message in refusal("evaluate", ratings, *options.split())


@pytest.mark.parametrize("name", ["fit", "fill", "report"])
def test_an_output_is_checked_before_the_fit(name, ratings, tmp_path, no_fitting):
    before = ratings.read_bytes()
    (tmp_path / "link.csv").symlink_to(ratings)
    assert "Cannot write" in refusal(name, ratings, "-o", tmp_path / "absent" / "out.csv")
    assert "folder" in refusal(name, ratings, "-o", tmp_path)
    assert "also an input" in refusal(name, ratings, "-o", tmp_path / "link.csv")
    assert "also an input" in refusal(name, tmp_path, "-o", ratings)
    assert ratings.read_bytes() == before


def test_a_file_that_is_absent_or_of_the_wrong_kind_is_named(ratings, tmp_path):
    assert "absent.csv" in refusal("evaluate", tmp_path / "absent.csv")
    assert "absent.mmmf" in refusal("predict", tmp_path / "absent.mmmf", ratings)
    assert "not a model" in refusal("predict", ratings, ratings)


@pytest.mark.parametrize("error", [mmmf.FitError("it diverged"), OSError(28, "No space left")])
def test_a_failure_that_is_not_the_inputs_fault_exits_1(ratings, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(mmmf.MMMF, "fit", fail)
    assert run("evaluate", ratings, code=1).stderr.endswith(f"Error: {error}\n")


def test_warnings_and_progress_keep_to_standard_error(ratings):
    text = ratings.read_text()
    repeated = text + text.splitlines()[1]
    loud, quiet = (
        run("evaluate", "-", "--regularization", 3, *more, stdin=repeated) for more in ([], ["-q"])
    )
    assert loud.stdout == quiet.stdout
    assert quiet.stderr.count("Warning: ") == 1
    assert "Scoring..." in loud.stderr
    assert "Scoring..." not in quiet.stderr


def test_a_closed_pipe_ends_quietly(ratings):
    pipe = subprocess.PIPE
    with subprocess.Popen([*PROGRAM, "info", ratings], stdout=pipe, stderr=pipe) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_refusal_straight_after_parsing_exits_cleanly(ratings):
    """The exit races with Arrow's threads, so one run shows little."""
    program = [*PROGRAM, "info", ratings, "--rating", "absent"]
    assert {subprocess.run(program, capture_output=True).returncode for _ in range(6)} == {2}


def test_a_pipe_gets_utf8_whatever_the_code_page(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (path := tmp_path / "Été 映画.csv").write_text("user,item,rating\n1,1,1\n1,2,2\n2,1,2\n")
    done = subprocess.run([*PROGRAM, "info", path], capture_output=True, check=True)
    assert path.name in done.stdout.decode()


def test_a_pattern_is_not_expanded_on_windows(tmp_path, monkeypatch, capsys):
    (tmp_path / "Quiz.csv").write_text("id,Q1,Q2\nann,1,2\nbo,2,3\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["mmmf", "info", "Quiz.csv", "--items", "Q*"])
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    with pytest.raises(SystemExit, match="0"):
        main()
    assert "Q1, Q2" in capsys.readouterr().out


def test_a_terminal_gets_aligned_harmless_text(monkeypatch, capsys):
    monkeypatch.setattr(Output, "is_terminal", True)
    items = ["\x1b[2J", "映画", "[red]=1"]
    Output().write(pd.DataFrame({"item": items, "rating": 4.5, "mean": [1 / 3, np.nan, 10]}))
    assert capsys.readouterr().out.splitlines() == [
        "item     rating     mean",
        r"\x1b[2J     4.5   0.3333",
        "映画        4.5",
        "[red]=1     4.5  10.0000",
    ]


def test_a_terminal_is_told_when_it_gets_only_the_first_rows(monkeypatch, capsys):
    monkeypatch.setattr(Output, "is_terminal", True)
    Output().write(pd.DataFrame({"n": range(600)}) for _ in range(10**9))
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == 1 + TERMINAL_ROWS
    assert "-o FILE" in printed.err
