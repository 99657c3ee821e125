"""A folder in which a fit keeps its progress, so that it outlives a kill."""

import os
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

import mmmf
from mmmf.data import Ratings
from mmmf.data.ratings import arrays_of
from mmmf.errors import InputError, MMMFWarning
from mmmf.io.atomic import atomic
from mmmf.places import Address, locate

Folder = str | os.PathLike[str]

# Between two saves, the fit works this many times as long as a save takes.
_WORK_PER_SAVE = 20
_FILES = "mmmf-*-run-*.npz"


class Checkpoint:
    """A fit is one run or more, counted from 1. Each has a file of arrays."""

    def __init__(self, folder: Folder, ratings: Any, options: Any, first_after: float = 0) -> None:
        """`ratings` are here or in shards, and `options` are all else that the fit depends on."""
        if isinstance(place := locate(folder), Address):
            raise InputError(f"`checkpoint=` is a folder on this machine, not {place}.")
        self._folder, self._name = place, f"mmmf-{_digest(ratings, options)}-run"
        self._due, self._is_writable = time.monotonic() + first_after, True
        if self._path(1).exists():
            warnings.warn(f"Resuming from the checkpoint {place}.", MMMFWarning, stacklevel=2)
        elif any(place.glob(_FILES)):
            message = f"The checkpoint {place} is of other ratings or options: starting afresh."
            warnings.warn(message, MMMFWarning, stacklevel=2)
            remove_checkpoint(place)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def has(self, run: int) -> bool:
        return self._path(run).exists()

    def save(self, run: int, arrays: Mapping[str, Any]) -> None:
        """A full disk costs the fit its checkpoint, and does not end it."""
        if not self._is_writable:
            return
        start = time.monotonic()
        try:
            self._folder.mkdir(exist_ok=True)
            with atomic(self._path(run)) as draft:
                np.savez(draft, **arrays)
        except (OSError, InputError) as error:
            self._is_writable, cause = False, error.__cause__ or error
            reason = getattr(cause, "strerror", cause)
            message = f"Going on without a checkpoint in {self._folder}: {reason}."
            warnings.warn(message, MMMFWarning, stacklevel=2)
        self._due = start + (1 + _WORK_PER_SAVE) * (time.monotonic() - start)

    @contextmanager
    def saved(self, run: int) -> Iterator[Mapping[str, np.ndarray]]:
        """The run's arrays, each of which is read when it is asked for."""
        path = self._path(run)
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                yield arrays
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            message = f"{path} is damaged: delete {self._folder} to start afresh."
            raise InputError(message) from error

    def _path(self, run: int) -> Path:
        return self._folder / f"{self._name}-{run}.npz"


def remove_checkpoint(folder: Path) -> None:
    """Delete what a checkpoint wrote, and its folder unless that holds anything else."""
    for file in folder.glob(f"*{_FILES}"):  # with the drafts that a kill leaves
        file.unlink()
    with suppress(OSError):
        folder.rmdir()


def _digest(ratings: Any, options: Any) -> str:
    import joblib

    if isinstance(ratings, Ratings):
        entries = arrays_of(ratings)
        ids = [each.index.tolist() for each in (ratings.users, ratings.items)]
        scales = ratings.scale.places, ratings.scale.kinds_of(ratings.items)
        contents = joblib.hash((entries, repr(ids), scales))
    else:
        contents = ratings.checksum
    facts = mmmf.__version__, ratings.shape, ratings.scale.names, contents
    return joblib.hash((repr(facts), options))[:16]
