"""Sort a wide table's columns into questions, background and the rest.

The commands and `OrdinalImputer` all use this module, so a column has the same kind in each. A
model of ratings needs every column to be a question or to be named in an option. Filling a whole
table (`options.whole`) instead uses each column according to its kind.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from mmmf.data.cells import quote
from mmmf.data.scale import Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer import names
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.background import (
    ONLY_NOMINAL,
    are_dates,
    doubt_nominal_columns,
    note_aside,
    note_background,
    require_ratings,
    sharing_words,
)
from mmmf.io.infer.covariates import Covariate
from mmmf.io.infer.kinds import MAX_NAMES, Kind, has_numbers, kinds_of
from mmmf.io.infer.levels import are_levels
from mmmf.io.infer.non_answers import doubt_codes, doubt_disjoint_questions, note_non_answers
from mmmf.io.infer.order_doubts import unordered_columns
from mmmf.io.infer.questions import (
    columns_matching,
    declared_by_name,
    declared_scales,
    item_columns,
)
from mmmf.io.keywords import Options

_NUMERIC = Kind.ORDERED, Kind.QUANTITY


Kinds = list[tuple[Answers, Kind]]


class Columns(NamedTuple):
    """A wide table's columns, sorted into questions and covariates."""

    questions: list[Answers]
    covariates: list[Covariate]
    kinds: Kinds  # every column that was looked at, in the table's order


class _NamedColumns(NamedTuple):
    """The positions of the columns that the options name."""

    items: set[int]  # by `items`, or by a scale of their own
    background: set[int]  # by `covariates`, `nominal` or `by`
    nominal: set[int]
    scales: dict[int, Scale]

    @classmethod
    def of(cls, sheet: Sheet, options: Options) -> Self:
        nominal = {
            *columns_matching(sheet, options.nominal, "nominal"),
            *columns_matching(sheet, options.by, "by"),
        }
        background = nominal | set(columns_matching(sheet, options.covariates))
        scaled = declared_by_name(sheet, options)
        unscaled = nominal | (background - scaled)
        scales = {
            c: scale for c, scale in declared_scales(sheet, options).items() if c not in unscaled
        }
        items = {*columns_matching(sheet, options.items, "items"), *scaled}
        return cls(items - background, background, nominal, scales)

    def includes(self, column: int) -> bool:
        """Return whether an option names this column, as an item or as background."""
        return column in self.items or column in self.background


def sort_columns(sheet: Sheet, options: Options, taken: Iterable[int] = ()) -> Columns:
    """Sort a wide table's columns into questions and covariates, and record the guesses made.

    The columns in `taken`, such as the users' ids, are skipped. If `items=` is given, only the
    columns that the options name are looked at.
    """
    named = _NamedColumns.of(sheet, options)
    chosen = sorted({*item_columns(sheet, options, taken), *named.background.difference(taken)})
    found, off = _read(sheet, options, chosen, named)
    kinds = {
        answers.column: _kind_given_options(answers, kind, named)
        for answers, kind in zip(found, kinds_of(found), strict=True)
    }
    numeric = [answers for answers in found if kinds[answers.column] in _NUMERIC]
    unordered = unordered_columns(numeric, kinds, named.scales.keys() - off)
    kinds |= dict.fromkeys(unordered, Kind.NOMINAL)

    free = [answers for answers in found if not named.includes(answers.column)]
    if is_whole := options.whole and options.bins is None:
        used = {c for c in chosen if kinds[c] not in (Kind.ID, Kind.ASIDE)}
        asked = {c for c in chosen if kinds[c] is Kind.ORDERED} - named.background - off
        if set(kinds.values()).isdisjoint(_NUMERIC):
            asked |= _in_words(free)
    else:
        used, asked = named.background, named.items | _ratings_among(free, kinds, off)
    questions = [answers for answers in found if answers.column in asked]
    others = [answers for answers in found if answers.column not in asked]
    covariates = [Covariate(a, kinds[a.column]) for a in others if a.column in used and a.size]
    for answers, kind in covariates:
        if kind in _NUMERIC and not answers.scale:
            answers.require_numbers()

    note_aside(sheet, [answers.name for answers in others if answers.column not in used])
    if is_whole:
        if not any(
            answers.size for answers in [*numeric, *questions] if answers.column not in unordered
        ):
            raise InputError(f"{sheet.source}: {ONLY_NOMINAL}")
        note_background(sheet, [answers for answers in free if answers.column in used], kinds)
        doubt_nominal_columns(
            [answers for answers, kind in covariates if kind is Kind.NOMINAL], named.background
        )
    elif options.items is None:
        require_ratings(sheet, questions, named.items, off)
    kept = sorted(
        [*questions, *(answers for answers, _ in covariates)], key=lambda answers: answers.column
    )
    note_non_answers(sheet, kept)
    sheet.guesses += doubt_codes([answers for answers, kind in covariates if kind is Kind.QUANTITY])
    sheet.guesses += doubt_disjoint_questions(kept)
    return Columns(questions, covariates, [(answers, kinds[answers.column]) for answers in found])


