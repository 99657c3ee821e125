"""One person's ratings, as a film or book site exports them: by id, or by title and year."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mmmf.errors import InputError
from mmmf.ratings import names
from mmmf.ratings.cells import counted, listed, numbers, shown
from mmmf.ratings.features import read_titles, with_year
from mmmf.ratings.formats import open_sheet
from mmmf.ratings.ids import Ids
from mmmf.ratings.layout import long_columns
from mmmf.ratings.long import latest, read_codes, read_ids
from mmmf.ratings.options import Options
from mmmf.ratings.scale import Scale
from mmmf.ratings.sheet import Sheet
from mmmf.ratings.table import Ratings
from mmmf.ratings.times import look_like_times, read_times

_NEW = Ids(["new"])
_ARTICLE = r"(?:the|a|an|la|le|les|l|el|los|las|il|der|die|das)"
_YEAR = re.compile(r"\s*\((\d{4})(?:[-–]\d*)?\)\s*$")


@dataclass(frozen=True)
class Person:
    """The ratings of one user, called "new", and what could not be used."""

    ratings: Ratings
    unknown: list[str]  # rated items that match none of ours, or more than one
    unrated: int

    def summary(self) -> str:
        parts = [f"Matched {counted(len(self.ratings), 'rated item')}"]
        if self.unrated:
            parts.append(f"{self.unrated:,} unrated")
        if self.unknown:
            parts.append(f"{len(self.unknown):,} unknown: {listed(self.unknown, 10)}")
        return "; ".join(parts)


def read_person(
    source: Any, items: Ids, scale: Scale, titles: Any = None, **keywords: Any
) -> Person:
    """Match a table with no user column, or a mapping from item to rating, to a model's items."""
    if (
        isinstance(source, Mapping)
        and titles is None
        and not keywords
        and (person := _as_given(source, items, scale))
    ):
        return person
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["item", "rating"], dtype=object)
    options = replace(Options(**keywords), levels=scale)
    sheet = open_sheet(source, options)
    roles = _columns(sheet, options)
    _, codes = read_codes(sheet, roles["rating"], options)
    own, which = read_ids(sheet, roles["item"], needed=codes >= 0)
    rated = np.flatnonzero(codes >= 0)
    labels = own.index[which[rated]].tolist()

    # A column of titles may hold 1917 or 300, which are no ids.
    is_title = titles is not None and names.fit(sheet.names[roles["item"]], "item") in (
        names.HINT,
        names.LABEL,
    )
    columns = np.full(len(labels), -1, np.int32) if is_title else items.locate(labels)
    if titles is not None and (columns < 0).any():
        catalogue = _Catalogue(read_titles(titles), items)
        years = _years(sheet)[rated]
        for row in np.flatnonzero(columns < 0):
            labels[row] = with_year(str(labels[row]), years[row])
            columns[row] = catalogue.find(labels[row])
    known = columns >= 0
    unknown = list(dict.fromkeys(str(labels[row]) for row in np.flatnonzero(~known)))
    if not known.any():
        advice = " To match by title, pass --titles." * (titles is None)
        found = f"the model knows none of {listed(unknown, 5)}." + advice
        raise InputError(f"{sheet.source}: {found if unknown else 'no item is rated.'}")

    used, times = rated[known], None
    if "time" in roles:
        times = read_times(sheet, roles["time"], options.time_format)[used]
    rows = np.zeros(len(used), np.int32)
    ratings = Ratings(_NEW, items, scale, rows, columns[known], codes[used].astype(np.uint8), times)
    if (kept := latest(rows, ratings.columns, times, ratings.shape)) is not None:
        ratings = ratings.take(kept)
    return Person(ratings, unknown, int(np.count_nonzero((codes < 0) & (which >= 0))))


def _as_given(source: Mapping, items: Ids, scale: Scale) -> Person | None:
    """The quick way, for a service: every item is known and every rating is exactly a level."""
    levels = {label: code for code, label in enumerate(scale.labels.tolist())}
    columns = items.locate(list(source))
    codes = [levels.get(rating, -1) if np.isscalar(rating) else -1 for rating in source.values()]
    if not codes or min(codes) < 0 or columns.min() < 0 or len(set(columns.tolist())) < len(codes):
        return None
    rows = np.zeros(len(codes), np.int32)
    return Person(Ratings(_NEW, items, scale, rows, columns, np.array(codes, np.uint8)), [], 0)


def _columns(sheet: Sheet, options: Options) -> dict[str, int]:
    if not len(sheet):
        raise InputError(f"There are no ratings in {sheet.source}: it has no rows of data.")
    is_triples = (
        not sheet.has_header and len(sheet.names) > 2 and not look_like_times(sheet.sample(2))
    )
    needed = ("user", "item", "rating") if is_triples else ("item", "rating")
    roles = long_columns(sheet, options, needed)
    if "user" in roles:
        users, _ = read_ids(sheet, roles["user"], needed=False)
        if len(users) > 1:
            raise InputError(
                f"{sheet.source} should hold one person's ratings, but its column"
                f" {shown(sheet.names[roles['user']])} names {listed(users.index, 3)}."
            )
    return roles


def _years(sheet: Sheet) -> np.ndarray:
    for column, name in enumerate(sheet.names):
        if names.is_year(name):
            return numbers(pd.Index(sheet.whole(column)))
    return np.full(len(sheet), np.nan)


class _Catalogue:
    """Finds `Matrix, The (1999)` from `The Matrix (1999)`, or from `matrix` if there is one."""

    def __init__(self, titles: pd.Series, items: Ids) -> None:
        # An item that the model lacks stays, as -1, so that its namesake is not taken for it.
        self.entries: dict[str, list[tuple[int | None, int]]] = defaultdict(list)
        for title, position in zip(titles.tolist(), items.locate(titles.index), strict=True):
            name, year = _split_year(title)
            for key in set(_keys(name)):
                self.entries[key].append((year, position))

    def find(self, title: str) -> int:
        name, year = _split_year(title)
        for key in _keys(name):
            entries = self.entries.get(key, [])
            # Sites often differ by a year, between a festival and the general release.
            for slack in (0, 1):
                found = [
                    position
                    for own, position in entries
                    if year is None or (abs(own - year) <= slack if own else slack)
                ]
                if found:
                    return found[0] if len(found) == 1 else -1
        return -1


def _split_year(title: str) -> tuple[str, int | None]:
    found = _YEAR.search(title)
    return (title[: found.start()], int(found[1])) if found else (title, None)


def _keys(name: str) -> Iterator[str]:
    """The whole name, then each of its forms in `Seven (a.k.a. Se7en)`, without ornament."""
    forms = re.split(r"[()]", name) if "(" in name else []
    for form in [name, *forms]:
        text = unicodedata.normalize("NFKD", form).casefold().strip().replace("&", "and")
        text = text.removeprefix("a.k.a. ")
        text, moved = re.subn(rf", {_ARTICLE}'?$", "", text)
        text = text if moved else re.sub(rf"^{_ARTICLE}[ '’]", "", text)
        if key := re.sub(r"[\W_]", "", text):
            yield key
