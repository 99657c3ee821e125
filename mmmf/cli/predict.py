from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import mmmf
from mmmf.cli.model_options import Threads
from mmmf.cli.on_cluster import Address, predict_on
from mmmf.cli.output import Output, note
from mmmf.cli.reading_options import ModelFile, ReadingOptions

if TYPE_CHECKING:
    import pandas as pd

Rule = Annotated[
    Literal["median", "mode", "mean"],
    typer.Option(help="The level with the least absolute error, the likeliest, or the mean."),
]


def predict(
    model: ModelFile,
    pairs: Annotated[
        Path,
        typer.Argument(
            metavar="PAIRS", help="A table of users and items, or - for standard input."
        ),
    ],
    output: Output,
    reading: ReadingOptions,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column with each level's probability.")
    ] = False,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Add the range of levels that holds this probability, such as 0.9.",
        ),
    ] = None,
    rule: Rule = "median",
    threads: Threads = None,
    cluster: Address = None,
) -> None:
    """Predict the rating of each pair of a user and an item.

    Writes user, item, rating (a level), expected (the mean) and known (false if the user or the
    item is new), in the order of PAIRS.
    """
    from mmmf.io import open_pairs

    output.check(model, pairs)
    estimator = mmmf.load(model).set_params(n_jobs=threads)
    options: dict[str, Any] = {"rule": rule, "probabilities": probabilities, "interval": interval}
    if cluster is not None:
        return output.write(_noting_new(predict_on(cluster, estimator, pairs, reading, options)))
    asked, interpretation = open_pairs(pairs, **reading.keywords)
    note(interpretation.summary())
    output.write(list(_noting_new([estimator.predict_frame(asked, **options)])))


def _noting_new(tables: Iterable["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
    """Yield the tables unchanged, then say how many of their pairs had a new user or item."""
    n_pairs = n_new = 0
    for table in tables:
        n_pairs, n_new = n_pairs + len(table), n_new + int((~table["known"]).sum())
        yield table
    if n_new:
        note(f"{n_new:,} of the {n_pairs:,} pairs have a user or an item that is new.")
