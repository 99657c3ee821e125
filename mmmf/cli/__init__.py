"""The `mmmf` command. The subcommand `fit` is the function `fit` in `fit.py`, and so on.

Those modules import numpy, pandas and the rest inside their functions, so that help comes quickly.
"""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

import mmmf
from mmmf.cli.command import command
from mmmf.cli.help import COMMANDS, SectionedCommand

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    run = getattr(import_module(f"mmmf.cli.{name}"), name)
    app.command(cls=SectionedCommand, no_args_is_help=True)(command(run))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mmmf {mmmf.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Predict star ratings by matrix factorization under ordinal losses.

    Start with `mmmf info FILE` to see how a file is read, and `mmmf evaluate FILE` to see how well
    its ratings can be predicted.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, on `arguments` or else on `sys.argv`."""
    # Imports create most of a command's objects, and no garbage. Collecting among them, during the
    # run and again at exit, would take over a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a pipe its own code page
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # On Windows, typer would otherwise expand a pattern such as "Q*" into file names.
    app(args=arguments, prog_name="mmmf", windows_expand_args=False)
