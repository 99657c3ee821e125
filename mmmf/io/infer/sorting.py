"""Sorting a wide table's columns into questions, background and the rest.

The commands and `OrdinalImputer` all sort here. A column's kind is the same for each of them. They
differ only in that a model of ratings needs every column to be a question or to be named, while
filling a whole table (`options.whole`) takes each column as its kind says.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mmmf.data.cells import counted, listed, shown, word
from mmmf.data.scale import MixedScale, Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import names, order
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.covariates import Covariate
from mmmf.io.infer.kinds import MAX_NAMES, Kind, has_numbers, kinds_of
from mmmf.io.infer.levels import are_levels
from mmmf.io.infer.non_answers import account, doubt_codes, never_together
from mmmf.io.infer.order_doubts import unordered_columns
from mmmf.io.infer.questions import IF_LONG, declared_by_name, declared_scales, matching
from mmmf.io.infer.times import look_like_times
from mmmf.io.keywords import Options

_SERIAL = re.compile(r"\w*[ .]?\d+[a-z]?|.*\[.+\]")  # "Q7b", "item 7", "Rate [Food]"
_NAME_THEM = (
    'Name the items with `items=`, which takes names and patterns such as "Q*", and any background'
    " columns that should help to predict with `covariates=`."
)
_ORDER_THEM = 'If the words have an order, declare it as in `levels={"NAME": "Bad,Good"}`.'


Kinds = list[tuple[Answers, Kind]]


class Columns(NamedTuple):
    questions: list[Answers]
    covariates: list[Covariate]
    kinds: Kinds  # every column that was looked at, in the table's order


def sort_columns(sheet: Sheet, options: Options, taken: Iterable[int | None] = ()) -> Columns:
    """Sort the columns that the options name or, without `items`, all that are not `taken`."""
    items = set(matching(sheet, options.items, "items"))
    nominal = {*matching(sheet, options.nominal, "nominal"), *matching(sheet, options.by, "by")}
    background = nominal | set(matching(sheet, options.covariates))
    scaled, declared = declared_by_name(sheet, options), declared_scales(sheet, options)
    unlabelled = (c for c, name in enumerate(sheet.names) if not names.is_row_label(name))
    chosen = sorted({*(items or unlabelled), *background} - set(taken))
    if items and not items.intersection(chosen):
        raise InputError("`items=` names no column but those that have other roles.")

    named = (items | scaled) - background
    unscaled = nominal | (background - scaled)
    found = [
        Answers.of(sheet, c, options, None if c in unscaled else declared.get(c)) for c in chosen
    ]
    # A scale for the whole table is not meant for a column of ages or of towns.
    off = {own.column for own in found if own.column in declared and _is_off(own)} - named - scaled
    if any(own.size and own.column not in off | background for own in found):
        found = [
            Answers.of(sheet, a.column, options, None) if a.column in off else a for a in found
        ]

    kinds = dict(zip(chosen, kinds_of(found), strict=True))
    for own in found:
        if own.column in named | background:
            kinds[own.column] = _as_told(own, kinds[own.column], own.column in named)
        if own.column in nominal:
            kinds[own.column] = _as_nominal(own)

    told = nominal | {own.column for own in found if own.column in declared and own.declared}
    disordered = unordered_columns(
        [own for own in found if kinds[own.column] in _NUMERIC], kinds, told
    )
    kinds |= dict.fromkeys(disordered, Kind.NOMINAL)

    free = [own for own in found if own.column not in named | background]
    if options.whole:
        asked = {own.column for own in found if kinds[own.column] is Kind.ORDERED} - background
        if set(kinds.values()).isdisjoint(_NUMERIC):
            asked |= _in_words(free)
        asked -= off if any(own.declared for own in found) else set()
        used = {c for c in chosen if kinds[c] not in (Kind.ID, Kind.ASIDE)}
    else:
        asked, used = named | _ratings_among(free, kinds, off), background
    questions = [own for own in found if own.column in asked]
    others = [own for own in found if own.column not in asked]
    covariates = [Covariate(a, kinds[a.column]) for a in others if a.column in used and a.size]
    for covariate in covariates:
        if covariate.is_ordered and not covariate.answers.scale:
            covariate.answers.require_numbers()
    _note_aside(sheet, [own.name for own in others if own.column not in used])
    if not (options.whole or items):
        _require_ratings(sheet, questions, named, off)
    kept = [own for own in found if own.column in asked | used]
    account(sheet, kept)
    sheet.guesses += doubt_codes(
        [own for own in kept if kinds[own.column] is Kind.QUANTITY and own.column not in asked]
    )
    if len(kept) <= order.MAX_COLUMNS and len(sheet) >= order.FEWEST:
        sheet.guesses += never_together(kept)
    if options.whole:
        _note_background(sheet, [own for own in free if own.column in used], kinds)
        _doubt_names([own.answers for own in covariates if own.kind is Kind.NOMINAL], background)
    return Columns(questions, covariates, [(own, kinds[own.column]) for own in found])


_NUMERIC = Kind.ORDERED, Kind.QUANTITY


def _is_off(own: Answers) -> bool:
    """Return whether most answers are not on the scale that was declared for the table."""
    if not (own.size and own.declared) or (own.options.bins is not None and not own.words):
        return False
    is_on_it = (own.absences == 0) & (own.declared.locate(own.cells) >= 0)
    return bool(own.counts[is_on_it].sum() < (0.2 if own.declared.in_words else 0.5) * own.size)


def _as_told(own: Answers, kind: Kind, is_item: bool) -> Kind:
    """Return the kind of a column that an option names as an item, or else as background."""
    if not is_item:
        is_label = kind is Kind.ASIDE or (kind is Kind.ID and names.is_id(own.name))
        return Kind.NOMINAL if is_label else Kind.QUANTITY if kind is Kind.ID else kind
    if kind in (Kind.QUANTITY, Kind.ID) and own.options.bins is None:  # a slider is a scale
        return Kind.ORDERED if are_levels(np.unique(own.scored[0])) else Kind.QUANTITY
    return kind if own.is_nominal and not own.options.levels else Kind.ORDERED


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
    return _in_words(worded) if len(_sharing_words(worded)) > len(scored) else scored | empty


def _in_words(columns: list[Answers]) -> set[int]:
    """Return the questions in words, if some share theirs. Their order must then be declared."""
    if not (sharing := _sharing_words(columns)):
        return sharing
    few = (own for own in columns if 0 < len(own.words) <= 11 and not has_numbers(own))
    return sharing | {own.column for own in few if not _are_dates(own)}


def _sharing_words(columns: list[Answers]) -> set[int]:
    """Return the columns that share words. Those are answers whose order nobody has given yet."""
    worded = [own for own in columns if own.words and not own.scale and not _are_dates(own)]
    uses = Counter(text for own in worded for text in own.words)
    return {own.column for own in worded if any(uses[text] > 1 for text in own.words)}


def _are_dates(own: Answers) -> bool:
    return look_like_times(own.sheet.sample(own.column))


def _note_aside(sheet: Sheet, aside: list) -> None:
    if aside:
        what = f"left aside {counted(len(aside), 'column')}"
        sheet.notes.append(f"{what}: {listed(aside, 5)}")
        sheet.guesses.append(
            Guess(what, "they hold ids, text, dates or nothing", aside, _ORDER_THEM)
        )


def _note_background(sheet: Sheet, free: list[Answers], kinds: dict[int, Kind]) -> None:
    """Note the columns that are filled although they are no questions, and no option names them."""
    remarks = [
        f"{what}: {listed(found, 10)}"
        for what, kind in (("off the questions' scales", Kind.QUANTITY), ("nominal", Kind.NOMINAL))
        if (found := [own.name for own in free if kinds[own.column] is kind])
    ]
    ordered = (own.name for own in free if kinds[own.column] is Kind.ORDERED)
    if background := [name for name in ordered if names.is_description(name)]:
        remarks.append(f"named like background: {listed(background, 10)}")
    if remarks:
        sheet.notes.append(
            f"filling too, unless `items=` names the questions ({'; '.join(remarks)})"
        )


def _doubt_names(nominal: list[Answers], named: set[int]) -> None:
    """Warn of columns that were taken for nominal, although they look like questions."""
    nominal = [own for own in nominal if own.column not in named and own.words]
    sharing = _sharing_words(nominal)
    if doubted := [own for own in nominal if own.column in sharing or has_numbers(own)]:
        words = {key: text for own in doubted for key, text in own.words.items()}
        doubted[0].sheet.guesses.append(
            Guess(
                "these columns are nominal",
                f"they hold words in no known order: {listed(words.values(), 12)}",
                [own.name for own in doubted],
                f"{_ORDER_THEM} A word that means no answer goes in `impute=` to be filled, or in"
                " `missing=` to stay. `nominal=` confirms the guess.",
                is_weak=True,
            )
        )


def _require_ratings(sheet: Sheet, questions: list[Answers], named: set, off: set) -> None:
    """Refuse a table with one question, or with columns far off the rest or named like `age`."""
    if len(questions) < 2:
        raise InputError(
            f"{sheet.source}: cannot tell where the ratings are among {listed(sheet.names)}."
            f" {IF_LONG} If each column is an item, name those with `items=`."
        )
    if not (scored := [a for a in questions if len(a.scored[0]) and a.column not in named]):
        return
    low, high = np.median([(own.scored[0].min(), own.scored[0].max()) for own in scored], axis=0)
    low, high = low - max(high - low, 10), high + max(high - low, 10)

    def is_far(own: Answers) -> bool:
        if own.declared or own.column in off:
            return not own.declared
        return 2 * np.count_nonzero((own.scored[0] < low) | (own.scored[0] > high)) > len(
            own.scored[0]
        )

    far, scale = [own.name for own in scored if is_far(own)], scored[0].options.scale
    known = scale.items.locate if isinstance(scale, MixedScale) else lambda name: [-1]
    others = [own.name for own in scored if own.name not in far]
    doubtful = [name for name in others if names.is_description(name) and known([name])[0] < 0]
    if far or doubtful:
        fitting = listed(name for name in others if name not in doubtful)
        verb = "is" if len(far) == 1 else "are"
        remarks = [
            f"{listed(far)} {verb} off the scale of the other columns." if far else "",
            f"These columns fit it: {fitting}." if fitting and far else "",
            f"Going by the name, {listed(doubtful)} may be background." if doubtful else "",
            f"The others are {fitting}." if fitting and not far else "",
        ]
        raise InputError(
            f"{sheet.source}: {' '.join(filter(None, remarks))} {_NAME_THEM} {IF_LONG}"
        )


def doubt_odd_ones(questions: list[Answers], scale: Scale) -> None:
    """A background variable may pass for a question, and still stand out by its levels or name."""
    sheet, options = questions[0].sheet, questions[0].options
    scored = [own for own in questions if len(own.scored[0])]
    if options.items is not None or options.item_scales or options.whole or not scored:
        return
    few = 0 if scale.is_mixed else np.median([len(own.scored[0]) for own in scored]) / 2
    apart = {own.column for own in scored if not _SERIAL.fullmatch(word(own.name))}
    is_series = len(scored) - len(apart) > max(len(apart), 2)
    if nominal := [own.name for own in scored if own.is_nominal]:
        evidence = "they hold numbers, though the file calls them nominal"
        sheet.guesses.append(Guess("these columns are items", evidence, nominal, _NAME_THEM, True))
    if odd := [
        own.name
        for own in scored
        if (own.size >= 50 and len(own.scored[0]) < few) or (is_series and own.column in apart)
    ]:
        what = "these columns are items too"
        evidence = "they hold answers, though on few of the levels or under names unlike the rest"
        sheet.guesses.append(Guess(what, evidence, odd, _NAME_THEM, is_weak=True))