def _read(
    sheet: Sheet, options: Options, columns: list[int], named: _NamedColumns
) -> tuple[list[Answers], set[int]]:
    """Read these columns, and find those whose answers are mostly off the declared scale.

    Return the columns, and the positions of those that are off. Each of those is read without a
    scale.
    """
    found = [Answers.of(sheet, column, options, named.scales.get(column)) for column in columns]
    on_trial = [answers for answers in found if answers.size and answers.column in named.scales]
    off = {
        answers.column
        for answers in on_trial
        if not named.includes(answers.column) and _is_off_scale(answers)
    }
    if len(off) == len(on_trial):  # then the scale is wrong, and its first bad cell is reported
        return found, set()
    return [
        Answers.of(sheet, a.column, options, None) if a.column in off else a for a in found
    ], off


def _is_off_scale(answers: Answers) -> bool:
    """Return whether most answers are not on the scale that was declared for the table."""
    if not (answers.size and answers.declared) or (
        answers.options.bins is not None and not answers.words
    ):
        return False
    is_on_it = (answers.absences == 0) & (answers.declared.locate(answers.cells) >= 0)
    return bool(
        answers.counts[is_on_it].sum() < (0.2 if answers.declared.in_words else 0.5) * answers.size
    )


def _kind_given_options(answers: Answers, kind: Kind, named: _NamedColumns) -> Kind:
    """Return a column's kind, given the one that its cells suggest and what the options say."""
    if answers.column in named.nominal:
        return _as_nominal(answers)
    if answers.size and answers.declared and answers.column in named.scales:
        return Kind.ORDERED
    if answers.column in named.background and kind in (Kind.ASIDE, Kind.ID):
        return Kind.NOMINAL if kind is Kind.ASIDE or names.is_id(answers.name) else Kind.QUANTITY
    if answers.column not in named.items or answers.is_nominal:
        return kind
    is_fine = kind in (Kind.QUANTITY, Kind.ID) and not are_levels(np.unique(answers.scored[0]))
    return Kind.QUANTITY if is_fine else Kind.ORDERED  # a slider that is named is a question


def _as_nominal(answers: Answers) -> Kind:
    """Return `Kind.NOMINAL`. Raise InputError if the column has too many values to be nominal."""
    if (count := np.count_nonzero(answers.absences == 0)) > MAX_NAMES:
        raise InputError(
            f"{answers.sheet.source}: column {quote(answers.name)} has {count:,} different values,"
            f" and a nominal column may have {MAX_NAMES:,}. If it is free text or an id, take it"
            " out of `nominal=` and `by=`. Otherwise merge its rare values first."
        )
    return Kind.NOMINAL


def _ratings_among(free: list[Answers], kinds: dict[int, Kind], off: set[int]) -> set[int]:
    """Return the columns that could hold ratings. One with a typo stays, to be reported later."""

    def is_scored(answers: Answers) -> bool:
        if answers.column in off and answers.options.scale and answers.options.scale.in_words:
            return bool(answers.scale)
        if answers.scale and not answers.declared:  # yes or no
            return not names.is_description(answers.name)
        is_dates = kinds[answers.column] is Kind.ASIDE and names.fit(answers.name, "time")
        return has_numbers(answers) and kinds[answers.column] is not Kind.ID and not is_dates

    scored = {answers.column for answers in free if is_scored(answers)}
    empty = {
        answers.column
        for answers in free
        if not answers.size and kinds[answers.column] is Kind.ORDERED
    }
    worded = [
        answers for answers in free if answers.column not in scored and answers.column not in off
    ]
    return _in_words(worded) if len(sharing_words(worded)) > len(scored) else scored | empty


def _in_words(columns: list[Answers]) -> set[int]:
    """Return the positions of the columns that seem to be questions answered in words.

    There are none unless some columns share words. The user must then declare the words' order.
    """
    if not (sharing := sharing_words(columns)):
        return sharing
    few = (
        answers for answers in columns if 0 < len(answers.words) <= 11 and not has_numbers(answers)
    )
    return sharing | {answers.column for answers in few if not are_dates(answers)}
