"""Sorting a wide table's columns into questions, background and the rest.

The commands and `OrdinalImputer` all sort here. A column's kind is the same for each of them. They
differ only in that a model of ratings needs every column to be a question or to be named, while
filling a whole table (`options.whole`) takes each column as its kind says.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from mmmf.data.cells import shown
from mmmf.data.scale import Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer import names
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.background import (
    are_dates,
    doubt_names,
    note_aside,
    note_background,
    require_ratings,
    sharing_words,
)
from mmmf.io.infer.covariates import Covariate
from mmmf.io.infer.kinds import MAX_NAMES, Kind, has_numbers, kinds_of
from mmmf.io.infer.levels import are_levels
from mmmf.io.infer.non_answers import account, doubt_codes, never_together
from mmmf.io.infer.order_doubts import unordered_columns
from mmmf.io.infer.questions import (
    declared_by_name,
    declared_scales,
    item_columns,
    matching,
)
from mmmf.io.keywords import Options

_NUMERIC = Kind.ORDERED, Kind.QUANTITY


Kinds = list[tuple[Answers, Kind]]


class Columns(NamedTuple):
    questions: list[Answers]
    covariates: list[Covariate]
    kinds: Kinds  # every column that was looked at, in the table's order


class _Told(NamedTuple):
    """The positions of the columns that the options name."""

    items: set[int]  # by `items`, or by a scale of their own
    background: set[int]  # by `covariates`, `nominal` or `by`
    nominal: set[int]
    scales: dict[int, Scale]

    @classmethod
    def of(cls, sheet: Sheet, options: Options) -> Self:
        nominal = {*matching(sheet, options.nominal, "nominal"), *matching(sheet, options.by, "by")}
        background = nominal | set(matching(sheet, options.covariates))
        scaled = declared_by_name(sheet, options)
        unscaled = nominal | (background - scaled)
        scales = {c: own for c, own in declared_scales(sheet, options).items() if c not in unscaled}
        items = {*matching(sheet, options.items, "items"), *scaled}
        return cls(items - background, background, nominal, scales)

    def names(self, column: int) -> bool:
        return column in self.items or column in self.background


def sort_columns(sheet: Sheet, options: Options, taken: Iterable[int] = ()) -> Columns:
    """Sort the columns that the options name or, without `items`, all that are not `taken`."""
    told = _Told.of(sheet, options)
    chosen = sorted({*item_columns(sheet, options, taken), *told.background.difference(taken)})
    found, off = _read(sheet, options, chosen, told)
    kinds = {
        own.column: _as_told(own, kind, told)
        for own, kind in zip(found, kinds_of(found), strict=True)
    }
    numeric = [own for own in found if kinds[own.column] in _NUMERIC]
    unordered = unordered_columns(numeric, kinds, told.scales.keys() - off)
    kinds |= dict.fromkeys(unordered, Kind.NOMINAL)

    free = [own for own in found if not told.names(own.column)]
    if is_whole := options.whole and options.bins is None:
        used = {c for c in chosen if kinds[c] not in (Kind.ID, Kind.ASIDE)}
        asked = {c for c in chosen if kinds[c] is Kind.ORDERED} - told.background - off
        if set(kinds.values()).isdisjoint(_NUMERIC):
            asked |= _in_words(free)
    else:
        used, asked = told.background, told.items | _ratings_among(free, kinds, off)
    questions = [own for own in found if own.column in asked]
    others = [own for own in found if own.column not in asked]
    covariates = [Covariate(a, kinds[a.column]) for a in others if a.column in used and a.size]
    for own, kind in covariates:
        if kind in _NUMERIC and not own.scale:
            own.require_numbers()

    note_aside(sheet, [own.name for own in others if own.column not in used])
    if is_whole:
        note_background(sheet, [own for own in free if own.column in used], kinds)
        doubt_names([own for own, kind in covariates if kind is Kind.NOMINAL], told.background)
    elif options.items is None:
        require_ratings(sheet, questions, told.items, off)
    kept = sorted([*questions, *(own for own, _ in covariates)], key=lambda own: own.column)
    account(sheet, kept)
    sheet.guesses += doubt_codes([own for own, kind in covariates if kind is Kind.QUANTITY])
    sheet.guesses += never_together(kept)
    return Columns(questions, covariates, [(own, kinds[own.column]) for own in found])


def _read(
    sheet: Sheet, options: Options, columns: list[int], told: _Told
) -> tuple[list[Answers], set[int]]:
    """Return the columns' answers, and the columns that the table's scale is not meant for."""
    found = [Answers.of(sheet, column, options, told.scales.get(column)) for column in columns]
    on_trial = [own for own in found if own.size and own.column in told.scales]
    off = {own.column for own in on_trial if not told.names(own.column) and _is_off(own)}
    if len(off) == len(on_trial):  # the scale is at fault, which is refused with the first cell
        return found, set()
    return [
        Answers.of(sheet, a.column, options, None) if a.column in off else a for a in found
    ], off


def _is_off(own: Answers) -> bool:
    """Return whether most answers are not on the scale that was declared for the table."""
    if not (own.size and own.declared) or (own.options.bins is not None and not own.words):
        return False
    is_on_it = (own.absences == 0) & (own.declared.locate(own.cells) >= 0)
    return bool(own.counts[is_on_it].sum() < (0.2 if own.declared.in_words else 0.5) * own.size)


def _as_told(own: Answers, kind: Kind, told: _Told) -> Kind:
    """Return a column's kind, given the one that its cells suggest and what the options say."""
    if own.column in told.nominal:
        return _as_nominal(own)
    if own.size and own.declared and own.column in told.scales:
        return Kind.ORDERED
    if own.column in told.background and kind in (Kind.ASIDE, Kind.ID):
        return Kind.NOMINAL if kind is Kind.ASIDE or names.is_id(own.name) else Kind.QUANTITY
    if own.column not in told.items or own.is_nominal:
        return kind
    is_fine = kind in (Kind.QUANTITY, Kind.ID) and not are_levels(np.unique(own.scored[0]))
    return Kind.QUANTITY if is_fine else Kind.ORDERED  # a slider that is named is a question


