"""What kind of values a column of a wide table holds, going by its cells."""

import re
from collections import Counter
from enum import StrEnum

import numpy as np
import pandas as pd

from mmmf.io.infer import names
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.levels import ORDINARY, are_levels
from mmmf.io.infer.times import look_like_times

MAX_NAMES = 1000  # different values in a nominal column
_DRESSED_NUMBER = re.compile(r"\W\d\d?|\d\d?\b\D+")  # "4 stars", "4 - Agree"
CODE = re.compile(r"-\d+|[789]|77+|88+|9+[5-9]")  # as surveys code a refusal: -1, 9, 88, 998


class Kind(StrEnum):
    """What a column of a wide table holds. Each value is the text that `mmmf info` prints."""

    ID = "id"
    ORDERED = "ordered"
    NOMINAL = "nominal"
    QUANTITY = "continuous or count"
    ASIDE = "left aside"  # free text, dates, or an empty box for comments


def kinds_of(columns: list[Answers]) -> list[Kind]:
    """Return the kind of each column. `order.py` may yet find that ordered codes are nominal."""
    numeric = [answers.scored[0] for answers in columns if len(answers.scored[0])]
    pooled = np.unique(np.concatenate([[], *numeric]))
    # A film with three ratings says little alone, so a scale that all columns share settles it.
    is_shared = len(pooled) <= ORDINARY and are_levels(pooled, most=len(pooled))
    # Tiny quantities all round to one level, but have many different cells.
    is_shared = is_shared and max(map(len, numeric), default=0) <= 3 * ORDINARY
    ranges = Counter((scores.min(), scores.max()) for scores in numeric)
    return [
        _kind_unless_numeric(answers)
        or (Kind.ORDERED if is_shared or _is_scale(answers, ranges) else Kind.QUANTITY)
        for answers in columns
    ]


def has_numbers(answers: Answers) -> bool:
    """Return whether a fifth of the answers are numbers, or all are like `4 stars`."""
    are_dressed = bool(answers.words) and all(map(_DRESSED_NUMBER.fullmatch, answers.words))
    return are_dressed or answers.scored[1].sum() >= 0.2 * max(answers.size, 1)


def is_id(answers: Answers) -> bool:
    """Return whether a column of numbers labels the rows, and measures nothing."""
    scores = np.unique(answers.scored[0])
    is_named = len(scores) in (1, answers.size) and _is_named_id(answers)
    if is_named or len(scores) <= 11 or (scores % 1).any():
        return is_named
    steps = np.diff(answers.scores[answers.which[answers.which >= 0]])
    if np.mean(steps == 1) > 0.9:  # a serial number, which may start again
        return True
    is_compact = len(scores) > ORDINARY and np.ptp(scores) < 2 * len(scores)
    return len(scores) == len(answers.which) and bool(
        is_compact or (answers.column == 0 < steps.min())
    )


def values_recur(answers: Answers) -> bool:
    """Return whether a column holds categories: most people share their value with others."""
    counts = answers.counts[answers.absences == 0]
    return (
        len(counts) <= min(MAX_NAMES, answers.size / 2) and (counts == 1).sum() <= answers.size / 5
    )


def _is_named_id(answers: Answers) -> bool:
    """Return whether a column's name suggests that it holds ids."""
    return names.is_id(answers.name) or names.fit(answers.name, "user") > names.HINT


def _kind_unless_numeric(answers: Answers) -> Kind | None:
    """Return the column's kind, or None if that depends on how its numbers are spaced."""
    dtype = answers.sheet.columns[answers.column].dtype
    if not answers.size:
        is_clerical = names.is_id(answers.name) or names.is_written_in(answers.name)
        return Kind.ASIDE if is_clerical else Kind.ORDERED
    if answers.scale:
        return Kind.NOMINAL if answers.is_nominal else Kind.ORDERED
    is_worded = answers.scored[1].sum() < 0.8 * answers.size
    may_be_dates = is_worded or names.fit(answers.name, "time")
    if dtype.kind in "mM" or (
        may_be_dates and look_like_times(answers.sheet.sample(answers.column))
    ):
        return Kind.ASIDE
    if is_worded:
        is_optional = answers.size < len(answers.which) / 3 or names.is_for_remarks(answers.name)
        return Kind.NOMINAL if values_recur(answers) and not is_optional else Kind.ASIDE
    if is_id(answers):
        return Kind.ID
    if len(answers.scored[0]) > ORDINARY and _is_named_id(answers):  # of schools or households
        return Kind.NOMINAL if values_recur(answers) else Kind.ID
    is_unordered = isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered
    return Kind.NOMINAL if is_unordered and len(answers.scored[0]) > 2 else None


def _is_scale(answers: Answers, ranges: Counter) -> bool:
    """Return whether a numeric column is on a short scale, and is not a quantity such as age.

    `ranges` counts the table's columns by their (least, greatest) value.
    """
    values, which = np.unique(answers.scored[0], return_inverse=True)
    if len(which) > 3 * min(len(values), ORDINARY):  # `4` and `4.0` are two cells of one value
        return False
    is_plain = not (values % 0.5).any() or answers.size >= 5 * len(values)
    if is_plain and are_levels(values, most=ORDINARY):
        return True
    return _has_strays(values, np.bincount(which, answers.scored[1]), ranges)


def _has_strays(values: np.ndarray, counts: np.ndarray, ranges: Counter) -> bool:
    """Return whether the values are a short scale plus a few outlying codes or typos.

    A count also has a few values far from the rest, but it thins out before them.
    """
    runs = np.append(0, np.diff(values) > 1).cumsum()
    in_run = (runs == np.bincount(runs, 1 + counts / counts.sum()).argmax()) & (values % 0.5 == 0)
    run = values[in_run]
    if not (2 <= len(run) <= 11 and -5 <= run[0] <= 2):
        return False
    are_codes = np.array([bool(CODE.fullmatch(f"{value:g}")) for value in values])
    is_count = counts[in_run][-1] < 0.05 * counts.sum() and not ranges[run[0], run[-1]]
    return counts[~in_run & ~are_codes].sum() <= (0 if is_count else max(1, counts.sum() / 50))
