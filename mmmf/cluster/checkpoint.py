"""A fit that outlives its driver.

A fit is a series of runs: one for each regularization that is tried, then the final one. The
checkpoint has a file for each, with its objective so far and its latest parameters. A fit is
deterministic, so to resume is to start again and replay those runs instead of computing them.
For early stopping, the final run's file also has the parameters that validated best.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import joblib
import numpy as np

import mmmf
from mmmf.cluster.sharded import Sharded
from mmmf.errors import InputError, MMMFWarning
from mmmf.io.atomic import atomic
from mmmf.model.point import PointModel
from mmmf.solvers.cg.fit_state import Fit

# Between two saves, the fit works this many times as long as a save takes.
_WORK_PER_SAVE = 20
_FILES = "*mmmf-*-run-*.npz"  # with the drafts that a kill leaves


class Checkpoint:
    def __init__(self, folder: Path, ratings: Sharded, options: Any) -> None:
        """`options` are all else that the fit depends on."""
        sizes = len(ratings.users), len(ratings.items), ratings.scale.names
        digest = joblib.hash((repr((mmmf.__version__, sizes, ratings.checksum)), options))
        self._folder, self._name = folder, f"mmmf-{digest[:16]}-run"
        self._run, self._saved, self._due = 0, 0, 0.0
        self._values: list[float] = []
        self._point = self._best = np.empty(0, np.float32)
        self._best_iteration = 0
        self._is_replaying = self._path(1).exists()
        if self._is_replaying:
            warnings.warn(f"Resuming from the checkpoint {folder}.", MMMFWarning, stacklevel=2)
        elif any(folder.glob("mmmf-*-run-*.npz")):
            message = f"The checkpoint {folder} is of other ratings or options: starting afresh."
            warnings.warn(message, MMMFWarning, stacklevel=2)
            remove_checkpoint(folder)
        try:
            folder.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep a checkpoint in {folder}: {error.strerror}.") from error

    def start(self, *arguments: Any) -> Fit:
        """As `Fit.start`."""
        fit = _KeptFit.start(*arguments)
        fit.checkpoint = self
        return fit

    def follow(self, point: np.ndarray, run: Callable[[], Iterator[float]]) -> Iterator[float]:
        """The next run's values: those on record, and then those of `run`, which moves `point`."""
        self._run, self._point = self._run + 1, point
        self._values = self._load() if self._is_replaying else []
        self._saved = len(self._values)
        yield from self._values.copy()
        self._is_replaying = False
        for value in run():
            self._values.append(value)
            if time.monotonic() >= self._due:
                self.save()
            yield value

    def watch(self, monitor: Any, iteration: int, value: float, snapshot: Callable) -> bool:
        """Call `monitor`. Of replayed iterations, only the best and the last still have a model."""

        def model() -> PointModel | None:
            if not self._is_replaying or iteration == len(self._values):
                return snapshot()
            if iteration != self._best_iteration:
                return None
            latest, self._point[:] = self._point.copy(), self._best
            best, self._point[:] = snapshot(), latest
            return best

        stops = monitor(iteration, value, model)
        if monitor.best_iteration > self._best_iteration:
            self._best_iteration, self._best = iteration, self._point.copy()
        return stops

    def save(self) -> None:
        if self._saved == len(self._values):
            return
        start = time.monotonic()
        with atomic(self._path(self._run)) as draft:
            np.savez(
                draft,
                point=self._point,
                values=self._values,
                best=self._best,
                best_iteration=self._best_iteration,
            )
        self._saved = len(self._values)
        self._due = start + (1 + _WORK_PER_SAVE) * (time.monotonic() - start)

    def _load(self) -> list[float]:
        if not (path := self._path(self._run)).exists():
            return []
        try:
            with path.open("rb") as file, np.load(file) as saved:
                self._point[:], self._best = saved["point"], saved["best"]
                self._best_iteration = int(saved["best_iteration"])
                return saved["values"].tolist()
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise InputError(
                f"{path} is damaged: delete {self._folder} to start afresh."
            ) from error

    def _path(self, run: int) -> Path:
        return self._folder / f"{self._name}-{run}.npz"


class _KeptFit(Fit):
    checkpoint: Checkpoint

    def run(self, *arguments: Any, **keywords: Any) -> bool:
        has_ended = super().run(*arguments, **keywords)
        self.checkpoint.save()
        return has_ended

    def _iterations(self) -> Iterator[float]:
        return self.checkpoint.follow(self.x.flat, super()._iterations)


def remove_checkpoint(folder: Path) -> None:
    """Delete what a checkpoint wrote, and its folder unless that holds anything else."""
    for file in folder.glob(_FILES):
        file.unlink()
    with suppress(OSError):
        folder.rmdir()
