from typing import Annotated, Literal

import typer

from mmmf.cli.model_options import Threads
from mmmf.cli.output import Output
from mmmf.cli.reading_options import RatingsFile, ReadingOptions
from mmmf.cli.saved_model import Titles, with_titles
from mmmf.errors import InputError


def scores(
    ratings: RatingsFile,
    output: Output,
    reading: ReadingOptions,
    of: Annotated[
        Literal["items", "users"],
        typer.Option(help="Score the items, or describe the raters or respondents."),
    ] = "items",
    interval: Annotated[
        float, typer.Option(metavar="CHANCE", help="The chance that an interval holds the truth.")
    ] = 0.9,
    reverse: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help='The questions to turn round, as in "Q2,Q5", or "none". Default: those that'
            " clearly run against the others.",
        ),
    ] = None,
    titles: Titles = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds the sampler.")] = 0,
    threads: Threads = None,
) -> None:
    """Score each item fairly, whoever happened to rate it."""
    from mmmf.estimators.scores import Scores
    from mmmf.io import read_titles

    if of == "users" and titles:
        raise InputError("--titles names items, so it does not go with --of users.")
    output.check(ratings, titles)
    names = read_titles(titles, reading.encoding) if titles else None
    found = Scores.of(reading.ratings(ratings), interval, reverse, seed, threads)
    output.write(found.users if of == "users" else with_titles(found.items, names))
