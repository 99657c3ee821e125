"""A wide table as it was read: its answers for a model, and itself again with the gaps filled."""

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
    learned_names: dict[int, Names] | None = None  # likewise, the names in each nominal column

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
        questions.sort(key=lambda own: own.column)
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
    def names(self) -> dict[int, Names]:
        """The names in each nominal column that can be filled, by its position in the sheet."""
        if self.learned_names is not None:
            return self.learned_names
        found = {own.answers.column: names_of(own) for own in self.covariates if not own.is_ordered}
        return {column: names for column, names in found.items() if names}

    @cached_property
    def columns(self) -> list[Column]:
        """The items and then the nominal columns, at full resolution, without the empty rows."""
        items = zip(self.questions, self.scales, self.cells, strict=True)
        ordered = (ordered_column(*item, self.scale) for item in items)
        nominal = (nominal_column(own, self.names[own.answers.column]) for own in self._nominal)
        return [replace(own, codes=own.codes[self.row_users >= 0]) for own in (*ordered, *nominal)]

    @property
    def _nominal(self) -> list[Covariate]:
        return [own for own in self.covariates if own.answers.column in self.names]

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

    def warn_of_gaps_left(self, fills_names: bool = True) -> None:
        """Warn of the columns that will keep their gaps."""
        if self.is_turned:
            rows = self.row_users[~self._is_rated]
            unrated = self.users.index[rows[rows >= 0]]
        else:
            unrated = self.items.index[~self._is_rated[:, 0]]
        warn_about(unrated, UNANSWERED)
        left = [own.answers for own in self.covariates if self._holes_of(own.answers).any()]
        warn_about(
            (own.name for own in left if own.column not in self.names),
            "Left with their gaps, since few people share a value, as with free text",
        )
        warn_about(
            (own.name for own in left if own.column in self.names and not fills_names),
            "Left with their gaps, since they have no order, and only the model for questionnaires"
            " fills such columns",
        )

    def _holes_of(self, own: Answers) -> np.ndarray:
        return (np.append(own.absences, BLANK)[own.which] == BLANK) & (self.row_users >= 0)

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
        for item, (own, share) in enumerate(zip(*parts, strict=True)):
            own, bands = self.scale.places[kinds[item]][own], self.questions[item].bands
            places[item] = bands.pick(own, share) if bands else own
        return self._patched(places | self._in_holes(names, len(self.questions)))

    def completed(self, codes: Sequence[np.ndarray]) -> Any:
        """Return the table with its holes filled from every person's code in each of `columns`."""
        return self._patched(self._in_holes(codes, 0))

    def _in_holes(self, codes: Sequence[np.ndarray], first: int) -> dict[int, np.ndarray]:
        present = self.row_users >= 0
        return {at: own[self._patches[at].holes[present]] for at, own in enumerate(codes, first)}

    def _patched(self, places: Mapping[int, Any], patches: list[Patch] | None = None) -> Any:
        """Return the table with answers in the holes of the `columns` at these positions."""
        patches, fillable = patches or self._patches, self._fillable
        changed = {fillable[at].column: patches[at].put(own) for at, own in places.items()}
        every = range(len(self.sheet.names))
        return self.sheet.rebuild(
            [changed[c] if c in changed else self.sheet.stored(c) for c in every]
        )

    @property
    def _fillable(self) -> list[Answers]:
        return [*self.questions, *(own.answers for own in self._nominal)]

    def filled_with_means(self, means: np.ndarray, names: Sequence[np.ndarray] = ()) -> Any:
        """As `filled`, with expected ratings. A quantity gets a value from its mean band."""
        patches, places = list(self._patches), self._in_holes(names, len(self.questions))
        for item, own in enumerate(self._by_item(means.astype(float).round(DECIMALS))):
            question = self.questions[item]
            if bands := question.bands:
                places[item] = bands.pick(np.rint(own - bands.scale.values[0]).astype(int))
            else:
                values, places[item] = np.unique(own, return_inverse=True)
                patches[item] = self._patch(question, self.holes[item], values.tolist())
        return self._patched(places, patches)

    def likeness(self) -> Any:
        """Return the table with any answers in its holes, to try out writing it before a fit."""
        return self._patched(dict.fromkeys(range(len(self._patches)), 0))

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
        for own, patch in zip(self._fillable, self._patches, strict=True):
            position = own.column - len(self.sheet.names)
            table.isetitem(position, emptied(table.iloc[:, position], patch.holes, mark))
        return table

    def _by_item(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.holes.sum(axis=1))[:-1])

    @cached_property
    def _patches(self) -> list[Patch]:
        ordered = [
            self._patch(own, holes, (own.bands.donors if own.bands else scale.labels).tolist())
            for own, holes, scale in zip(self.questions, self.holes, self.scales, strict=True)
        ]
        return ordered + [
            self._patch(own, self._holes_of(own), list(self.names[own.column].values()))
            for own in self._fillable[len(ordered) :]
        ]

    def _patch(self, own: Answers, holes: np.ndarray, answers: list) -> Patch:
        mark = self._decimal_mark if self.sheet.is_text else "."
        return Patch.of(self.sheet, own.column, own.which, holes, answers, mark)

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
