from pathlib import Path
from typing import Annotated

import typer

from mmmf.cli.model_options import Threads
from mmmf.cli.output import check_output, note
from mmmf.cli.reading_options import ModelFile, ReadingOptions
from mmmf.cli.saved_model import Training, load_model


def update(
    model: ModelFile,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="MODEL", help="Where to save; may be MODEL itself."),
    ],
    reading: ReadingOptions,
    ratings: Annotated[
        Path | None,
        typer.Argument(metavar="RATINGS", help="A file of new ratings, or - for standard input."),
    ] = None,
    user_features: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More rows of the fit's table of users.")
    ] = None,
    item_features: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More rows of the fit's table of items.")
    ] = None,
    events: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="More watches, purchases or saves, as for fit."),
    ] = None,
    training: Training = None,
    threads: Threads = None,
) -> None:
    """Add new ratings, events, users and items to a saved model.

    The old ratings still count, and a new rating of a pair replaces the old one. A user or an
    item with features needs no ratings.
    """
    from mmmf.estimators.checks import unless_empty
    from mmmf.estimators.loading import give_events
    from mmmf.estimators.state import model_of
    from mmmf.io import read, read_features

    check_output(output, ratings, training, user_features, item_features, events)
    estimator = load_model(model, threads, training, reading)
    if training and not events:
        give_events(estimator, None)  # which warns if the model needs them
    before, added = model_of(estimator), None
    if ratings is not None:
        before.training("update")
        if table := unless_empty(read, ratings, **{"levels": before.scale, **reading.keywords}):
            note(table.interpretation.summary())
            added = table.ratings
    users, items = (
        unless_empty(read_features, path, role, encoding=reading.encoding)
        for role, path in (("user", user_features), ("item", item_features))
    )
    more = unless_empty(reading.events, events)
    was_given = any([ratings, user_features, item_features, events])
    if not was_given or any(table is not None for table in (added, users, items, more)):
        estimator.update(added, user_features=users, item_features=items, events=more)
    after = model_of(estimator)
    # A model that left its ratings out, or has not learned who picks what, stays that way.
    estimator.save(output, ratings=training is None, recommender=before.recommender is not None)
    new = int(after.user_counts.sum() - before.user_counts.sum())
    note(
        f"Saved {output}. Ratings: {new:,} added, {len(added or ()) - new:,} replaced; "
        f"new users: {len(after.users) - len(before.users):,}; "
        f"new items: {len(after.items) - len(before.items):,}"
        + (
            f"; new events: {len(after.events or ()) - len(before.events or ()):,}"
            if events
            else ""
        )
    )
    if events and before.events is not None and not before.events and before.left_out is not None:
        note(
            "Warning: the model does not carry its earlier events, so it has kept only those in"
            f" {events}. Unless that file has the earlier ones too, update again with them all."
        )
    if training and ratings:
        note(f"It carries no ratings: from now on, --ratings must hold those of {ratings} too.")
