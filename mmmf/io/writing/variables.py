"""Making a column from any source into an SPSS or a Stata variable."""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from mmmf.data.cells import quote
from mmmf.errors import InputError
from mmmf.io.formats.codebook import Codebook, Program, Variable
from mmmf.io.formats.dates import encoded, missing_codes
from mmmf.io.formats.labelled import TAGS
from mmmf.io.writing.cells import as_arrow, as_text, is_text, plain_column, without_dictionary

LONG = 2**31 - 28  # Stata's integers and labelled values are smaller than this
_LARGEST = 8.9e307  # Stata takes any larger number for a missing value
# Text that survives conversion to a number and back: not 007, nor an id too long for a float.
_NUMERAL = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?"
_TEXTS = ("string", "categorical", "empty", "unknown-array")  # to pandas' `infer_dtype`
_RESERVED = {
    "SPSS": "(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with",
    "Stata": r"_(all|b|coef|cons|n|N|pi|pred|rc|r_\w+|se|skip|weight)|byte|double|float|if|in|int"
    r"|long|str(L|\d+)|using|with",
}

Column = tuple[pd.Series, Variable, str | None]  # with a warning of how its cells have changed


def legal_names(names: Iterable, program: Program) -> list[str]:
    """Return distinct names that the program allows: `How was it?` becomes `How_was_it`."""
    is_stata = program == "Stata"
    odd, start = (r"[^\w]+", r"[^\W\d]") if is_stata else (r"[^\w.@#$]+|\.+$", r"[^\W\d_]")
    fold = str if is_stata else str.casefold

    def shortened(name: str, spare: int = 0) -> str:
        return name[: 32 - spare] if is_stata else cut(name, 64 - spare).rstrip(".")

    legal: dict[str, tuple[int, str]] = {}
    # Names that are legal already go first, so that `.id` does not displace `id`.
    for place, name in sorted(enumerate(map(str, names)), key=lambda n: not n[1].isidentifier()):
        is_odd = re.search(odd, name) or name.startswith(".")
        stem = re.sub(odd, "_", name).strip("_.") if is_odd else name
        if not re.match(start, stem) or re.fullmatch(_RESERVED[program], stem):
            stem = f"v{stem}"
        name, copies = shortened(stem), 1
        while fold(name) in legal:
            copies += 1
            name = f"{shortened(stem, 1 + len(str(copies)))}_{copies}"
        legal[fold(name)] = place, name
    return [name for _, name in sorted(legal.values())]


def cut(text: str, size: int) -> str:
    """Return as many of a text's first characters as fit in `size` bytes."""
    return text.encode()[:size].decode(errors="ignore")


def translated(column: pd.Series, codebook: Codebook, program: Program) -> Column:
    """Convert a column from another format to the float64 or text that `program` stores.

    Return the cells, their variable, and a warning if the conversion changes them.
    """
    source = codebook.get(column.name) or Variable(None, {}, [])
    labelled = filter(source.is_missing, source.value_labels)
    codes = sorted({*missing_codes(column, source), *labelled})
    is_code = column.isin(codes) if codes else None
    answers = column if is_code is None else column.mask(is_code)
    array = without_dictionary(as_arrow(plain_column(answers, codebook)))
    # A text file has no other way to write numbers, and many exports to Excel use no other.
    if is_text(array) and codebook.program in (None, "Excel"):
        text = pd.Series(array.cast(pa.string()), dtype="string").replace("", None)
        if text.dropna().str.fullmatch(_NUMERAL).all():
            array = pa.array(text.astype("float64"), from_pandas=True)

    if (found := _as_numbers(array, program)) is None:
        texts = as_text(as_arrow(plain_column(column, codebook))).fill_null("")
        change = f"Columns that become text, since no other type of {program}'s holds them exactly"
        was_text = is_text(array) and pd.api.types.infer_dtype(answers) in _TEXTS
        variable = source._replace(format=None)
        return pd.Series(texts.to_pylist(), dtype=object), variable, None if was_text else change
    numbers, display_format, note = found
    is_whole = is_integers(numbers)
    display_format = display_format or _whole_format(numbers, program)
    variable = source._replace(format=display_format, is_integer=is_whole, missing=[])
    if is_code is None:
        return pd.Series(numbers), variable, note

    recode = _as_tags if program == "Stata" else _as_low_codes
    new, missing, note = recode(codes, numbers, source, column.name)
    labels = {new[code]: str(code).removesuffix(".0") for code in codes}
    labels |= {new.get(code, code): text for code, text in source.value_labels.items()}
    cells = numbers.astype(object if program == "Stata" else float)
    cells[is_code.to_numpy()] = [new[code] for code in column[is_code]]
    return pd.Series(cells), variable._replace(value_labels=labels, missing=missing), note


