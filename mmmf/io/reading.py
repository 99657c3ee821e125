"""From any source to `Ratings`: open it as a sheet, find its columns, read them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import counted
from mmmf.data.ids import Ids
from mmmf.data.ratings import Ratings
from mmmf.errors import InputError, NoRowsError, warn
from mmmf.io.formats import open_sheet
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import reporting_guesses
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.day_order import ORDERS
from mmmf.io.infer.doubts import doubt_ratings, guess_columns, guess_layout, refuse_one_person
from mmmf.io.infer.interpretation import Interpretation
from mmmf.io.infer.kinds import Kind
from mmmf.io.infer.layout import is_wide, long_columns
from mmmf.io.infer.levels import ordered_categories
from mmmf.io.infer.long import X_AND_Y, read_long
from mmmf.io.infer.rating_column import distinct_ratings, read_codes
from mmmf.io.infer.times import read_times
from mmmf.io.infer.weights import check_weights, read_weights
from mmmf.io.infer.wide import read_wide
from mmmf.io.keywords import Options
from mmmf.io.pairs import read_id_pairs, read_pairs
from mmmf.io.wide_table import Wide


@dataclass(frozen=True)
class Reading:
    """Ratings, how they were read and, if they came as a wide table, that table."""

    ratings: Ratings
    interpretation: Interpretation
    wide: Wide | None = None
    kinds: Sequence[tuple[Answers, Kind]] = ()  # of a wide table's columns


def read_ratings(
    source: Any,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    time: str | int | None = None,
    weight: Any = None,
    items: Any = None,
    users: Any = None,
    covariates: Any = None,
    nominal: Any = None,
    levels: Any = None,
    missing: Any = None,
    impute: Any = None,
    bins: int | None = None,
    encoding: str | None = None,
    time_format: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
) -> Ratings:
    """Read ratings from a file, a folder, a data frame, a sparse matrix or an array with NaN.

    A table may be long, with a row per rating, or wide, with a row per user and a column per
    item. Whatever is not given is inferred from the table. Where a pair is repeated, its latest
    rating counts.

    Parameters
    ----------
    source
        A path, a URL, "-" for standard input, an open file, a pandas or Polars frame, an Arrow
        table, a sparse matrix, a 2-D array, or a list of (user, item, rating) rows.
    user, item, rating, time
        The columns with these roles, by name or by position from 1.
    weight
        The column that says how many times each rating counts, or a number for each row.
    items
        The item columns of a wide table, as names or patterns such as "Q*".
    users
        The user columns of a wide table that has a row per item, as names or patterns.
    covariates
        The background columns of a wide table that help to predict, such as "age".
    nominal
        The background columns whose values have no order, such as a party coded 1 to 3.
    levels
        The scale from lowest to highest: numbers, words, or a range such as "0.5..5:0.5". A dict
        gives items different scales: {"Q1*": "1..5", "smokes": "No,Yes"}.
    missing
        The values that mean no rating, besides blanks. Their cells are not filled.
    impute
        The values that mean no rating, and whose cells are to be filled as blanks are.
    bins
        Round continuous scores to this many evenly spaced levels, or to those of `levels`.
    encoding
        The encoding of a text file that is not in UTF-8, UTF-16 or Windows-1252.
    time_format
        How dates are written, such as "%d/%m/%Y".
    sheet
        The name of the sheet to read from a workbook.
    header
        Whether the first row of a text file or a sheet names the columns.

    Returns
    -------
    Ratings
        The ratings, with their users, items and scale.

    Raises
    ------
    InputError
        If the table is damaged or ambiguous. The message names the keyword that settles it.

    Examples
    --------
    >>> import mmmf
    >>> mmmf.read_ratings([("ann", "tea", 5), ("ann", "jam", 2), ("bo", "tea", 4)], levels="1..5")
    <Ratings: 3 by 2 users of 2 items, on 5 levels>

    A wide table has a column for each item, and a blank where there is no rating:

    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [1, 2], "Q1": ["Good", "Bad"], "Q2": ["Fair", None]})
    >>> mmmf.read_ratings(table, items="Q*", levels="Bad,Fair,Good").level_counts.tolist()
    [1, 1, 1]
    """
    return read(**locals()).ratings


def read(source: Any, **keywords: Any) -> Reading:
    """Read ratings as `read_ratings` does, and return them with an account of the reading."""
    options = Options(**keywords)
    if isinstance(source, Ratings):
        ratings = _with_options(source, options)
        return Reading(ratings, Interpretation("ratings", "long", {}, _contents(ratings), [], []))

    reading = _read_sheet(open_sheet(source, options), options)
    if hasattr(source, "tocoo"):
        return replace(reading, ratings=_with_shape(reading.ratings, source.shape))
    return reading


def describe(source: Any, **keywords: Any) -> Reading:
    """Read a table in order to describe it, as `mmmf info` does.

    A table that cannot be read as ratings, since it has other kinds of column too, is read as
    `fill` reads it, with a warning.
    """
    options = Options(**keywords)
    sheet = open_sheet(source, options)
    notes, guesses = list(sheet.notes), list(sheet.guesses)
    try:
        return _read_sheet(sheet, options)
    except InputError as error:
        refusal = str(error).partition(" It was guessed")[0]
        sheet.notes, sheet.guesses = notes, guesses
        with suppress(InputError):
            reading = _read_sheet(sheet, replace(options, whole=True))
            advice = f"It can be filled whole, but not fitted as ratings. {refusal}"
            warn(advice)
            return reading
        raise


def _read_sheet(sheet: Sheet, options: Options) -> Reading:
    """Decide whether the sheet is long or wide, and read its ratings accordingly."""
    with reporting_guesses(sheet.source, sheet.guesses):
        if not len(sheet):
            raise NoRowsError(f"There are no ratings in {sheet.source}: it has no rows of data.")
        refuse_one_person(sheet, options)
        kinds: list[tuple[Answers, Kind]] = []
        has_many_columns = is_wide(sheet, options)
        sheet.guesses += guess_layout(sheet, options, has_many_columns)
        if has_many_columns:
            ratings, wide, columns, kinds = read_wide(sheet, options)
        elif options.background:
            raise InputError(
                f"{sheet.source} has a row for each rating, and `{options.background}=` is for a"
                " table with a row for each user. Put the users' columns in a table for"
                " `user_features=`."
            )
        else:
            roles = long_columns(sheet, options)
            sheet.guesses += guess_columns(sheet, options, roles)
            ratings, wide, columns = read_long(sheet, roles, options), None, sheet.named(roles)
            sheet.guesses += doubt_ratings(sheet, options, roles, ratings)
        if not (wide and options.whole and wide.covariates):
            _require_ratings(ratings, sheet.source)
    layout = "wide" if wide else "long"
    interpretation = Interpretation.of(sheet, layout, columns, _contents(ratings))
    return Reading(ratings, interpretation, wide, kinds)


def as_ratings(X: Any, y: Any = None, levels: Any = None, sample_weight: Any = None) -> Ratings:
    """Read ratings as scikit-learn passes them: all in X, or pairs in X and ratings in y.

    `sample_weight` has a number for each row of X or, without y, may name a column of it.
    """
    if isinstance(sample_weight, Number) or (y is not None and isinstance(sample_weight, str)):
        raise InputError("`sample_weight=` must hold a number for each row of X.")
    if y is None:
        return read(X, levels=levels, weight=sample_weight).ratings
    pairs = read_pairs(X)
    if not isinstance(y, pd.Series | pd.Categorical):
        y = np.asarray(y)
        y = y[:, 0] if y.shape[1:] == (1,) else y
    if y.shape != (len(pairs.users),):
        raise InputError(
            f"y must hold a rating for each of the {counted(len(pairs.users), 'pair')} in X,"
            f" but its shape is {y.shape}."
        )
    if not len(y):
        raise NoRowsError("There are no ratings in X and y: they have no rows.")
    given = {"user": pairs.users, "item": pairs.items, "rating": y, "time": pairs.times}
    columns = {
        role: pd.Series(cells, copy=False) for role, cells in given.items() if cells is not None
    }
    sheet = Sheet(source=X_AND_Y, names=list(columns), columns=list(columns.values()))
    roles = {role: column for column, role in enumerate(columns)}
    with reporting_guesses(sheet.source, sheet.guesses):
        ratings = read_long(sheet, roles, Options(levels=levels, weight=sample_weight))
        _require_ratings(ratings, sheet.source)
    return ratings


def read_columns(source: Any, **keywords: Any) -> pd.DataFrame:
    """Read a long table's `user`, `item`, `rating`, `time` and `weight`, without a scale.

    This is for reading the files of a folder apart: the ratings stay raw, as a categorical whose
    values and counts, gathered from all the files, go to `infer_scale`. Its `attrs` hold the
    `columns` taken, any `levels` that the ratings' own type declares, and the `day_order` that its
    dates show, if any.
    """
    options = Options(**keywords)
    sheet = open_sheet(source, options)
    with reporting_guesses(sheet.source, sheet.guesses):
        if len(sheet) and is_wide(sheet, options):
            raise InputError(
                f"{sheet.source} does not seem to have a row per rating, which a cluster needs. If"
                " it has, name its columns with `user=`, `item=` and `rating=`."
            )
        roles = long_columns(sheet, options)
        sheet.guesses += guess_columns(sheet, options, roles) if len(sheet) else []
        weights = read_weights(sheet, options)
        which, values = distinct_ratings(sheet, roles["rating"], options, weights)
        users, items, present = read_id_pairs(sheet, roles)
        ratings = pd.Categorical.from_codes(which[present], values)
        columns = {"user": users, "item": items, "rating": ratings}
        if "time" in roles:
            columns["time"] = read_times(sheet, roles["time"], options.time_format)[present]
        if weights is not None:
            columns["weight"] = weights[present]
    frame = pd.DataFrame(columns, copy=False)
    levels = ordered_categories(sheet, roles["rating"], options)
    frame.attrs = {
        "columns": sheet.named(roles),
        "levels": None if levels is None else list(levels),
        "day_order": next((g.what for g in sheet.guesses if g.what in ORDERS), None),
    }
    return frame


def _with_options(ratings: Ratings, options: Options) -> Ratings:
    """Apply the options for weights, scale and missing values to ratings already read."""
    if options.weight is not None:
        sheet = Sheet(source="the ratings", names=["rating"], columns=[pd.Series(ratings.codes)])
        weights = read_weights(sheet, options)
        assert weights is not None
        check_weights(sheet, options, weights, rated=True)
        ratings = replace(ratings, weights=weights)
        if not weights.all():
            ratings = ratings.take(weights > 0).compact()
            _require_ratings(ratings, sheet.source)
    if options.item_scales or options.non_answers or options.bins is not None:
        column = pd.Series(pd.Categorical.from_codes(ratings.codes, ratings.scale.labels))
        sheet = Sheet(source="the ratings", names=["rating"], columns=[column])
        may_differ = options.item_scales or ratings.scale.is_mixed
        by_item = (ratings.items, ratings.columns) if may_differ else None
        if options.levels is None and ratings.scale.in_words:
            options = replace(options, levels=ratings.scale)
        scale, codes = read_codes(sheet, 0, options, None, by_item)
        return replace(ratings, scale=scale, codes=codes.astype(np.uint8)).take(codes >= 0)
    return ratings.on_scale(options.scale) if options.scale else ratings


def _require_ratings(ratings: Ratings, source: str) -> None:
    """Raise NoRowsError if there are no ratings."""
    if not len(ratings):
        raise NoRowsError(
            f"There are no ratings in {source}: all are blank, missing or of weight 0."
        )


def _contents(ratings: Ratings) -> str:
    """Return a one-line description of the ratings: their counts and their scale."""
    if not len(ratings.items):  # a whole table of quantities and names
        return counted(len(ratings.users), "user")
    return (
        f"{counted(len(ratings), 'rating')}, {counted(len(ratings.users), 'user')},"
        f" {counted(len(ratings.items), 'item')}; levels {ratings.scale}"
    )


def _with_shape(ratings: Ratings, shape: tuple[int, int]) -> Ratings:
    """Give ratings the shape of their sparse matrix, so that ids and positions agree."""
    return replace(
        ratings,
        users=Ids(pd.RangeIndex(shape[0])),
        items=Ids(pd.RangeIndex(shape[1])),
        rows=ratings.users.index.to_numpy(np.int32)[ratings.rows],
        columns=ratings.items.index.to_numpy(np.int32)[ratings.columns],
    )
