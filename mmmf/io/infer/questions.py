"""Which columns of a wide table are its items, and which one names its users."""

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import as_list, counted, is_blank, listed, number, shown, word
from mmmf.data.ids import Ids, as_integers, spelling
from mmmf.data.scale import MixedScale, Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.layout import named_columns
from mmmf.io.infer.times import look_like_times
from mmmf.io.keywords import Options

_DRESSED_NUMBER = re.compile(r"\W\d\d?|\d\d?\b\D+")  # "4 stars", "4 - Agree"
_SERIAL = re.compile(r"\w*[ .]?\d+[a-z]?|.*\[.+\]")  # "Q7b", "item 7", "Rate [Food]"
_IF_LONG = "If each row is one rating, name its columns with `user=`, `item=` and `rating=`."
_NAME_THEM = (
    'Name the items with `items=`, which takes names and patterns such as "Q*", and any background'
    " columns that should help to predict with `covariates=`."
)


def user_column(sheet: Sheet, options: Options) -> int | None:
    """The column of user ids. With none, a user is a row's position, from 0."""
    named = named_columns(sheet, options).get("user")
    if options.user is not None:
        return named
    chosen = matching(sheet, options.items, "items") + matching(sheet, options.covariates)
    if named is not None and named not in chosen:
        if not _are_ids(sheet.sample(named), at_least=0.5):
            raise InputError(
                f"{sheet.source} looks like a table with a row per user, but the values of"
                f" {shown(sheet.names[named])} repeat. Name the column of users with `user=`."
                f" {_IF_LONG}"
            )
        return named
    labelled = [c for c, name in enumerate(sheet.names) if names.is_id(name)]
    labelled += [c for c, name in enumerate(sheet.names) if names.is_row_label(name)]
    for column in labelled:
        if column not in chosen and _are_ids(sheet.sample(column)):
            return column
    first = sheet.sample(0)
    is_first = 0 not in chosen and _are_ids(first) and not _could_be_answers(sheet, first, options)
    return 0 if is_first else None


def doubt_user(sheet: Sheet, options: Options, user: int | None) -> None:
    """Record a column of users that was not named. One named like an item is in doubt."""
    if user is None or options.user is not None:
        return
    name, samples = sheet.names[user], sheet.sample(user)[:3]
    evidence, remedy = "it tells the rows apart", "`user=` names another."
    are_items = all(names.hints_at(sample, "item") for sample in samples)
    is_like_item = names.fit(name, "item") >= names.LABEL or are_items
    if is_weak := is_like_item and not names.fit(name, "user"):
        evidence += ", although it is named like an item"
        remedy = (
            "If each row is an item, name the users' columns with `users=`; if not, pass `user=`."
        )
    sheet.guesses.append(
        Guess(f"{shown(name)} holds the users", evidence, samples, remedy, is_weak)
    )


def find_questions(sheet: Sheet, options: Options, taken: Iterable[int | None]) -> list[Answers]:
    """The columns that `items` names; or else all that hold answers, if nothing is in doubt."""
    declared, taken = declared_scales(sheet, options), set(taken)
    unlabelled = [c for c, name in enumerate(sheet.names) if not names.is_row_label(name)]
    candidates = [
        Answers.of(sheet, column, options, declared.get(column))
        for column in matching(sheet, options.items, "items") or unlabelled
        if column not in taken
    ]
    if options.items is not None:
        if not candidates:
            raise InputError("`items=` names no column but those that have other roles.")
        return candidates

    # A column whose scale was declared by its name is a question, whatever it holds.
    named = declared_by_name(sheet, options)
    columns = named | _with_answers([own for own in candidates if own.column not in named])
    questions = [own for own in candidates if own.column in columns]
    if aside := [own.name for own in candidates if own.column not in columns]:
        what = f"left aside {counted(len(aside), 'column')}"
        sheet.notes.append(f"{what}: {listed(aside, 5)}")
        remedy = 'A question in words needs its order, as in `levels={"NAME": "Bad,Good"}`.'
        sheet.guesses.append(Guess(what, "they hold text, dates or nothing", aside, remedy))
    if len(questions) < 2:
        raise InputError(
            f"{sheet.source}: cannot tell where the ratings are among {listed(sheet.names)}."
            f" {_IF_LONG} If each column is an item, name those with `items=`."
        )
    if scored := [own for own in questions if len(own.scored[0]) and own.column not in named]:
        _check_no_background(scored)
    return questions


def item_ids(questions: list[Answers]) -> Ids:
    sheet, labels = questions[0].sheet, [question.name for question in questions]
    if sheet.is_text:
        labels = [str(label).strip() for label in labels]
    spellings = pd.Index([spelling(label) for label in labels])
    if spellings.has_duplicates:
        raise InputError(
            f"{sheet.source}: more than one column is named"
            f" {listed(spellings[spellings.duplicated()].unique())}. Give each item its own name."
        )
    integers = as_integers(labels) if sheet.is_text else None
    return Ids(labels if integers is None else integers)


def matching(sheet: Sheet, patterns: Any, option: str = "covariates") -> list[int]:
    """The columns that an option names: by name, or else as a shell pattern."""
    if patterns is None:
        return []
    written = [str(name).strip() for name in sheet.names]
    own = [word(name) for name in sheet.names]
    by_name: dict[str, list[int]] = {}
    for column, name in enumerate(own):
        by_name.setdefault(name, []).append(column)
    is_one_name = isinstance(patterns, str) and word(patterns) in by_name
    chosen: set[int] = set()
    for pattern in [patterns] if is_one_name else as_list(patterns):
        matches = (
            by_name.get(word(pattern))
            or [c for c, name in enumerate(written) if fnmatchcase(name, str(pattern))]
            or [c for c, name in enumerate(own) if fnmatchcase(name, word(pattern))]
        )
        if not matches:
            raise InputError(
                f"{sheet.source} has no column like {shown(pattern)}, which `{option}=` names."
                f" Its columns are {listed(sheet.names)}."
            )
        chosen.update(matches)
    return sorted(chosen)


