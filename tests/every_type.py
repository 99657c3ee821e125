"""Files with a column of every type and display format that SPSS, Stata, Excel and Parquet offer.

Each maker writes a file with the questions Q1 and Q2, which have gaps, and random other columns.
It returns what those other cells mean, worked out here with Python's own dates.
"""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
from openpyxl.styles.numbers import BUILTIN_FORMATS

ROWS = 12
TEXT_TYPES = [pa.string(), pa.large_string()]
if int(pa.__version__.split(".")[0]) >= 21:  # earlier ones cannot write this type to Parquet
    TEXT_TYPES.append(pa.string_view())
TEXTS = ["", "a", "007", "Größe 日本", 'say "a", b', "two\nlines", " led", "NA", "x" * 300]
SPSS_EPOCH, STATA_EPOCH = datetime(1582, 10, 14), datetime(1960, 1, 1)
SPSS_NUMBERS = "F8.2 F16.0 COMMA9.2 DOT9.2 DOLLAR9.2 PCT7.1 E10.3 N8 Z8.2 CCA8.2"
SPSS_DATES = "DATE11 ADATE10 EDATE10 JDATE7 SDATE10 QYR8 MOYR8 WKYR10 DATETIME23.2 YMDHMS19"
SPSS_DURATIONS = "TIME11.2 DTIME12 MTIME8"


def some(rng, values, blank=None):
    """A column of these values, with a blank in it."""
    cells = [values[place] for place in rng.integers(len(values), size=ROWS)]
    cells[rng.integers(ROWS)] = blank
    return cells


def floats(rng):
    return [0.1 + 0.2, 1 / 3, -1e-300, 1e300, 12345678901.0, *rng.normal(size=4).tolist()]


def whole(rng, low, high):
    return [low, high, *rng.integers(low, high, 6).tolist()]


def questions(rng):
    return {name: [1, 2, 3, None, *some(rng, [1, 2, 3])[4:]] for name in ("Q1", "Q2")}


def each(convert, cells):
    return [cell if cell is None or isinstance(cell, str) else convert(cell) for cell in cells]


def spss(path, rng):
    stored, meant, formats = questions(rng), {}, {}
    seconds = [*whole(rng, 10**10, 14 * 10**9), 13_900_000_000.25]
    for forms, values, meaning in [
        (SPSS_NUMBERS, floats(rng), float),
        ("WKDAY9 MONTH9", [1, 7], float),
        (SPSS_DATES, seconds, lambda s: SPSS_EPOCH + timedelta(seconds=s)),
        (SPSS_DURATIONS, [-30, 90_000, 864_000, 0.5, 0], lambda s: timedelta(seconds=s)),
    ]:
        for form in forms.split():
            name = f"c_{form.replace('.', '_')}"
            stored[name], formats[name] = some(rng, values), form
            meant[name] = each(meaning, stored[name])
    frame = pd.DataFrame(stored, dtype=float)
    frame["text"] = meant["text"] = some(rng, TEXTS, "")
    frame["coded"] = [-99, *[13e9] * (ROWS - 1)]
    pyreadstat.write_sav(
        frame,
        path,
        variable_format=formats | {"coded": "DATE11"},
        missing_ranges={"coded": [-99], "text": ["NA"]},
        variable_value_labels={"coded": {-99: "Not known"}},
    )
    return meant


