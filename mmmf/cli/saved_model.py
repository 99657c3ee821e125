"""Options and helpers shared by the commands that use a saved model."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import mmmf
from mmmf.cli.reading_options import ReadingOptions

if TYPE_CHECKING:
    import pandas as pd

    from mmmf.estimators.factorization import Factorization

_QUOTED = re.compile(r'"([^"]|"")*"')

Length = Annotated[int, typer.Option("-n", min=1, metavar="N", help="The length of a list.")]
Order = Annotated[
    Literal["next", "picks", "rating"] | None,
    typer.Option(
        help="Weigh how likely the user is to pick an item, now or at any time; or rank by"
        " rating alone. Default: next where the ratings have times, else picks."
    ),
]
Titles = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of item ids and their titles.")
]
Training = Annotated[
    Path | None,
    typer.Option(
        "--ratings", metavar="FILE", help="The training ratings, if the model does not carry them."
    ),
]


def load_model(
    path: Path,
    threads: int | None,
    training: Path | None,
    reading: ReadingOptions,
    users: list[str] | None = None,
) -> "Factorization":
    """Load a model, and give it the ratings in the file `training` if there is one.

    If `users` is given, that file needs to hold only those users' ratings.
    """
    from mmmf.estimators.loading import give_ratings

    estimator = mmmf.load(path).set_params(n_jobs=threads)
    return give_ratings(estimator, reading.ratings(training), users) if training else estimator


def read_ids(path: Path, encoding: str | None) -> list[str]:
    """Read a file with one id on each line, removing any quotes that a spreadsheet added."""
    from mmmf.io.formats.files import open_file

    lines = open_file(path).utf8(encoding)[0].decode().splitlines()
    cells = filter(None, map(str.strip, lines))
    return [one[1:-1].replace('""', '"') if _QUOTED.fullmatch(one) else one for one in cells]


def with_titles(table: "pd.DataFrame", titles: "pd.Series | None") -> "pd.DataFrame":
    """Add columns with the titles of the table's items and reasons. An unknown title is blank."""
    from mmmf.data import Ids

    if titles is None:
        return table
    ids = Ids(titles.index)
    table = table.assign(
        title=titles.array.take(ids.locate(table["item"]), allow_fill=True, fill_value="")
    )
    if "because" in table:
        reasons = table["because"].dropna()
        named = titles.array.take(ids.locate(reasons.to_numpy()), allow_fill=True, fill_value="")
        table["because_title"] = ""
        table.loc[reasons.index, "because_title"] = named
    return table
