"""Getting at a file's bytes and text: standard input, compression and encodings."""

import bz2
import gzip
import io
import lzma
import math
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePath
from types import ModuleType
from typing import IO, Any

import charset_normalizer
import pyarrow as pa

from mmmf.data.cells import listed
from mmmf.errors import InputError

MAX_UNPACKED = 16 << 30
MAX_RATIO = 200  # of unpacked to packed bytes; tables of ratings reach 3 to 30
ANY_RATIO = 256 << 20  # up to this size, a file may unpack at any ratio
MAX_CELLS = 200_000_000  # in a format that leaves out its blank cells

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the likeliest first
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}


@dataclass(frozen=True)
class File:
    """A file on disk, or the bytes of one that was piped in or unpacked."""

    name: str
    suffix: str
    content: Path | bytes
    encoding: str | None = None  # known where the text was handed over already decoded

    def open(self) -> IO[bytes]:
        content = self.content
        return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)

    @property
    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(16)

    def utf8(self, encoding: str | None) -> tuple[bytes, list[str]]:
        """The text in UTF-8, and a note if its encoding was a guess."""
        with self.open() as stream:
            data = stream.read()
        advice = "If it is a text file, name its encoding with --encoding."
        if encoding := self.encoding or encoding:
            try:
                return data.decode(encoding).removeprefix("\ufeff").encode(), []
            except (LookupError, UnicodeError) as error:
                raise InputError(f"Cannot read {self.name} with --encoding: {error}.") from error
        # Ids are no language, so how messy they look must not count against an encoding.
        matches = charset_normalizer.from_bytes(
            data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if match is None or "\0" in str(match):
            raise InputError(f"{self.name} is in no format that mmmf reads. {advice}")
        text = data if match.encoding == "utf_8" and not match.bom else str(match).encode()
        return text, ["read as Windows-1252"] * (match.encoding == "cp1252")


def open_file(source: Any) -> File:
    """A path, "-" or an open file, unpacked if it is compressed."""
    with failing_as(f"Cannot read {source}"):
        if isinstance(source, io.IOBase):
            name, data = str(getattr(source, "name", "the file")), source.read()
            encoding = "utf-8" if isinstance(data, str) else None
            file = File(name, _suffix(name), data.encode() if encoding else data, encoding)
        elif str(source) == "-":
            file = File("standard input", "", sys.stdin.buffer.read())
        else:
            path = Path(source).expanduser()
            file = File(str(source), _suffix(path), path if path.is_file() else path.read_bytes())
        start = file.start
    with failing_as(f"Cannot unpack {file.name}"), file.open() as packed:
        for magic, unpacker in _UNPACKERS.items():
            if start.startswith(magic):
                data = _unpack(file.name, unpacker(packed), packed)
                return File(file.name, _suffix(PurePath(file.name).stem), data)
        if start.startswith(b"PK\x03\x04"):
            return _from_zip(file, zipfile.ZipFile(packed), packed)
    return file


@contextmanager
def failing_as(complaint: str) -> Iterator[None]:
    """Around a library's parser, which may raise anything at all for a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{complaint}: {cause[:200].strip().rstrip('.')}.") from error


def require(library: str, extra: str, purpose: str) -> ModuleType:
    """A library that only one of our extras installs."""
    try:
        return import_module(library)
    except ImportError as error:
        raise InputError(f"{purpose} need {library}: pip install 'mmmf[{extra}]'.") from error


def check_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} spans {rows:,} rows and {columns:,} columns, past the limit of {MAX_CELLS:,}"
            " cells for its format. Write it as CSV or Parquet, with a row per rating."
        )


def _check_unpacked(name: str, unpacked: int, packed: int) -> None:
    if unpacked > min(max(ANY_RATIO, MAX_RATIO * packed), MAX_UNPACKED):
        raise InputError(
            f"{name} unpacks to more than {MAX_RATIO} times its size, or to more than"
            f" {MAX_UNPACKED >> 30} GB. If that is right, unpack it first."
        )


def _unpack(name: str, stream: IO[bytes], packed: IO[bytes]) -> bytes:
    unpacked, start = io.BytesIO(), packed.tell()
    while piece := stream.read(1 << 24):
        _check_unpacked(name, unpacked.tell() + len(piece), packed.tell() - start)
        unpacked.write(piece)
    return unpacked.getvalue()


def _from_zip(file: File, archive: zipfile.ZipFile, packed: IO[bytes]) -> File:
    """The one table in an archive, or the one called `ratings`. A workbook is left whole."""
    members = archive.infolist()
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        sizes = sum(m.file_size for m in members), sum(m.compress_size for m in members)
        _check_unpacked(file.name, *sizes)
        return file
    paths = [PurePath(member.filename) for member in members if not member.is_dir()]
    paths = [path for path in paths if not path.name.startswith(".")]
    chosen = paths if len(paths) == 1 else [path for path in paths if path.stem == "ratings"]
    if len(chosen) != 1:
        raise InputError(f"{file.name} holds {listed(paths) or 'nothing'}: unpack the one to read.")
    data = _unpack(file.name, archive.open(chosen[0].as_posix()), packed)
    return File(f"{file.name} ({chosen[0].name})", _suffix(chosen[0]), data)


def _suffix(name: Any) -> str:
    return PurePath(name).suffix.lower()
