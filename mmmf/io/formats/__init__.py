"""Turn any source into a `Sheet` of raw cells.

To add a format, write a function from a `File` and the `Options` to a `Sheet`, and list it in
`READERS`. It then gets compression, standard input, folders and buckets with no further code.
"""

import io
import os
import re
from collections.abc import Callable
from typing import Any

from mmmf.io.formats import (
    delimited,
    folder,
    in_memory,
    labelled,
    netflix,
    parquet,
    records,
    workbook,
)
from mmmf.io.formats.files import File, open_file
from mmmf.io.formats.foreign import refuse_foreign
from mmmf.io.formats.sheet import Sheet
from mmmf.io.keywords import Options
from mmmf.places import locate

_BOM = rb"(\xef\xbb\xbf)?"

# A file goes to the first reader whose pattern matches its first bytes, or else its suffix. Any
# other file is read as delimited text.
READERS: list[tuple[Callable[[File, Options], Sheet], bytes, tuple[str, ...]]] = [
    (parquet.read, rb"PAR1\x15", (".parquet", ".pq")),
    (workbook.read, rb"PK\x03\x04", (".xlsx", ".xlsm")),
    (labelled.read_spss, rb"\$FL[23]", (".sav", ".zsav")),
    (labelled.read_stata, rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0", (".dta",)),
    (records.read_json, _BOM + rb'\s*(\[\s*)?\{\s*"', (".jsonl", ".ndjson", ".json")),
    (records.read_matrix_market, rb"%%MatrixMarket", (".mtx",)),
    (netflix.read, _BOM + rb"\d+: *[\r\n]", ()),
]


def open_sheet(source: Any, options: Options) -> Sheet:
    """Read a file, a folder, a URL, an open file or an object in memory into a `Sheet`."""
    if not isinstance(source, str | os.PathLike | io.IOBase):
        return in_memory.read(source)
    if not isinstance(source, io.IOBase) and folder.is_folder(place := locate(source)):
        return folder.read(place, lambda path: open_sheet(path, options))
    file = open_file(source)
    refuse_foreign(file)
    known = [read for read, start, _ in READERS if re.match(start, file.start)]
    known += [read for read, _, suffixes in READERS if file.suffix in suffixes]
    return (known[0] if known else delimited.read)(file, options)
