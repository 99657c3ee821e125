"""Run `mmmf` in this process, as the tests of its commands do."""

import io

import pandas as pd
from typer.testing import CliRunner

from mmmf.cli import app


def run(*arguments, code=0, stdin=None):
    """Run a command and check its exit code. The result has `.stdout` and `.stderr`."""
    result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def table(*arguments, **csv_options):
    """The CSV that a command prints."""
    return pd.read_csv(io.StringIO(run(*arguments).stdout), **csv_options)


def refusal(*arguments):
    """The message of a command that must exit 2 and print no result."""
    result = run(*arguments, code=2)
    assert result.stdout == ""
    return result.stderr
