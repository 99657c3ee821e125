"""Read a table of items' titles, and find an item from a title as a person writes it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import listed, numbers
from mmmf.data.ids import Ids
from mmmf.errors import InputError
from mmmf.io.features import features_of
from mmmf.io.formats import open_sheet
from mmmf.io.infer import names
from mmmf.io.keywords import Options

_ARTICLE = r"(?:the|a|an|la|le|les|l|el|los|las|il|der|die|das)"
_YEAR = re.compile(r"\s*\((\d{4})(?:[-–]\d*)?\)\s*$")


def read_titles(source: Any, encoding: str | None = None) -> pd.Series:
    """Return each item's title, indexed by id. A year in its own column is added in brackets."""
    if isinstance(source, dict):
        source = pd.Series(source, dtype=object)
    if isinstance(source, pd.Series):
        return source.dropna().map(str).rename("title")
    sheet = open_sheet(source, Options(encoding=encoding))
    table = features_of(sheet, "item", keep_text=True)
    named = [c for c in table if {"title", "name"} & set(names.words_of(c))]
    named.sort(key=lambda name: names.plain(name) != "title")
    worded = [c for c in table if np.isnan(numbers(pd.Index(table[c].dropna()[:100]))).any()]
    if not named + worded:
        raise InputError(f"{sheet.source} has no column of titles, only {listed(sheet.names)}.")
    titles = table[(named + worded)[0]].dropna().map(str)
    if years := [column for column in table if names.is_year(column)]:
        dates = numbers(pd.Index(table[years[0]][titles.index]))
        titles[:] = [with_year(*pair) for pair in zip(titles, dates, strict=True)]
    return titles.rename("title")


def with_year(title: str, year: float) -> str:
    """Append the year to a title, as in `Heat (1995)`, unless it is unknown or already there."""
    return title if np.isnan(year) or f"({year:.0f})" in title else f"{title} ({year:.0f})"


class Catalogue:
    """An index of titles, which finds `Matrix, The (1999)` from `The Matrix` or `matrix`."""

    def __init__(self, titles: pd.Series, items: Ids) -> None:
        # An item that the model lacks is kept as -1, so that a namesake is not mistaken for it.
        self.entries: dict[str, list[tuple[int | None, int]]] = defaultdict(list)
        for title, position in zip(titles.tolist(), items.locate(titles.index), strict=True):
            name, year = _split_year(title)
            for key in set(_keys(name)):
                self.entries[key].append((year, position))

    def find(self, title: str) -> int:
        """Return the position of the item with this title, or -1 unless exactly one fits."""
        name, year = _split_year(title)
        for key in _keys(name):
            entries = self.entries.get(key, [])
            # Sites often differ by a year, between a festival and the general release.
            for slack in (0, 1):
                found = [
                    position
                    for released, position in entries
                    if year is None or (abs(released - year) <= slack if released else slack)
                ]
                if found:
                    return found[0] if len(found) == 1 else -1
        return -1


def _split_year(title: str) -> tuple[str, int | None]:
    """Split `Heat (1995)` into the title and the year, which is None if there is none."""
    found = _YEAR.search(title)
    return (title[: found.start()], int(found[1])) if found else (title, None)


def _keys(name: str) -> Iterator[str]:
    """Yield lookup keys for a title, without articles, case, accents or punctuation.

    The whole title comes first, and then each form of one such as `Seven (a.k.a. Se7en)`.
    """
    forms = re.split(r"[()]", name) if "(" in name else []
    for form in [name, *forms]:
        text = unicodedata.normalize("NFKD", form).casefold().strip().replace("&", "and")
        text = text.removeprefix("a.k.a. ")
        text, moved = re.subn(rf", {_ARTICLE}'?$", "", text)
        text = text if moved else re.sub(rf"^{_ARTICLE}[ '’]", "", text)
        if key := re.sub(r"[\W_]", "", text):
            yield key
