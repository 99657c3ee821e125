"""Which columns of a wide table are its items, and which one names its users."""

import re
import warnings
from collections import Counter
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from mmmf.data.cells import as_list, counted, is_blank, listed, number, numbers, shown, word
from mmmf.data.coding import tally
from mmmf.errors import InputError, MMMFWarning
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer import names
from mmmf.io.infer.layout import named_columns
from mmmf.io.infer.levels import absences
from mmmf.io.infer.times import look_like_times
from mmmf.io.options import Options

_DRESSED_NUMBER = re.compile(r"\W\d\d?|\d\d?\b\D+")  # "4 stars", "4 - Agree"
_SERIAL = re.compile(r"\w*[ .]?\d+[a-z]?|.*\[.+\]")  # "Q7b", "item 7", "Rate [Food]"
_MANY = 30  # answers, from which a column's range can be trusted
_IF_LONG = "If each row is one rating, name its columns with --user, --item and --rating."


class _Answers(NamedTuple):
    """What a column holds, blanks aside."""

    size: int
    words: set[str]  # those that are neither numbers nor declared levels
    scores: np.ndarray  # the other distinct values, as numbers
    counts: np.ndarray  # of each of those

    @property
    def share(self) -> float:
        """Of the cells, those that have a score."""
        return self.counts.sum() / max(self.size, 1)


