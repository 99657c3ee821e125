"""Wide tables: a row for each user, a column for each item."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import is_number, listed, shown, word
from mmmf.data.ids import Ids, as_integers, spelling
from mmmf.data.ratings import Ratings
from mmmf.data.scale import Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer.answers import read_answers
from mmmf.io.infer.layout import find_column, named_columns
from mmmf.io.infer.levels import BLANK, MISSING
from mmmf.io.infer.long import latest, note_skipped, read_ids, warn_of_repeats
from mmmf.io.infer.questions import (
    doubt_odd_ones,
    doubt_user,
    find_questions,
    matching,
    user_column,
)
from mmmf.io.infer.times import read_times
from mmmf.io.infer.weights import check_weights, read_weights
from mmmf.io.options import Options
from mmmf.io.pairs import Pairs

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass(frozen=True)
class Wide:
    """A wide table as it was read, so that it can be given back with its blanks filled."""

    sheet: Sheet
    questions: list[int]  # the sheet's column of each item
    users: Ids
    items: Ids
    scale: Scale
    row_users: np.ndarray  # each row's position in `users`; -1 for an empty row
    cells: np.ndarray  # items x rows: a level's position, BLANK or MISSING
    is_turned: bool  # the rows are items, so `users` and `items` have changed places

    @cached_property
    def _holes(self) -> np.ndarray:
        return (self.cells == BLANK) & (self.row_users >= 0)

    @property
    def blanks(self) -> Pairs:
        """The cells to fill. One that `missing` names is not among them."""
        columns, rows = np.nonzero(self._holes)
        users = self.users.index.to_numpy()[self.row_users[rows]]
        items = self.items.index.to_numpy()[columns]
        return Pairs(items, users) if self.is_turned else Pairs(users, items)

    def filled(self, levels: Any) -> Any:
        """The table with one of `levels` in each of `blanks`, and all else as it was."""
        codes = np.split(self.scale.encode(levels), np.cumsum(self._holes.sum(axis=1))[:-1])
        columns = [self.sheet.whole(column) for column in range(len(self.sheet.names))]
        for column, holes, answers in zip(self.questions, self._holes, codes, strict=True):
            columns[column] = self._fill(columns[column], holes, answers)
        return self.sheet.rebuild(columns)

    @cached_property
    def _spellings(self) -> np.ndarray:
        """The levels as a text file should have them: with a decimal comma, if it uses one."""
        cells = (cell for column in self.questions for cell in self.sheet.sample(column))
        has_commas = not self.scale.in_words and any("," in c and is_number(c) for c in cells)
        return np.array(
            [n.replace(".", ",") if has_commas else n for n in self.scale.names], object
        )

    def _fill(self, column: pd.Series, holes: np.ndarray, codes: np.ndarray) -> pd.Series:
        """One column with its holes filled, in its own type if that can hold the levels."""
        is_delimited = self.sheet.is_text and column.dtype != object
        answers = (self._spellings if is_delimited else self.scale.labels)[codes]
        cells = column.to_numpy(object, copy=True)
        cells[holes] = answers
        filled = pd.Series(cells, dtype=object)
        if is_delimited:
            are_numbers = not self.scale.in_words and filled.isin(self.scale.names).all()
            return pd.Series(self.scale.labels[self.scale.encode(cells)]) if are_numbers else filled
        if (
            isinstance(column.dtype, pd.CategoricalDtype)
            and not np.isin(answers, column.cat.categories).all()
        ):
            return filled.infer_objects()
        with suppress(TypeError, ValueError):
            typed = filled.astype(column.dtype)
            if np.array_equal(self.scale.encode(typed[holes]), codes):
                return typed
        return filled.infer_objects()


def read_wide(sheet: Sheet, options: Options) -> tuple[Ratings, Wide, dict[str, Any]]:
    """The ratings, the table they came from, and the names of the columns taken."""
    if options.users is not None:
        return _read_by_item(sheet, options)
    return _read_by_user(sheet, options, are_items=True)


def _read_by_item(sheet: Sheet, options: Options) -> tuple[Ratings, Wide, dict[str, Any]]:
    """A table with a row for each item: read as if those were users, and then turned."""
    if options.item_scales or options.covariates is not None or options.weight is not None:
        raise InputError(
            "With `users=` each row is an item. Scales by item, `covariates=` and `weight=` need"
            " a row for each user: transpose the table."
        )
    labels = named_columns(sheet, options).get("item")
    people = [sheet.names[column] for column in matching(sheet, options.users, "users")]
    label = options.item if labels is None or options.item is not None else sheet.names[labels]
    turned = replace(options, user=label, item=None, items=people, users=None)
    ratings, wide, taken = _read_by_user(sheet, turned, are_items=False)
    ratings = replace(
        ratings,
        users=ratings.items,
        items=ratings.users,
        rows=ratings.columns,
        columns=ratings.rows,
    )
    roles = {"user": "item", "items": "users"}
    return ratings, wide, {roles.get(role, role): name for role, name in taken.items()}


def _read_by_user(
    sheet: Sheet, options: Options, are_items: bool
) -> tuple[Ratings, Wide, dict[str, Any]]:
    user = user_column(sheet, options)
    time = None if options.time is None else find_column(sheet, options.time, "time")
    covariates = [column for column in matching(sheet, options.covariates) if column != user]
    weight = find_column(sheet, options.weight, "weight") if "weight" in options.named else None
    answers = find_questions(sheet, options, [user, time, weight, *covariates])
    questions = [own.column for own in answers]
    items = _items(sheet, questions)
    if user is not None and word(last := sheet.whole(user).iloc[-1]) in _SUMMARIES:
        raise InputError(
            f"{sheet.where(len(sheet) - 1)}: {shown(last)} is no user. Remove the row."
        )
    scale, cells = read_answers(answers, items, may_differ=are_items)
    if are_items:
        doubt_user(sheet, options, user)
        doubt_odd_ones(answers, scale)
    del answers
    users, row_users = _users(sheet, user, questions, cells)
    note_skipped(sheet, "empty row", np.count_nonzero(row_users < 0))
    note_skipped(sheet, "missing value", np.count_nonzero(cells == MISSING))

    counting = cells.T >= 0
    if (weights := read_weights(sheet, options)) is not None:
        check_weights(sheet, options, weights, counting.any(axis=1))
        counting[weights == 0] = False
    rows, columns = np.nonzero(counting)
    times = None if time is None else read_times(sheet, time, options.time_format)[rows]
    codes = cells[columns, rows].astype(np.uint8)
    ratings = Ratings(users, items, scale, row_users[rows], columns.astype(np.int32), codes, times)
    ratings = ratings if weights is None else replace(ratings, weights=weights[rows])
    if (kept := latest(ratings.rows, ratings.columns, times, ratings.shape)) is not None:
        warn_of_repeats(sheet, kept, timed=times is not None)
        ratings = ratings.take(kept)

    roles = {"user": user, "time": time, "weight": weight}
    taken = sheet.named({role: c for role, c in roles.items() if c is not None})
    wide = Wide(sheet, questions, users, items, scale, row_users, cells, not are_items)
    return ratings, wide, {**taken, "items": [str(item) for item in items.index]}


def _users(
    sheet: Sheet, user: int | None, questions: list[int], cells: np.ndarray
) -> tuple[Ids, np.ndarray]:
    """The ids, and each row's position in them. With no column of ids, rows count from 0."""
    if user is not None:
        return read_ids(sheet, user, needed=(cells >= 0).any(axis=0))
    present = (cells != BLANK).any(axis=0) | (not sheet.is_text)
    if not present.all():  # someone who answered nothing, or just an empty row?
        for column in set(range(len(sheet.names))) - set(questions):
            present |= np.array([bool(word(cell)) for cell in sheet.whole(column).tolist()])
    positions = np.where(present, present.cumsum() - 1, -1).astype(np.int32)
    return Ids(np.arange(present.sum())), positions


def _items(sheet: Sheet, questions: list[int]) -> Ids:
    labels = [sheet.names[column] for column in questions]
    if sheet.is_text:
        labels = [str(label).strip() for label in labels]
    spellings = pd.Index([spelling(label) for label in labels])
    if spellings.has_duplicates:
        raise InputError(
            f"{sheet.source}: more than one column is named"
            f" {listed(spellings[spellings.duplicated()].unique())}. Give each item its own name."
        )
    integers = as_integers(labels) if sheet.is_text else None
    return Ids(labels if integers is None else integers)
