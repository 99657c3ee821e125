from pathlib import Path
from typing import Annotated

import typer

import mmmf
from mmmf.cli.output import check_output, note
from mmmf.cli.reading_options import ModelFile
from mmmf.cli.saved_model import read_ids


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

    check_output(output, users, items, pairs)
    estimator = mmmf.load(model)
    before = model_of(estimator)
    estimator.forget(
        users=users and read_ids(users, encoding),
        items=items and read_ids(items, encoding),
        pairs=pairs and (unless_empty(read_pairs, pairs, encoding=encoding) or []),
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
