from pathlib import Path
from typing import Annotated

import typer

from mmmf.cli.modelling import Modelling
from mmmf.cli.output import check_output, note
from mmmf.cli.reading import RatingsFile, Reading


def fit(
    ratings: RatingsFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ],
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Fit a model to the ratings and save it."""
    check_output(output, ratings)
    model = modelling.estimator().fit(reading.ratings(ratings))
    model.save(output)
    note(f"Saved {output}")
