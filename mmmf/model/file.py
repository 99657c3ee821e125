"""The model file: a zip archive of `model.json` and .npy arrays. See docs/model-file.md."""

import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mmmf
from mmmf.compute.alignment import aligned_zeros
from mmmf.errors import InputError
from mmmf.io.atomic import atomic
from mmmf.model.encoding import decode, encode
from mmmf.model.fitted import Model
from mmmf.model.signature import HEADER, is_model_file

FORMAT = "mmmf model"
VERSION = 1

_CHUNK = 1 << 24


class Saved(NamedTuple):
    """What a model file holds."""

    estimator: str
    parameters: dict[str, Any]
    history: list[dict[str, float]]
    model: Model


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    arrays: dict[str, np.ndarray] = {}
    header = {"format": FORMAT, "version": VERSION, "written_by": mmmf.__version__}
    contents = {name: encode(value, arrays) for name, value in saved._asdict().items()}
    with atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header | contents))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), (1, 0), False)


def read(path: str | os.PathLike[str]) -> Saved:
    """The contents of a model file, checked. The classes that it names must be imported already."""
    with Path(path).open("rb") as file:
        if not is_model_file(path):
            raise InputError(f"{path} is not a model file: make one with `mmmf fit`.")
        try:
            with zipfile.ZipFile(file) as archive:
                header = _read_header(archive, Path(path).stat().st_size)
                if header["version"] <= VERSION:
                    return _read_contents(archive, header)
        except MemoryError:
            raise
        except Exception as error:  # zipfile, json, numpy and pandas each fail in their own ways
            raise InputError(f"The model file {path} is damaged: {error}") from error
    raise InputError(
        f"{path} is in model format {header['version']}, from a newer mmmf "
        f"({header.get('written_by')}). This one reads up to format {VERSION}: upgrade mmmf."
    )


def _read_header(archive: zipfile.ZipFile, file_size: int) -> dict[str, Any]:
    members = archive.infolist()
    compressed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
    if compressed or sum(member.file_size for member in members) > file_size:
        raise ValueError("it would unpack to more than its own size")
    header = json.loads(archive.read(HEADER))
    if header["format"] != FORMAT:
        raise ValueError("its header names another format")
    return header


def _read_contents(archive: zipfile.ZipFile, header: dict[str, Any]) -> Saved:
    arrays = {name: _read_array(archive, name) for name in set(archive.namelist()) - {HEADER}}
    saved = Saved(*(decode(header[name], arrays) for name in Saved._fields))
    if not all(map(isinstance, saved, (str, dict, list, Model))):
        raise ValueError("its header does not describe a model")
    if not all(isinstance(n, int | float) for step in saved.history for n in step.values()):
        raise ValueError("its history is not numbers")
    saved.model.check()
    return saved


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Unlike `np.load`, this checks the size before taking memory, and aligns it for kernels."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(member)
        size = archive.getinfo(name).file_size - member.tell()
        if by_column or dtype.kind not in "biufMm" or math.prod(shape) * dtype.itemsize != size:
            raise ValueError(f"{name} is not the array that it claims to be")
        memory = aligned_zeros((size,), np.uint8)
        for start in range(0, size, _CHUNK):
            memory[start : start + _CHUNK] = np.frombuffer(member.read(_CHUNK), np.uint8)
    return memory.view(dtype).reshape(shape)
