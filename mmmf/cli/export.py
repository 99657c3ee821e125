from pathlib import Path
from typing import Annotated

import typer

from mmmf.cli.model_options import Threads
from mmmf.cli.output import check_output, local_or_none, note
from mmmf.cli.reading_options import ModelFile, ReadingOptions
from mmmf.cli.saved_model import Order, Training, load_model
from mmmf.errors import InputError


def export(
    model: ModelFile,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FOLDER", help="Where users.parquet and items.parquet go."
        ),
    ],
    reading: ReadingOptions,
    by: Order = None,
    ratings: Training = None,
    threads: Threads = None,
) -> None:
    """Write vectors for a search index.

    A user's largest inner products with the items' vectors are their candidates.
    """
    from mmmf.io import write_table

    local_or_none(output)  # refuses an address
    if output.is_file():
        raise InputError(f"Cannot write into {output}: it is a file, not a folder.")
    tables = load_model(model, threads, ratings, reading).vectors(by=by)
    paths = output / "users.parquet", output / "items.parquet"
    output.mkdir(parents=True, exist_ok=True)
    for path in paths:
        check_output(path, model, ratings)
    for table, path in zip(tables, paths, strict=True):
        write_table(table.reset_index(), path)
    (n_users, width), n_items = tables[0].shape, len(tables[1])
    note(f"Wrote {n_users:,} users and {n_items:,} items to {output}, each as {width} numbers.")
