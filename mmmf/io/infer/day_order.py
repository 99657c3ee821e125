"""Decide, for a whole column, whether 01/02/2024 is in February or in January."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmf.data.cells import quote
from mmmf.data.coding import dictionary_encode
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess

ORDERS = DAY_FIRST, MONTH_FIRST = "dates have the day first", "dates have the month first"
_EITHER = "either"
_DATE = (  # spaces divide only a date that starts its cell, as in `09 13, 2009`
    r"(?<![\d/.:-])(?P<first>\d\d?)(?P<mark>[/.-] ?|(?<=^\d) |(?<=^\d\d) )"
    r"(?P<second>\d\d?)(?P<last_mark>[/.-] ?|,? )(?P<year>\d{2,4})(?![\d:])"
)


class _Date(NamedTuple):
    """An example of a date from the column: its row, its text, its two separators and its year."""

    row: int
    text: str
    mark: str
    last_mark: str
    year: str


def day_order(sheet: Sheet, column: int) -> Guess | None:
    """Return a guess of whether the day or the month comes first, or None if it is irrelevant.

    One date such as 31/01/2024, in any file of a folder, settles it. Raise InputError if the dates
    disagree, or if nothing settles it.
    """
    found, years, firsts = _examples(sheet, column)
    remedy = "`time_format=` spells out the form."
    if DAY_FIRST in found and MONTH_FIRST in found:
        day, month = (
            f"{quote(found[order].text)} ({sheet.where(found[order].row)})" for order in ORDERS
        )
        raise InputError(
            f"{sheet.source}: {day} has the day first, but {month} has the month first. One table"
            " has one order: write its dates alike, best as 2024-01-31."
        )
    for order in found.keys() & ORDERS:
        evidence, date = "no month is above 12", found[order]
        # In 24/01/31, the year may be the number that varies least.
        if is_weak := order == DAY_FIRST and len(date.year) == 2 and len(firsts) < len(years):
            evidence += ", although the year could come first"
            remedy = f"Say which, with {_formats(date, 'dmy', 'ymd')}."
        return Guess(order, evidence, [date.text], remedy, is_weak)
    if _EITHER not in found:
        return None
    date = found[_EITHER]
    if date.mark.startswith("."):
        return Guess(DAY_FIRST, "they are written with dots", [date.text], remedy)
    year = "y" if len(date.year) == 2 else "Y"
    raise InputError(
        f"{sheet.where(date.row, column)}: in dates such as {quote(date.text)}, either the day or"
        " the month could come first. Say which, with"
        f" {_formats(date, 'dm' + year, 'md' + year)}."
    )


def _examples(sheet: Sheet, column: int) -> tuple[dict[str, _Date], set[str], set[int]]:
    """Return an example date for each order found, all the years, and all leading numbers."""
    found: dict[str, _Date] = {}
    years, firsts, start = set(), set(), 0
    for part in sheet.parts(column):
        which, cells = dictionary_encode(part, is_text=False)
        texts = pd.Series([str(cell).strip() for cell in cells], dtype=object)
        dates = texts.str.extract(_DATE).dropna()
        first, second = dates["first"].map(int), dates["second"].map(int)
        kinds = {
            DAY_FIRST: (first > 12) & (first <= 31) & (second <= 12),
            MONTH_FIRST: (second > 12) & (second <= 31) & (first <= 12),
            _EITHER: (first != second) & (first <= 12) & (second <= 12),
        }
        for kind, fits in kinds.items():
            if kind not in found and fits.any():
                cell = fits.idxmax()
                row = start + int(np.argmax(which == cell))
                found[kind] = _Date(
                    row, texts[cell], *dates.loc[cell, ["mark", "last_mark", "year"]]
                )
        years.update(dates["year"].unique())
        firsts.update(first.unique())
        start += len(part)
    return found, years, firsts


def _formats(date: _Date, *orders: str) -> str:
    """Return the `time_format=` options that read this date in these orders, such as `dmY`."""
    return " or ".join(
        f'`time_format="%{first}{date.mark}%{second}{date.last_mark}%{third}"`'
        for first, second, third in map(tuple, orders)
    )
