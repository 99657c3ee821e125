"""One person's ratings, as a film or book site exports them: by id, or by title and year."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, listed, numbers, quote
from mmmf.data.ids import Ids, as_array
from mmmf.data.pairs import Pairs
from mmmf.data.ratings import Ratings
from mmmf.data.scale import Scale
from mmmf.errors import InputError
from mmmf.io.formats import open_sheet
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess, reporting_guesses
from mmmf.io.infer import names
from mmmf.io.infer.layout import long_columns, named_columns
from mmmf.io.infer.long import latest, read_ids
from mmmf.io.infer.other_scale import read_onto
from mmmf.io.infer.times import look_like_times, read_times
from mmmf.io.infer.weights import read_weights
from mmmf.io.keywords import Options
from mmmf.io.titles import Catalogue, read_titles, with_year

_NEW = Ids(["new"])


@dataclass(frozen=True)
class Person:
    """The ratings of one user, called "new", and what could not be used."""

    ratings: Ratings
    unknown: list[str]  # rated items that match none of ours, or more than one
    unrated: int
    notes: list[str] = field(default_factory=list)

    def summary(self) -> str:
        parts = [f"Matched {counted(len(self.ratings), 'rated item')}"]
        if self.unrated:
            parts.append(f"{self.unrated:,} unrated")
        if self.unknown:
            parts.append(f"{len(self.unknown):,} unknown: {listed(self.unknown, 10)}")
        return "; ".join([*parts, *self.notes])


class _Match(NamedTuple):
    """One column's cells, looked up among the model's items."""

    column: int
    labels: list  # as each row names its item; None where it is blank
    positions: np.ndarray  # in the model's items, or -1

    @property
    def size(self) -> int:
        """The number of rows whose item the model knows."""
        return int(np.count_nonzero(self.positions >= 0))


def read_person(
    source: Any, items: Ids, scale: Scale, titles: Any = None, **keywords: Any
) -> Person:
    """Match a table with no user column, or a mapping from item to rating, to a model's items.

    The keywords are those of `read_ratings`. Here `levels` is the person's own scale, from which
    the ratings are moved to the model's.
    """
    keywords = {name: given for name, given in keywords.items() if given is not None}
    is_plain = isinstance(source, Mapping) and titles is None and not keywords
    if is_plain and (person := _as_given(source, items, scale)):
        return person
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["item", "rating"], dtype=object)
    options = Options(**keywords)
    sheet = open_sheet(source, replace(options, levels=options.scale or scale))
    if not len(sheet):
        raise InputError(f"There are no ratings in {sheet.source}: it has no rows of data.")
    catalogue = None if titles is None else Catalogue(read_titles(titles), items)
    with reporting_guesses(sheet.source, sheet.guesses):
        return _read(sheet, options, items, scale, catalogue)


def read_persons_events(
    source: Any, user: Any, items: Ids, titles: Any = None, **keywords: Any
) -> Pairs:
    """Read the events of one `user`: a list of items, or a table that needs no user column.

    Items that are named by title get the ids in `items`. One that matches none keeps its name.
    """
    if isinstance(source, list | tuple | set | range | np.ndarray | pd.Series | pd.Index):
        if all(map(np.isscalar, source)) and titles is None:
            return Pairs(as_array([user] * len(source)), as_array(source))
        source = pd.DataFrame({"item": list(source)} if np.ndim(list(source)) < 2 else source)
    options = replace(Options(**keywords), rating=None, weight=None)
    sheet = open_sheet(source, options)
    catalogue = None if titles is None else Catalogue(read_titles(titles), items)
    with reporting_guesses(sheet.source, sheet.guesses):
        match = _best_match(sheet, options, items, catalogue)
        is_pairs = (
            not sheet.has_header and len(sheet.names) > 1 and not look_like_times(sheet.sample(1))
        )
        needed = ("user", "item") if is_pairs else ("item",)
        roles = _columns(sheet, options, needed, match)
        match = match or _match(sheet, roles["item"], items, catalogue)
        times = read_times(sheet, roles["time"], options.time_format) if "time" in roles else None
    named = np.flatnonzero([label is not None for label in match.labels])
    found = [items.index[at] if (at := match.positions[r]) >= 0 else match.labels[r] for r in named]
    users = as_array([user] * len(named))
    return Pairs(users, as_array(found), None if times is None else times[named])


def _read(
    sheet: Sheet, options: Options, items: Ids, scale: Scale, catalogue: Catalogue | None
) -> Person:
    """Read one person's ratings from a sheet, matching its items to the model's."""
    match = _best_match(sheet, options, items, catalogue)
    is_triples = (
        not sheet.has_header and len(sheet.names) > 2 and not look_like_times(sheet.sample(2))
    )
    needed = ("user", "item", "rating") if is_triples else ("item", "rating")
    roles = _columns(sheet, options, needed, match)
    match = match or _match(sheet, roles["item"], items, catalogue)
    weights = read_weights(sheet, options)
    codes = read_onto(scale, sheet, roles["rating"], options, weights)

    is_named = np.array([label is not None for label in match.labels])
    if (nameless := (codes >= 0) & ~is_named).any() and len(sheet.names) <= len(roles):
        read_ids(sheet, match.column, needed=nameless)  # refuses, naming the row
    strays = np.flatnonzero((codes >= 0) & (match.positions < 0)).tolist()
    unknown = list(
        dict.fromkeys(str(match.labels[r]) if is_named[r] else sheet.row_name(r) for r in strays)
    )
    used = np.flatnonzero((codes >= 0) & (match.positions >= 0))
    if not len(used):
        advice = " To match by title, pass `titles=`." * (catalogue is None)
        found = f"the model knows none of {listed(unknown, 5)}." + advice
        raise InputError(f"{sheet.source}: {found if unknown else 'no item is rated.'}")

    times = read_times(sheet, roles["time"], options.time_format) if "time" in roles else None
    rows = np.zeros(len(sheet), np.int32)
    columns, levels = match.positions, codes.astype(np.uint8)
    ratings = Ratings(_NEW, items, scale, rows, columns, levels, times, weights).take(used)
    if (kept := latest(ratings.rows, ratings.columns, ratings.times, ratings.shape)) is not None:
        ratings = ratings.take(kept)
    unrated = int(np.count_nonzero((codes < 0) & is_named))
    return Person(ratings.on_scale(scale), unknown, unrated, sheet.notes)


def _as_given(source: Mapping, items: Ids, scale: Scale) -> Person | None:
    """Return a mapping from item to rating as a `Person`, or None if it needs inference.

    It needs none if every item is known and every rating is a level. This path is fast enough for a
    service's requests.
    """
    levels = {label: code for code, label in enumerate(scale.labels.tolist())}
    columns = items.locate(list(source))
    codes = [levels.get(rating, -1) if np.isscalar(rating) else -1 for rating in source.values()]
    if not codes or min(codes) < 0 or columns.min() < 0 or len(set(columns.tolist())) < len(codes):
        return None
    rows = np.zeros(len(codes), np.int32)
    ratings = Ratings(_NEW, items, scale, rows, columns, np.array(codes, np.uint8))
    return Person(ratings.on_scale(scale), [], 0)


def _best_match(
    sheet: Sheet, options: Options, items: Ids, catalogue: Catalogue | None
) -> _Match | None:
    """Choose the column that matches most items, among `Book Id`, `ISBN`, `Title` and the like.

    Return None if there is no choice to make.
    """
    if options.item is not None or not sheet.has_header:
        return None
    named = named_columns(sheet, options, with_user=False)
    taken = {column for role, column in named.items() if role != "item"}
    fits = {c: names.fit(name, "item") for c, name in enumerate(sheet.names) if c not in taken}
    candidates = [c for c in fits if fits[c] or names.is_catalogue_id(sheet.names[c])]
    if len(candidates) < 2:
        return None
    matches = [_match(sheet, column, items, catalogue) for column in candidates]
    best, *others = sorted(matches, key=lambda one: (one.size, fits[one.column]), reverse=True)
    name = sheet.names[best.column]
    sheet.notes.append(f"items by {quote(name)}")
    for other in others:
        both = (best.positions >= 0) & (other.positions >= 0)
        if 2 * np.count_nonzero((best.positions != other.positions) & both) > best.size:
            evidence = f"none matches more, although {quote(sheet.names[other.column])} differs"
            what = f"the item is column {quote(name)}"
            sheet.guesses.append(Guess(what, evidence, [], "`item=` says which.", is_weak=True))
    return best


def _match(sheet: Sheet, column: int, items: Ids, catalogue: Catalogue | None) -> _Match:
    """Look up a column's cells among the model's items, by id and then by title."""
    ids, which = read_ids(sheet, column, needed=False)
    cells = [_unwrapped(cell) for cell in ids.index.tolist()]
    labels: list = [cells[position] if position >= 0 else None for position in which]
    positions = np.append(items.locate(cells), -1).astype(np.int32)[which]
    if catalogue is not None:
        # A column of titles may hold 1917 or 300, which are no ids.
        if names.fit(sheet.names[column], "item") in (names.HINT, names.LABEL):
            positions[:] = -1
        years = _years(sheet)
        for row in np.flatnonzero((positions < 0) & (which >= 0)):
            labels[row] = with_year(str(labels[row]), years[row])
            positions[row] = catalogue.find(labels[row])
    return _Match(column, labels, positions)


def _unwrapped(cell: Any) -> Any:
    """Unwrap a cell such as `="0141439580"`, which is how Goodreads writes an ISBN."""
    is_wrapped = isinstance(cell, str) and cell.startswith('="') and cell.endswith('"')
    return cell[2:-1] if is_wrapped else cell


def _columns(
    sheet: Sheet, options: Options, needed: tuple[str, ...], match: _Match | None
) -> dict[str, int]:
    """Return the column of each role, and refuse a table that names more than one user."""
    roles = long_columns(sheet, options, needed, {} if match is None else {"item": match.column})
    if "user" in roles:
        users, _ = read_ids(sheet, roles["user"], needed=False)
        if len(users) > 1:
            raise InputError(
                f"{sheet.source} should be about one person, but its column"
                f" {quote(sheet.names[roles['user']])} names {listed(users.index, 3)}."
            )
    return roles


def _years(sheet: Sheet) -> np.ndarray:
    """Return each row's year from the last column of years that has one.

    Goodreads gives the edition's year first and then the work's, which is the one in titles.
    """
    years = np.full(len(sheet), np.nan)
    for column, name in enumerate(sheet.names):
        if names.is_year(name):
            given = numbers(pd.Index(sheet.whole(column)))
            years = np.where(np.isnan(given), years, given)
    return years
