"""Where results and remarks go: a file, standard output or standard error."""

import re
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmmf.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Output:
    """Where a command's table goes."""

    path: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the table here, in the format that the name's ending says.",
        ),
    ] = None

    def check(self, *inputs: Path | None) -> None:
        """Refuse, before the work, a file that cannot be written or is one of the inputs."""
        if self.path:
            check_output(self.path, *inputs)

    def write(self, table: "pd.DataFrame | Iterable[pd.DataFrame]") -> None:
        """Write a table, whole or in blocks. Standard output gets CSV unless it is a terminal."""
        import pandas as pd

        for number, block in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            mode = "a" if number else "w"
            block.to_csv(self.path or sys.stdout, index=False, header=not number, mode=mode)


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse a path that cannot be written, or that is one of `inputs` under any name."""
    if any(given and given.exists() and path.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is also an input, and would be lost: give -o another name")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def note(text: str) -> None:
    """Tell the user something, on standard error."""
    print(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text), file=sys.stderr)
