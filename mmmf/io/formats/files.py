"""Getting at a file's bytes and text: standard input, downloads, compression and encodings."""

import bz2
import gzip
import io
import lzma
import math
import re
import sys
import zipfile
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path, PurePath
from types import ModuleType
from typing import IO, Any

import pyarrow as pa

from mmmf.data.cells import listed
from mmmf.errors import InputError
from mmmf.io.guesses import Guess
from mmmf.places import Address, locate

MAX_UNPACKED = 16 << 30
MAX_RATIO = 200  # of unpacked to packed bytes; tables of ratings reach 3 to 30
ANY_RATIO = 256 << 20  # up to this size, a file may unpack at any ratio
MAX_CELLS = 200_000_000  # in a format that leaves out its blank cells

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# A name such as _day=1 is a partition, as it is to Spark.
_NON_DATA = re.compile(
    r"\..*|_[^=]*|~\$.*|desktop\.ini|(eh)?thumbs\.db|icon\r|.*(\.lnk|:zone\.identifier)",
    re.IGNORECASE,
)
_NOT_ARCHIVES = (".npz", ".numbers", ".mmmf")
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}


@dataclass(frozen=True)
class File:
    """A file on disk or in a bucket, or the bytes of one that was piped, fetched or unpacked."""

    name: str
    suffix: str
    content: Path | Address | bytes
    encoding: str | None = None  # known where the text was handed over already decoded

    def open(self) -> AbstractContextManager[IO[bytes]]:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")

    @cached_property
    def start(self) -> bytes:
        """The first 512 bytes, by which the format is recognised."""
        with self.open() as stream:
            return stream.read(512)

    @property
    def is_binary(self) -> bool:
        """Whether the file starts with NUL bytes that are not those of UTF-16 text."""
        return self.start.count(0) > 1 and not self.start.startswith((BOM_UTF16_LE, BOM_UTF16_BE))

    def utf8(self, encoding: str | None) -> tuple[bytes, list[Guess]]:
        """Return the text as UTF-8, and a guess about its encoding if that was in doubt."""
        with self.open() as stream:
            data = stream.read()
        named = self.encoding or encoding
        if not (encoding := named or _encoding_of(data)):
            raise self._unreadable("name its encoding with `encoding=`")
        try:
            if named or encoding != "utf_8":
                data = data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise self._unreadable(f"`encoding=` must name another ({error})") from error
        if (at := data.find(b"\0")) >= 0:
            line = data.count(b"\n", 0, at) + 1
            raise self._unreadable(f"it is damaged: line {line} has a NUL byte")
        is_guess = not named and encoding == "cp1252"
        return data.removeprefix(BOM_UTF8), [_windows_guess(data)] if is_guess else []

    def _unreadable(self, if_text: str) -> InputError:
        """Return the error for a file that cannot be decoded. `if_text` is the advice for text."""
        if wide := re.match(rb"([^\0]\0){6}|(\0[^\0]){6}", self.start):
            advice = f'It looks like UTF-16: pass `encoding="utf-16-{"le" if wide[1] else "be"}"`.'
        elif self.is_binary:
            advice = "It is a binary file: export its table as CSV."
        else:
            advice = f"If it is text, {if_text}."
        return InputError(f"{self.name} is in no format that mmmf reads. {advice}")


def _encoding_of(data: bytes) -> str | None:
    """Return the encoding, among `_ENCODINGS`, that decodes the data, or None."""
    from charset_normalizer import from_bytes

    # Ids are not natural language, so its statistics are turned off: only decoding decides.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    return match.encoding if match else None


def _windows_guess(data: bytes) -> Guess:
    """Return the guess that text is Windows-1252, with samples of its accented words."""
    cells = re.split(r"[\s,;|\"]+", data[:100_000].decode(errors="ignore"))
    words = [word for word in cells if not word.isascii()]
    return Guess(
        "the text is in Windows-1252",
        "it is not UTF-8",
        list(dict.fromkeys(words))[:5],
        "If its letters are wrong, name its encoding with `encoding=`.",
        # Cyrillic, Greek or Chinese would also decode to runs of accented letters.
        is_weak=any(re.search(r"[^\0-\x7f]{3}", word) for word in words),
    )


def is_non_data(path: PurePath) -> bool:
    """Return whether a file is not data: a marker, a README or a desktop's hidden file."""
    return path.stem.upper() in ("README", "LICENSE") or any(map(_NON_DATA.fullmatch, path.parts))


