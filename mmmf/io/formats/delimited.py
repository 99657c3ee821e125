"""Delimited text. CleverCSV finds the separator and pyarrow reads every cell as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mmmf.data.cells import counted, is_number, shown
from mmmf.errors import InputError
from mmmf.io.formats.files import File
from mmmf.io.formats.grid import from_grid
from mmmf.io.formats.sheet import Sheet
from mmmf.io.formulas import unguard
from mmmf.io.infer import names
from mmmf.io.options import Options

_COLONS = "\x1f"  # stands for MovieLens's "::", since parsers split on one character
_SEPARATORS = [",", ";", "\t", "|", " ", _COLONS]
_SAMPLE_LINES, _SAMPLE_SIZE = 60, 100_000
# A quote that starts a cell between tabs, and does not enclose it.
_LOOSE_QUOTE = re.compile(rb'"(?<![^\t\r\n]")(?!(?:[^"\t\n]|"")*"(?![^\t\r\n]))')


@dataclass(frozen=True)
class _Text:
    """UTF-8 text and its dialect, with the slow but exact view of it that messages need."""

    name: str
    data: bytes
    separator: str
    quote: str | None

    def records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not an empty line, after the number of the line where it starts."""
        reader = csv.reader(
            _lines(self.data),
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = 1
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {line}: a quote is not closed, or a cell is too long ({error})."
            ) from error


def read(file: File, options: Options) -> Sheet:
    data, notes = file.utf8(options.encoding)
    if not data or data.isspace():
        raise InputError(f"{file.name} is empty.")
    text = _with_dialect(file.name, data)
    first_line, width = _find_table(text)
    table = _parse(text, first_line, width)
    if b"'" in data:
        table = pa.table([unguard(column) for column in table.columns], table.column_names)

    def row_name(row: int) -> str:
        lines = (line for line, _ in text.records() if line >= first_line)
        return f"line {next(islice(lines, row, None), first_line)}"

    columns = [pd.Series(pd.arrays.ArrowExtensionArray(column)) for column in table.columns]
    lines = islice(_lines(text.data), first_line - 1)
    above = list(csv.reader(lines, delimiter=text.separator))
    sheet = from_grid(file.name, columns, options, row_name, notes, above)
    return replace(sheet, has_semicolons=text.separator == ";")


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _with_dialect(name: str, data: bytes) -> _Text:
    import clevercsv  # slow to import, and only text needs it

    sample = "".join(islice(_lines(data), _SAMPLE_LINES))[:_SAMPLE_SIZE].replace("::", _COLONS)
    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","
    if separator == _COLONS:
        return _Text(name, data.replace(b"::", _COLONS.encode()), separator, None)
    if separator == "\t" and _has_plain_quotes(data):
        return _Text(name, data, separator, None)
    # An apostrophe is more often a guard against formulas, or part of a title, than a quote.
    is_single = dialect and dialect.quotechar == "'" and f"'{separator}'" in sample
    return _Text(name, data, separator, "'" if is_single and '"' not in sample else '"')


def _has_plain_quotes(data: bytes) -> bool:
    """Tab-separated dumps seldom quote: each line is a row, and `"` is just part of a title."""
    if b'"' not in data:
        return False
    lines = data.count(b"\n") + (not data.endswith(b"\n"))
    is_even = data.count(b"\t") == lines * next(_lines(data)).count("\t")
    return is_even and _LOOSE_QUOTE.search(data) is not None


def _find_table(text: _Text) -> tuple[int, int]:
    """The line where the table starts, below any title or comments, and its width."""
    rows = [row for row in islice(text.records(), _SAMPLE_LINES) if any(map(str.strip, row[1]))]
    if not rows:
        raise InputError(f"{text.name} is empty.")
    for (line, cells), (_, following) in pairwise(rows[:20]):
        is_header = names.count_roles(cells) >= 2 and not any(map(is_number, cells))
        if is_header and len(cells) > len(rows[0][1]):  # under narrower titles, however many
            return line, len(cells) if cells[-1].strip() else min(len(cells), len(following))
    widths = Counter(len(cells) for _, cells in rows)
    usual = max(widths, key=lambda width: (width > 1, widths[width], width))
    for (line, cells), (next_line, _) in pairwise([*rows, (0, [])]):
        # A row just too short, or too long, is a damaged part of the table rather than a title.
        stands_apart = next_line > line + 1 or cells[0].startswith(("#", "%", "sep="))
        is_near = len(cells) >= max(2, usual - 1) and not stands_apart
        if is_near or len(cells) == usual or names.count_roles(cells) >= 2:
            return line, min(len(cells), usual)
    raise AssertionError("some row has the usual width")


def _parse(text: _Text, first_line: int, width: int) -> pa.Table:
    above = sum(len(line.encode()) for line in islice(_lines(text.data), first_line - 1))
    if not _needs_mending(text):
        try:
            body = pa.py_buffer(text.data)[above:]
            return _read_csv(body, width, text.separator, text.quote, _has_quotes(text))
        except pa.ArrowInvalid:
            pass
    return _read_csv(pa.py_buffer(_mend(text, first_line, width)), width, ",", '"', True)


def _has_quotes(text: _Text) -> bool:
    return text.quote is not None and text.quote.encode() in text.data


def _needs_mending(text: _Text) -> bool:
    """What pyarrow would misread without a word: an open quote, or spaces that only align."""
    if text.separator == " " and (b"  " in text.data or text.data.startswith(b" ")):
        return True
    if not (text.quote and _has_quotes(text)):
        return False
    spaced_quote = f"{text.separator} {text.quote}".encode()
    return spaced_quote in text.data or text.data.count(text.quote.encode()) % 2 == 1


def _read_csv(
    body: pa.Buffer, width: int, separator: str, quote: str | None, quoted: bool
) -> pa.Table:
    labels = [str(column) for column in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=labels, block_size=max(1 << 22, 1000 * width)),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=quote or False, newlines_in_values=quoted
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()), check_utf8=False
        ),
    )


def _mend(text: _Text, first_line: int, width: int) -> bytes:
    """Plain CSV from a table with ragged blanks. Any other row of the wrong width is refused."""
    mended = io.StringIO()
    writer = csv.writer(mended)
    for line, cells in text.records(strict=True):
        if line < first_line:
            continue
        if len(cells) != width:
            if not any(map(str.strip, cells)):
                cells = [""] * width
            elif len(cells) < width or any(map(str.strip, cells[width:])):
                separator = text.separator.replace(_COLONS, "::")
                raise InputError(
                    f"{text.name}, line {line}: {counted(len(cells), 'cell')} where the table has"
                    f" {width}, in {shown(separator.join(cells))}."
                    + (f" A cell with {separator!r} in it needs quotes." * (len(cells) > width))
                )
        writer.writerow(cells[:width])
    return mended.getvalue().encode()
