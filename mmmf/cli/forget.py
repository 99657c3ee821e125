from pathlib import Path
from typing import Annotated

import typer

import mmmf
from mmmf.cli.output import check_output, note
from mmmf.cli.reading_options import ModelFile
from mmmf.cli.saved_model import read_ids
from mmmf.errors import InputError


def forget(
    model: ModelFile,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="MODEL", help="Where to save; may be MODEL itself."),
    ],
    users: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The users to remove, an id on each line.")
    ] = None,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The items to remove, an id on each line.")
    ] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The ratings or events to remove: users and items."),
    ] = None,
    user: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of users in --pairs.")
    ] = None,
    item: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of items in --pairs.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Those files' encoding, such as cp1252.")
    ] = None,
) -> None:
    """Remove users, items or single ratings from a saved model.

    A user's or an item's ratings, events, factors and features go too. What is removed helped to
    shape the others' factors, and only a new fit removes that.
    """
    from mmmf.estimators.checks import unless_empty
    from mmmf.estimators.state import model_of
    from mmmf.io import read_pairs

    if (user or item) and not pairs:
        raise InputError(
            "--user and --item name the columns of --pairs. To forget users or items, list their"
            " ids in a file, and pass that to --users or --items."
        )
    check_output(output, users, items, pairs)
    estimator = mmmf.load(model)
    before = model_of(estimator)
    reading = {"user": user, "item": item, "encoding": encoding}
    estimator.forget(
        users=users and read_ids(users, encoding),
        items=items and read_ids(items, encoding),
        pairs=pairs and (unless_empty(read_pairs, pairs, **reading) or []),
    )
    estimator.save(output, recommender=before.recommender is not None)
    after = model_of(estimator)
    ratings = before.user_counts.sum() - after.user_counts.sum()
    events = len(before.events or ()) - len(after.events or ())
    singly = f"; ratings: {ratings:,}; events: {events:,}" if pairs else ""
    note(
        f"Saved {output}. Users forgotten: {len(before.users) - len(after.users):,};"
        f" items: {len(before.items) - len(after.items):,}{singly}. Their influence on the"
        " others' factors remains until the model is fitted again without them."
    )
