"""Where results and remarks go: a file, standard output or standard error."""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmmf.cli.flags import with_flags
from mmmf.errors import InputError
from mmmf.places import Address
from mmmf.text import printable

if TYPE_CHECKING:
    import pandas as pd

TERMINAL_ROWS = 1000

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def local_or_none(path: Path | None) -> Path | None:
    """Check the value of --output: refuse a URL, and return None for "-" (standard output)."""
    if isinstance(path, Address):
        raise typer.BadParameter("write to this machine, and copy the file there.")
    return None if str(path) == "-" else path


@dataclass(frozen=True)
class Output:
    """Where a command's table goes."""

    path: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            callback=local_or_none,
            help="Write the table to a .csv, .tsv, .parquet, .xlsx, .sav or .dta file.",
        ),
    ] = None
    raw_text: Annotated[
        bool,
        typer.Option(
            "--raw-text",
            help="In CSV, put no apostrophe before text that a spreadsheet would run as a formula.",
        ),
    ] = False

    def check(self, *inputs: Path | None) -> None:
        """Raise InputError, before any work, if the file is unwritable or is an input."""
        from mmmf.io import check_table_path

        if self.path:
            check_output(self.path, *inputs)
            check_table_path(self.path)

    @property
    def is_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    def write(self, table: "pd.DataFrame | Iterable[pd.DataFrame]") -> None:
        """Write a table, whole or in blocks. Standard output gets CSV unless it is a terminal."""
        import pandas as pd

        from mmmf.io import write_table

        if self.is_terminal:
            _show([table] if isinstance(table, pd.DataFrame) else table)
        else:
            write_table(table, self.path, guard_formulas=not self.raw_text)


def check_output(path: Path, *inputs: Path | None) -> None:
    """Raise InputError if `path` cannot be written, or is the same file as one of `inputs`."""
    from mmmf.io import data_files
    from mmmf.io.atomic import is_ordinary_file, writable

    path = writable(path)
    if not is_ordinary_file(path):  # a pipe or a device, where nothing can be lost
        return
    for given in (one for one in inputs if isinstance(one, Path) and path.exists()):
        files = map(Path, data_files(given)) if given.is_dir() else [given]
        if any(file.exists() and path.samefile(file) for file in files):
            raise InputError(f"{path} is also an input, and would be lost: give -o another name.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def note(text: str) -> None:
    """Print a message on standard error, with its parameter names rewritten as flags."""
    print(*map(printable, with_flags(text).split("\n")), sep="\n", file=sys.stderr)


def print_json(facts: dict[str, Any]) -> None:
    print(json.dumps(facts, indent=2))


def _show(blocks: Iterable["pd.DataFrame"]) -> None:
    """Print the first rows in aligned columns: numbers to the right, and text to the left."""
    import pandas as pd
    from rich.cells import cell_len

    from mmmf.io.writing import plain

    kept = []
    for block in blocks:
        kept.append(plain(block.head(TERMINAL_ROWS + 1)))
        if sum(map(len, kept)) > TERMINAL_ROWS:
            break
    table = pd.concat(kept) if kept else pd.DataFrame()
    columns = []
    for name, column in table.head(TERMINAL_ROWS).items():
        cells = [printable(name), *map(printable, _spelled(column))]
        width = max(map(cell_len, cells))
        align = str.rjust if pd.api.types.is_numeric_dtype(column) else str.ljust
        columns.append([align(cell, width - cell_len(cell) + len(cell)) for cell in cells])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())
    if len(table) > TERMINAL_ROWS:
        note(f"These are the first {TERMINAL_ROWS:,} rows. For all of them, use -o FILE or a pipe.")


def _spelled(column: "pd.Series") -> "pd.Series":
    """Format a column for a terminal: long fractions get four decimals, and blanks no text."""
    if column.dtype.kind == "f" and not column.round(4).equals(column):
        column = column.map("{:.4f}".format, na_action="ignore")
    return column.astype(object).where(column.notna(), "")


@contextmanager
def checkpoint_beside(output: Path) -> Iterator[Path]:
    """Yield the checkpoint folder for `output`, and delete it if the block raises no error."""
    from mmmf.solvers.checkpoint import remove_checkpoint

    folder = Path(f"{output}.checkpoint")
    yield folder
    remove_checkpoint(folder)
