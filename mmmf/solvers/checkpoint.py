"""Save a fit's progress in a folder, so that a killed fit can resume."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

import mmmf
from mmmf.data import Ratings
from mmmf.data.ratings import arrays_of
from mmmf.errors import InputError, warn
from mmmf.io.atomic import atomic
from mmmf.places import Address, locate

Folder = str | os.PathLike[str]

# Between two saves, the fit works this many times as long as a save takes.
_WORK_PER_SAVE = 20
_FILES = "mmmf-*-run-*.npz"


class Checkpoint:
    """A folder with one file of arrays for each run of a fit. Runs are numbered from 1."""

    def __init__(self, folder: Folder, ratings: Any, options: Any, first_after: float = 0) -> None:
        """Open the folder, and empty it if it holds the checkpoint of a different fit.

        A fit is identified by its `ratings`, local or sharded, and by `options`, which must hold
        all else that it depends on. The first save is due after `first_after` seconds.
        """
        if isinstance(place := locate(folder), Address):
            raise InputError(f"`checkpoint=` must be a folder on this machine, not {place}.")
        self._folder, self._name = place, f"mmmf-{_digest(ratings, options)}-run"
        self._due, self._is_writable = time.monotonic() + first_after, True
        if self._path(1).exists():
            warn(f"Resuming from the checkpoint {place}.")
        elif any(place.glob(_FILES)):
            message = f"The checkpoint {place} is of other ratings or options: starting afresh."
            warn(message)
            remove_checkpoint(place)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def has(self, run: int) -> bool:
        return self._path(run).exists()

    def save(self, run: int, arrays: Mapping[str, Any]) -> None:
        """Save a run's arrays. If that fails, warn and let the fit go on without checkpoints."""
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
            warn(message)
        self._due = start + (1 + _WORK_PER_SAVE) * (time.monotonic() - start)

    @contextmanager
    def saved(self, run: int) -> Iterator[Mapping[str, np.ndarray]]:
        """Open a run's saved arrays, which are read lazily. Raise InputError if damaged."""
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
    """Delete a checkpoint's files, and then its folder if that is empty."""
    for file in folder.glob(f"*{_FILES}"):  # also the temporary files that a kill leaves
        file.unlink()
    with suppress(OSError):
        folder.rmdir()


def _digest(ratings: Any, options: Any) -> str:
    """Return a hash of the ratings, the options and mmmf's version, which names the files."""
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
