"""Encode a long table's column of ratings, on one scale or on a scale for each item."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mmmf.data.cells import quote, word
from mmmf.data.coding import recode, tally
from mmmf.data.ids import Ids
from mmmf.data.scale import MixedScale, Scale
from mmmf.errors import NoRowsError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.item_scales import infer_scales
from mmmf.io.infer.levels import MISSING, absences, infer_scale, ordered_categories
from mmmf.io.infer.non_answers import format_counts
from mmmf.io.infer.questions import declared_scales
from mmmf.io.infer.weights import check_weights
from mmmf.io.keywords import Options

WEIGHTLESS = MISSING - 1  # the code of a row whose weight is 0
MAX_QUESTIONS = 1000  # more items than this are a catalogue, which has one scale


def distinct_ratings(
    sheet: Sheet, column: int, options: Options, weights: np.ndarray | None
) -> tuple[np.ndarray, pd.Index]:
    """Return `Sheet.distinct`, but with ratings of weight 0 as nulls, so the scale ignores them."""
    which, values = sheet.distinct(column)
    if weights is None:
        return which, values
    is_rating = np.append(absences(values, options.scale, options.non_answers) == 0, False)
    check_weights(sheet, options, weights, is_rating[which])
    which[weights == 0] = -1
    used = tally(which, len(values)) > 0
    return recode(which, used.cumsum() - 1, np.int32), values[used]


def read_codes(
    sheet: Sheet,
    column: int,
    options: Options,
    weights: np.ndarray | None,
    by_item: tuple[Ids, np.ndarray] | None = None,
) -> tuple[Scale, np.ndarray]:
    """Return the scale, and each row's code on it, which is negative if it has no rating.

    `by_item` holds the items and each row's position among them. If it is given, the items may have
    different scales. What was assumed is recorded in `sheet.guesses` and `sheet.notes`.
    """
    which, values = distinct_ratings(sheet, column, options, weights)
    if weights is not None and not len(values):
        raise NoRowsError(f"There are no ratings in {sheet.source} with a weight above 0.")
    levels = options.scale or ordered_categories(sheet, column, options)
    if by_item and len(by_item[0]) and (levels is None or options.item_scales):
        scale, codes = _on_own_scales(sheet, column, options, (which, values), by_item)
    else:
        scale, found = infer_scale(
            values,
            tally(which, len(values)),
            levels=levels,
            missing=options.missing,
            impute=options.impute,
            bins=options.bins,
            where=lambda value: sheet.where(int(np.argmax(which == value))),
            guesses=sheet.guesses,
        )
        codes = recode(which, found, np.int16)
    are_absent = absences(values, scale, options.missing, options.impute) != 0
    if spelled := [n for n in np.flatnonzero(are_absent) if word(values[n])]:
        counts = Counter({quote(values[n]): int(np.count_nonzero(which == n)) for n in spelled})
        sheet.notes.append(f"no rating: {format_counts(counts)}")
    if levels is None and not scale.is_mixed:
        sheet.guesses += _files_that_disagree(sheet, scale, codes)
    if weights is not None:
        codes[weights == 0] = WEIGHTLESS
    return scale, codes


@dataclass(kw_only=True)
class _ByItem(Sheet):
    """A long table's ratings with a column for each item, so that it is read as a wide one is."""

    noun = "item"
    long: Sheet
    rows: list[np.ndarray] = field(default_factory=list)  # each item's rows of `long`
    which: np.ndarray  # each row's position in `values`, or -1
    values: pd.Index

    def distinct(self, column: int) -> tuple[np.ndarray, pd.Index]:
        which = self.which[self.rows[column]]
        used = tally(which, len(self.values)) > 0
        return recode(which, used.cumsum() - 1, np.int32), self.values[used]

    def where(self, row: int, column: int | None = None) -> str:
        assert column is not None
        return f"{self.long.where(self.rows[column][row])}, item {quote(self.names[column])}"


def _on_own_scales(
    sheet: Sheet,
    column: int,
    options: Options,
    distinct: tuple[np.ndarray, pd.Index],
    by_item: tuple[Ids, np.ndarray],
) -> tuple[Scale, np.ndarray]:
    """Infer a scale for each item, and return their union with each row's code on it."""
    (which, values), (items, at) = distinct, by_item
    view = _ByItem(
        source=sheet.source,
        names=items.index.tolist(),
        columns=[sheet.columns[column]] * len(items),
        guesses=sheet.guesses,
        long=sheet,
        which=which,
        values=values,
    )
    declared = declared_scales(view, options)
    # Each question is read apart. A catalogue's items are read together, by their declared scale.
    keys = [declared.get(n) if len(items) > MAX_QUESTIONS else n for n in range(len(items))]
    group_of = pd.factorize(np.array([hash(key) for key in keys]))[0]
    firsts = np.unique(group_of, return_index=True)[1]
    labels, groups = items.take(firsts), recode(at, group_of, np.int16)
    rows = np.split(groups.argsort(kind="stable"), tally(groups + 1, len(firsts) + 1).cumsum())[
        1:-1
    ]
    view.names, view.rows = labels.index.tolist(), rows
    scales = [declared.get(item) for item in firsts]
    questions = [Answers.of(view, item, options, scale) for item, scale in enumerate(scales)]
    whole, placed = infer_scales(questions, labels)
    if isinstance(whole, MixedScale):
        whole = replace(whole, items=items, kinds=whole.kinds[group_of])
    # A row with no item is on no scale. If it has a rating, it is refused for its blank id.
    codes = recode(which, absences(values, whole, options.missing, options.impute), np.int16)
    for item_rows, question, found in zip(rows, questions, placed, strict=True):
        codes[item_rows] = recode(question.which, found, np.int16)
    return whole, codes


def _files_that_disagree(sheet: Sheet, scale: Scale, codes: np.ndarray) -> Iterator[Guess]:
    """Yield a weak guess if one file of a folder uses a shorter range: 1 to 5 beside 1 to 10."""
    if len(files := sheet.files) < 2:
        return
    parts = np.split(codes, np.cumsum([len(file) for file in files])[:-1])
    counts = np.array([tally(part[part >= 0], len(scale)) for part in parts])
    for file, in_file in zip(files, counts, strict=True):
        given, others = scale.values[in_file > 0], counts.sum(axis=0) - in_file
        if len(given) < 3:  # the folder may be split by rating
            continue
        outside = (scale.values <= given[0] - 1) | (scale.values >= given[-1] + 1)
        share = others[outside].sum() / max(others.sum(), 1)
        if (1 - share) ** in_file.sum() * len(files) < 0.01 and share > 0.05:
            yield Guess(
                f"all the files are on the scale {scale}",
                f"they are one table, although {file.source} runs only from {given[0]:g} to"
                f" {given[-1]:g}",
                [],
                "If their scales differ, convert them to one; if not, `levels=` says so.",
                is_weak=True,
            )
            return