def user_column(sheet: Sheet, options: Options) -> int | None:
    """The column of user ids. With none, a user is a row's position, from 0."""
    named = named_columns(sheet, options).get("user")
    if options.user is not None:
        return named
    chosen = _chosen(sheet, options) if options.items is not None else []
    if named is not None and named not in chosen:
        if not _are_ids(sheet.sample(named), at_least=0.5):
            raise InputError(
                f"{sheet.source} looks like a table with a row per user, but the values of"
                f" {shown(sheet.names[named])} repeat. Name the column of users with --user."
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


def question_columns(sheet: Sheet, options: Options, *taken: int | None) -> list[int]:
    """The columns that `items` names; or else all that hold answers, if nothing is in doubt."""
    if options.items is not None:
        if columns := [column for column in _chosen(sheet, options) if column not in taken]:
            return columns
        raise InputError("--items names no column but those of the user and the time.")

    answers = {
        column: _answers(sheet, column, options)
        for column, name in enumerate(sheet.names)
        if column not in taken and not names.is_row_label(name)
    }
    columns = _with_answers(sheet, answers, options)
    if aside := [sheet.names[column] for column in answers if column not in columns]:
        sheet.notes.append(f"left aside {counted(len(aside), 'column')}: {listed(aside, 5)}")
    if len(columns) < 2:
        raise InputError(
            f"{sheet.source}: cannot tell where the ratings are among {listed(sheet.names)}."
            f" {_IF_LONG} If each column is an item, name those with --items."
        )
    if scored := {c: answers[c] for c in columns if len(answers[c].scores)}:
        _check_one_scale(sheet, scored, options)
        _warn_of_odd_ones(sheet, scored)
    return columns


def _chosen(sheet: Sheet, options: Options) -> list[int]:
    """The columns that match `items`: by name, or else as a shell pattern."""
    own = [word(name) for name in sheet.names]
    is_one_name = isinstance(options.items, str) and word(options.items) in own
    chosen: set[int] = set()
    for pattern in [options.items] if is_one_name else as_list(options.items):
        matches = (
            [c for c, name in enumerate(own) if name == word(pattern)]
            or [c for c, name in enumerate(sheet.names) if fnmatchcase(str(name), str(pattern))]
            or [c for c, name in enumerate(own) if fnmatchcase(name, word(pattern))]
        )
        if not matches:
            raise InputError(
                f"{sheet.source} has no column like {shown(pattern)}, which --items names."
                f" Its columns are {listed(sheet.names)}."
            )
        chosen.update(matches)
    return sorted(chosen)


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


def _answers(sheet: Sheet, column: int, options: Options) -> _Answers:
    which, values = sheet.distinct(column)
    present = absences(values, options.scale, options.missing) == 0
    values, counts = values[present], tally(which, len(values))[present]
    scores = numbers(values)
    if options.scale and options.scale.in_words:
        codes = options.scale.locate(values)
        scores = np.where(codes < 0, np.nan, codes + 1.0)
    scored = np.isfinite(scores)
    words = {word(cell) for cell in values[~scored].tolist()}
    return _Answers(counts.sum(), words, scores[scored], counts[scored])


def _with_answers(sheet: Sheet, answers: dict[int, _Answers], options: Options) -> list[int]:
    """Columns of text and dates are set aside. One with a slip in it stays, to be refused."""
    clerical = {c for c, own in answers.items() if _is_clerical(sheet, c, own)}
    scored = [
        column
        for column, own in answers.items()
        if own.share >= 0.2 or (own.words and all(map(_DRESSED_NUMBER.fullmatch, own.words)))
    ]
    worded = {column for column, own in answers.items() if own.words} - {*scored}
    if options.scale is None:
        # Words shared between columns are answers whose order nobody has given yet.
        uses = Counter(text for column in worded for text in answers[column].words)
        sharing = [c for c in worded if any(uses[text] > 1 for text in answers[c].words)]
        if len(sharing) > len(scored):
            few = [c for c in worded if len(answers[c].words) <= 11]
            return [c for c in sorted({*sharing, *few}) if not look_like_times(sheet.sample(c))]
    return sorted(answers.keys() - worded - clerical)


def _is_clerical(sheet: Sheet, column: int, own: _Answers) -> bool:
    """Dates, an id that all rows share, or a box for comments that nobody wrote in."""
    name = sheet.names[column]
    if not own.size:
        return names.is_id(name) or names.is_written_in(name)
    if names.is_id(name) and len(own.scores) == 1:
        return True
    return bool(names.fit(name, "time")) and look_like_times(sheet.sample(column))


def _check_one_scale(sheet: Sheet, answers: dict[int, _Answers], options: Options) -> None:
    """Refuse columns far off the scale of the rest or named like `age`."""
    low = np.median([own.scores.min() for own in answers.values()])
    high = np.median([own.scores.max() for own in answers.values()])
    if options.scale:
        low, high = options.scale.values[[0, -1]]
    margin = 0 if options.scale else max(high - low, 10)
    off = [
        column
        for column, own in answers.items()
        if np.mean((own.scores < low - margin) | (own.scores > high + margin)) > 0.5
    ]
    if not options.scale:
        off = sorted({*off, *_reaching_higher(answers)})
    doubtful = [c for c in answers if c not in off and names.is_description(sheet.names[c])]

    def named(columns: list[int]) -> str:
        return listed(sheet.names[column] for column in columns)

    if off or doubtful:
        fitting = [column for column in answers if column not in off + doubtful]
        verb = "is" if len(off) == 1 else "are"
        remarks = [
            f"{named(off)} {verb} off the scale of the other columns." if off else "",
            f"These columns fit it: {named(fitting)}." if fitting and off else "",
            f"Going by the name, {named(doubtful)} may not be rated items." if doubtful else "",
            f"The others are {named(fitting)}." if fitting and not off else "",
        ]
        raise InputError(
            f"{sheet.source}: {' '.join(filter(None, remarks))} Name the items with --items, which"
            f' takes names and patterns such as "Q*". {_IF_LONG}'
        )


def _reaching_higher(answers: dict[int, _Answers]) -> list[int]:
    """Columns with a good part of their answers above the others' range: 0 to 10 among 1 to 5."""
    full = {column: own for column, own in answers.items() if own.counts.sum() >= _MANY}
    if len(full) < 3:
        return []
    low, high = np.median([(own.scores.min(), own.scores.max()) for own in full.values()], axis=0)
    ceiling = high + max((high - low) / 4, 1)
    above = {column: own.counts[own.scores > ceiling] for column, own in full.items()}
    # One value alone up there is a code such as 99, which the scale's own check names.
    return [c for c, counts in above.items() if len(counts) > 1 and counts.sum() > full[c].size / 4]


def _warn_of_odd_ones(sheet: Sheet, answers: dict[int, _Answers]) -> None:
    """A background variable may fit the scale, and still stand out by its levels or its name."""
    typical = np.median([len(own.scores) for own in answers.values()])
    narrow = {c for c, own in answers.items() if own.size >= 50 and len(own.scores) < typical / 2}
    apart = {c for c in answers if not _SERIAL.fullmatch(word(sheet.names[c]))}
    is_series = len(answers) - len(apart) > max(len(apart), 2)
    if odd := sorted(narrow | apart if is_series else narrow):
        warnings.warn(
            f"{sheet.source}: took {listed(sheet.names[c] for c in odd)} for items, although they"
            " use few of the levels or are named unlike the rest. If they are something else, name"
            " the items with --items.",
            MMMFWarning,
            stacklevel=2,
        )
