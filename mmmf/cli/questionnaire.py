"""Reading a table whole, and telling whether it is a questionnaire, for `fill` and `report`."""

from dataclasses import replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mmmf.cli.flags import flag
from mmmf.cli.model_options import ModelOptions
from mmmf.cli.reading_options import ReadingOptions
from mmmf.errors import InputError

if TYPE_CHECKING:
    from mmmf.data.ratings import Ratings
    from mmmf.io import Reading, Wide

SPARSE = 1 / 3  # of the cells: below this, people have most likely chosen what to rate
_FOR_RATINGS = {"user_features", "item_features", "random_sample"}


class WholeTable(NamedTuple):
    """A table as it was read, and what `fill` fits to it."""

    reading: "Reading"
    wide: "Wide | None"  # with its ordered background columns among the items
    ratings: "Ratings"
    modelling: ModelOptions
    is_survey: bool


def whole_table(
    path: Path,
    reading: ReadingOptions,
    modelling: ModelOptions,
    by: str | None = None,
    shifts: dict[str, float] | None = None,
) -> WholeTable:
    """Read every column that can be imputed, and choose the model that suits them.

    With `by` or `shifts`, raise InputError unless the table can be filled as a questionnaire.
    """
    from mmmf.estimators.imputing import check_table

    table = reading.table(path, whole=not modelling._not_bayesian(), by=by)
    wide = table.wide and table.wide.with_ordered_covariates()
    given = table.ratings if wide is None or wide is table.wide else wide.ratings()[0]
    if not _is_survey(wide, given, modelling, is_asked=bool(by or shifts)):
        return WholeTable(table, wide, given, modelling, is_survey=False)
    assert wide is not None
    check_table(wide, shifts)
    given = replace(given, covariates=wide.features)
    return WholeTable(table, wide, given, replace(modelling, thresholds="item"), is_survey=True)


def _is_survey(
    wide: "Wide | None", given: "Ratings", modelling: ModelOptions, is_asked: bool
) -> bool:
    """Return whether to fill the table as `OrdinalImputer` does.

    `is_asked` says that the user passed --by or --delta, which need that model. Then raise
    InputError if the table or the other options rule it out.
    """
    from mmmf.data.columns import MOST_COLUMNS

    others = modelling._not_bayesian() | (modelling.given.keys() & _FOR_RATINGS)
    if wide is None or wide.is_transposed:
        obstacle = "need a table with a row for each person and a column for each question"
    elif others or modelling.thresholds not in (None, "auto", "item"):
        option = flag(min(others or {"thresholds"}))
        obstacle = f"need the model for questionnaires, and {option} asks for another"
    elif wide.weights is not None:
        obstacle = "cannot be used with weights. Apply those in your analysis"
    else:
        is_dense = len(given) >= SPARSE * prod(given.shape)
        is_by_item = given.scale.is_mixed or modelling.thresholds == "item"
        return is_asked or (len(given.items) <= MOST_COLUMNS and (is_dense or is_by_item))
    if is_asked:
        raise InputError(f"--by and --delta {obstacle}.")
    return False