def is_integers(numbers: np.ndarray) -> bool:
    """Return whether Stata's `long` holds these numbers."""
    given = numbers[~np.isnan(numbers)]
    return bool((abs(given) < LONG).all() and (given % 1 == 0).all())


def _as_numbers(
    array: pa.Array, program: Program
) -> tuple[np.ndarray, str | None, str | None] | None:
    """Return the cells as the numbers that `program` stores, their display format and any warning.

    Return None if numbers cannot hold the cells exactly.
    """
    kind, is_stata = array.type, program == "Stata"
    with suppress(pa.ArrowInvalid):  # each cast refuses to round
        if pa.types.is_date(kind):
            form = "%td" if is_stata else "SDATE10"
            return encoded(array.to_numpy(zero_copy_only=False), form), form, None
        if pa.types.is_timestamp(kind):
            moments = array.cast(pa.timestamp("us", kind.tz)).to_pandas().dt.tz_localize(None)
            form = "%tc" if is_stata else "DATETIME20"
            note = f"Columns that keep their local times, but lose their time zone in {program}"
            return encoded(moments.to_numpy(), form), form, note if kind.tz else None
        if pa.types.is_time(kind):
            spans = array.cast(pa.time64("us")).cast(pa.int64()).cast(pa.duration("us"))
            form = "%tcHH:MM:SS" if is_stata else "TIME8"
            ticks = encoded(spans.to_numpy(zero_copy_only=False), "TIME8")
            return (ticks * 1000).round(3) if is_stata else ticks, form, None
        if pa.types.is_duration(kind):
            seconds = encoded(array.cast(pa.duration("us")).to_numpy(zero_copy_only=False), "TIME")
            note = "Columns that become numbers of seconds, since Stata has no durations"
            return (seconds, None, note) if is_stata else (seconds, "TIME12", None)
        if pa.types.is_decimal(kind):
            cells = array.to_pylist()
            if all(cell is None or cell == Decimal(repr(float(cell))) for cell in cells):
                return np.array(cells, np.float64), None, None
        elif pa.types.is_primitive(kind) or pa.types.is_null(kind):
            numbers = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
            return None if (abs(numbers) > _LARGEST).any() else (numbers, None, None)
    return None


def _whole_format(numbers: np.ndarray, program: Program) -> str | None:
    """Return a display format that shows every digit of whole numbers, such as long ids."""
    given = abs(numbers[~np.isnan(numbers)])
    if (given % 1).any() or (digits := len(f"{given.max(initial=0):.0f}")) > 16:
        return None
    return f"%{max(digits + 1, 8)}.0f" if program == "Stata" else f"F{max(digits + 1, 8)}.0"


def _as_tags(
    codes: list, numbers: np.ndarray, source: Variable, name: str
) -> tuple[dict, list, str]:
    """Map missing codes to Stata's .a, .b and so on. Return the map, its range and a warning."""
    if len(codes) > len(TAGS):
        raise InputError(
            f"{quote(name)} has {len(codes)} missing codes, and Stata has room for"
            f" {len(TAGS)}: write .sav instead."
        )
    note = "Columns whose missing codes become Stata's .a, .b and so on"
    return dict(zip(codes, TAGS.values(), strict=False)), [(".a", ".z")], note


def _as_low_codes(
    codes: list, numbers: np.ndarray, source: Variable, name: str
) -> tuple[dict, list, str]:
    """Renumber the codes for non-answers, such as Stata's `.a`, below all the column's `numbers`.

    Return each code's new number, the range to declare as missing, and the heading of the warning
    that will list such columns. The arguments are those of `_as_tags`, which does the reverse.
    """
    lowest = float(np.nanmin([0, *source.levels, *numbers]) // 1)
    note = "Columns whose .a, .b and so on become missing codes below every answer"
    new = {code: lowest - number for number, code in enumerate(codes, 1)}
    return new, [(lowest - len(codes), lowest - 1)], note
