"""Decide which column has which role: by the options, then by name, then by position."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import as_list, is_blank, is_number, listed, number, quote, word
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer import names
from mmmf.io.infer.times import look_like_times
from mmmf.io.keywords import Options

TRIPLE = ("user", "item", "rating")


def long_columns(
    sheet: Sheet,
    options: Options,
    needed: Sequence[str] = TRIPLE,
    known: dict[str, int] | None = None,
) -> dict[str, int]:
    """Return the column of each role in a long table.

    Raise InputError unless every role in `needed` is found.
    """
    found = named_columns(sheet, options, with_user="user" in needed) | (known or {})
    unplaced = [role for role in needed if role not in found]
    spare = _unassigned_columns(sheet, found)
    may_be_timed = "time" not in found and 0 < len(unplaced) < len(spare)
    if may_be_timed and look_like_times(sheet.sample(spare[-1])):
        found["time"] = spare.pop()
    # Where only pairs are needed, one more column is their rating, unless rows may be numbered.
    is_numbered = any(names.plain(sheet.names[c]) in ("id", "row", "rowid") for c in spare[:1])
    leeway = "rating" not in (*needed, *found) and not is_numbered
    if unplaced and not len(unplaced) <= len(spare) <= len(unplaced) + leeway:
        if (
            "user" in unplaced
            and needed == TRIPLE
            and len(spare) > 3
            and _could_share_scale(sheet, spare, options)
        ):
            raise InputError(
                f"{sheet.source} has no column of users, and most of its columns look like answers."
                f" The columns are {listed(sheet.names)}. {wide_advice(sheet, {})}"
            )
        raise InputError(
            f"{sheet.source}: cannot tell which column holds the {' or the '.join(unplaced)}."
            f" The columns are {listed(sheet.names)}. Say so with"
            f" {' and '.join(f'`{role}=`' for role in unplaced)}."
            + (f" {wide_advice(sheet, found)}" if len(spare) > 1 and needed == TRIPLE else "")
        )
    for role in unplaced:
        mentioning = [column for column in spare if names.mentions(sheet.names[column], role)]
        if len(mentioning) == 1:
            found[role] = spare.pop(spare.index(mentioning[0]))
    unplaced = [role for role in unplaced if role not in found]
    found.update(zip(unplaced, spare, strict=False))
    return {role: found[role] for role in (*TRIPLE, "time", "weight") if role in found}


def wide_advice(sheet: Sheet, roles: dict[str, int]) -> str:
    """Return the sentence of a message that says how to have this table read as a wide one."""
    named = {role for role in TRIPLE if role in roles and names.fit(sheet.names[roles[role]], role)}
    if "item" in named and "user" not in named:
        return "If each row is an item and each other column a user, name those with `users=`."
    return "If each row is a user and each other column an item, name those with `items=`."


def is_wide(sheet: Sheet, options: Options) -> bool:
    """Whether the table has a column per item, or one per user, and not a row per rating."""
    if options.items is not None or options.users is not None:
        wide, single = ("items", "item") if options.users is None else ("users", "user")
        for other in (single, "rating", "items"):
            if other != wide and getattr(options, other) is not None:
                raise InputError(
                    f"`{wide}=` is for a table with a column per {single}, and `{other}=` is for a"
                    " different layout: pass one or the other."
                )
        return True
    found = named_columns(sheet, options)
    if options.item is not None or options.rating is not None:
        return False
    if "item" in found:
        return False
    if options.background is not None or _declares_columns(sheet, options):
        return True
    rest = [
        column
        for column, name in enumerate(sheet.names)
        if column not in (found.get("time"), found.get("weight")) and not _is_empty(sheet, column)
    ]
    labelled = [column for column in rest if not names.is_row_label(sheet.names[column])]
    if len(labelled) == 4 and look_like_times(sheet.sample(labelled[-1])):
        labelled.pop()
    if len(labelled) != 3:
        return (
            len(rest) > 2 or len(rest) > len(labelled) or _could_share_scale(sheet, rest, options)
        )
    return _are_three_wide(sheet, labelled, options, found)


def _declares_columns(sheet: Sheet, options: Options) -> bool:
    """Whether a pattern that was given a scale fits the name of a column."""
    patterns = [word(one) for key in options.item_scales if key != "*" for one in as_list(key)]
    return any(fnmatchcase(word(name), pattern) for name in sheet.names for pattern in patterns)


def _are_three_wide(
    sheet: Sheet, columns: list[int], options: Options, found: dict[str, int]
) -> bool:
    """Return whether three columns with unfamiliar names are a wide table, and not triples."""
    rows = [row for row in zip(*map(sheet.sample, columns), strict=True) if any(map(word, row))]
    could_be_ids = not any(word(cell) in ("", "nan", "<na>") for row in rows for cell in row[:2])
    if not sheet.has_header:
        has_nan = not sheet.is_text and any(is_blank(row[2]) for row in rows)
        return (has_nan or not could_be_ids) and _could_share_scale(sheet, columns, options)
    if len({word(row[0]) for row in rows}) == len(rows):  # one row for each person
        return _could_share_scale(sheet, columns[1:], options) or _could_share_scale(
            sheet, columns, options
        )
    if not could_be_ids:
        return "rating" not in found
    has_gaps = any(is_blank(row[2]) for row in rows)
    pairs = len({(word(row[0]), word(row[1])) for row in rows})
    if found.keys() - {"time", "weight"}:
        return False
    # Questions whose scales differ are not alike, but people often agree on two of them.
    are_few = all(len({word(row[column]) for row in rows}) <= 12 for column in (0, 1))
    if are_few and len(rows) >= 10 and pairs <= 0.8 * len(rows):
        return True
    return (has_gaps or pairs < len(rows)) and _could_share_scale(sheet, columns, options)


def named_columns(sheet: Sheet, options: Options, with_user: bool = True) -> dict[str, int]:
    """Return the columns whose roles the options or the header settle. A tie settles nothing."""
    found = {role: find_column(sheet, name, role) for role, name in options.named.items()}
    if len(set(found.values())) < len(found):
        given = ", ".join(f"`{role}=`" for role in found)
        raise InputError(f"One column cannot be used twice, among {given}.")
    for role in (*TRIPLE, "time") if sheet.has_header else ():
        fits = [names.fit(name, role) for name in sheet.names]
        for column in found.values():
            fits[column] = names.NO_FIT
        if role in found or not (most := max(fits)):
            continue
        best = [column for column, fit in enumerate(fits) if fit == most]
        if role == "time" and most == names.HINT:  # "Delivery time" may be a question
            best = [column for column in best if look_like_times(sheet.sample(column))]
        if len(best) == 1 or (best and role == "time"):
            found[role] = best[0]

    def fit(role: str) -> int:
        if role not in found:
            return names.NO_FIT
        return names.KEY if role in options.named else names.fit(sheet.names[found[role]], role)

    # "Name" is the item's only in one person's list, or beside a user and a rating.
    if fit("item") == names.HINT and with_user and not (fit("user") and fit("rating") > names.HINT):
        del found["item"]
    if fit("user") and fit("rating") and not fit("item") and options.items is options.users is None:
        found |= _mentioned_item(sheet, found)
    # "overall" is the rating of a product review, but in a survey it is one question of many.
    words = list(map(word, sheet.names))
    if fit("item") == names.KEY and fit("rating") <= names.HINT and "overall" in words:
        found["rating"] = words.index("overall")
    return found


def _mentioned_item(sheet: Sheet, found: dict[str, int]) -> dict[str, int]:
    """Return the item's column if users recur and one text column has a name like `Input.clip`."""
    users = sheet.sample(found["user"])
    columns = [
        c for c in _unassigned_columns(sheet, found) if names.mentions(sheet.names[c], "item")
    ]
    if len(columns) != 1 or not 2 < len(set(map(word, users))) < len(users) / 2:
        return {}
    is_text = not any(is_blank(cell) or is_number(cell) for cell in sheet.sample(columns[0]))
    return {"item": columns[0]} if is_text else {}


