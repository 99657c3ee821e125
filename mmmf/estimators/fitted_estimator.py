"""The state that `MMMF` and `BayesianMMMF` hold once fitted, and the attributes that show it."""

from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf.estimators.estimator import Estimator
from mmmf.estimators.state import State, state_of
from mmmf.model import tables


class FittedEstimator(Estimator):
    """An estimator that holds one `State` once it is fitted."""

    n_jobs: int | None
    verbose: bool
    _state: State | None = None

    @property
    def levels_(self) -> np.ndarray:
        """The levels of the scale, lowest first."""
        return self._fitted.base.scale.labels.copy()

    @property
    def classes_(self) -> np.ndarray:
        """`levels_`, under scikit-learn's name."""
        return self.levels_

    @property
    def n_features_in_(self) -> int:
        """Always 2, a user and an item."""
        state_of(self)
        return 2

    @property
    def history_(self) -> pd.DataFrame:
        """A row for each iteration of the fit: objective, seconds, and any validation_mae."""
        return pd.DataFrame(self._fitted.history)

    @property
    def user_factors_(self) -> pd.DataFrame:
        """U, indexed by user. A pair's score is u·v plus both offsets."""
        factors = self._model.factors
        return self._by_user(factors.user_factors[:, : factors.rank])

    @property
    def item_factors_(self) -> pd.DataFrame:
        """V, indexed by item."""
        factors = self._model.factors
        return self._by_item(factors.item_factors[:, : factors.rank])

    @property
    def user_offsets_(self) -> pd.DataFrame:
        """What each user adds to the score of every item."""
        return self._by_user(self._model.factors.user_offsets, ["offset"])

    @property
    def item_offsets_(self) -> pd.DataFrame:
        """What each item adds to every user's score."""
        return self._by_item(self._model.factors.item_offsets, ["offset"])

    @property
    def thresholds_(self) -> pd.DataFrame:
        """The scores at which each user passes from a level to the next: "1|2", "2|3" and so on."""
        names = [f"{lower}|{upper}" for lower, upper in pairwise(self._model.scale.names)]
        return self._by_user(self._model.factors.thresholds, names)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    @property
    def _fitted(self) -> State:
        return state_of(self)

    @property
    def _model(self) -> Any:
        """The whole model, with any folded-in users."""
        return self._fitted.model

    def _as_fitted(self) -> Self:
        """Return a copy with the fit's parameters, whatever `set_params` has done since."""
        return copy(self).set_params(**self._fitted.parameters)

    def _by_user(self, array: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return tables.indexed("user", self._model.users, array, columns)

    def _by_item(self, array: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return tables.indexed("item", self._model.items, array, columns)
