from pathlib import Path
from typing import Annotated

import typer

from mmmf.cli.model_options import Threads
from mmmf.cli.output import check_output, note
from mmmf.cli.reading_options import ModelFile, RatingsFile, ReadingOptions
from mmmf.cli.saved_model import Training, load_model


def update(
    model: ModelFile,
    ratings: RatingsFile,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="MODEL", help="Where to save; may be MODEL itself."),
    ],
    reading: ReadingOptions,
    training: Training = None,
    threads: Threads = None,
) -> None:
    """Add new ratings, users and items to a saved model.

    The old ratings still count, and a new rating of a pair replaces the old one.
    """
    from mmmf.io import read

    check_output(output, ratings, training)
    estimator = load_model(model, threads, training, reading)
    before, recommends = (
        estimator._model.training("update"),
        estimator._model.recommender is not None,
    )
    added = read(ratings, **{"levels": before.scale, **reading.keywords})
    note(added.interpretation.summary())
    after = estimator.update(added.ratings)._model.training("update")
    # A model that left its ratings out, or has not learned who picks what, stays that way.
    estimator.save(output, ratings=training is None, recommender=recommends)
    new = len(after) - len(before)
    users, items = (now - then for now, then in zip(after.shape, before.shape, strict=True))
    note(
        f"Saved {output}. Ratings: {new:,} added, {len(added.ratings) - new:,} replaced; "
        f"new users: {users:,}; new items: {items:,}"
    )
    if training:
        note(f"It carries no ratings: from now on, --ratings must hold those of {ratings} too.")
