"""Keep a CG fit in a checkpoint.

A fit is a series of runs: one for each regularization that is tried, then the final one. The
checkpoint has a file for each, with its objective so far and its latest parameters. A fit is
deterministic, so to resume is to start again and replay those runs instead of computing them.
For early stopping, the final run's file also has the parameters that validated best.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mmmf.model.point import PointModel
from mmmf.solvers.cg.fit_state import Fit
from mmmf.solvers.checkpoint import Checkpoint


class RunRecord:
    """Records each run of a fit in a checkpoint, and replays the runs that it already has."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._is_replaying = checkpoint, checkpoint.has(1)
        self._run = self._saved = self._best_iteration = 0
        self._values: list[float] = []
        self._point = self._best = np.empty(0, np.float32)

    def start(self, *arguments: Any) -> Fit:
        """Start a fit as `Fit.start` does, but one whose runs are recorded."""
        fit = _RecordedFit.start(*arguments)
        fit.record = self
        return fit

    def follow(self, point: np.ndarray, run: Callable[[], Iterator[float]]) -> Iterator[float]:
        """Yield the next run's objectives: the recorded ones, then new ones from `run`."""
        self._run, self._point = self._run + 1, point
        self._values = self._load() if self._is_replaying else []
        self._saved = len(self._values)
        yield from self._values.copy()
        self._is_replaying = False
        for value in run():
            self._values.append(value)
            if self._checkpoint.is_due:
                self.save()
            yield value

    def watch(self, monitor: Any, iteration: int, value: float, snapshot: Callable) -> bool:
        """Call `monitor`. In a replay, only the best and the last iteration have a model."""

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
        if self._saved < len(self._values):
            best = {"best": self._best, "best_iteration": self._best_iteration}
            self._checkpoint.save(self._run, {"point": self._point, "values": self._values, **best})
            self._saved = len(self._values)

    def _load(self) -> list[float]:
        if not self._checkpoint.has(self._run):
            return []
        with self._checkpoint.saved(self._run) as saved:
            self._point[:], self._best = saved["point"], saved["best"]
            self._best_iteration = int(saved["best_iteration"])
            return saved["values"].tolist()


class _RecordedFit(Fit):
    """A fit whose iterations go through a `RunRecord`."""

    record: RunRecord

    def run(self, *arguments: Any, **keywords: Any) -> bool:
        has_ended = super().run(*arguments, **keywords)
        self.record.save()
        return has_ended

    def _iterations(self) -> Iterator[float]:
        return self.record.follow(self.x.flat, super()._iterations)
