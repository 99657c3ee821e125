"""The options for reading a table, shared by every command, and the reading itself."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmmf.cli.help import COLUMNS, FILE, SCALE, option
from mmmf.cli.output import note
from mmmf.errors import InputError
from mmmf.model.signature import is_model_file

if TYPE_CHECKING:
    import mmmf.io
    from mmmf.data import Ratings, Scale

# The options that name a column or sheet of one table, and those that a table of pairs takes.
_OF_ONE_TABLE = {"user", "item", "time", "sheet"}
_OF_PAIRS = {*_OF_ONE_TABLE, "time_format", "header", "encoding"}

RatingsFile = Annotated[
    Path, typer.Argument(metavar="RATINGS", help="A table of ratings, or - for standard input.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved by `mmmf fit`.")]


Encoding = Annotated[str | None, option(FILE, "The text encoding, such as cp1251.", metavar="NAME")]
_column = partial(option, COLUMNS, metavar="COLUMN")
_columns = partial(option, COLUMNS, metavar="PATTERNS")


@dataclass(frozen=True)
class ReadingOptions:
    """How to understand a table. Each flag is a keyword of `read_ratings`."""

    user: Annotated[str | None, _column("The column of users.")] = None
    item: Annotated[str | None, _column("The column of items.")] = None
    rating: Annotated[str | None, _column("The column of ratings.")] = None
    time: Annotated[str | None, _column("The column of dates or timestamps.")] = None
    weight: Annotated[
        str | None, _column("The column of weights: how many times each rating counts.")
    ] = None
    items: Annotated[
        str | None, _columns('The item columns of a wide table: names or patterns, as in "Q*,age".')
    ] = None
    user_columns: Annotated[
        str | None, _columns("The user columns of a wide table with a row per item.", "--users")
    ] = None
    covariates: Annotated[
        str | None, _columns('Background columns that help to predict, as in "age,region".')
    ] = None
    nominal: Annotated[
        list[str] | None, _columns('Columns whose values have no order, as in "party,region".')
    ] = None
    levels: Annotated[
        str | None,
        option(
            SCALE,
            'The scale from low to high, as in "1..5", "0.5..5:0.5" or "Bad,Fair,Good".',
            metavar="LIST",
        ),
    ] = None
    item_levels: Annotated[
        list[str] | None,
        option(
            SCALE,
            'The scale of some items, as in "Q1*=1..5". May be repeated.',
            metavar="PATTERNS=LIST",
        ),
    ] = None
    missing: Annotated[
        str | None,
        option(SCALE, 'Values that mean no rating, as in "99,Not applicable".', metavar="LIST"),
    ] = None
    impute: Annotated[
        str | None,
        option(SCALE, 'Non-answers to fill as blanks are, as in "Refused,-9".', metavar="LIST"),
    ] = None
    bins: Annotated[
        int | None, option(SCALE, "Round continuous scores to N levels.", metavar="N")
    ] = None
    time_format: Annotated[
        str | None, option(FILE, 'How dates are written, as in "%d/%m/%Y".', metavar="FORMAT")
    ] = None
    sheet: Annotated[str | None, option(FILE, "The sheet of a workbook.", metavar="NAME")] = None
    header: Annotated[
        bool | None,
        option(FILE, "Whether the first row names the columns."),
    ] = None
    encoding: Encoding = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The options that were given, as keywords of `read_ratings`."""
        given = asdict(self)
        given["users"] = given.pop("user_columns")
        given["nominal"] = ",".join(self.nominal) if self.nominal else None
        if declarations := given.pop("item_levels"):
            given["levels"] = dict(map(_item_levels, declarations))
            if self.levels is not None:
                given["levels"].setdefault("*", self.levels)
        return {name: value for name, value in given.items() if value is not None}

    def table(self, path: Path, **keywords: Any) -> "mmmf.io.Reading":
        """Read a table of ratings, and say in one line how it was understood."""
        from mmmf.io import read

        if is_model_file(path):
            raise InputError(f"{path} is a saved model, and a table of ratings is needed here.")
        table = read(path, **self.keywords, **keywords)
        note(table.interpretation.summary())
        return table

    def ratings(self, path: Path) -> "Ratings":
        return self.table(path).ratings

    def events(self, path: Path) -> "mmmf.io.Pairs":
        """Read a table of events. If the ratings' column names do not fit it, infer its own."""
        from mmmf.data.cells import counted
        from mmmf.io import open_pairs

        given = {key: value for key, value in self.keywords.items() if key in _OF_PAIRS}
        try:
            events, how = open_pairs(path, **given)
        except InputError:
            if not given.keys() & _OF_ONE_TABLE:
                raise
            events, how = open_pairs(path, **{k: given[k] for k in given.keys() - _OF_ONE_TABLE})
        note(replace(how, contents=counted(len(events.users), "event")).summary())
        return events

    def test_ratings(self, path: Path, scale: "Scale") -> "Ratings":
        """Read further ratings on the training `scale`. They need not use all of its levels."""
        from mmmf.evaluation.scoring import read_test

        table = read_test(path, scale, **self.keywords)
        note(table.interpretation.summary())
        return table.ratings


def _item_levels(declaration: str) -> tuple[str, str]:
    """Split one --item-levels value into its item patterns and its scale."""
    patterns, _, levels = map(str.strip, declaration.partition("="))
    if not (patterns and levels):
        raise InputError(
            f'--item-levels takes items and their scale, as in "Q1*=1..5", not {declaration!r}.'
        )
    return patterns, levels