def stata(path, rng):
    def period(per_year):
        return lambda n: date(1960 + n // per_year, 1 + n % per_year * 12 // per_year, 1)

    stored, meant, formats = questions(rng), {}, {}
    days, ticks = whole(rng, -40_000, 40_000), whole(rng, -(10**12), 2 * 10**12)
    for forms, values, meaning in [
        ("%9.0g %-12.2f %10.3e %15.2fc %21x %tg", floats(rng), float),
        ("%td %tdnn/dd/CCYY %-tdDD_Mon_YY %d", days, lambda n: STATA_EPOCH + timedelta(n)),
        ("%tc %tcHH:MM %tcCCYY-NN-DD", ticks, lambda n: STATA_EPOCH + timedelta(milliseconds=n)),
        ("%tC", [2 * 10**12], lambda n: STATA_EPOCH + timedelta(milliseconds=n - 27_000)),
        ("%tw", days[:2], lambda n: date(1960 + n // 52, 1, 1) + timedelta(weeks=n % 52)),
        ("%tm", whole(rng, -900, 900), period(12)),
        ("%tq", whole(rng, -300, 300), period(4)),
        ("%th", whole(rng, -150, 150), period(2)),
        ("%ty", [1999, 2024], lambda year: date(year, 1, 1)),
    ]:
        for form in forms.split():
            name = f"c{len(formats)}"
            stored[name], formats[name] = some(rng, values), form
            meant[name] = each(meaning, stored[name])
    frame = pd.DataFrame(stored, dtype=float)
    frame["text"] = meant["text"] = some(rng, TEXTS, "")
    frame["essay"] = meant["essay"] = ["é" * 3000, *some(rng, TEXTS, "")[1:]]
    frame["spaced"] = ["ends  ", *some(rng, ["a", " "], "")[1:]]
    frame["tagged"] = pd.Series([4, "a", None, *some(rng, [5, "z"])[3:]], dtype=object)
    pyreadstat.write_dta(
        frame, path, version=14, variable_format=formats, missing_user_values={"tagged": ["a", "z"]}
    )
    return meant


def workbook(path, rng):
    """A column for each of Excel's built-in display formats, named by that format's number."""
    columns, meant = {name: (own, "General") for name, own in questions(rng).items()}, {}
    moments = [datetime(2024, 2, 29, 1, 2, 3, 4000), datetime(1900, 3, 1), datetime(9999, 12, 31)]
    for number, form in [*BUILTIN_FORMATS.items(), (99, "0.0 \\k\\g")]:
        values = [0.25, -3, 1e300, 123456789012345, *rng.normal(size=3).round(9).tolist()]
        if number in (14, 15, 16, 17, 22):
            values = moments
        elif number in (18, 19, 20, 21, 45, 47):
            values = [time(23, 59, 59), time(1, 2, 3, 4000)]
        elif number == 46:
            values = [timedelta(hours=25), timedelta(days=10), timedelta(seconds=30)]
        meant[f"f{number}"] = some(rng, values)
        columns[f"f{number}"] = meant[f"f{number}"], form
    for name, values in {
        "text": TEXTS[1:],
        "flag": [True, False],
        "other_id": [7, 8],
        "mixed": [1, True, "1", 2.5, moments[0]],
    }.items():
        meant[name] = some(rng, values)
        columns[name] = meant[name], None
    columns["odd"] = [60, -99, 1e9, "#N/A", *[45_000.123456789] * (ROWS - 4)], "yyyy-mm-dd"
    book = openpyxl.Workbook()
    book.active.title = "Wave 1"
    for place, (name, (cells, form)) in enumerate(columns.items(), 1):
        book.active.cell(1, place, name)
        for row, value in enumerate(cells, 2):
            cell = book.active.cell(row, place, value)
            cell.number_format = form or cell.number_format
    book.save(path)
    return meant


def parquet(path, rng):
    moments = [datetime(2024, 2, 29, 1, 2, 3), datetime(1700, 1, 1), datetime(1970, 1, 1)]
    spans = [timedelta(hours=25), timedelta(seconds=-30)]
    integers = [np.iinfo(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
    typed = [
        *((pa.from_numpy_dtype(own.dtype), [own.min, own.max, 1]) for own in integers),
        (pa.float32(), [0.5, -(2.0**100)]),
        (pa.float64(), [*floats(rng), np.inf]),
        (pa.bool_(), [True, False]),
        (pa.decimal128(38, 9), [Decimal(0), Decimal("12345678901234567890123.000000001")]),
        (pa.decimal128(5, 2), [Decimal("1.10"), Decimal(-3)]),
        (pa.decimal256(50, 0), [Decimal(10**45 + 1)]),
        *((kind, TEXTS) for kind in TEXT_TYPES),
        (pa.dictionary(pa.int32(), pa.string(), ordered=True), TEXTS),
        (pa.date32(), [date(1, 1, 1), date(2024, 2, 29), date(9999, 12, 31)]),
        *((pa.timestamp(unit), moments) for unit in ("s", "ms", "us", "ns")),
        (pa.timestamp("us", "UTC"), [moments[0].replace(tzinfo=UTC)]),
        *((kind, [time(23, 59, 59), time(0)]) for kind in (pa.time32("ms"), pa.time64("ns"))),
        *((pa.duration(unit), spans) for unit in ("s", "ns")),
        (pa.list_(pa.int64()), [[], [1, None]]),
        (pa.struct({"a": pa.string()}), [{"a": "é"}]),
        (pa.null(), [None]),
    ]
    meant = {f"c{place}": some(rng, values) for place, (_, values) in enumerate(typed)}
    arrays = {
        name: pa.array(meant[name], kind) for name, (kind, _) in zip(meant, typed, strict=True)
    }
    nanoseconds = pa.array(some(rng, [1, 10**12 + 1]))
    arrays |= {
        "half": pa.array(np.full(ROWS, 0.5, np.float16)),
        "nan": pa.array(some(rng, [np.nan, -0.0])),
        "bytes": pa.array(some(rng, [b"\xff\0", b"text"])),
        "uuid": pa.array(some(rng, [bytes(range(16))]), pa.uuid()),
        "map": pa.array(some(rng, [[("a", 1)]]), pa.map_(pa.string(), pa.int8())),
        **{
            f"fine{place}": nanoseconds.cast(kind)
            for place, kind in enumerate([pa.timestamp("ns"), pa.time64("ns"), pa.duration("ns")])
        },
    }
    given = questions(rng)
    given = {"Q1": pa.array(given["Q1"], pa.int8()), "Q2": pa.array(given["Q2"], pa.float32())}
    pq.write_table(pa.table(given | arrays, metadata={"study": "Wave 1"}), path)
    return meant


MAKERS = {".sav": spss, ".dta": stata, ".xlsx": workbook, ".parquet": parquet}
