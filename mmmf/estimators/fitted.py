"""An estimator's hold on its fitted model, and the attributes that show it."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from mmmf.estimators.monitor import Step
from mmmf.model.base import Model


class Fitted(BaseEstimator):
    levels: Any
    n_jobs: int | None
    random_state: Any
    verbose: bool

    @cached_property
    def _model(self) -> Model:
        raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _keep(self, model: Model, history: list[Step]) -> Self:
        """Become fitted. All that a fit learns is in the model, so that the model file has it."""
        self._model, self._history = model, history
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_history")

    @property
    def levels_(self) -> np.ndarray:
        """The levels of the scale, lowest first."""
        return self._model.scale.labels

    @property
    def history_(self) -> pd.DataFrame:
        """A row for each iteration of the fit: objective, seconds, and any validation_mae."""
        self._model  # noqa: B018
        return pd.DataFrame(self._history)
