"""Find the columns of a wide table that the options name, and the column of its users."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import count
from typing import Any

import numpy as np

from mmmf.data.cells import as_list, is_blank, listed, number, quote, word
from mmmf.data.coding import tally
from mmmf.data.ids import Ids, as_integers, spelling
from mmmf.data.scale import Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.kinds import is_id
from mmmf.io.infer.layout import named_columns
from mmmf.io.infer.times import look_like_times
from mmmf.io.keywords import Options

IF_LONG = "If each row is one rating, name its columns with `user=`, `item=` and `rating=`."


def user_column(sheet: Sheet, options: Options) -> int | None:
    """Return the column of user ids, or None if the users are known only by their rows."""
    named = named_columns(sheet, options).get("user")
    if options.user is not None:
        return named
    lists = "items", "covariates", "nominal", "by"
    chosen = {c for name in lists for c in columns_matching(sheet, getattr(options, name), name)}
    if named is not None and named not in chosen:
        if _are_ids(sheet, named, at_least=0.5):
            return named
        if not (options.whole and len(set(sheet.sample(named))) <= 2):  # `student`: yes or no
            raise InputError(
                f"{sheet.source}: the values of {quote(sheet.names[named])} repeat. {IF_LONG} If"
                " each row is a user, name the column that tells them apart with `user=`. The"
                f" columns are {listed(sheet.names)}."
            )
    labelled = [c for c, name in enumerate(sheet.names) if names.is_id(name)]
    labelled += [c for c, name in enumerate(sheet.names) if names.is_row_label(name)]
    for column in labelled:
        if column not in chosen and _are_ids(sheet, column):
            return column
    is_first = 0 not in chosen and _are_ids(sheet, 0) and not _could_be_answers(sheet, options)
    return 0 if is_first else None


def guess_user_column(sheet: Sheet, options: Options, user: int | None) -> None:
    """Record the guess that column `user` holds the users. It is weak if the rows may be items."""
    if user is None or options.user is not None:
        return
    name, samples = sheet.names[user], sheet.sample(user)[:3]
    evidence, remedy = "it tells the rows apart", "`user=` names another."
    are_items = all(names.hints_at(sample, "item") for sample in samples)
    is_like_item = names.fit(name, "item") >= names.LABEL or names.hints_at(name, "item")
    objection = None
    if len(raters := list(filter(names.is_numbered_user, sheet.names))) > len(sheet.names) / 2:
        objection = f"{listed(raters, 3)} are named like users"
    elif (is_like_item or are_items) and not names.fit(name, "user"):
        objection = "it is named like an item"
    if objection:
        evidence += f", although {objection}"
        remedy = (
            "If each row is an item, name the users' columns with `users=`; if not, pass `user=`."
        )
    sheet.guesses.append(
        Guess(f"{quote(name)} holds the users", evidence, samples, remedy, bool(objection))
    )


def item_columns(sheet: Sheet, options: Options, taken: Iterable[int]) -> list[int]:
    """Return the columns that `items` names, or else all that have a name, less those `taken`."""
    unlabelled = (c for c, name in enumerate(sheet.names) if not names.is_row_label(name))
    columns = sorted({*(columns_matching(sheet, options.items, "items") or unlabelled)} - {*taken})
    if options.items is not None and not columns:
        raise InputError("`items=` names no column but those that have other roles.")
    return columns


def item_ids(questions: list[Answers]) -> Ids:
    """Return the questions' names as ids. A second `sleep` is `sleep.1`, as pandas reads it."""
    is_text = any(question.sheet.is_text for question in questions[:1])
    labels = [str(question.name).strip() if is_text else question.name for question in questions]
    taken, seen = set(map(spelling, labels)), set()
    for position, label in enumerate(labels):
        if spelling(label) in seen:
            free = (name for n in count(1) if (name := f"{label}.{n}") not in taken)
            labels[position] = next(free)
            taken.add(labels[position])
        seen.add(spelling(label))
    integers = as_integers(labels) if is_text else None
    return Ids(labels if integers is None else integers)


