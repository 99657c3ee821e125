"""Watching a fit: its history, the user's callback, and early stopping."""

import time
from collections.abc import Callable

import numpy as np

from mmmf.errors import InputError
from mmmf.estimators.checks import check_integer
from mmmf.model.fitted import Model

Step = dict[str, float]
Callback = Callable[[Step], bool | None]


class Monitor:
    """A solver calls this after each iteration of the final fit, and stops if it answers True."""

    def __init__(
        self,
        validate: Callable[[Model], float] | None = None,
        callback: Callback | None = None,
        patience: int | None = None,
    ) -> None:
        if patience is not None:
            check_integer("patience", patience, 1)
            if validate is None:
                raise InputError("Early stopping needs validation ratings.")
        self.history: list[Step] = []
        self.best: Model | None = None  # kept only when stopping early
        self.best_iteration = 0
        self._validate, self._callback, self.patience = validate, callback, patience or 0
        self._lowest_error = np.inf
        self._start = time.perf_counter()

    def __call__(
        self, iteration: int, objective: float, snapshot: Callable[[], Model | None]
    ) -> bool:
        """Record one iteration, and return whether the fit should stop.

        `snapshot` makes a model that later iterations leave alone, or returns None if there is none
        yet.
        """
        seconds = time.perf_counter() - self._start
        step = {"iteration": int(iteration), "objective": float(objective), "seconds": seconds}
        if self._validate is not None and (model := snapshot()) is not None:
            step["validation_mae"] = error = self._validate(model)
            if self.patience and error < self._lowest_error:
                self.best, self.best_iteration, self._lowest_error = model, iteration, error
        self.history.append(step)
        stopped = self._callback is not None and self._callback(dict(step))
        exhausted = self.best and iteration - self.best_iteration >= self.patience
        return bool(stopped or exhausted)
