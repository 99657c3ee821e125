"""Tell a model file from a table, without loading the kernels that a model needs."""

import os
from typing import IO

from mmmf.places import locate

HEADER = "model.json"
# The header is the first member, and a zip archive has its first member's name at this offset.
_NAME_OFFSET = 30


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Return whether the file starts as a model file does. It may still be damaged further on."""
    place = locate(path)
    if not place.is_file():
        return False
    with place.open("rb") as file:
        return starts_as_model(file)


def starts_as_model(file: IO[bytes]) -> bool:
    """Return whether an open file starts as a zip archive whose first member is `model.json`."""
    start = file.read(_NAME_OFFSET + len(HEADER))
    return start.startswith(b"PK") and start[_NAME_OFFSET:] == HEADER.encode()