def open_file(source: Any) -> File:
    """Open a path, a URL, "-" (standard input) or an open file, and unpack it if compressed."""
    place = source if isinstance(source, io.IOBase) else locate(source)
    name = str(
        locate(str(getattr(source, "name", "the file"))) if isinstance(source, io.IOBase) else place
    )
    with failing_as(f"Cannot read {name}"):
        if isinstance(place, io.IOBase):
            data = place.read()
            encoding = "utf-8" if isinstance(data, str) else None
            file = File(name, _suffix(name), data.encode() if encoding else data, encoding)
        elif isinstance(place, Address):
            # Of Parquet in a bucket, only the columns that are needed are fetched.
            is_lazy = place.in_bucket and _suffix(place.url) == ".parquet"
            file = File(name, _suffix(name), place if is_lazy else download(place))
        elif name == "-":
            file = File("standard input", "", sys.stdin.buffer.read())
        else:
            path = place.expanduser()
            file = File(name, _suffix(path), path if path.is_file() else path.read_bytes())
        start = file.start
    with failing_as(f"Cannot unpack {file.name}"), file.open() as packed:
        for magic, unpacker in _UNPACKERS.items():
            if start.startswith(magic):
                data = _unpack(file.name, unpacker(packed), packed)
                return File(file.name, _suffix(PurePath(file.name).stem), data)
        if start.startswith(b"PK\x03\x04"):
            return _from_zip(file, zipfile.ZipFile(packed), packed)
    return file


def download(address: Address) -> bytes:
    """Return a URL's contents. Raise InputError if they exceed `MAX_UNPACKED` bytes."""
    fetched = io.BytesIO()
    with address.open() as stream:
        announced = getattr(stream, "size", None) or 0
        while piece := stream.read(1 << 24):
            if max(announced, fetched.tell() + len(piece)) > MAX_UNPACKED:
                raise InputError(
                    f"{address} is larger than {MAX_UNPACKED >> 30} GB. Copy it to a disk first."
                )
            fetched.write(piece)
    return fetched.getvalue()


@contextmanager
def failing_as(complaint: str) -> Iterator[None]:
    """Turn any error in the block into an InputError that starts with `complaint`.

    A library's parser may raise anything at all for a damaged file.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{complaint}: {cause[:200].strip().rstrip('.')}.") from error


def require(library: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or raise InputError naming the extra that installs it."""
    try:
        return import_module(library)
    except ImportError as error:
        raise InputError(f"{purpose} need {library}: pip install 'mmmf[{extra}]'.") from error


def check_cells(name: str, rows: int, columns: int) -> None:
    """Raise InputError if a table has more than `MAX_CELLS` cells."""
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} spans {rows:,} rows and {columns:,} columns, past the limit of {MAX_CELLS:,}"
            " cells for its format. Write it as CSV or Parquet, with a row per rating."
        )


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    """Raise InputError if a compressed file expands past the limits on size and ratio."""
    if unpacked > min(max(ANY_RATIO, MAX_RATIO * packed), MAX_UNPACKED):
        raise InputError(
            f"{name} unpacks to more than {MAX_RATIO} times its size, or to more than"
            f" {MAX_UNPACKED >> 30} GB. If that is right, unpack it first."
        )


def _unpack(name: str, stream: IO[bytes], packed: IO[bytes]) -> bytes:
    """Read a decompressing `stream` to its end. Raise InputError if it expands too far.

    `packed` is the compressed file under it, whose position gives the ratio so far.
    """
    unpacked, start = io.BytesIO(), packed.tell()
    while piece := stream.read(1 << 24):
        check_unpacked(name, unpacked.tell() + len(piece), packed.tell() - start)
        unpacked.write(piece)
    return unpacked.getvalue()


def _from_zip(file: File, archive: zipfile.ZipFile, packed: IO[bytes]) -> File:
    """Extract a zip archive's only table, or the one called `ratings`. Leave a workbook whole."""
    members = archive.infolist()
    is_document = {"[Content_Types].xml", "mimetype"} & set(archive.namelist())
    if is_document or file.suffix in _NOT_ARCHIVES:
        sizes = sum(m.file_size for m in members), sum(m.compress_size for m in members)
        check_unpacked(file.name, *sizes)
        return file
    paths = [PurePath(member.filename) for member in members if not member.is_dir()]
    paths = [path for path in paths if not is_non_data(path)] or paths
    chosen = paths if len(paths) == 1 else [path for path in paths if path.stem == "ratings"]
    if len(chosen) != 1:
        held = listed(paths) or "nothing"
        raise InputError(f"{file.name} holds {held}: unpack it, and name a file or the folder.")
    data = _unpack(file.name, archive.open(chosen[0].as_posix()), packed)
    return File(f"{file.name} ({chosen[0].name})", _suffix(chosen[0]), data)


def _suffix(name: Any) -> str:
    return PurePath(name).suffix.lower()
