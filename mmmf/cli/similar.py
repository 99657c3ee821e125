from typing import Annotated

import typer

import mmmf
from mmmf.cli.output import Output
from mmmf.cli.reading_options import Encoding, ModelFile
from mmmf.cli.saved_model import Length, Titles, with_titles
from mmmf.errors import InputError


def similar(
    model: ModelFile,
    item: Annotated[
        str, typer.Argument(metavar="ITEM", help="An item's id or, with --titles, its title.")
    ],
    output: Output,
    n: Length = 10,
    titles: Titles = None,
    users: Annotated[
        bool, typer.Option("--users", help="The id is a user's: list the most similar users.")
    ] = False,
    encoding: Encoding = None,
) -> None:
    """List the items that the same people like and dislike."""
    from mmmf.estimators.state import model_of
    from mmmf.io.titles import Catalogue, read_titles

    if users and titles:
        raise InputError("--titles names items, so it does not go with --users.")
    output.check(model, titles)
    estimator = mmmf.load(model)
    if users:
        return output.write(estimator.similar_users(item, n))
    names, items = read_titles(titles, encoding) if titles else None, model_of(estimator).items
    if names is not None and items.locate([item])[0] < 0:
        if (position := Catalogue(names, items).find(item)) < 0:
            near = names[names.str.contains(item, case=False, regex=False)]
            hints = [f"{title} is {one}" for one, title in near.head(10).items()]
            raise InputError(
                f"{item} is not the id or the title of exactly one of the model's items."
                + f" Among the titles, {'; '.join(hints)}." * bool(hints)
            )
        item = items.index[position]
    output.write(with_titles(estimator.similar_items(item, n), names))
