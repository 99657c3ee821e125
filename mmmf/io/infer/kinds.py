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
    ID = "id"
    ORDERED = "ordered"
    NOMINAL = "nominal"
    QUANTITY = "continuous or count"
    ASIDE = "left aside"  # free text, dates, or an empty box for comments


def kinds_of(columns: list[Answers]) -> list[Kind]:
    """Return the kind of each column. `order.py` may yet find that ordered codes are nominal."""
    numeric = [own.scored[0] for own in columns if len(own.scored[0])]
    pooled = np.unique(np.concatenate([[], *numeric]))
    # A film with three ratings says little alone, so a scale that all columns share settles it.
    is_shared = len(pooled) <= ORDINARY and are_levels(pooled, most=len(pooled))
    ranges = Counter((scores.min(), scores.max()) for scores in numeric)
    return [
        _unless_numbers(own)
        or (Kind.ORDERED if is_shared or _is_scale(own, ranges) else Kind.QUANTITY)
        for own in columns
    ]


def has_numbers(own: Answers) -> bool:
    """Return whether a fifth of the answers are numbers, or all are like `4 stars`."""
    are_dressed = bool(own.words) and all(map(_DRESSED_NUMBER.fullmatch, own.words))
    return are_dressed or own.scored[1].sum() >= 0.2 * max(own.size, 1)


def is_id(own: Answers) -> bool:
    """Return whether a column of numbers labels the rows, and measures nothing."""
    scores = own.scored[0]
    is_named = len(scores) in (1, own.size) and _is_named_id(own)
    if is_named or len(scores) <= 11 or (scores % 1).any():
        return is_named
    steps = np.diff(own.scores[own.which[own.which >= 0]])
    if np.mean(steps == 1) > 0.9:  # a serial number, which may start again
        return True
    is_compact = len(scores) > ORDINARY and np.ptp(scores) < 2 * len(scores)
    return len(scores) == len(own.which) and bool(is_compact or (own.column == 0 < steps.min()))


def names_recur(own: Answers) -> bool:
    """Return whether a column's values are categories: most people share theirs with others."""
    counts = own.counts[own.absences == 0]
    return len(counts) <= min(MAX_NAMES, own.size / 2) and (counts == 1).sum() <= own.size / 5


def _is_named_id(own: Answers) -> bool:
    return names.is_id(own.name) or names.fit(own.name, "user") > names.HINT


def _unless_numbers(own: Answers) -> Kind | None:
    """Return the column's kind, or None if that depends on how its numbers are spaced."""
    dtype = own.sheet.columns[own.column].dtype
    if not own.size:
        is_clerical = names.is_id(own.name) or names.is_written_in(own.name)
        return Kind.ASIDE if is_clerical else Kind.ORDERED
    if own.scale:
        return Kind.NOMINAL if own.is_nominal else Kind.ORDERED
    is_worded = own.scored[1].sum() < 0.8 * own.size
    may_be_dates = is_worded or names.fit(own.name, "time")
    if dtype.kind in "mM" or (may_be_dates and look_like_times(own.sheet.sample(own.column))):
        return Kind.ASIDE
    if is_worded:
        is_optional = own.size < len(own.which) / 3 or names.is_for_remarks(own.name)
        return Kind.NOMINAL if names_recur(own) and not is_optional else Kind.ASIDE
    if is_id(own):
        return Kind.ID
    if len(own.scored[0]) > ORDINARY and _is_named_id(own):  # of schools or households
        return Kind.NOMINAL if names_recur(own) else Kind.ID
    is_unordered = isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered
    return Kind.NOMINAL if is_unordered and len(own.scored[0]) > 2 else None


def _is_scale(own: Answers, ranges: Counter) -> bool:
    """Return whether numbers are levels. `ranges` counts the columns by their least and most."""
    values, which = np.unique(own.scored[0], return_inverse=True)
    if len(which) > 3 * min(len(values), ORDINARY):  # `4` and `4.0` are two cells of one value
        return False
    is_plain = not (values % 0.5).any() or own.size >= 5 * len(values)
    if is_plain and are_levels(values, most=ORDINARY):
        return True
    return _has_strays(values, np.bincount(which, own.scored[1]), ranges)


def _has_strays(values: np.ndarray, counts: np.ndarray, ranges: Counter) -> bool:
    """Return whether the values are a short scale and some codes or typos, which must be refused.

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