def find_column(sheet: Sheet, name: Any, option: str) -> int:
    """Return the column with this name, exactly or loosely, or else at this position from 1."""
    for spelling in (str, word, names.plain):
        matches = [c for c, label in enumerate(sheet.names) if spelling(label) == spelling(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f"{sheet.source} has {len(matches)} columns named {quote(name)}. Give `{option}=`"
                f" the position of one: {listed(column + 1 for column in matches)}."
            )
    if (isinstance(name, Integral) or str(name).isdecimal()) and 0 < int(name) <= len(sheet.names):
        return int(name) - 1
    raise InputError(
        f"{sheet.source} has no column {quote(name)}, which `{option}=` names."
        f" Its columns are {listed(sheet.names)}."
    )


def _unassigned_columns(sheet: Sheet, found: dict[str, int]) -> list[int]:
    """Return the columns that have no role yet, and are not row labels, background or empty."""
    return [
        column
        for column, name in enumerate(sheet.names)
        if column not in found.values()
        and not (names.is_row_label(name) or names.is_description(name) or _is_empty(sheet, column))
    ]


def _is_empty(sheet: Sheet, column: int) -> bool:
    """Return whether a column is only the result of a separator at the end of each row."""
    is_unnamed = not sheet.has_header or not str(sheet.names[column]).strip()
    if not (is_unnamed and sheet.is_text and column > 2):
        return False
    return not any(str(cell).strip() for cell in sheet.sample(column))


def _could_share_scale(sheet: Sheet, columns: list[int], options: Options) -> bool:
    """Whether these columns could all hold answers on one scale."""
    answers = [
        {word(cell) for cell in sheet.sample(column) if not is_blank(cell)}
        - {word(cell) for cell in options.non_answers}
        for column in columns
    ]
    if len(columns) < 2:
        return False
    scores = np.array([number(cell) for cell in set.union(*answers)])
    if np.isfinite(scores).all():
        return not len(scores) or np.ptp(scores) <= 10 or _on_declared_scale(answers, options)
    shared = answers[-1] & set.union(*answers[:-1])
    return not all(map(is_number, shared)) or _on_declared_scale(answers, options)


def _on_declared_scale(answers: list[set[str]], options: Options) -> bool:
    """Return whether `levels=` declares a scale that has every one of these answers."""
    cells = pd.Index(list(set.union(*answers)))
    return options.scale is not None and bool((options.scale.locate(cells) >= 0).all())
