"""A wide table as it was read: its answers for a model, and itself again with the gaps filled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf.data.cells import is_number
from mmmf.data.ids import Ids
from mmmf.data.ratings import Ratings
from mmmf.data.scale import DECIMALS, Scale
from mmmf.errors import InputError, warn_about
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.covariates import Covariate
from mmmf.io.infer.item_scales import read_answers
from mmmf.io.infer.levels import BLANK
from mmmf.io.infer.long import latest
from mmmf.io.infer.questions import item_ids
from mmmf.io.pairs import Pairs
from mmmf.io.patching import Patch

UNANSWERED = "Left blank, since nobody answered them"


@dataclass(frozen=True, kw_only=True)
class Wide:
    sheet: Sheet
    questions: list[Answers]  # the column of each item
    covariates: list[Covariate]
    users: Ids
    items: Ids
    scale: Scale
    row_users: np.ndarray  # each row's position in `users`; -1 for an empty row
    cells: np.ndarray  # items × rows: a level's position, BLANK or MISSING
    times: np.ndarray | None = None  # of each row
    weights: np.ndarray | None = None  # of each row
    is_turned: bool = False  # the rows are items, so `users` and `items` have changed places
    learned: np.ndarray | None = None  # the items that a model knows, if not just those rated here

    def ratings(self) -> tuple[Ratings, np.ndarray | None]:
        """The answers and, if an id has several rows, a mask of the ones that were kept."""
        counting = (
            self.cells >= 0 if self.weights is None else (self.cells >= 0) & (self.weights > 0)
        )
        rows, columns = np.nonzero(counting.T)
        sides = [(self.users, self.row_users[rows]), (self.items, columns.astype(np.int32))]
        (users, by), (items, of) = reversed(sides) if self.is_turned else sides
        codes = self.cells[columns, rows].astype(np.uint8)
        times, weights = (None if own is None else own[rows] for own in (self.times, self.weights))
        features = self.features if self.covariates else None
        ratings = Ratings(users, items, self.scale, by, of, codes, times, weights, features)
        kept = latest(by, of, times, ratings.shape)
        return ratings if kept is None else ratings.take(kept), kept

    @property
    def features(self) -> pd.DataFrame:
        """The covariates by user. Even with none, this makes a model know who answered nothing."""
        columns = {str(own.answers.name): own.values for own in self.covariates}
        table = pd.DataFrame(columns, pd.RangeIndex(len(self.sheet)))
        table = table.groupby(self.row_users).last().drop(-1, errors="ignore")
        return table.set_axis(self.users.index[table.index].rename("user"))

    def with_ordered_covariates(self) -> Self:
        """The table with those as items too, so that they are filled along with the questions."""
        ordered = [own.as_question() for own in self.covariates if own.is_ordered]
        if not ordered:
            return self
        known = zip(self.questions, self.scales, strict=True)
        questions = [*(replace(own, declared=scale) for own, scale in known), *ordered]
        items = item_ids(questions)
        scale, cells = read_answers(questions, items, may_differ=True)
        rest = [own for own in self.covariates if not own.is_ordered]
        return replace(
            self, questions=questions, covariates=rest, items=items, scale=scale, cells=cells
        )

    @property
    def scales(self) -> list[Scale]:
        """The scale of each item."""
        scales = self.scale.scales
        return [scales[kind] for kind in self.scale.kinds_of(self.items)[:-1]]

    @cached_property
    def _is_rated(self) -> np.ndarray:
        """Nothing is known of a question that nobody answered, so it is not filled."""
        if self.is_turned:
            return self.cells.max(axis=0) >= 0
        return (self.cells.max(axis=1) >= 0 if self.learned is None else self.learned)[:, None]

    @cached_property
    def holes(self) -> np.ndarray:
        """Items × rows: the cells to fill. One that `missing` names is not among them."""
        return (self.cells == BLANK) & (self.row_users >= 0) & self._is_rated

    @property
    def blanks(self) -> Pairs:
        """The pair of each of the `holes`."""
        columns, rows = np.nonzero(self.holes)
        users = self.users.index.to_numpy()[self.row_users[rows]]
        items = self.items.index.to_numpy()[columns]
        return Pairs(items, users) if self.is_turned else Pairs(users, items)

    def warn_of_gaps_left(self) -> None:
        if self.is_turned:
            rows = self.row_users[~self._is_rated]
            unrated = self.users.index[rows[rows >= 0]]
        else:
            unrated = self.items.index[~self._is_rated[:, 0]]
        warn_about(unrated, UNANSWERED)
        warn_about(
            (own.answers.name for own in self.covariates if self._has_gaps(own.answers)),
            "Left with their gaps, since they have no order, unless it is given as in"
            ' `levels={"NAME": "Low,High"}`',
        )

    def _has_gaps(self, own: Answers) -> bool:
        return bool((np.append(own.absences, BLANK)[own.which[self.row_users >= 0]] == BLANK).any())

    def filled(self, levels: Any, random: np.random.Generator | None = None) -> Any:
        """The table with one of `levels` in each of `blanks`, and all else as it was.

        A quantity gets the middle value of its band or, with `random`, that of anyone in it.
        """
        columns = {}
        kinds = self.scale.kinds_of(self.items)
        for item, codes in enumerate(self._by_item(self.scale.encode(levels))):
            question, places = self.questions[item], self.scale.places[kinds[item]][codes]
            if question.bands:
                shares = 0.5 if random is None else random.random(len(places))
                places = question.bands.pick(places, shares)
            columns[question.column] = self._patches[item].put(places)
        return self._rebuilt(columns)

    def filled_with_means(self, means: np.ndarray) -> Any:
        """As `filled`, with expected ratings. A quantity gets a value from its mean band."""
        columns = {}
        for item, own in enumerate(self._by_item(means.astype(float).round(DECIMALS))):
            question = self.questions[item]
            if bands := question.bands:
                places = bands.pick(np.rint(own - bands.scale.values[0]).astype(int))
                columns[question.column] = self._patches[item].put(places)
            else:
                values, places = np.unique(own, return_inverse=True)
                columns[question.column] = self._patch(item, values.tolist()).put(places)
        return self._rebuilt(columns)

    def likeness(self) -> Any:
        """Return the table with any answers in its holes, to try out writing it before a fit."""
        patches = zip(self.questions, self._patches, strict=True)
        return self._rebuilt({own.column: patch.put(0) for own, patch in patches})

    def stacked(self, tables: Iterable[Any], mark: str | None = None) -> Iterator[pd.DataFrame]:
        """The table with its holes empty, then the filled `tables`, numbered by `.imp` and `.id`.

        This is the long form of R's mice. `mark` stands in the holes of columns that hold text.
        """
        if {".imp", ".id"} & set(map(str, self.sheet.names)):
            raise InputError("The table has a column .imp or .id already: is it stacked itself?")
        for number, filled in enumerate(tables, 1):
            table = pd.DataFrame(filled).iloc[len(self.sheet.subheadings) :].infer_objects()
            table = table.reset_index(drop=not any(table.index.names))
            table.attrs = {"codebook": self.sheet.codebook, "semicolons": self.sheet.has_semicolons}
            if number == 1:
                yield numbered(self._emptied(table, mark), 0)
            yield numbered(table, number)

    def _emptied(self, table: pd.DataFrame, mark: str | None) -> pd.DataFrame:
        table = table.copy()
        for question, holes in zip(self.questions, self.holes, strict=True):
            position = question.column - len(self.sheet.names)
            table.isetitem(position, emptied(table.iloc[:, position], holes, mark))
        return table

    def _by_item(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.holes.sum(axis=1))[:-1])

    def _rebuilt(self, changed: dict[int, pd.Series]) -> Any:
        every = range(len(self.sheet.names))
        return self.sheet.rebuild(
            [changed[c] if c in changed else self.sheet.stored(c) for c in every]
        )

    @cached_property
    def _patches(self) -> list[Patch]:
        return [
            self._patch(item, (own.bands.donors if own.bands else scale.labels).tolist())
            for item, (own, scale) in enumerate(zip(self.questions, self.scales, strict=True))
        ]

    def _patch(self, item: int, answers: list) -> Patch:
        question = self.questions[item]
        mark = self._decimal_mark if self.sheet.is_text else "."
        return Patch.of(
            self.sheet, question.column, question.which, self.holes[item], answers, mark
        )

    @cached_property
    def _decimal_mark(self) -> str:
        cells = (str(cell) for question in self.questions for cell in question.cells[:200])
        return "," if any("," in cell and is_number(cell) for cell in cells) else "."


def emptied(column: pd.Series, holes: Any, mark: str | None) -> pd.Series:
    """The column with nothing in its holes or, if it holds words, any `mark`. Integers stay so."""
    if mark and column.dtype.kind not in "iuf":
        return column.astype(object).mask(holes, mark)
    has_no_blank = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub"
    return (column.convert_dtypes() if has_no_blank else column).mask(holes)


def numbered(table: pd.DataFrame, number: int, start: int = 0) -> pd.DataFrame:
    """Rows of one imputation, as mice numbers them. The table with its gaps is number 0."""
    table = table.copy()
    table.insert(0, ".id", start + np.arange(1, len(table) + 1))
    table.insert(0, ".imp", number)
    return table
