"""Telling a model file from a table, without loading the kernels that a model needs."""

import os
from pathlib import Path

HEADER = "model.json"
# The header is the first member, and a zip archive has its first member's name at this offset.
_NAME_OFFSET = 30


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file starts as a model file does. It may still be damaged further on."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        start = file.read(_NAME_OFFSET + len(HEADER))
    return start.startswith(b"PK") and start[_NAME_OFFSET:] == HEADER.encode()
