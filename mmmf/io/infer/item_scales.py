"""Infer each question's scale, whether the table is wide or long."""

from collections import defaultdict

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, listed, number, quote
from mmmf.data.coding import recode
from mmmf.data.ids import Ids
from mmmf.data.scale import MAX_LEVELS, MixedScale, Scale
from mmmf.errors import InputError
from mmmf.io.guesses import Guess
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.grouping import group_by_scale
from mmmf.io.infer.levels import MAX_INFERRED, ORDINARY, REMEDY, even_levels, infer_scale

_SOME = 10  # the fewest answers from which a question's words or range are informative
_TOP_OF_SHORT_SCALES = 10  # a question with no higher answer may have its own scale beside sliders
_DECLARE = 'Declare the scales of items as in `levels={"Q1*": "1..5"}`.'


def read_answers(
    questions: list[Answers], items: Ids, may_differ: bool
) -> tuple[Scale, np.ndarray]:
    """Return a wide table's scale, and its cells as an items × rows array of codes.

    A code is a position on the scale, BLANK or MISSING. With `may_differ`, the questions may be on
    different scales.
    """
    scale, codes = infer_scales(questions, items, may_differ)
    cells = np.empty((len(questions), len(questions[0].sheet)), np.int16)
    for item, question in enumerate(questions):
        cells[item] = recode(question.which, codes[item], np.int16)
    return scale, cells


def infer_scales(
    questions: list[Answers], items: Ids, may_differ: bool = True
) -> tuple[Scale, list[np.ndarray]]:
    """Return the table's scale, and for each question the codes of its distinct cells on it."""
    sheet, options = questions[0].sheet, questions[0].options
    groups = _groups(questions, may_differ and options.bins is None)
    scales: dict[int, Scale] = {}
    codes: dict[int, np.ndarray] = {}
    refusals = []
    for group in groups:
        try:
            scale, found = _on_one_scale(group, is_alone=len(groups) == 1)
        except InputError as error:  # one message tells of the typing errors on every scale
            refusals.append(str(error))
            continue
        for question, cell_codes in zip(group, found, strict=True):
            scales[question.column], codes[question.column] = scale, cell_codes
    if refusals:
        others = [text for text in refusals[1:5] if text.endswith(REMEDY)]
        *firsts, last = refusals[0], *others
        raise InputError(
            "".join(text.removesuffix(REMEDY).rstrip() + " " for text in firsts) + last
        )
    if options.scale and options.scale.is_mixed and not any(q.bands for q in questions):
        whole = options.scale
    else:
        whole = MixedScale.of_items(items, [scales[question.column] for question in questions])
    if whole.is_mixed and any(question.declared is None for question in questions):
        sheet.guesses.extend(_guess_scales(questions, scales))

    if whole.is_mixed:
        sheet.guesses.extend(_doubt_codes_within_scales(questions))
    if short := [
        q.name
        for q in questions
        if q.scale is None
        and q.size >= _SOME
        and np.ptp(codes[q.column]) < len(scales[q.column]) - 1
    ]:
        what = f"the other items' scale holds for {counted(len(short), 'item')} short of an end"
        sheet.guesses.append(Guess(what, "a rare level may well be lacking", short, _DECLARE))

    places = {scale: whole.encode(scale.labels) for scale in set(scales.values())}
    placed = [question.absences.copy() for question in questions]
    for cells, question in zip(placed, questions, strict=True):
        cells[cells == 0] = places[scales[question.column]][codes[question.column]]
    return whole, placed


def _groups(questions: list[Answers], may_differ: bool) -> list[list[Answers]]:
    """Group the questions that share a scale, largest group first."""
    groups: dict[object, list[Answers]] = defaultdict(list)
    scored = [q for q in questions if q.scale is None and len(q.scored[0])]
    kinds = _group_numbers(scored) if may_differ and len(scored) > 1 else np.zeros(len(scored), int)
    kind_of = {question.column: kind for question, kind in zip(scored, kinds, strict=True)}
    for question in questions:
        if question.scale or question.size:
            groups[question.scale or kind_of.get(question.column, "words")].append(question)
    if words := [question for question in groups.get("words", []) if question.size >= _SOME]:
        _check_same_words(words, len(groups) > 1)
    found = sorted(groups.values(), key=len, reverse=True) or [[]]
    found[0].extend(q for q in questions if not (q.scale or q.size))
    return found


