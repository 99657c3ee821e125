"""Read a pivot table with thousands of item columns as one long column of ratings.

Classifying the columns one by one would cost a millisecond each, however few rows they have.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmmf.data.coding import BLOCK, recode
from mmmf.data.ids import Ids
from mmmf.data.scale import Scale
from mmmf.data.shares import histograms
from mmmf.io.formats.sheet import Sheet, TextColumns
from mmmf.io.infer import order
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.grouping import group_by_scale
from mmmf.io.infer.item_scales import infer_scales
from mmmf.io.infer.levels import are_levels
from mmmf.io.infer.non_answers import note_non_answers
from mmmf.io.infer.questions import item_columns
from mmmf.io.keywords import Options


@dataclass(kw_only=True)
class _Stacked(Sheet):
    """Some columns of a table, concatenated into a sheet with a single column."""

    table: Sheet
    chosen: list[int]

    def __len__(self) -> int:
        return len(self.table) * len(self.chosen)

    def parts(self, column: int) -> Iterator[pd.Series]:
        step = BLOCK // len(self.table) + 1
        for start in range(0, len(self.chosen), step):
            yield self.table.stacked(self.chosen[start : start + step])

    def where(self, row: int, column: int | None = None) -> str:
        return self.table.where(row % len(self.table), self.chosen[row // len(self.table)])


def read_catalogue(
    sheet: Sheet, options: Options, taken: Iterable[int]
) -> tuple[list[Answers], Scale, np.ndarray] | None:
    """Return the items, their one scale, and their codes (items × rows).

    Return None unless the table is such a pivot, and all its items seem to share a scale.
    """
    if len(sheet.names) <= order.MAX_COLUMNS or sheet.codebook or len(sheet.files) > 1:
        return None
    if options.item_scales or options.background or (options.scale and options.scale.is_mixed):
        return None
    chosen = item_columns(sheet, options, taken)
    are_plain = isinstance(sheet.columns, TextColumns) or all(
        sheet.columns[column].dtype.kind in "iuf" for column in chosen
    )
    if len(chosen) <= order.MAX_COLUMNS or not are_plain:
        return None
    stack = _Stacked(
        source=sheet.source,
        names=["rating"],
        columns=[sheet.columns[chosen[0]]],
        is_text=False,
        notes=sheet.notes,
        guesses=sheet.guesses,
        table=sheet,
        chosen=chosen,
    )
    ratings = Answers.of(stack, 0, options, options.scale)
    levels = np.unique(ratings.scored[0])
    if ratings.words or not len(levels) or not (options.scale or are_levels(levels)):
        return None
    which = ratings.which.reshape(len(chosen), len(sheet))
    shape = len(chosen), len(ratings.cells) + 1
    counts = histograms(np.arange(len(chosen)).repeat(len(sheet)), ratings.which + 1, shape)[:, 1:]
    by_level = counts @ (ratings.scores[:, None] == levels)
    is_ample = len(sheet) >= order.FEWEST and not options.scale
    if is_ample and np.ptp(group_by_scale(levels, by_level[by_level.any(axis=1)])):
        return None
    scale, (codes,) = infer_scales([ratings], Ids(["rating"]))
    note_non_answers(sheet, [ratings])
    questions = [
        Answers(sheet, column, options, positions, ratings.cells, tallies, ratings.absences, scale)
        for column, positions, tallies in zip(chosen, which, counts, strict=True)
    ]
    return questions, scale, recode(ratings.which, codes, np.int16).reshape(which.shape)
