"""Delimited text. CleverCSV finds the separator, and every cell is read as text.

pyarrow reads a table that keeps to RFC 4180. Python's `csv`, which is slower but strict and counts
lines, reads any other, and says where one is damaged.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mmmf.data.cells import counted, is_number, quote
from mmmf.errors import InputError, NoRowsError
from mmmf.io.formats.files import File
from mmmf.io.formats.grid import from_grid
from mmmf.io.formats.sheet import Sheet, TextColumns, check_width
from mmmf.io.formulas import unguard
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.keywords import Options

_COLONS = "\x1f"  # stands for MovieLens's "::", since parsers split on one character
_MARKS = ",;\t|" + _COLONS
_SEPARATORS = _MARKS + " "
_SAMPLE_LINES, _SAMPLE_SIZE = 60, 20_000
_QUOTED = re.compile(rf'(?<![^{_SEPARATORS}\r\n])("(\\"|[^"])*+"?)+')
_UNSPACED_ROW = re.compile(rf"^(?=.*[{_MARKS}])[^ \n]*$", re.MULTILINE)
_LONGEST_CELL = 2**31 - 1
_BATCH = 1 << 16

Record = tuple[int, list[str]]  # the line where a row starts, and its cells


@dataclass(frozen=True)
class _Text:
    """UTF-8 text and its dialect."""

    name: str
    data: bytes
    separator: str
    quote: str | None = '"'
    is_strict: bool = True  # a quoted cell ends with its quote

    def records(self) -> Iterator[Record]:
        """Yield the line number and the cells of each row, skipping empty lines."""
        csv.field_size_limit(_LONGEST_CELL)
        reader = csv.reader(
            _lines(self.data),
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=self.is_strict,
        )
        line = 1
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.name}, line {line}: a quote is not closed.") from error

    @property
    def has_quotes(self) -> bool:
        return self.quote is not None and self.quote.encode() in self.data

    @property
    def is_standard(self) -> bool:
        """Whether pyarrow would parse the text correctly. It accepts bad quoting silently."""
        if self.separator == " " and (b"  " in self.data or self.data.startswith(b" ")):
            return False
        if not self.has_quotes:
            return True
        q, ends = self.quote, f"{self.separator}\r\n"
        cell = f"(?:{q}(?:[^{q}]|{q}{q})*{q}| *(?:[^{q} {ends}][^{ends}]*)?)"
        whole = pa.array([self.data], pa.large_binary())
        return pc.match_substring_regex(whole, f"^{cell}(?:[{ends}]{cell})*$")[0].as_py()


def read(file: File, options: Options) -> Sheet:
    """Read delimited text under the first quoting convention that fits it."""
    data, guesses = file.utf8(options.encoding)
    if not data or data.isspace():
        raise NoRowsError(f"{file.name} is empty.")
    refusals = []
    for text in _quotings(file.name, data):
        try:
            return _read(text, options, [*guesses])
        except InputError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _lines(data: bytes) -> io.TextIOWrapper:
    """Return UTF-8 bytes as an iterator over lines of text, with their line endings unchanged."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _separator(data: bytes) -> str:
    """Return the separator of delimited text, judging by its first lines."""
    sample = "".join(islice(_lines(data), _SAMPLE_LINES))[:_SAMPLE_SIZE].replace("::", _COLONS)
    sample = _QUOTED.sub("text", sample)  # or the spaces of long reviews would outvote the commas
    candidates = set(_MARKS).intersection(sample)
    if len(candidates) < 2 and (" " not in sample or _UNSPACED_ROW.search(sample)):
        return "".join(candidates) or ","  # importing CleverCSV takes half as long as pandas
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _quotings(name: str, data: bytes) -> Iterator[_Text]:
    """Yield the text under each quoting convention that it might follow, likeliest first.

    A sample cannot tell the conventions apart, so the caller tries each one on the whole text.
    """
    text = _Text(name, data, separator := _separator(data))
    if separator == _COLONS:
        yield replace(text, data=data.replace(b"::", _COLONS.encode()), quote=None)
    elif b'"' not in data:
        if f"'{separator}'".encode() in data[:_SAMPLE_SIZE]:
            yield replace(text, quote="'")
        yield text
    else:
        yield text
        if b'\\"' in data:  # Spark, R and MySQL put a backslash before a quote or a backslash
            pieces = (piece.replace(b'\\"', b'""') for piece in data.split(b"\\\\"))
            yield replace(text, data=b"\\".join(pieces))
        if separator == "\t":  # dumps seldom quote, and `"` is just part of a title
            yield replace(text, quote=None)
        if data.count(b'"') % 2 == 0:  # quotes within a cell, typed and not doubled
            yield replace(text, is_strict=False)