def _as_nominal(own: Answers) -> Kind:
    if (count := np.count_nonzero(own.absences == 0)) > MAX_NAMES:
        raise InputError(
            f"{own.sheet.source}: column {shown(own.name)} has {count:,} different values, and a"
            f" nominal column may have {MAX_NAMES:,}. If it is free text or an id, take it out of"
            " `nominal=` and `by=`. Otherwise merge its rare values first."
        )
    return Kind.NOMINAL


def _ratings_among(free: list[Answers], kinds: dict[int, Kind], off: set[int]) -> set[int]:
    """Return the columns that could hold ratings. One with a slip in it stays, to be refused."""

    def is_scored(own: Answers) -> bool:
        if own.column in off and own.options.scale and own.options.scale.in_words:
            return bool(own.scale)
        if own.scale and not own.declared:  # yes or no
            return not names.is_description(own.name)
        is_dates = kinds[own.column] is Kind.ASIDE and names.fit(own.name, "time")
        return has_numbers(own) and kinds[own.column] is not Kind.ID and not is_dates

    scored = {own.column for own in free if is_scored(own)}
    empty = {own.column for own in free if not own.size and kinds[own.column] is Kind.ORDERED}
    worded = [own for own in free if own.column not in scored and own.column not in off]
    return _in_words(worded) if len(sharing_words(worded)) > len(scored) else scored | empty


def _in_words(columns: list[Answers]) -> set[int]:
    """Return the questions in words, if some share theirs. Their order must then be declared."""
    if not (sharing := sharing_words(columns)):
        return sharing
    few = (own for own in columns if 0 < len(own.words) <= 11 and not has_numbers(own))
    return sharing | {own.column for own in few if not are_dates(own)}
