"""What the factorization estimators share: all but the fitting itself."""

import os
from abc import abstractmethod
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.data import Ratings, Scale
from mmmf.errors import InputError
from mmmf.estimators.distributing import (
    ONE_MACHINE,
    distribute,
    fit_on_cluster,
    is_distributed,
    refuse_on_cluster,
)
from mmmf.estimators.folding import Folding
from mmmf.estimators.monitor import Callback, Monitor
from mmmf.estimators.predicting import Predicting
from mmmf.estimators.recommending import Recommending
from mmmf.estimators.understanding import Understanding
from mmmf.io import as_ratings, read_features
from mmmf.model import file
from mmmf.model.fitted import Model
from mmmf.model.prediction import Cells, mean_absolute_error


class Factorization(Predicting, Recommending, Understanding, Folding):
    """A subclass supplies its parameters, `_fit`, `_update` and `_fold_in`."""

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
    def _update(self, model: Any, merged: Ratings) -> Model:
        """A model of `merged`, starting from `model`. The model's ids come first in it."""

    def _cluster_settings(self) -> Any:
        """The solver's settings for a fit on a cluster, or a refusal of what needs one machine."""
        raise InputError(f"--bayes ({type(self).__name__} in Python) {ONE_MACHINE}")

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
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Fit to ratings: anything that `read_ratings` reads, or (user, item) rows and levels `y`.

        validation: held-out ratings or (X, y), whose MAE at each iteration goes into `history_`.
        patience: stop after this many iterations without a lower validation MAE; keep the best.
        callback: gets each row of `history_` as a dict, and stops the fit by returning True.
        user_features, item_features: tables of side information, indexed by id.
        checkpoint: for a Dask DataFrame, which `MMMF` fits on the current client's cluster: a
            folder in which the fit keeps its progress, and from which the same call resumes.
        """
        if is_distributed(X):
            refuse_on_cluster(user_features=user_features, item_features=item_features)
            settings = self._cluster_settings()
            ratings = distribute(X, y, self.levels)
        elif checkpoint is not None:
            raise InputError("A checkpoint is for a fit on a cluster, from a Dask DataFrame.")
        else:
            ratings = as_ratings(X, y, levels=self.levels).compact()
        if len(ratings.scale) < 2:
            raise InputError(
                f"Every rating is {ratings.scale.names[0]}, so there is no order to learn. "
                "Declare the whole scale with --levels (levels= in Python)."
            )
        held_out = None if validation is None else _held_out(validation, ratings.scale)
        features = [None if f is None else read_features(f) for f in (user_features, item_features)]

        def validate(model: Model) -> float:
            assert held_out is not None
            cells = Cells.of(held_out, model)
            return mean_absolute_error(model, cells, held_out.values, self.n_jobs)

        monitor = Monitor(None if held_out is None else validate, callback, patience)
        with progress.shown(self.verbose):
            if isinstance(ratings, Ratings):
                model = self._fit(ratings, monitor, *features)
            else:
                model = fit_on_cluster(settings, ratings, monitor, checkpoint)
        model = monitor.best or model
        if not isinstance(ratings, Ratings):
            model = replace(model, left_out=ratings.user_counts)
        return self._keep(model, monitor.history)._note_parameters()

    def update(self, X: Any, y: Any = None) -> Self:
        """Add ratings, users and items to this model, far faster than fitting again.

        The old ratings still count, and a new rating of a pair replaces the old one.
        """
        model = self._model
        merged = model.training("update").merge(self._read(X, y).compact())
        with progress.shown(self.verbose):
            updated = self._as_fitted()._update(model, merged)
        earlier_implicit = model.recommender or self._earlier_implicit
        self._keep(replace(updated, ratings=merged, recommender=None, left_out=None), self._history)
        self._earlier_implicit = earlier_implicit
        return self

    def save(
        self, path: str | os.PathLike[str], *, ratings: bool = True, recommender: bool = True
    ) -> None:
        """Write the model to a file, which `mmmf.load` reads.

        ratings: keep the training ratings, which `fill`, `recommend`, `explain` and `update` need.
            Whoever gets the file then gets the data.
        recommender: first learn who picks what, so that `recommend` need not after every load.
        """
        model = self._model
        if recommender and (model.ratings is not None or self._host().recommender is not None):
            self._add_implicit(model)
        parameters = self._as_fitted().get_params()
        if not isinstance(self.random_state, Integral):  # a generator, which the fit has used up
            parameters["random_state"] = None
        kept = model if ratings else replace(model, ratings=None, left_out=model.user_counts)
        file.write(path, file.Saved(type(self).__name__, parameters, self._history, kept))


def _held_out(validation: Any, scale: Scale) -> Ratings:
    is_pair = isinstance(validation, tuple) and len(validation) == 2 and np.ndim(validation[0]) == 2
    X, y = validation if is_pair else (validation, None)
    return as_ratings(X, y, levels=scale.labels)