def _group_numbers(questions: list[Answers]) -> np.ndarray:
    """Group numeric questions by scale, and return each one's group number.

    Raise InputError if a few of the columns have too many values to be on any scale.
    """
    fine = [question.name for question in questions if len(question.scored[0]) > MAX_INFERRED]
    if 0 < len(fine) < len(questions) / 2:
        raise InputError(
            f"{questions[0].sheet.source}: {listed(fine)} cannot be on a scale, with over"
            f" {MAX_INFERRED} different values. Name background columns in `covariates=`, and only"
            " the items in `items=`."
        )
    levels = np.unique(np.concatenate([question.scored[0] for question in questions]))
    if len(levels) > MAX_LEVELS:
        return np.zeros(len(questions), int)
    tallies = (question.scored for question in questions)
    counts = [np.bincount(levels.searchsorted(s), count, len(levels)) for s, count in tallies]
    kinds = group_by_scale(levels, np.array(counts))
    # On a slider, such as 0 to 100, no item meets every level, and its range shows its quality.
    tops = np.array([question.scored[0].max() for question in questions])
    if np.median(tops) > ORDINARY and even_levels(levels) is not None:
        kinds[tops > _TOP_OF_SHORT_SCALES] = kinds.max() + 1
    return kinds


def _check_same_words(questions: list[Answers], are_others: bool) -> None:
    """Raise InputError unless these questions in words are the whole table and share one scale.

    `are_others` says that the table has other questions too. The message lists each group's words,
    so that the user can declare their order.
    """
    families: list[tuple[list, dict[str, str]]] = []
    for question in questions:
        sharing = (
            f for f in families if 2 * len(f[1].keys() & question.words) >= len(question.words)
        )
        if (family := next(sharing, None)) is None:
            families.append(family := ([], {}))
        family[0].append(question.name)
        family[1].update(question.words)
    if are_others or len(families) > 1:
        found = [
            f"{listed(names, 3)}: {listed(words.values(), 12)}" for names, words in families[:10]
        ]
        raise InputError(
            f"{questions[0].sheet.source}: words have no order of their own. The words found are,"
            f" in {'; in '.join(found)}. List each scale from lowest to highest, as in"
            f' `levels={{"Q1*": "Bad,Fair,Good"}}`. Words that mean no rating go in `missing=`, or'
            " in `impute=` if they are to be filled. Columns with no order go in `nominal=`."
        )


def _on_one_scale(group: list[Answers], is_alone: bool) -> tuple[Scale, list[np.ndarray]]:
    """Infer one scale for these questions. Return it, and the codes of each one's answers.

    `is_alone` says that the table has no other scale.
    """
    sheet, options = group[0].sheet, group[0].options
    given = [np.flatnonzero(question.absences == 0) for question in group]
    starts = np.cumsum([0, *map(len, given)])

    def where(cell: int) -> str:
        item = int(np.searchsorted(starts, cell, side="right")) - 1
        row = int(np.argmax(group[item].which == given[item][cell - starts[item]]))
        return sheet.where(row, group[item].column)

    both = list(zip(group, given, strict=True))
    cells = [cell for question, at in both for cell in question.cells[at].tolist()]
    scale, codes = infer_scale(
        pd.Index(cells, dtype=object, tupleize_cols=False),
        np.concatenate([question.counts[at] for question, at in both]),
        levels=group[0].scale,
        bins=options.bins,
        where=where,
        guesses=sheet.guesses if is_alone else None,
    )
    used = np.unique(codes)
    is_ample = sum(question.size for question in group) >= 10 * len(used)
    if not is_alone and not group[0].scale and is_ample and len(used) < len(scale) - 1:
        # Many answers and none between: the question offers just these, as in 0, 1, 2, 5, 10.
        scale, codes = Scale(scale.labels[used]), used.searchsorted(codes)
    return scale, np.split(codes, starts[1:-1])


def _guess_scales(questions: list[Answers], scales: dict[int, Scale]) -> list[Guess]:
    """Return a guess for each undeclared scale: a weak one if its last level may be a code."""
    found: dict[Scale, list] = defaultdict(list)
    for question in questions:
        if question.declared is None:
            found[scales[question.column]].append(question.name)
    guesses = []
    for scale, names in found.items():
        what = f"the scale is {scale} for {counted(len(names), 'item')}"
        evidence, remedy = "the answers span those levels and not the other items'", _DECLARE
        steps = np.diff(scale.values)
        if is_apart := bool(2 <= len(steps) <= 10 and steps[-1] > 3 * steps[:-1].max()):
            remedy = f"If {quote(scale.names[-1])} means no rating, pass it to `missing=`. {remedy}"
        guesses.append(Guess(what, evidence, names, remedy, is_apart))
    return guesses


def _doubt_codes_within_scales(questions: list[Answers]) -> list[Guess]:
    """Return a weak guess if a code for no answer lies within some question's scale.

    For example, 9 may be a refusal on a scale of 1 to 5, and an answer on one of 0 to 10.
    """
    codes = {number(cell) for cell in questions[0].options.non_answers}
    names = [q.name for q in questions if not q.bands and codes & {*q.codes_within}]
    what = f"the codes for no answer hold for {counted(len(names), 'item')} whose scale they are on"
    evidence = "`missing=` and `impute=` are for every column"
    remedy = 'To keep them as answers there, declare the scale as in `levels={"NAME": "0..10"}`.'
    return [Guess(what, evidence, names, remedy, is_weak=True)] if names else []
