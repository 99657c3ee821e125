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
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Those files' encoding, such as cp1252.")
    ] = None,
) -> None:
    """Remove users or items from a saved model.

    Their ratings, times, factors and features go too. Their ratings helped to shape the others'
    factors, and only a new fit removes that.
    """
    from mmmf.estimators.state import model_of

    check_output(output, users, items)
    estimator = mmmf.load(model)
    before = model_of(estimator)
    estimator.forget(
        users=users and read_ids(users, encoding), items=items and read_ids(items, encoding)
    )
    estimator.save(output, recommender=before.recommender is not None)
    after = model_of(estimator)
    note(
        f"Saved {output}. Users forgotten: {len(before.users) - len(after.users):,};"
        f" items: {len(before.items) - len(after.items):,}. Their influence on the others'"
        " factors remains until the model is fitted again without them."
    )
