"""The container: JSON and arrays in an uncompressed zip archive, from which arrays are mapped."""

import json
import math
import mmap
import os
import struct
import zipfile
import zlib
from contextlib import suppress
from io import BytesIO
from typing import IO, Any

import numpy as np

from mmmf.compute.alignment import CACHE_LINE, aligned_zeros
from mmmf.model.signature import HEADER

Arrays = dict[str, np.ndarray]

# A member starts with 30 bytes that end in the lengths of its name and of its extra fields.
_MEMBER_START = struct.Struct("<26x2H")
_ZIP64_FIELD, _PADDING_FIELD = 20, struct.Struct("<2H")
_PADDING_ID = 0xD935  # as Android's zipalign marks it
# A map keeps its file open, which is not worth it for a small one.
_SMALLEST_MAPPED = 1 << 22


def write_archive(file: IO[bytes], header: dict[str, Any], arrays: Arrays) -> None:
    """Write the header and the arrays as an uncompressed zip, each array on a cache line."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header))
        for name, array in arrays.items():
            info = zipfile.ZipInfo(name)
            fields = _MEMBER_START.size + len(name) + _ZIP64_FIELD + _PADDING_FIELD.size
            padding = -(archive.start_dir + fields) % CACHE_LINE
            info.extra = _PADDING_FIELD.pack(_PADDING_ID, padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), (1, 0), False)


def read_archive(file: IO[bytes]) -> tuple[dict[str, Any], Arrays]:
    """Return a file's header and its arrays, which are mapped into memory if they are large.

    Processes that map one file share its memory. The map is private, so nothing is written back.
    """
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        compressed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
        if compressed or sum(member.file_size for member in members) > size:
            raise ValueError("it would unpack to more than its own size")
        header, contents = json.loads(archive.read(HEADER)), _bytes_of(file, size)
        names = set(archive.namelist()) - {HEADER}
        return header, {name: _array(archive, name, contents) for name in names}


def _bytes_of(file: IO[bytes], size: int) -> np.ndarray:
    """Return a file's bytes as an array: mapped into memory if it is large, or else read."""
    # Windows could not save over a file that is mapped.
    if size >= _SMALLEST_MAPPED and os.name == "posix" and not isinstance(file, BytesIO):
        with suppress(OSError):  # some file systems cannot map files
            return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
    contents = aligned_zeros((size,), np.uint8)
    file.seek(0)
    file.readinto(contents)  # type: ignore[attr-defined]
    return contents


def _array(archive: zipfile.ZipFile, name: str, contents: np.ndarray) -> np.ndarray:
    """Return the .npy member `name` as a view into `contents`, the bytes of the whole archive.

    Raise ValueError if it fails its checksum, or is not a plain array of the size that it claims.
    """
    info = archive.getinfo(name)
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(member)
        skipped = member.tell()
    lengths = _MEMBER_START.unpack_from(contents.data, info.header_offset)
    whole = contents[info.header_offset + _MEMBER_START.size + sum(lengths) :][: info.file_size]
    if zlib.crc32(whole.data) != info.CRC:
        raise ValueError(f"{name} fails its checksum")
    memory = whole[skipped:]
    if by_column or dtype.kind not in "biufMm" or math.prod(shape) * dtype.itemsize != len(memory):
        raise ValueError(f"{name} is not the array that it claims to be")
    if memory.ctypes.data % CACHE_LINE:  # in version 1, or packed again by another program
        memory = aligned_zeros(memory.shape, np.uint8)
        memory[:] = whole[skipped:]
    return memory.view(dtype).reshape(shape)
