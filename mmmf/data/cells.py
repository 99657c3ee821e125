"""What one cell holds: a number, a word or nothing."""

import csv
import math
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

_BLANKS = {"", "-", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}


def word(cell: Any) -> str:
    """The text by which words are compared: neither case nor spacing counts."""
    return " ".join(normalize("NFKC", str(cell)).split()).casefold()


def is_blank(cell: Any) -> bool:
    """Whether a rating or a date is absent. Ids are never asked: `NA` is a fine id."""
    return word(cell) in _BLANKS


def number(cell: Any) -> float:
    """The cell as a finite number, or NaN. `3,5` is 3.5, but `1,000` could be either."""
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
    """`number` for each cell."""
    if cells.dtype.kind in "biuf":
        values = cells.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    return np.array([number(cell) for cell in cells.tolist()], np.float64)


def as_list(option: Any) -> list:
    """An option's values. In a string they are separated by commas, and quoted as in CSV."""
    if option is None:
        return []
    if isinstance(option, str):
        rows = csv.reader(option.splitlines(), skipinitialspace=True)
        return [value.strip() for row in rows for value in row]
    return list(option) if isinstance(option, Iterable) else [option]


def shown(cell: Any) -> str:
    """A cell as a message quotes it: short, and with control characters spelled out."""
    text = str(cell)
    if is_number(cell) and text.isprintable() and len(text) <= 40:
        return text
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listed(cells: Iterable, most: int = 30) -> str:
    """Cells as a message lists them."""
    cells = list(cells)
    more = f" and {len(cells) - most:,} more" if len(cells) > most else ""
    return ", ".join(map(shown, cells[:most])) + more


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
