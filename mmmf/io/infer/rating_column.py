"""A long table's column of ratings, as codes on one scale or on each item's own."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import listed, numbers, shown
from mmmf.data.coding import recode, tally
from mmmf.data.ids import Ids
from mmmf.data.scale import DECIMALS, MAX_LEVELS, MixedScale, Scale
from mmmf.data.shares import histograms
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer.grouping import group_by_scale
from mmmf.io.infer.levels import BLANK, MISSING, absences, infer_scale, ordered_categories
from mmmf.io.infer.questions import matching
from mmmf.io.infer.weights import check_weights
from mmmf.io.keywords import Options

WEIGHTLESS = MISSING - 1  # the code of a row whose weight is 0
MAX_QUESTIONS = 1000  # more items than this are a catalogue, which has one scale


def distinct_ratings(
    sheet: Sheet, column: int, options: Options, weights: np.ndarray | None
) -> tuple[np.ndarray, pd.Index]:
    """As `Sheet.distinct`. A rating of weight 0 is a null, so that it has no say in the scale."""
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
    """The scale, and each row's position on it: below 0 where it has no rating.

    Given the items and each row's position among them, scales may differ `by_item`.
    """
    which, values = distinct_ratings(sheet, column, options, weights)
    if weights is not None and not len(values):
        raise InputError(f"There are no ratings in {sheet.source} with a weight above 0.")
    levels = options.scale or ordered_categories(sheet, column, options)
    may_differ = levels is None or options.item_scales
    groups = _groups(sheet, options, which, values, *by_item) if by_item and may_differ else []
    if by_item and (len(groups) > 1 or options.item_scales):
        scale, codes = _on_own_scales(sheet, options, which, values, *by_item, groups)
    else:
        scale, codes = _on_scale(sheet, options, which, values, levels, sheet.guesses)
        if levels is None:
            sheet.guesses += _files_that_disagree(sheet, scale, codes)
    if weights is not None:
        codes[weights == 0] = WEIGHTLESS
    return scale, codes


def _on_scale(
    sheet: Sheet,
    options: Options,
    which: np.ndarray,
    values: pd.Index,
    levels: Any,
    guesses: list[Guess] | None = None,
) -> tuple[Scale, np.ndarray]:
    counts = tally(which, len(values))
    used = np.flatnonzero(counts)
    codes = np.full(len(values), BLANK)
    scale, codes[used] = infer_scale(
        values[used],
        counts[used],
        levels=levels,
        missing=options.missing,
        impute=options.impute,
        bins=options.bins,
        where=lambda value: sheet.where(int(np.argmax(which == used[value]))),
        guesses=guesses,
    )
    return scale, recode(which, codes, np.int16)


def _groups(
    sheet: Sheet, options: Options, which: np.ndarray, values: pd.Index, items: Ids, at: np.ndarray
) -> list[tuple[Scale | None, np.ndarray]]:
    """Each scale, or None if it was not declared, and which items are on it."""
    groups: list[tuple[Scale | None, np.ndarray]] = []
    left = np.ones(len(items), bool)
    for patterns, scale in options.item_scales.items():
        members = _matching(sheet, items, patterns) & left
        groups.append((scale, members))
        left &= ~members

    is_answer = np.append(absences(values, None, options.non_answers) == 0, False)
    rows = is_answer[which] & np.append(left, False)[at]
    if not rows.any():  # items that nobody rated can be on any scale
        return [*groups, (groups[0][0], left)] if groups else []
    scores = numbers(values).round(DECIMALS)
    levels = np.unique(scores[is_answer[:-1] & np.isfinite(scores)])
    kinds = np.zeros(len(items), int)
    if 0 < len(levels) <= MAX_LEVELS and left.sum() <= MAX_QUESTIONS and options.bins is None:
        # Words are counted together, after the levels.
        codes = levels.searchsorted(scores)[which[rows]]
        counts = histograms(at[rows], codes, (len(items), len(levels) + 1))
        scored = counts[:, :-1].any(axis=1)
        if (worded := (counts[:, -1] > 0) & ~scored).any() and scored.any():
            words = values[np.unique(which[rows & (at == worded.argmax())])]
            raise InputError(
                f"{sheet.source}: the answers to {listed(items.index[worded], 5)} are words, such"
                f" as {listed(words, 12)}, and others are numbers. List each scale from lowest to"
                ' highest, as in `levels={"Q1*": "Bad,Fair,Good"}`.'
            )
        if scored.sum() > 1:
            kinds[scored] = group_by_scale(levels, counts[scored, :-1])
            kinds[~scored] = kinds[scored][0]
    return groups + [(None, left & (kinds == kind)) for kind in np.unique(kinds[left])]


def _matching(sheet: Sheet, items: Ids, patterns: Any) -> np.ndarray:
    """Which items these patterns name, as they would name the columns of a wide table."""
    try:
        found = matching(Sheet(source="", names=items.index.tolist(), columns=[]), patterns)
    except InputError:
        raise InputError(
            f"{sheet.source} has no item like {shown(patterns)}, which was given a scale. Its items"
            f" are {listed(items.index)}."
        ) from None
    return np.isin(np.arange(len(items)), found)


def _on_own_scales(
    sheet: Sheet,
    options: Options,
    which: np.ndarray,
    values: pd.Index,
    items: Ids,
    at: np.ndarray,
    groups: list[tuple[Scale | None, np.ndarray]],
) -> tuple[Scale, np.ndarray]:
    found, scales = [], {}
    for declared, members in groups:
        rows = np.append(members, False)[at]
        scale, codes = _on_scale(sheet, options, np.where(rows, which, -1), values, declared)
        found.append((scale, rows, codes[rows]))
        scales.update(dict.fromkeys(np.flatnonzero(members).tolist(), scale))
        if declared is None:
            evidence = "the answers span those levels and not the other items'"
            examples = [str(item) for item in items.index[members][:5]]
            remedy = 'Declare the scales of items as in `levels={"Q1*": "1..5"}`.'
            sheet.guesses.append(Guess(f"one scale is {scale}", evidence, examples, remedy))
    whole = MixedScale.of_items(items, [scales[item] for item in range(len(items))])
    # A row with no item is on no scale. If it has a rating, it is refused for its blank id.
    codes = recode(which, absences(values, whole, options.missing, options.impute), np.int16)
    for scale, rows, own in found:
        own[own >= 0] = whole.encode(scale.labels[own[own >= 0]])
        codes[rows] = own
    return whole, codes


def _files_that_disagree(sheet: Sheet, scale: Scale, codes: np.ndarray) -> Iterator[Guess]:
    """A file whose range falls short of the others' by more than chance: 1 to 5 beside 1 to 10."""
    if len(files := sheet.files) < 2:
        return
    parts = np.split(codes, np.cumsum([len(file) for file in files])[:-1])
    counts = np.array([tally(part[part >= 0], len(scale)) for part in parts])
    for file, own in zip(files, counts, strict=True):
        given, others = scale.values[own > 0], counts.sum(axis=0) - own
        if len(given) < 3:  # the folder may be split by rating
            continue
        outside = (scale.values <= given[0] - 1) | (scale.values >= given[-1] + 1)
        share = others[outside].sum() / max(others.sum(), 1)
        if (1 - share) ** own.sum() * len(files) < 0.01 and share > 0.05:
            yield Guess(
                f"all the files are on the scale {scale}",
                f"they are one table, although {file.source} runs only from {given[0]:g} to"
                f" {given[-1]:g}",
                [],
                "If their scales differ, convert them to one; if not, `levels=` says so.",
                is_weak=True,
            )
            return
