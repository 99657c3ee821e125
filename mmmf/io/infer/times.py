"""Read dates and timestamps as seconds since 1970. A time with no zone is taken as UTC."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from mmmf.data.cells import counted, is_blank, number, numbers, quote
from mmmf.data.coding import dictionary_encode
from mmmf.errors import InputError, warn
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer.day_order import DAY_FIRST, day_order

_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_SPREADSHEET_EPOCH = 25569  # 1 January 1970, as spreadsheets count days
_DAYS = 20_000, 60_000  # 1954 to 2064, counted likewise
_FARTHEST = 9e9  # seconds from 1970: the years 1685 to 2255, which pandas can hold
_DIGIT = re.compile(r"\d")
_OFFSET = re.compile(r"\d[T ]\d.*[+-]\d")
_CLOCKS = "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"


def read_times(sheet: Sheet, column: int, time_format: str | None) -> np.ndarray:
    """Return a column as seconds since 1970: NaN if blank or, with a warning, if unreadable."""
    times, start = np.empty(len(sheet)), 0
    count, first = 0, ""
    reader = _TimeReader(sheet, column, time_format)
    for part in sheet.parts(column):
        seconds, is_given = reader.read(part)
        seconds[abs(seconds) > _FARTHEST] = np.nan
        unreadable = np.flatnonzero(np.isnan(seconds) & is_given)
        if len(unreadable) and not count:
            row = unreadable[0]
            first = f"{sheet.where(start + row, column)}: {quote(part.iloc[row])}"
        count += len(unreadable)
        times[start : start + len(part)] = seconds
        start += len(part)
    sheet.guesses += reader.guesses()
    if count:
        sheet.notes.append(f"could not read {counted(count, 'time')}")
        warn(
            f"{first} is not a time{f' written as {time_format}' if time_format else ''}. Kept"
            f" {counted(count, 'such row')} without one; `time_format=` can spell out the form."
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


@dataclass
class _TimeReader:
    """Reads a column in parts, and keeps the decisions that must hold for all of them."""

    sheet: Sheet
    column: int
    time_format: str | None
    # each unit found among numbers, with an example
    units: dict[str, str] = field(default_factory=dict)
    order: Guess | None = None

    def read(self, part: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's seconds since 1970, and whether the cell is not blank."""
        if part.dtype.kind == "M":
            return _to_seconds(pd.Index(part), None), part.notna().to_numpy()
        if self.time_format is None and (values := _plain_numbers(part)) is not None:
            return self._from_numbers(values), part.notna().to_numpy()
        which, cells = dictionary_encode(part, is_text=False)
        texts = _texts(cells)
        seconds = (
            self._parse(texts)
            if self.time_format is None
            else _parse_with_format(texts, self.time_format)
        )
        is_given = np.isfinite(seconds)
        is_given[~is_given] = [not is_blank(cell) for cell in cells[~is_given]]
        return np.append(seconds, np.nan)[which], np.append(is_given, False)[which]

    def guesses(self) -> Iterator[Guess]:
        """Yield the guesses made so far: the order of day and month, and the numbers' units."""
        if self.order:
            yield self.order
        if self.units:
            what = f"the times are {' and '.join(self.units)}"
            remedy = "`time_format=` spells out any other form."
            is_mixed = len(self.units) > 1
            yield Guess(what, "they are of that size", [*self.units.values()], remedy, is_mixed)

    def _from_numbers(self, values: np.ndarray) -> np.ndarray:
        """Return numeric times as seconds since 1970, and record the unit inferred."""
        known = values[:: len(values) // 1000 + 1]
        known = known[np.isfinite(known)]
        unit, seconds = _infer_unit(values.astype(np.float64, copy=False), known)
        if len(known):
            self.units.setdefault(unit, f"{known[0]:.19g}")
        return seconds

    def _parse(self, texts: pd.Index) -> np.ndarray:
        """Parse text of unknown form: as numbers, then as ISO 8601, then as pandas infers."""
        seconds = self._from_numbers(numbers(texts))
        has_digits = np.array([bool(_DIGIT.search(text)) for text in texts], bool)  # not "now"
        has_offset = np.array([bool(_OFFSET.search(text)) for text in texts], bool)
        # ISO dates go first, since pandas would read even those day first if asked to. Dates with
        # an offset are parsed separately, since pandas 2 would apply it to the next date that has
        # none.
        for form, kind in product(("ISO8601", None, "mixed"), (has_offset, ~has_offset)):
            if (left := np.isnan(seconds) & has_digits & kind).any():
                day_first = form != "ISO8601" and self._is_day_first
                seconds[left] = _to_seconds(texts[left], form, day_first)
        return seconds

    @cached_property
    def _is_day_first(self) -> bool:
        """Whether the column's dates have the day before the month."""
        self.order = day_order(self.sheet, self.column)
        return self.order is not None and self.order.what == DAY_FIRST


def _texts(cells: pd.Index) -> pd.Index:
    return pd.Index([str(cell).strip() for cell in cells], dtype=object)


def _plain_numbers(part: pd.Series) -> np.ndarray | None:
    """Return a column as numbers if it is numeric or all integers as text, or else None."""
    if part.dtype.kind in "iuf":
        return numbers(pd.Index(part))
    try:
        cells = pa.array(part)
        is_dates = pa.types.is_temporal(cells.type)  # a workbook's, which are objects
        return None if is_dates else cells.cast(pa.int64()).to_numpy(zero_copy_only=False)
    except (pa.ArrowException, OverflowError):
        return None


def _infer_unit(values: np.ndarray, sample: np.ndarray) -> tuple[str, np.ndarray]:
    """Infer the numbers' unit from their size. Return its name, and the times in seconds."""
    typical = np.median(sample) if len(sample) else 0
    if len(sample) and _DAYS[0] < sample.min() and sample.max() < _DAYS[1]:
        return "a spreadsheet's day numbers", ((values - _SPREADSHEET_EPOCH) * 86_400).round(3)
    if 19_000_000 < typical < 21_000_000:
        which, days = pd.factorize(values, use_na_sentinel=False)
        dates = _to_seconds(pd.Index([f"{day:.0f}" for day in days]), "%Y%m%d")
        if np.isfinite(dates).sum() == np.isfinite(days).sum():
            return "dates as YYYYMMDD", dates[which]
    power = sum(typical > 1e8 * 1000**power for power in (1, 2, 3))
    return f"{('', 'milli', 'micro', 'nano')[power]}seconds since 1970", values / 1000**power


def _parse_with_format(texts: pd.Index, time_format: str) -> np.ndarray:
    """Parse dates in a given format, with or without a time of day after them."""
    seconds, date = _to_seconds(texts, time_format), re.split(" %[HI]", time_format)[0]
    for clock in _CLOCKS if "%H" not in date else ():
        if (left := np.isnan(seconds)).any():
            seconds[left] = _to_seconds(texts[left], date + clock)
    return seconds


def _to_seconds(cells: pd.Index, form: str | None, day_first: bool = False) -> np.ndarray:
    """Parse cells with `pandas.to_datetime`, and return seconds since 1970, or NaN on failure."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on every form that it has to guess
        try:
            moments = pd.to_datetime(
                cells, format=form, dayfirst=day_first, errors="coerce", utc=True
            )
        except (ValueError, re.error) as error:
            raise InputError(f"Cannot read times as {form!r}: {error}") from error
    return np.array((moments - _EPOCH).total_seconds(), np.float64)
