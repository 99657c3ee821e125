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
        typer.Option("--output", "-o", metavar="FOLDER", help="Where the three Parquet files go."),
    ],
    reading: ReadingOptions,
    by: Order = None,
    ratings: Training = None,
    threads: Threads = None,
) -> None:
    """Write vectors for a search index.

    A user's largest inner products with the items' vectors are their candidates, and so are the
    neighbours of the items that they liked.
    """
    from mmmf.io import write_table

    local_or_none(output)  # refuses an address
    if output.is_file():
        raise InputError(f"Cannot write into {output}: it is a file, not a folder.")
    estimator = load_model(model, threads, ratings, reading)
    tables = *estimator.vectors(by=by), estimator.neighbours(by=by).set_index("item")
    paths = [output / f"{name}.parquet" for name in ("users", "items", "neighbours")]
    output.mkdir(parents=True, exist_ok=True)
    for path in paths:
        check_output(path, model, ratings)
    for table, path in zip(tables, paths, strict=True):
        write_table(table.reset_index(), path)
    (n_users, width), n_items = tables[0].shape, len(tables[1])
    note(f"Wrote {n_users:,} users and {n_items:,} items to {output}, each as {width} numbers.")
