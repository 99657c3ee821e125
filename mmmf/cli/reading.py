"""The reading options, the same in every command, and the files that commands read."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from mmmf.ratings import Ratings

RatingsFile = Annotated[
    Path, typer.Argument(metavar="RATINGS", help="A table of ratings, or - for standard input.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved by `mmmf fit`.")]


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Reading")


@dataclass(frozen=True)
class Reading:
    """How to understand a table. Each field is the keyword of `read_ratings` with that name."""

    user: Annotated[str | None, _option("COLUMN", "The column of users.")] = None
    item: Annotated[str | None, _option("COLUMN", "The column of items.")] = None
    rating: Annotated[str | None, _option("COLUMN", "The column of ratings.")] = None
    time: Annotated[str | None, _option("COLUMN", "The column of dates or timestamps.")] = None
    items: Annotated[
        str | None,
        _option("PATTERNS", 'The item columns of a wide table: names or patterns, as in "Q*,age".'),
    ] = None
    levels: Annotated[
        str | None,
        _option("LIST", 'The scale from low to high, as in "1,2,3" or "Bad,Fair,Good".'),
    ] = None
    missing: Annotated[
        str | None, _option("LIST", 'Values that mean no rating, as in "99,Not applicable".')
    ] = None
    encoding: Annotated[
        str | None, _option("NAME", "The text encoding, if it is guessed wrongly.")
    ] = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The options that were given."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def ratings(self, path: Path) -> "Ratings":
        """Read a table of ratings, and say in one line how it was understood."""
        from mmmf.ratings import read_ratings

        return read_ratings(path, **self.keywords)
