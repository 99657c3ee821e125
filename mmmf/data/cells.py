"""Interpret one cell of a table as a number, a word or a blank, and quote cells in messages."""

import csv
import math
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

_BLANKS = {"", "-", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}


def word(cell: Any) -> str:
    """Return the cell's text in the form used for comparing words, ignoring case and spacing."""
    return " ".join(normalize("NFKC", str(cell)).split()).casefold()


def is_blank(cell: Any) -> bool:
    """Return whether a rating or date cell is empty. Do not use it on ids: `NA` is a valid id."""
    return word(cell) in _BLANKS


def number(cell: Any) -> float:
    """Return the cell as a finite number, or NaN. `3,5` is 3.5; `1,000` is ambiguous, so NaN."""
    if isinstance(cell, str):
        cell = cell if cell.isascii() else normalize("NFKC", cell)
        if "_" in cell or len(cell.strip().partition(",")[2]) == 3:
            return math.nan
        cell = cell.replace(",", ".").replace("−", "-")
    try:
        value = float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return value if math.isfinite(value) else math.nan


def is_number(cell: Any) -> bool:
    return not math.isnan(number(cell))


def numbers(cells: pd.Index) -> np.ndarray:
    """Return each cell as a finite number, or NaN, as `number` does."""
    if cells.dtype.kind in "biuf":
        values = cells.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    return np.array([number(cell) for cell in cells.tolist()], np.float64)


def as_list(option: Any) -> list:
    """Return an option's values as a list. A string is split at commas, with CSV quoting."""
    if option is None:
        return []
    if isinstance(option, str):
        rows = csv.reader(option.splitlines(), skipinitialspace=True)
        return [value.strip() for row in rows for value in row]
    return list(option) if isinstance(option, Iterable) else [option]


def quote(cell: Any) -> str:
    """Format a cell for a message: shortened, quoted unless a number, and safe to print."""
    text = str(cell)
    if is_number(cell) and text.isprintable() and len(text) <= 40:
        return text
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listed(cells: Iterable, most: int = 30) -> str:
    """Format the first `most` cells for a message, and count the rest."""
    cells = list(cells)
    more = f" and {len(cells) - most:,} more" if len(cells) > most else ""
    return ", ".join(map(quote, cells[:most])) + more


def counted(count: int | np.integer, noun: str) -> str:
    """Return a count with its noun, as in "1 rating" or "1,200 ratings"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


shown = quote  # the earlier name
