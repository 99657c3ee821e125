"""One person's ratings, as a film or book site exports them: by id, or by title and year."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, listed, numbers, shown
from mmmf.data.ids import Ids
from mmmf.data.ratings import Ratings
from mmmf.data.scale import Scale
from mmmf.errors import InputError
from mmmf.io.formats import open_sheet
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer import names
from mmmf.io.infer.layout import long_columns
from mmmf.io.infer.long import latest, read_codes, read_ids
from mmmf.io.infer.times import look_like_times, read_times
from mmmf.io.options import Options
from mmmf.io.titles import Catalogue, read_titles, with_year

_NEW = Ids(["new"])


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
    is_plain = isinstance(source, Mapping) and titles is None and not keywords
    if is_plain and (person := _as_given(source, items, scale)):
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
    heading = names.fit(sheet.names[roles["item"]], "item")
    is_title = titles is not None and heading in (names.HINT, names.LABEL)
    columns = np.full(len(labels), -1, np.int32) if is_title else items.locate(labels)
    if titles is not None and (columns < 0).any():
        catalogue = Catalogue(read_titles(titles), items)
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