def declared_by_name(sheet: Sheet, options: Options) -> set[int]:
    """The columns whose scale the options give, other than as that of all the rest."""
    patterns = [pattern for pattern in options.item_scales if pattern != "*"]
    return {column for pattern in patterns for column in matching(sheet, pattern, "levels")}


def declared_scales(sheet: Sheet, options: Options) -> dict[int, Scale]:
    """The scale of each column for which the options give one."""
    if scale := options.scale:
        if not scale.is_mixed:
            return dict.fromkeys(range(len(sheet.names)), scale)
        kinds = [scale.kinds_of(Ids([str(name).strip()]))[0] for name in sheet.names]
        return dict(enumerate(scale.scales[kind] for kind in kinds))
    return {
        column: scale
        for pattern, scale in reversed(options.item_scales.items())
        for column in matching(sheet, pattern, "levels")
    }


def _are_ids(cells: list, at_least: float = 1) -> bool:
    texts = [text for cell in cells if (text := str(cell).strip())]
    return len(texts) > len(cells) / 2 and len(set(texts)) >= at_least * len(texts)


def _could_be_answers(sheet: Sheet, first: list, options: Options) -> bool:
    """Whether a first column with no repeats may still be a question or a date, not ids."""
    if names.is_description(sheet.names[0]) or any(is_blank(cell) for cell in first if cell != ""):
        return True
    scores = np.array([number(cell) for cell in first if cell != ""])
    if np.isfinite(scores).all():
        is_count = len(scores) > 4 and (np.diff(scores) == 1).all()
        is_large = is_count or len(scores) > 11 or scores.min() > 100
        is_labelled = sheet.has_header or sheet.is_text  # an array has no column of ids
        return not (is_large and is_labelled and (scores % 1 == 0).all())
    others = {word(cell) for c in range(1, min(len(sheet.names), 20)) for cell in sheet.sample(c)}
    others |= {word(name) for name in options.scale.names} if options.scale else set()
    return look_like_times(first) or any(word(cell) in others - {""} for cell in first)


def _with_answers(candidates: list[Answers]) -> set[int]:
    """Columns of text and dates are set aside. One with a slip in it stays, to be refused."""
    worded = [own for own in candidates if own.words and not _is_scored(own)]
    scored = sum(map(_is_scored, candidates))
    if unordered := [own for own in worded if own.declared is None]:
        # Words shared between columns are answers whose order nobody has given yet.
        uses = Counter(text for own in unordered for text in own.words)
        sharing = {own.column for own in unordered if any(uses[text] > 1 for text in own.words)}
        if len(sharing) > scored:
            kept = sharing | {own.column for own in unordered if len(own.words) <= 11}
            return {c for c in kept if not look_like_times(candidates[0].sheet.sample(c))}
    aside = {own.column for own in worded}
    return {own.column for own in candidates if not (own.column in aside or _is_clerical(own))}


def _is_scored(own: Answers) -> bool:
    if own.scale and not own.declared:  # yes or no
        return not names.is_description(own.name)
    are_dressed = bool(own.words) and all(map(_DRESSED_NUMBER.fullmatch, own.words))
    return are_dressed or own.scored[1].sum() >= 0.2 * max(own.size, 1)


def _is_clerical(own: Answers) -> bool:
    """Dates, an id that all rows share, or a box for comments that nobody wrote in."""
    if not own.size:
        return names.is_id(own.name) or names.is_written_in(own.name)
    if names.is_id(own.name) and len(own.scored[0]) == 1:
        return True
    return bool(names.fit(own.name, "time")) and look_like_times(own.sheet.sample(own.column))


def _check_no_background(questions: list[Answers]) -> None:
    """Refuse columns far off the scale of the rest, or named like `age`."""
    sheet, scale = questions[0].sheet, questions[0].options.scale
    ends = [(own.scored[0].min(), own.scored[0].max()) for own in questions]
    low, high = np.median(ends, axis=0)
    low, high = low - max(high - low, 10), high + max(high - low, 10)

    def is_off(own: Answers) -> bool:
        least, most = own.declared.values[[0, -1]] if own.declared else (low, high)
        return np.mean((own.scored[0] < least) | (own.scored[0] > most)) > 0.5

    off = [own.name for own in questions if is_off(own)]
    known = scale.items.locate if isinstance(scale, MixedScale) else lambda name: [-1]
    others = [own.name for own in questions if own.name not in off]
    doubtful = [name for name in others if names.is_description(name) and known([name])[0] < 0]
    if off or doubtful:
        fitting = listed(name for name in others if name not in doubtful)
        verb = "is" if len(off) == 1 else "are"
        remarks = [
            f"{listed(off)} {verb} off the scale of the other columns." if off else "",
            f"These columns fit it: {fitting}." if fitting and off else "",
            f"Going by the name, {listed(doubtful)} may be background." if doubtful else "",
            f"The others are {fitting}." if fitting and not off else "",
        ]
        raise InputError(
            f"{sheet.source}: {' '.join(filter(None, remarks))} {_NAME_THEM} {_IF_LONG}"
        )


def doubt_odd_ones(questions: list[Answers], scale: Scale) -> None:
    """A background variable may pass for a question, and still stand out by its levels or name."""
    sheet, options = questions[0].sheet, questions[0].options
    scored = [own for own in questions if len(own.scored[0])]
    if options.items is not None or options.item_scales or not scored:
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
