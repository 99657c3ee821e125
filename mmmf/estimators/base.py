"""What the factorization estimators share: all but the fitting itself."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import pandas as pd

from mmmf import progress
from mmmf.estimators.monitor import Callback, Monitor
from mmmf.estimators.predicting import Predicting
from mmmf.model.base import Model
from mmmf.ratings import Ratings, as_ratings, read_features


class Factorization(Predicting, ABC):
    """A subclass supplies its parameters and three ways to make a model."""

    @abstractmethod
    def _fit(
        self,
        ratings: Ratings,
        monitor: Monitor,
        user_features: pd.DataFrame | None,
        item_features: pd.DataFrame | None,
    ) -> Model:
        """A model of `ratings`, in which every user and item has a rating."""

    @abstractmethod
    def _fold_in(self, model: Any, ratings: Ratings) -> Model:
        """A model of just the users of `ratings`, which shares `model`'s items and their arrays."""

    @abstractmethod
    def _update(self, model: Any, merged: Ratings, new: Ratings) -> Model:
        """A model of `merged`, starting from `model`. `new` is the part that changed.

        Both are over the same ids: the model's, followed by any new ones.
        """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        validation: Any = None,
        patience: int | None = None,
        callback: Callback | None = None,
        user_features: Any = None,
        item_features: Any = None,
    ) -> Self:
        """Fit to ratings: anything that `read_ratings` reads, or (user, item) rows and levels `y`.

        validation: held-out ratings, whose MAE after each iteration goes into `history_`.
        patience: stop after this many iterations without a lower validation MAE, and keep the best.
        callback: gets each row of `history_` as a dict, and stops the fit by returning True.
        user_features, item_features: tables of side information, indexed by id.
        """
        ratings = as_ratings(X, y, levels=self.levels).compact()
        validate = None
        if validation is not None:
            held_out = as_ratings(validation, levels=ratings.scale.labels)
            validate = partial(self._error, ratings=held_out)
        features = [None if f is None else read_features(f) for f in (user_features, item_features)]
        monitor = Monitor(validate, callback, patience)
        with progress.shown(self.verbose):
            model = self._fit(ratings, monitor, *features)
        return self._keep(monitor.best or model, monitor.history)
