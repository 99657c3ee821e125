"""What every command shares: groups of options, progress, warnings and exit codes.

A command is a function whose parameters are typer options. A parameter annotated with a dataclass
stands for all of that dataclass's fields, so a group of options is declared once.
"""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import is_dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn, get_args

import typer

from mmmf.cli.output import note
from mmmf.errors import FitError, InputError, MMMFWarning
from mmmf.places import locate

BAD_INPUT, FAILED = 2, 1

_QUIET = inspect.Parameter(
    "quiet",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")],
)


def command(run: Callable[..., None]) -> Callable[..., None]:
    """Wrap `run` as a typer command, expanding each dataclass of options into its fields."""
    declared = inspect.signature(run).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}
    parameters = [p for p in declared if p.name not in groups] + [_QUIET]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @functools.wraps(run)
    def framed(quiet: bool, **options: Any) -> None:
        from mmmf import progress

        with _plain_messages(), progress.shown(not quiet):
            for name, group in groups.items():
                fields = inspect.signature(group).parameters
                options[name] = group(**{field: options.pop(field) for field in fields})
            run(**options)
            sys.stdout.flush()  # here, typer still turns a closed pipe into a quiet exit

    keywords = [
        p.replace(kind=p.KEYWORD_ONLY, annotation=_located(p.annotation)) for p in parameters
    ]
    framed.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    framed.__annotations__ = {p.name: p.annotation for p in keywords}
    return framed


def _located(annotation: Any) -> Any:
    """Make a `Path` parameter accept URLs too, which `Path` itself would garble."""
    kind, *declared = get_args(annotation) or [annotation]
    if kind not in (Path, Path | None):
        return annotation
    info = copy(declared[0])
    info.parser = locate
    return Annotated[str | None, info]


@contextmanager
def _plain_messages() -> Iterator[None]:
    """Print each warning and expected error as one line, without source or traceback."""
    said: set[str] = set()

    def warn_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            note(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", MMMFWarning)
        warnings.showwarning = warn_once
        try:
            yield
        except BrokenPipeError:
            raise
        except (InputError, FileNotFoundError, IsADirectoryError, PermissionError) as error:
            _stop(error, BAD_INPUT)
        except (FitError, OSError) as error:
            _stop(error, FAILED)
        except MemoryError as error:
            _stop(f"out of memory. {error}", FAILED)


def _stop(reason: object, code: int) -> NoReturn:
    """Print an error message, and exit with `code`."""
    if isinstance(reason, OSError) and reason.filename:
        reason = f"{reason.filename}: {reason.strerror}."
    note(f"Error: {reason}")
    raise typer.Exit(code)
