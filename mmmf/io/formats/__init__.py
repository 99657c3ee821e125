"""Turning a source into a `Sheet` of raw cells.

To add a format, write a function from a `File` and the `Options` to a `Sheet`, and list it in
`READERS`. Compression, standard input, folders and all that concerns ratings come with it.
"""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmmf.io.formats import delimited, folder, in_memory, labelled, parquet, records, workbook
from mmmf.io.formats.files import File, open_file
from mmmf.io.formats.sheet import Sheet
from mmmf.io.options import Options

# A file goes to the first reader that knows its first bytes, or else its suffix.
# What none of them knows is delimited text.
READERS: list[tuple[Callable[[File, Options], Sheet], tuple[bytes, ...], tuple[str, ...]]] = [
    (parquet.read, (b"PAR1\x15",), (".parquet", ".pq")),
    (workbook.read, (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), (".xlsx", ".xlsm")),
    (labelled.read_spss, (b"$FL2", b"$FL3"), (".sav", ".zsav")),
    (labelled.read_stata, (b"<stata_dta>",), (".dta",)),
    (records.read_json, (b'{"', b'[{"'), (".jsonl", ".ndjson", ".json")),
    (records.read_matrix_market, (b"%%MatrixMarket",), (".mtx",)),
]


def open_sheet(source: Any, options: Options) -> Sheet:
    """The cells of a file, a folder, an open file or an object in memory."""
    if not isinstance(source, str | os.PathLike | io.IOBase):
        return in_memory.read(source)
    if not isinstance(source, io.IOBase) and os.path.isdir(source):  # noqa: PTH112 (never raises)
        return folder.read(Path(source), lambda path: open_sheet(path, options))
    file = open_file(source)
    known = [read for read, starts, _ in READERS if file.start.startswith(starts)]
    known += [read for read, _, suffixes in READERS if file.suffix in suffixes]
    return (known[0] if known else delimited.read)(file, options)
