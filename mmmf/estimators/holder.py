"""An estimator's hold on its fitted model, and the attributes that show it."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from mmmf.data import Ratings
from mmmf.errors import MMMFWarning
from mmmf.estimators.monitor import Step
from mmmf.io import as_ratings
from mmmf.model.fitted import Model
from mmmf.model.folded import Visit
from mmmf.model.implicit import ImplicitFactors

# These say how to run, and not what the model is, so a change to them counts at once.
_RUNNING = ("max_iter", "tol", "n_jobs", "random_state", "verbose")


class Fitted(BaseEstimator, ABC):
    levels: Any
    n_jobs: int | None
    random_state: Any
    verbose: bool

    _fitted_with: dict[str, Any] | None = None  # set by `fit` and `load`
    _visit: Visit | None = None  # set by `fold_in`
    _earlier_implicit: ImplicitFactors | None = (
        None  # set by `update`, for the next fit of picks to start from
    )

    @abstractmethod
    def _fold_in(self, model: Any, ratings: Ratings) -> Model:
        """A model of just the users of `ratings`, which shares `model`'s items and their arrays."""

    @cached_property
    def _model(self) -> Model:
        """Set by a fit. After `fold_in` it is put together only when something needs all of it."""
        if self._visit is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._visit.joined()

    def _host(self) -> Model:
        """The model as it was before any users were folded in."""
        return self._model if self._visit is None else self._visit.host

    def _keep(self, model: Model, history: list[Step]) -> Self:
        """Become fitted. All that a fit learns is in the model, so that the model file has it."""
        self._model, self._history = model, history
        self._visit = self._earlier_implicit = None
        return self

    def _note_parameters(self) -> Self:
        self._fitted_with = {k: v for k, v in self.get_params().items() if k not in _RUNNING}
        return self

    def _as_fitted(self) -> Self:
        """A copy with the parameters that made the model, whatever `set_params` has done since."""
        twin = copy(self)
        twin.__dict__.update(self._fitted_with or {})
        return twin

    def _read(self, X: Any, y: Any = None) -> Ratings:
        """Ratings on the model's own scale."""
        return as_ratings(X, y, levels=self._host().scale.labels)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_history")

    @property
    def levels_(self) -> np.ndarray:
        """The levels of the scale, lowest first."""
        return self._host().scale.labels.copy()

    @property
    def history_(self) -> pd.DataFrame:
        """A row for each iteration of the fit: objective, seconds, and any validation_mae."""
        self._host()  # refuses before a fit
        return pd.DataFrame(self._history)


def warn_about(ids: Iterable[Any], what: str) -> None:
    """If there are any ids, warn "`what` (their count): the first few"."""
    if listed := list(ids):
        shown = "; ".join(map(str, listed[:10])) + ("; ..." if len(listed) > 10 else "")
        warnings.warn(f"{what} ({len(listed):,}): {shown}", MMMFWarning, stacklevel=4)
