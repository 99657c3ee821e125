"""Read wide tables, which have a row for each user and a column for each item."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import quote, word
from mmmf.data.coding import recode
from mmmf.data.ids import Ids
from mmmf.data.ratings import Ratings
from mmmf.data.scale import Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet, check_width
from mmmf.io.infer.background import doubt_unusual_questions
from mmmf.io.infer.catalogue import read_catalogue
from mmmf.io.infer.covariates import Covariate
from mmmf.io.infer.item_scales import read_answers
from mmmf.io.infer.layout import find_column, named_columns
from mmmf.io.infer.levels import BLANK
from mmmf.io.infer.long import note_skipped, read_ids, warn_of_repeats
from mmmf.io.infer.questions import (
    columns_matching,
    guess_user_column,
    item_ids,
    user_column,
)
from mmmf.io.infer.sorting import Kinds, sort_columns
from mmmf.io.infer.times import read_times
from mmmf.io.infer.weights import check_weights, read_weights
from mmmf.io.keywords import Options
from mmmf.io.wide_table import Wide

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "all")


class RowNumbers(Ids):
    """The people of a table that has no ids, who are known only by their rows' positions."""


def read_wide(sheet: Sheet, options: Options) -> tuple[Ratings, Wide, dict[str, Any], Kinds]:
    """Read a wide table. Return its ratings, the table, its columns' roles and their kinds."""
    check_width(sheet.source, len(sheet.names))
    wide, taken, kinds = (_read_by_user if options.users is None else _read_by_item)(sheet, options)
    note_skipped(sheet, "empty row", np.count_nonzero(wide.row_users < 0))
    ratings, kept = wide.ratings()
    if kept is not None:
        warn_of_repeats(sheet, kept, timed=ratings.times is not None)
    return ratings, wide, taken, kinds


def _read_by_item(sheet: Sheet, options: Options) -> tuple[Wide, dict[str, Any], Kinds]:
    """Read a table with a row for each item, by swapping the roles of users and items."""
    if options.item_scales or options.background or options.weight is not None:
        raise InputError(
            "With `users=` each row is an item. Scales by item, `covariates=` and `weight=` need"
            " a row for each user: transpose the table."
        )
    labels = named_columns(sheet, options).get("item")
    people = [sheet.names[column] for column in columns_matching(sheet, options.users, "users")]
    label = options.item if labels is None or options.item is not None else sheet.names[labels]
    turned = replace(options, user=label, item=None, items=people, users=None, whole=False)
    wide, taken, _ = _read_by_user(sheet, turned, is_transposed=True)
    roles = {"user": "item", "items": "users"}
    return wide, {roles.get(role, role): name for role, name in taken.items()}, []


def _read_by_user(
    sheet: Sheet, options: Options, is_transposed: bool = False
) -> tuple[Wide, dict[str, Any], Kinds]:
    """Read a table with a row for each user. With `is_transposed`, its rows are really items."""
    user = user_column(sheet, options)
    named = {role: name for role, name in options.named.items() if role in ("time", "weight")}
    roles = {} if user is None else {"user": user}
    roles |= {role: find_column(sheet, name, role) for role, name in named.items()}
    if user is not None and word(last := sheet.whole(user).iloc[-1]) in _SUMMARIES:
        raise InputError(
            f"{sheet.where(len(sheet) - 1)}: {quote(last)} heads a summary. Remove the row."
        )
    if catalogue := read_catalogue(sheet, options, roles.values()):
        questions, scale, cells = catalogue
        items, covariates, kinds = item_ids(questions), list[Covariate](), Kinds()
    else:
        questions, covariates, kinds = sort_columns(sheet, options, roles.values())
        items = item_ids(questions)
        scale, cells = Scale(np.zeros(1, int)), np.empty((0, len(sheet)), np.int16)
        if questions:  # a whole table may hold only quantities and names
            scale, cells = read_answers(questions, items, may_differ=not is_transposed)
        if not is_transposed:
            doubt_unusual_questions(questions, scale)
    if not is_transposed:
        guess_user_column(sheet, options, user)
    users, row_users = _users(sheet, user, [question.column for question in questions], cells)
    if options.whole:  # in the rows' order, so that the ids have no say in the draws
        order = pd.unique(row_users[row_users >= 0])
        users, row_users = users.take(order), recode(row_users, order.argsort(), np.int32)
    if (weights := read_weights(sheet, options)) is not None:
        check_weights(sheet, options, weights, (cells >= 0).any(axis=0))
    wide = Wide(
        sheet=sheet,
        questions=questions,
        covariates=covariates,
        users=users,
        items=items,
        scale=scale,
        row_users=row_users,
        cells=cells,
        times=read_times(sheet, roles["time"], options.time_format) if "time" in roles else None,
        weights=weights,
        is_transposed=is_transposed,
    )
    taken = sheet.named(roles) | {"items": [str(item) for item in items.index]}
    if covariates:
        taken |= {"covariates": [str(each.answers.name) for each in covariates]}
    return wide, taken, kinds


def _users(
    sheet: Sheet, user: int | None, questions: list[int], cells: np.ndarray
) -> tuple[Ids, np.ndarray]:
    """Return the users' ids and each row's position in them. Without ids, rows count from 0."""
    if user is not None:
        return read_ids(sheet, user, needed=(cells >= 0).any(axis=0))
    present = (cells != BLANK).any(axis=0) | (not sheet.is_text)
    if not present.all():  # someone who answered nothing, or just an empty row?
        for column in set(range(len(sheet.names))) - set(questions):
            present |= np.array([bool(word(cell)) for cell in sheet.whole(column).tolist()])
    positions = np.where(present, present.cumsum() - 1, -1).astype(np.int32)
    return RowNumbers(np.arange(present.sum())), positions
