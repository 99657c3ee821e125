"""Dates and durations, which SPSS and Stata store as numbers that only a display format marks."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmf.io.formats.codebook import Variable

SECOND, DAY = 10**6, 86_400 * 10**6  # in microseconds
_SPSS_EPOCH, _STATA_EPOCH = np.datetime64("1582-10-14", "us"), np.datetime64("1960-01-01", "us")
_YEARS = np.datetime64("0001-01-01", "us"), np.datetime64("9999-12-31T23:59:59.999999")
_FARTHEST = 4e17  # microseconds: beyond the year 9999, and well within an int64
# A leap second came just before the start of each of these months.
_LEAPS = np.array(
    [f"{year}-01" for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)]
    + [f"{year}-07" for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)],
    "M8[us]",
)


class Clock(NamedTuple):
    """How a display format turns numbers into times: its epoch, and the length of one unit."""

    epoch: np.datetime64 | None  # None for a duration
    tick: int  # in microseconds; 0 for weeks and longer periods, whose lengths vary
    is_date: bool = False  # the format shows no time of day
    per_year: int = 0  # the number of those periods in a year
    has_leap_seconds: bool = False


_CLOCKS = {
    r"(DATETIME|YMDHMS)[\d.]*": Clock(_SPSS_EPOCH, SECOND),
    r"([AEJS]?DATE|QYR|MOYR|WKYR)[\d.]*": Clock(_SPSS_EPOCH, SECOND, True),
    r"[DM]?TIME[\d.]*": Clock(None, SECOND),
    r"%-?tc.*": Clock(_STATA_EPOCH, 1000),
    r"%-?tC.*": Clock(_STATA_EPOCH, 1000, has_leap_seconds=True),
    r"%-?t?d.*": Clock(_STATA_EPOCH, DAY, True),
    r"%-?tw.*": Clock(_STATA_EPOCH, 0, True, 52),
    r"%-?tm.*": Clock(_STATA_EPOCH, 0, True, 12),
    r"%-?tq.*": Clock(_STATA_EPOCH, 0, True, 4),
    r"%-?th.*": Clock(_STATA_EPOCH, 0, True, 2),
    r"%-?ty.*": Clock(np.datetime64("0000-01-01", "us"), 0, True, 1),
}


def clock_of(display_format: str | None) -> Clock | None:
    """Return the clock of a date or duration format, or None for a format of plain numbers."""
    return next(
        (c for form, c in _CLOCKS.items() if re.fullmatch(form, display_format or "")), None
    )


def missing_codes(column: pd.Series, variable: Variable) -> list:
    """Return the codes in a column that its variable declares to be no answer."""
    return list(filter(variable.is_missing, column.dropna().unique())) if variable.missing else []


def decoded(column: pd.Series, variable: Variable) -> pd.Series:
    """Return a stored column with its numbers as the dates or durations that they stand for.

    A missing code stays as it is, and so does a number that no date from year 1 to 9999 has.
    """
    if (clock := clock_of(variable.format)) is None:
        return column
    numbers = pd.to_numeric(column.mask(column.isin(missing_codes(column, variable))), "coerce")
    times = _times(numbers.to_numpy(np.float64, na_value=np.nan), clock)
    stays = np.isnat(times) & column.notna().to_numpy()
    if clock.is_date and (np.isnat(times) | (times == times.astype("M8[D]"))).all():
        times = times.astype("M8[D]").astype(object)
    result = pd.Series(times, column.index, times.dtype, column.name)
    return result.astype(object).mask(stays, column) if stays.any() else result


def encoded(times: np.ndarray, display_format: str) -> np.ndarray:
    """Return dates or durations as the numbers that SPSS or Stata stores for a display format.

    The format must count units of a fixed length, such as seconds or days, and not months.
    """
    clock = clock_of(display_format)
    assert clock and clock.tick
    spans = times if clock.epoch is None else times.astype("M8[us]") - clock.epoch
    whole, rest = np.divmod(spans.astype("m8[us]").astype(np.int64), clock.tick)
    return np.where(np.isnat(times), np.nan, whole + rest / clock.tick)


def _times(numbers: np.ndarray, clock: Clock) -> np.ndarray:
    """Return the numbers as datetime64 or timedelta64, with NaT for those that are neither."""
    is_time = abs(numbers) < _FARTHEST / (clock.tick or 365 * DAY // clock.per_year)
    whole, rest = np.divmod(np.where(is_time, numbers, 0), 1)
    whole = whole.astype(np.int64)
    times: np.ndarray
    if clock.tick:
        # SPSS's dates are precise to about 2 microseconds, so round any that close to a
        # millisecond.
        rest, precision = rest * clock.tick, np.spacing(abs(whole)) * clock.tick
        rest = np.where(abs(rest - rest.round(-3)) < precision, rest.round(-3), rest.round())
        times = (whole * clock.tick + rest.astype(np.int64)).astype("m8[us]")
        times = times if clock.epoch is None else clock.epoch + times
    else:  # the first day of each period; Stata starts week 1 on 1 January
        years, periods = np.divmod(whole, clock.per_year)
        step = np.timedelta64(*((7, "D") if clock.per_year == 52 else (12 // clock.per_year, "M")))
        times = (np.array(clock.epoch, "M8[Y]") + years + periods * step).astype("M8[us]")
        is_time &= rest == 0
    if clock.has_leap_seconds:
        counted = np.sort(_LEAPS) + np.arange(1, len(_LEAPS) + 1) * SECOND
        times -= np.searchsorted(counted, times, "right") * SECOND
    if clock.epoch is not None:
        is_time &= (_YEARS[0] <= times) & (times <= _YEARS[1])
    return np.where(is_time, times, np.array("NaT", times.dtype))
