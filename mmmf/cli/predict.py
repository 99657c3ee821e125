from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import mmmf
from mmmf.cli.cluster import Address, predict_on
from mmmf.cli.modelling import Threads
from mmmf.cli.output import Output, note
from mmmf.cli.reading import ModelFile, Reading

Rule = Annotated[
    Literal["median", "mode"],
    typer.Option(help="Predict the level with the least absolute error, or the likeliest one."),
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
    reading: Reading,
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
    from mmmf.ratings import open_pairs

    output.check(model, pairs)
    estimator = mmmf.load(model).set_params(n_jobs=threads)
    options: dict[str, Any] = {"rule": rule, "probabilities": probabilities, "interval": interval}
    if cluster is not None:
        return output.write(predict_on(cluster, estimator, pairs, reading, options))
    asked, account = open_pairs(pairs, **reading.keywords)
    note(account.summary())
    table = estimator.predict_frame(asked, **options)
    if n_unknown := int((~table["known"]).sum()):
        note(f"{n_unknown:,} of the {len(table):,} pairs have a user or an item that is new.")
    output.write(table)
