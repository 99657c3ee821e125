"""Dates and timestamps, as seconds since 1970. A time with no zone is taken for UTC."""

import re
import warnings
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from mmmf.data.cells import counted, is_blank, number, numbers, shown
from mmmf.data.coding import factorize
from mmmf.errors import InputError, MMMFWarning
from mmmf.io.formats.sheet import Sheet

_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_SPREADSHEET_EPOCH = 25569  # 1 January 1970, as spreadsheets count days
_DAYS = 20_000, 60_000  # 1954 to 2064, counted likewise
_FARTHEST = 9e9  # seconds from 1970: the years 1685 to 2255, which pandas can hold
_DIGIT = re.compile(r"\d")
_OFFSET = re.compile(r"\d[T ]\d.*[+-]\d")
_DAY_AND_MONTH = r"^(\d\d?)([/.-])(\d\d?)[/.-]\d\d"


def read_times(sheet: Sheet, column: int, time_format: str | None) -> np.ndarray:
    """A column of times. One that is blank is NaN; so is an unreadable one, with a warning."""
    times, start = np.empty(len(sheet)), 0
    count, first = 0, ""
    for part in sheet.parts(column):

        def where(row: int, start: int = start) -> str:
            return sheet.where(start + row, column)

        seconds, is_given = _read_part(part, time_format, where)
        seconds[abs(seconds) > _FARTHEST] = np.nan
        unreadable = np.flatnonzero(np.isnan(seconds) & is_given)
        if len(unreadable) and not count:
            first = f"{where(unreadable[0])}: {shown(part.iloc[unreadable[0]])}"
        count += len(unreadable)
        times[start : start + len(part)] = seconds
        start += len(part)
    if count:
        sheet.notes.append(f"could not read {counted(count, 'time')}")
        warnings.warn(
            f"{first} is not a time. Kept {counted(count, 'such row')} without one;"
            " --time-format can spell out the form.",
            MMMFWarning,
            stacklevel=2,
        )
    return times


def look_like_times(cells: list) -> bool:
    """Whether most of these cells are dates, or numbers of the size that dates have."""
    texts = [str(cell) for cell in cells[:20] if not is_blank(cell)]
    dates = [text for text in texts if np.isnan(number(text)) and sum(map(str.isdigit, text)) >= 4]
    count = sum(value >= 1e7 or _DAYS[0] < value < _DAYS[1] for value in map(number, texts))
    if dates:
        count += np.isfinite(_to_seconds(pd.Index(dates), "mixed")).sum()
    return count > len(texts) / 2


def _read_part(
    part: pd.Series, time_format: str | None, where: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray]:
    """Seconds, and which cells are not blank."""
    is_parsed = time_format is None or part.dtype.kind == "M"
    if is_parsed and (seconds := _plain_seconds(part)) is not None:
        return seconds, part.notna().to_numpy()
    which, cells = factorize(part, is_text=False)
    seconds = _parse(cells, time_format, lambda cell: where(int(np.argmax(which == cell))))
    is_given = np.isfinite(seconds)
    is_given[~is_given] = [not is_blank(cell) for cell in cells[~is_given]]
    return np.append(seconds, np.nan)[which], np.append(is_given, False)[which]


def _plain_seconds(part: pd.Series) -> np.ndarray | None:
    """The common cases, which need no look at each cell: dates, numbers and digits."""
    if part.dtype.kind == "M":
        return _to_seconds(pd.Index(part), None)
    if part.dtype.kind in "iuf":
        return _from_numbers(numbers(pd.Index(part)))
    try:
        return _from_numbers(pa.array(part).cast(pa.int64()).to_numpy(zero_copy_only=False))
    except (pa.ArrowException, OverflowError):
        return None


def _from_numbers(values: np.ndarray) -> np.ndarray:
    """The unit shows in the size: days, YYYYMMDD, or seconds down to nanoseconds."""
    values = values.astype(np.float64, copy=False)
    known = values[:: len(values) // 1000 + 1]
    known = known[np.isfinite(known)]
    typical = np.median(known) if len(known) else 0
    if len(known) and _DAYS[0] < known.min() and known.max() < _DAYS[1]:
        return (values - _SPREADSHEET_EPOCH) * 86_400
    if 19_000_000 < typical < 21_000_000:
        which, days = pd.factorize(values, use_na_sentinel=False)
        dates = _to_seconds(pd.Index([f"{day:.0f}" for day in days]), "%Y%m%d")
        if np.isfinite(dates).sum() == np.isfinite(days).sum():
            return dates[which]
    per_second = next((10**digits for digits in (9, 6, 3) if typical > 1e8 * 10**digits), 1)
    return values / per_second


def _parse(cells: pd.Index, time_format: str | None, where: Callable[[int], str]) -> np.ndarray:
    texts = pd.Index([str(cell).strip() for cell in cells], dtype=object)
    if time_format is not None:
        return _to_seconds(texts, time_format)
    seconds = _from_numbers(numbers(texts))
    has_digits = np.array([_DIGIT.search(text) is not None for text in texts], bool)  # not "now"
    has_offset = np.array([_OFFSET.search(text) is not None for text in texts], bool)
    # ISO dates go first, since pandas would read even those day first if asked to. Those with an
    # offset go apart, since pandas 2 would lend it to the next date that has none.
    for form, kind in product(("ISO8601", None, "mixed"), (has_offset, ~has_offset)):
        if (left := np.isnan(seconds) & has_digits & kind).any():
            day_first = form != "ISO8601" and _day_comes_first(texts, where)
            seconds[left] = _to_seconds(texts[left], form, day_first)
    return seconds


def _day_comes_first(texts: pd.Index, where: Callable[[int], str]) -> bool:
    """One date such as 31/01/2024 settles the whole column. Without one, we do not guess."""
    found = texts.str.extract(_DAY_AND_MONTH).dropna()
    first, second = found[0].map(int), found[2].map(int)
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first != month_first:
        return bool(day_first)
    if (first == second).all() or (not month_first and (found[1] == ".").all()):
        return len(found) > 0
    cell = (first != second).idxmax()
    raise InputError(
        f"{where(cell)}: in dates such as {shown(texts[cell])}, either the day or the month could"
        " come first. Say which, as in --time-format %d/%m/%Y or --time-format %m/%d/%Y."
    )


def _to_seconds(cells: pd.Index, form: str | None, day_first: bool = False) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on every form that it has to guess
        try:
            moments = pd.to_datetime(
                cells, format=form, dayfirst=day_first, errors="coerce", utc=True
            )
        except ValueError as error:
            raise InputError(f"Cannot read times as {form!r}: {error}") from error
    return np.array((moments - _EPOCH).total_seconds(), np.float64)