def _read(text: _Text, options: Options, guesses: list[Guess]) -> Sheet:
    """Find the table in text of a known dialect, and parse it into a `Sheet`."""
    head = list(islice(text.records(), _SAMPLE_LINES))
    rows = [(line, cells) for line, cells in head if any(map(str.strip, cells))]
    if not rows:
        raise NoRowsError(f"{text.name} is empty.")
    check_width(text.name, max(len(cells) for _, cells in rows))
    first_line, width = _find_table(rows)
    top_lines = list(islice(_lines(text.data), first_line - 1))
    if guess := _row_names(text, [row for row in rows if row[0] >= first_line]):
        # The header gets the blank name that R gives this column in a CSV file.
        start, width = len("".join(top_lines).encode()), width + 1
        corner = (2 * (text.quote or "") + text.separator).encode()
        text = replace(text, data=text.data[:start] + corner + text.data[start:])
        guesses.append(guess)
    shortest = width
    if not guess and (unused := _unused_names([c for line, c in rows if line >= first_line])):
        shortest, width = unused
        what = f"the last {counted(width - shortest, 'column')} may be left out of a row"
        remedy = "If the rows lack other cells than their last, mend the header."
        guesses.append(Guess(what, "most rows are that much shorter than the header", [], remedy))
    table = _parse(text, top_lines, width, shortest)
    cells = map(unguard, table.columns) if b"'" in text.data else table.columns

    def row_name(row: int) -> str:
        lines = (line for line, _ in text.records() if line >= first_line)
        return f"line {next(islice(lines, row, None), first_line)}"

    columns = TextColumns(list(cells))
    above = list(csv.reader(top_lines, delimiter=text.separator))
    sheet = from_grid(text.name, columns, options, row_name, guesses, above)
    return replace(sheet, has_semicolons=text.separator == ";")


def _find_table(rows: list[Record]) -> tuple[int, int]:
    """Return the line where the table starts, below any title or comments, and its width."""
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


def _unused_names(rows: list[list[str]]) -> tuple[int, int] | None:
    """If the header is longer than most rows, return the rows' width and the header's, or None.

    Mechanical Turk, for one, heads columns that are for the reader to fill in.
    """
    header, *body = rows
    if not body or any(map(is_number, header)):
        return None
    named = max(column for column, name in enumerate(header, 1) if name.strip())
    usual = Counter(map(len, body)).most_common(1)[0][0]
    return (usual, named) if 2 <= usual < named else None


def _row_names(text: _Text, rows: list[Record]) -> Guess | None:
    """Return a guess that the first column holds unnamed row names, or None.

    R's `write.table` writes such a column, which leaves the header one cell short.
    """
    (line, header), *body = rows
    labels = [cells[0] for _, cells in body]
    if {len(cells) for _, cells in body} != {len(header) + 1} or len(set(labels)) < len(labels):
        return None
    following = next(islice(_lines(text.data), body[0][0] - 1, None))
    is_quoted = following.startswith(f'"{labels[0]}"')
    are_counted = all(map(str.isdecimal, labels)) and labels == sorted(labels, key=int)
    # Without R's quotes, it may be a decimal comma, a damaged row or a last name left out.
    is_likely = text.separator != "," and not any(map(is_number, header))
    is_likely &= are_counted or not names.count_roles(header)
    named = max(column for column, name in enumerate(header, 1) if name.strip())
    if not ((is_quoted or is_likely) and any(cells[named].strip() for _, cells in body)):
        return None
    return Guess(
        "the first column holds row names",
        f"line {line} is one cell shorter than the rest, as R writes it",
        labels[:5],
        "If it does not, give every column a name.",
        is_weak=not (is_quoted and (are_counted or not names.count_roles(header))),
    )


def _parse(text: _Text, top_lines: list[str], width: int, shortest: int) -> pa.Table:
    """Parse the rows below `top_lines` into `width` columns of text.

    pyarrow is tried first. The `csv` module takes any dialect that pyarrow cannot, and ragged rows,
    of which those with at least `shortest` cells are padded.
    """
    if text.is_standard:
        body = memoryview(text.data)[len("".join(top_lines).encode()) :]
        with suppress(pa.ArrowInvalid):  # ragged rows, or one longer than a block
            return read_cells(body, width, text.separator, text.quote if text.has_quotes else None)
    rows, batches = _even_rows(text, len(top_lines) + 1, width, shortest), []
    while batch := list(islice(rows, _BATCH)):
        columns = [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]
        batches.append(pa.table(columns, list(map(str, range(width)))))
    return pa.concat_tables(batches)


def read_cells(data: bytes | memoryview, width: int, separator: str, quote: str | None) -> pa.Table:
    """Parse a regular table with pyarrow, and return every cell as text."""
    # Copy into Arrow's memory. An Arrow thread that released Python's memory at exit would abort.
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    labels = [str(column) for column in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(buffer),
        pyarrow.csv.ReadOptions(column_names=labels, block_size=max(1 << 22, 1000 * width)),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=quote or False, newlines_in_values=quote is not None
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()), check_utf8=False
        ),
    )


def _even_rows(text: _Text, first_line: int, width: int, shortest: int) -> Iterator[list[str]]:
    """Yield each row padded or trimmed to `width`. Raise InputError for a damaged row."""
    for line, cells in text.records():
        if line < first_line:
            continue
        if len(cells) != width:
            if not any(map(str.strip, cells)):
                cells = [""] * width
            elif shortest <= len(cells) < width:
                cells += [""] * (width - len(cells))
            elif len(cells) < width or any(map(str.strip, cells[width:])):
                separator = text.separator.replace(_COLONS, "::")
                raise InputError(
                    f"{text.name}, line {line}: {counted(len(cells), 'cell')} where the table has"
                    f" {width}, in {quote(separator.join(cells))}."
                    + (f" A cell with {separator!r} in it needs quotes." * (len(cells) > width))
                )
        if not text.is_strict and any("\n" in cell for cell in cells):
            raise InputError(f"{text.name}, line {line}: a quote is not closed.")
        yield cells[:width]