def columns_matching(sheet: Sheet, patterns: Any, option: str = "covariates") -> list[int]:
    """Return the columns that an option names: by name, or else as a shell pattern.

    Brackets first match themselves, as in LimeSurvey's `G1[SQ001]`, and only then a set of letters.
    """
    if patterns is None:
        return []
    written = [str(name).strip() for name in sheet.names]
    folded = [word(name) for name in sheet.names]
    by_name: dict[str, list[int]] = {}
    for column, name in enumerate(folded):
        by_name.setdefault(name, []).append(column)
    is_one_name = isinstance(patterns, str) and word(patterns) in by_name
    chosen: set[int] = set()
    for pattern in [patterns] if is_one_name else as_list(patterns):
        forms = dict.fromkeys([str(pattern).replace("[", "[[]"), str(pattern)])
        tries = (
            [c for c, name in enumerate(spelled) if fnmatchcase(name, spell(form))]
            for form in forms
            for spelled, spell in ((written, str), (folded, word))
        )
        matches = by_name.get(word(pattern)) or next(filter(None, tries), [])
        if not matches:
            noun = getattr(sheet, "noun", "column")
            raise InputError(
                f"{sheet.source} has no {noun} like {quote(pattern)}, which `{option}=` names."
                f" Its {noun}s are {listed(sheet.names)}."
            )
        chosen.update(matches)
    return sorted(chosen)


def declared_by_name(sheet: Sheet, options: Options) -> set[int]:
    """Return the columns that a pattern in `levels=`, other than "*", gives a scale."""
    patterns = [pattern for pattern in options.item_scales if pattern != "*"]
    return {column for pattern in patterns for column in columns_matching(sheet, pattern, "levels")}


def declared_scales(sheet: Sheet, options: Options) -> dict[int, Scale]:
    """Return the scale of each column for which the options give one."""
    if scale := options.scale:
        if not scale.is_mixed:
            return dict.fromkeys(range(len(sheet.names)), scale)
        kinds = [scale.kinds_of(Ids([str(name).strip()]))[0] for name in sheet.names]
        return dict(enumerate(scale.scales[kind] for kind in kinds))
    return {
        column: scale
        for pattern, scale in reversed(options.item_scales.items())
        for column in columns_matching(sheet, pattern, "levels")
    }


def _are_ids(sheet: Sheet, column: int, at_least: float = 1) -> bool:
    """Return whether most rows have a value, and at least this share of the values differ."""
    which, cells = sheet.distinct(column)
    texts = [str(cell).strip() for cell in cells.tolist()]
    filled = tally(which, len(cells))[np.array(list(map(bool, texts)), bool)].sum()
    return bool(filled > len(which) / 2 and len(set(texts) - {""}) >= at_least * filled)


def _could_be_answers(sheet: Sheet, options: Options) -> bool:
    """Return whether a first column with no repeats may still be a question or a date, not ids."""
    first = sheet.sample(0)
    if sheet.columns[0].dtype.kind in "mM":  # dates are ids only as a frame's index
        return sheet.is_numbered or not hasattr(sheet, "frame")
    if names.is_description(sheet.names[0]) or any(is_blank(cell) for cell in first if cell != ""):
        return True
    scores = np.array([number(cell) for cell in first if cell != ""])
    if np.isfinite(scores).all():
        if options.whole and len(scores) > 11:  # an income has no repeats either
            return not is_id(Answers.of(sheet, 0, options, None))
        is_count = len(scores) > 4 and (np.diff(scores) == 1).all()
        is_large = is_count or len(scores) > 11 or scores.min() > 100
        is_labelled = sheet.has_header or sheet.is_text  # an array has no column of ids
        return not (is_large and is_labelled and (scores % 1 == 0).all())
    others = {word(cell) for c in range(1, min(len(sheet.names), 20)) for cell in sheet.sample(c)}
    others |= {word(name) for name in options.scale.names} if options.scale else set()
    return look_like_times(first) or any(word(cell) in others - {""} for cell in first)
