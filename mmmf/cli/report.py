from pathlib import Path
from types import ModuleType
from typing import Annotated

import typer

from mmmf.cli.flags import with_flags
from mmmf.cli.model_options import ModelOptions
from mmmf.cli.output import check_output, note
from mmmf.cli.questionnaire import WholeTable, whole_table
from mmmf.cli.reading_options import ReadingOptions
from mmmf.cli.testing_options import RatingsOrModel, TestingOptions
from mmmf.errors import InputError
from mmmf.model.signature import is_model_file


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
    """Evaluate a model, and explain the result in one HTML page.

    A questionnaire's page is about its gaps: where they are, how much information they cost, and
    any reason to doubt the imputations.
    """
    from mmmf.io import read_titles

    pages = report_pages()
    check_output(output, ratings, titles, testing.test, *modelling.files)
    names = titles and read_titles(titles, reading.encoding)
    heading = f"Predicting the ratings in {ratings.name}"
    if titles or not testing.suits_a_questionnaire or is_model_file(ratings):
        result = testing.evaluation(ratings, modelling, reading)
        pages.save(result, output, heading=heading, titles=names)
    else:
        modelling.check()
        table = whole_table(ratings, reading, modelling)
        if table.is_survey:
            _of_questionnaire(table, testing, reading, output, ratings.name)
        else:
            result = testing.of_ratings(table.reading.ratings, modelling, reading)
            pages.save(result, output, heading=heading)
    note(f"Wrote the report to {output}.")


def _of_questionnaire(
    table: WholeTable, testing: TestingOptions, reading: ReadingOptions, output: Path, name: str
) -> None:
    """Test the model that `fill` would fit to this table, and write the page about its gaps."""
    from mmmf.report.missing_data import MissingData
    from mmmf.report.page import save_questionnaire

    assert table.wide is not None
    result = testing.of_ratings(table.ratings, table.modelling, reading)
    weak = (guess for guess in table.reading.interpretation.guesses if guess.is_weak)
    warned = [with_flags(f"It was guessed that {guess}") for guess in weak]
    data = MissingData.of_table(result.model, table.wide)
    save_questionnaire(result, data, output, f"The gaps in {name}", warned)


def report_pages() -> ModuleType:
    """Import the module that writes pages, or say which extra it needs."""
    try:
        from mmmf.report import page
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from error
    return page
