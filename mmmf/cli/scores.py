from typing import Annotated, Literal

import typer

from mmmf.cli.model_options import Threads
from mmmf.cli.output import Output, check_output, note
from mmmf.cli.reading_options import RatingsFile, ReadingOptions
from mmmf.cli.report import report_pages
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
    """Score each item fairly, whoever happened to rate it.

    With -o FILE.html, write a page with the best items, who moved most, and the raters.
    """
    from mmmf.estimators.scores import Scores
    from mmmf.io import read_titles

    page = output.path if output.path and output.path.suffix.lower() == ".html" else None
    if page:
        pages = report_pages()
        check_output(page, ratings, titles)
    elif of == "users" and titles:
        raise InputError("--titles names items, so it does not go with --of users.")
    else:
        output.check(ratings, titles)
    names = read_titles(titles, reading.encoding) if titles else None
    found = Scores.of(reading.ratings(ratings), interval, reverse, seed, threads)
    if page:
        pages.save_scores(found, page, f"The scores in {ratings.name}", names)
        note(f"Wrote the page to {page}.")
    else:
        output.write(found.users if of == "users" else with_titles(found.items, names))
