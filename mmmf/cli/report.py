from pathlib import Path
from types import ModuleType
from typing import Annotated

import typer

from mmmf.cli.model_options import ModelOptions
from mmmf.cli.output import check_output, note
from mmmf.cli.reading_options import ReadingOptions
from mmmf.cli.testing_options import RatingsOrModel, TestingOptions
from mmmf.errors import InputError


def report(
    ratings: RatingsOrModel,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="Where to write the page.")
    ],
    testing: TestingOptions,
    modelling: ModelOptions,
    reading: ReadingOptions,
    titles: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of item ids and their names.")
    ] = None,
) -> None:
    """Evaluate a model, and explain the result in one HTML page."""
    from mmmf.io import read_titles

    pages = report_pages()
    check_output(output, ratings, titles, testing.test, *modelling.files)
    names = titles and read_titles(titles, reading.encoding)
    result = testing.evaluation(ratings, modelling, reading)
    pages.save(result, output, heading=f"Predicting the ratings in {ratings.name}", titles=names)
    note(f"Wrote the report to {output}.")


def report_pages() -> ModuleType:
    """Import the module that writes pages, or say which extra it needs."""
    try:
        from mmmf.report import page
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from error
    return page
