from typing import Annotated

import typer

import mmmf
from mmmf.cli.output import Output
from mmmf.cli.reading import ModelFile
from mmmf.cli.serving import Length, Titles, with_titles
from mmmf.errors import InputError


def similar(
    model: ModelFile,
    item: Annotated[str, typer.Argument(metavar="ITEM", help="An item's id.")],
    output: Output,
    n: Length = 10,
    titles: Titles = None,
    users: Annotated[
        bool, typer.Option("--users", help="The id is a user's: list the most similar users.")
    ] = False,
) -> None:
    """List the items that the same people like and dislike."""
    from mmmf.ratings import read_titles

    if users and titles:
        raise InputError("--titles names items, so it does not go with --users.")
    output.check(model, titles)
    estimator = mmmf.load(model)
    table = estimator.similar_users(item, n) if users else estimator.similar_items(item, n)
    output.write(with_titles(table, read_titles(titles) if titles else None))
