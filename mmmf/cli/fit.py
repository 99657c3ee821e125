from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from mmmf.cli.model_options import ModelOptions
from mmmf.cli.on_cluster import Address, fit_on
from mmmf.cli.output import check_output, checkpoint_beside, note
from mmmf.cli.reading_options import RatingsFile, ReadingOptions


def fit(
    ratings: RatingsFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ],
    modelling: ModelOptions,
    reading: ReadingOptions,
    without_ratings: Annotated[
        bool,
        typer.Option(
            "--without-ratings",
            help="Leave the ratings out of the file. Recommending and updating then ask for them.",
        ),
    ] = False,
    without_recommender: Annotated[
        bool,
        typer.Option(
            "--without-recommender",
            help="Do not learn who picks what, which only recommendations use.",
        ),
    ] = False,
    cluster: Address = None,
) -> None:
    """Fit a model to the ratings and save it.

    The file holds the ratings too, so sharing it shares them, unless you pass --without-ratings.
    With --bayes or --cluster, a fit that was killed resumes when you run the command again.
    """
    check_output(output, ratings, *modelling.files)
    if cluster is not None:
        return fit_on(
            cluster, ratings, output, modelling, reading, recommender=not without_recommender
        )
    modelling.check()
    train = reading.ratings(ratings)
    modelling = modelling.on(train.scale)
    estimator, options = modelling.estimator(), modelling.fit_options(reading, train.scale)
    with checkpoint_beside(output) if modelling.is_bayesian else nullcontext() as checkpoint:
        estimator.fit(train, checkpoint=checkpoint, **options)
        estimator.save(output, ratings=not without_ratings, recommender=not without_recommender)
    note(f"Saved the model to {output}.")
