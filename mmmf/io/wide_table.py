"""A wide table as it was read, which gives a model its answers and takes back filled cells."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf.data.cells import is_number
from mmmf.data.columns import Column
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
from mmmf.io.wide_columns import Names, names_of, nominal_column, ordered_column

UNANSWERED = "Left blank, since nobody answered them"


@dataclass(frozen=True, kw_only=True)
class Wide:
    """A wide table's sheet, its questions and covariates, and each cell's code."""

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
    is_transposed: bool = False  # the rows are items, so `users` and `items` have changed places
    # a mask of the items that a fitted model knows, if one is used
    learned: np.ndarray | None = None
    # the names that a fitted model knows in each nominal column
    learned_names: dict[int, Names] | None = None

    def ratings(self) -> tuple[Ratings, np.ndarray | None]:
        """Return the answers as ratings and, if an id has several rows, a mask of those kept."""
        counting = (
            self.cells >= 0 if self.weights is None else (self.cells >= 0) & (self.weights > 0)
        )
        rows, columns = np.nonzero(counting.T)
        sides = [(self.users, self.row_users[rows]), (self.items, columns.astype(np.int32))]
        (users, by), (items, of) = reversed(sides) if self.is_transposed else sides
        codes = self.cells[columns, rows].astype(np.uint8)
        times, weights = (None if a is None else a[rows] for a in (self.times, self.weights))
        features = self.features if self.covariates else None
        ratings = Ratings(users, items, self.scale, by, of, codes, times, weights, features)
        kept = latest(by, of, times, ratings.shape)
        return ratings if kept is None else ratings.take(kept), kept

    @property
    def features(self) -> pd.DataFrame:
        """The covariates by user. Its index also tells a model of people who answered nothing."""
        columns = {str(each.answers.name): each.values for each in self.covariates}
        table = pd.DataFrame(columns, pd.RangeIndex(len(self.sheet)))
        table = table.groupby(self.row_users).last().drop(-1, errors="ignore")
        return table.set_axis(self.users.index[table.index].rename("user"))

    def with_ordered_covariates(self) -> Self:
        """Return the table with its ordered covariates as items, so that they are filled too."""
        ordered = [each.as_question() for each in self.covariates if each.is_ordered]
        if not ordered:
            return self
        known = zip(self.questions, self.scales, strict=True)
        questions = [*(replace(question, declared=scale) for question, scale in known), *ordered]
        questions.sort(key=lambda question: question.column)
        items = item_ids(questions)
        scale, cells = read_answers(questions, items, may_differ=True)
        rest = [each for each in self.covariates if not each.is_ordered]
        return replace(
            self, questions=questions, covariates=rest, items=items, scale=scale, cells=cells
        )

    @property
    def scales(self) -> list[Scale]:
        """The scale of each item."""
        scales = self.scale.scales
        return [scales[kind] for kind in self.scale.kinds_of(self.items)[:-1]]

    @cached_property
    def names(self) -> dict[int, Names]:
        """The categories of each fillable nominal column, by its position in the sheet."""
        if self.learned_names is not None:
            return self.learned_names
        found = {
            each.answers.column: names_of(each) for each in self.covariates if not each.is_ordered
        }
        return {column: names for column, names in found.items() if names}

    @cached_property
    def columns(self) -> list[Column]:
        """The questions and then the nominal columns as `Column`s, without the empty rows."""
        items = zip(self.questions, self.scales, self.cells, strict=True)
        ordered = (ordered_column(*item, self.scale) for item in items)
        nominal = (nominal_column(each, self.names[each.answers.column]) for each in self._nominal)
        return [
            replace(each, codes=each.codes[self.row_users >= 0]) for each in (*ordered, *nominal)
        ]

    @property
    def _nominal(self) -> list[Covariate]:
        """The nominal covariates that can be filled."""
        return [each for each in self.covariates if each.answers.column in self.names]

    @cached_property
    def _is_rated(self) -> np.ndarray:
        """A mask of the questions that somebody answered. The others cannot be filled."""
        if self.is_transposed:
            return self.cells.max(axis=0) >= 0
        return (self.cells.max(axis=1) >= 0 if self.learned is None else self.learned)[:, None]

    @cached_property
    def holes(self) -> np.ndarray:
        """Items × rows: the cells to fill. One that `missing` names is not among them."""
        return (self.cells == BLANK) & (self.row_users >= 0) & self._is_rated

    @property
    def blanks(self) -> Pairs:
        """The (user, item) pair of each cell in `holes`."""
        columns, rows = np.nonzero(self.holes)
        users = self.users.index.to_numpy()[self.row_users[rows]]
        items = self.items.index.to_numpy()[columns]
        return Pairs(items, users) if self.is_transposed else Pairs(users, items)

    def warn_of_gaps_left(self, fills_names: bool = True) -> None:
        """Warn of the columns that will keep their gaps."""
        if self.is_transposed:
            rows = self.row_users[~self._is_rated]
            unrated = self.users.index[rows[rows >= 0]]
        else:
            unrated = self.items.index[~self._is_rated[:, 0]]
        warn_about(unrated, UNANSWERED)
        left = [each.answers for each in self.covariates if self._holes_of(each.answers).any()]
        warn_about(
            (answers.name for answers in left if answers.column not in self.names),
            "Left with their gaps, since few people share a value, as with free text",
        )
        warn_about(
            (answers.name for answers in left if answers.column in self.names and not fills_names),
            "Left with their gaps, since they have no order, and only the model for questionnaires"
            " fills such columns",
        )

    def _holes_of(self, answers: Answers) -> np.ndarray:
        """Return a mask of the rows in which this column has a gap to fill."""
        return (np.append(answers.absences, BLANK)[answers.which] == BLANK) & (self.row_users >= 0)

    def filled(
        self, levels: Any, shares: np.ndarray | float = 0.5, names: Sequence[np.ndarray] = ()
    ) -> Any:
        """Return the table with one of `levels` in each of `blanks`, and all else as it was.

        A quantity gets the value that lies this share of the way through its band. `names` has
        every person's code in each of the nominal `columns`, if those are to be filled.
        """
        codes, kinds = self.scale.encode(levels), self.scale.kinds_of(self.items)
        parts = map(self._by_item, (codes, np.broadcast_to(shares, codes.shape)))
        places = {}
        for item, (at, share) in enumerate(zip(*parts, strict=True)):
            at, bands = self.scale.places[kinds[item]][at], self.questions[item].bands
            places[item] = bands.pick(at, share) if bands else at
        return self._patched(places | self._in_holes(names, len(self.questions)))

    def completed(self, codes: Sequence[np.ndarray]) -> Any:
        """Return the table with its holes filled from every person's code in each of `columns`."""
        return self._patched(self._in_holes(codes, 0))

    def _in_holes(self, codes: Sequence[np.ndarray], first: int) -> dict[int, np.ndarray]:
        """Return the codes at the holes of each column, keyed by position from `first` on."""
        present = self.row_users >= 0
        return {
            at: column[self._patches[at].holes[present]] for at, column in enumerate(codes, first)
        }

    def _patched(self, places: Mapping[int, Any], patches: list[Patch] | None = None) -> Any:
        """Return the table with answers in the holes of the `columns` at these positions."""
        patches, fillable = patches or self._patches, self._fillable
        changed = {
            fillable[at].column: self._complete_columns[at]
            if at in self._complete_columns
            else patches[at].put(answers)
            for at, answers in places.items()
        }
        every = range(len(self.sheet.names))
        return self.sheet.rebuild(
            [changed[c] if c in changed else self.sheet.stored(c) for c in every]
        )

    @cached_property
    def _complete_columns(self) -> dict[int, pd.Series]:
        """The `columns` that have no holes, and so are the same in every filled table."""
        return {at: each.put(0) for at, each in enumerate(self._patches) if not each.holes.any()}

    @property
    def _fillable(self) -> list[Answers]:
        """The columns whose gaps can be filled, in the order of `columns`."""
        return [*self.questions, *(each.answers for each in self._nominal)]

    def filled_with_means(self, means: np.ndarray, names: Sequence[np.ndarray] = ()) -> Any:
        """Return the table with expected ratings in its holes, and otherwise as `filled` does.

        A quantity gets an observed value from the band nearest its mean.
        """
        patches, places = list(self._patches), self._in_holes(names, len(self.questions))
        for item, expected in enumerate(self._by_item(means.astype(float).round(DECIMALS))):
            question = self.questions[item]
            if bands := question.bands:
                places[item] = bands.pick(np.rint(expected - bands.scale.values[0]).astype(int))
            else:
                values, places[item] = np.unique(expected, return_inverse=True)
                patches[item] = self._patch(question, self.holes[item], values.tolist())
        return self._patched(places, patches)

    def likeness(self) -> Any:
        """Return the table with arbitrary answers in its holes, for a trial write before a fit."""
        return self._patched(dict.fromkeys(range(len(self._patches)), 0))

    def stacked(self, tables: Iterable[Any], mark: str | None = None) -> Iterator[pd.DataFrame]:
        """Yield the table with its holes empty and then each of `tables`, with `.imp` and `.id`.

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
        """Return a copy of a filled table with its original gaps blank again, or set to `mark`."""
        table = table.copy()
        for answers, patch in zip(self._fillable, self._patches, strict=True):
            position = answers.column - len(self.sheet.names)
            table.isetitem(position, emptied(table.iloc[:, position], patch.holes, mark))
        return table

    def _by_item(self, values: np.ndarray) -> list[np.ndarray]:
        """Split an array with a value for each hole into one array for each item."""
        return np.split(values, np.cumsum(self.holes.sum(axis=1))[:-1])

    @cached_property
    def _patches(self) -> list[Patch]:
        """A `Patch` for each of `columns`, which puts that column's values in its gaps."""
        ordered = [
            self._patch(
                column, holes, (column.bands.donors if column.bands else scale.labels).tolist()
            )
            for column, holes, scale in zip(self.questions, self.holes, self.scales, strict=True)
        ]
        return ordered + [
            self._patch(each, self._holes_of(each), list(self.names[each.column].values()))
            for each in self._fillable[len(ordered) :]
        ]

    def _patch(self, given: Answers, holes: np.ndarray, answers: list) -> Patch:
        """Return a `Patch` that can put any of `answers` in the `holes` of one column."""
        mark = self._decimal_mark if self.sheet.is_text else "."
        return Patch.of(self.sheet, given.column, given.which, holes, answers, mark)

    @cached_property
    def _decimal_mark(self) -> str:
        """The decimal mark that the table's numbers are written with: a point or a comma."""
        cells = (str(cell) for question in self.questions for cell in question.cells[:200])
        return "," if any("," in cell and is_number(cell) for cell in cells) else "."


def emptied(column: pd.Series, holes: Any, mark: str | None) -> pd.Series:
    """Return the column with its holes blank, or marked if it holds words. Integers are kept."""
    if mark and column.dtype.kind not in "iuf":
        return column.astype(object).mask(holes, mark)
    has_no_blank = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub"
    return (column.convert_dtypes() if has_no_blank else column).mask(holes)


def numbered(table: pd.DataFrame, number: int, start: int = 0) -> pd.DataFrame:
    """Add mice's `.imp` and `.id` columns to one imputation. The original table is number 0."""
    table = table.copy()
    table.insert(0, ".id", start + np.arange(1, len(table) + 1))
    table.insert(0, ".imp", number)
    return table
