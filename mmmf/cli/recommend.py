from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmmf.cli.model_options import Threads
from mmmf.cli.on_cluster import Address, recommend_on
from mmmf.cli.output import Output, note
from mmmf.cli.reading_options import ModelFile, ReadingOptions
from mmmf.cli.saved_model import Length, Order, Titles, Training, load_model, read_ids, with_titles
from mmmf.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mmmf.estimators.factorization import Factorization


def recommend(
    model: ModelFile,
    output: Output,
    reading: ReadingOptions,
    users: Annotated[
        list[str] | None, typer.Option("--for", metavar="ID...", help="The users to recommend to.")
    ] = None,
    # An option cannot take a run of values, so those after the first arrive as arguments.
    more_users: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="ID")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Recommend to every user.")] = False,
    new_user: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="One new person's ratings, by item or by title and year."
        ),
    ] = None,
    user_features: Annotated[
        Path | None, typer.Option(metavar="FILE", help="That person's row of the table of users.")
    ] = None,
    events: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="That person's watches, purchases or saves. With --for or --all, this gives the"
            " training events back to a model that was saved without its ratings.",
        ),
    ] = None,
    n: Length = 10,
    by: Order = None,
    high: Annotated[
        str | None,
        typer.Option(metavar="LEVEL", help="The lowest high rating. Default: 4, on 1 to 5."),
    ] = None,
    candidates: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Choose only these: an id a line, or a table of users and items."
        ),
    ] = None,
    exclude: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Never choose these: an id a line, or a table of users and items."
        ),
    ] = None,
    include_rated: Annotated[
        bool, typer.Option("--include-rated", help="Let a user's rated items be chosen too.")
    ] = False,
    novelty: Annotated[
        float, typer.Option(metavar="X", help="From 0 to 1: how far to favour less popular items.")
    ] = 0,
    titles: Titles = None,
    ratings: Training = None,
    threads: Threads = None,
    cluster: Address = None,
) -> None:
    """List the best unrated items for known users, or a new one."""
    from mmmf.estimators.loading import give_events
    from mmmf.io import read_titles

    is_new = bool(new_user or (events and not users and not everyone))
    if bool(users) + everyone + is_new != 1 or (more_users and not users):
        raise InputError("Say who the lists are for, with one of --for, --all and --new-user.")
    if cluster is not None and not everyone:
        raise InputError("--cluster goes with --all. A few lists are quicker on one machine.")
    if user_features and not is_new:
        raise InputError("--user-features goes with --new-user. `mmmf update` takes a whole table.")
    output.check(model, new_user, user_features, events, candidates, exclude, titles, ratings)
    users = None if everyone else [*(users or []), *(more_users or [])]
    estimator = load_model(model, threads, ratings if cluster is None else None, reading, users)
    names = read_titles(titles, reading.encoding) if titles else None
    if is_new:
        estimator, users = _with_newcomer(
            estimator, new_user, events, user_features, names, reading
        )
    elif ratings or events:
        estimator = give_events(estimator, events and reading.events(events))
    options: dict[str, Any] = {"n": n, "by": by, "high": high, "include_rated": include_rated}
    options["novelty"] = novelty
    for name, path in ("candidates", candidates), ("exclude", exclude):
        options[name] = path and _read_filter(path, estimator, reading.encoding)
    if cluster is None:
        tables = estimator._recommendations(users, **options)
    else:
        tables = recommend_on(cluster, estimator, ratings, reading, options)
    output.write(with_titles(table, names) for table in tables)


def _with_newcomer(
    estimator: "Factorization",
    path: Path | None,
    events: Path | None,
    features: Path | None,
    titles: "pd.Series | None",
    reading: ReadingOptions,
) -> tuple["Factorization", list[str]]:
    """Fold in one new person from their files. Return the estimator, and their id in a list."""
    from dataclasses import replace

    from mmmf.data import Ids
    from mmmf.estimators.state import model_of
    from mmmf.io import read_person
    from mmmf.io.features import read_one_row
    from mmmf.io.person import read_persons_events

    model = model_of(estimator)
    name = "new"
    while model.users.locate([name])[0] >= 0:
        name += "_"
    row = None if features is None else read_one_row(features, name, reading.encoding)
    ratings, picked = None, None
    if path:
        person = read_person(path, model.items, model.scale, titles, **reading.keywords)
        note(person.summary())
        ratings = replace(person.ratings, users=Ids([name]))
    if events:
        picked = read_persons_events(events, name, model.items, titles, **reading.keywords)
    return estimator.fold_in(ratings, user_features=row, events=picked), [name]


def _read_filter(path: Path, estimator: "Factorization", encoding: str | None) -> Any:
    """Read --candidates or --exclude: the items in a one-column file, or a table's pairs.

    A line that is an item's id is one cell, whatever commas or spaces it holds.
    """
    from mmmf.estimators.state import state_of
    from mmmf.io import read_pairs
    from mmmf.io.formats import open_sheet
    from mmmf.io.keywords import Options

    with suppress(InputError):  # not text
        lines = read_ids(path, encoding)
        if not lines or (state_of(estimator).base.items.locate(lines[:1000]) >= 0).any():
            return lines
    sheet = open_sheet(path, Options(encoding=encoding))
    return sheet.whole(0) if len(sheet.columns) == 1 else read_pairs(path, encoding=encoding)
