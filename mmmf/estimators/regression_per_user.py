"""A separate ordinal regression for each user, on features that the items share."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mmmf.compute.threads import Pool
from mmmf.data import Ids
from mmmf.data.csr import group
from mmmf.data.pairs import Cells
from mmmf.errors import InputError
from mmmf.estimators.checks import MOST_RANK, check_number
from mmmf.io import as_ratings, read_features, read_pairs
from mmmf.losses import check_choice
from mmmf.solvers.regression.goal import Goal, loss_behind
from mmmf.solvers.regression.per_user import UserRegressions

_LOSSES = "all-threshold", "immediate-threshold", "ordistic", "squared", "multi-class"


class PerUserRegression(BaseEstimator):
    """Learn each user's weights and thresholds from their ratings of items that have features.

    It is a linear `OrdinalRegression` for every user, fitted together on threads. Users share
    nothing but the features. It predicts for any item that has features. A user that it has not
    seen gets the median of all the ratings, and a score of NaN.

    After `fit` it has `users_` and `levels_`, and `coef_`, `intercept_` and `thresholds_` as in
    `OrdinalRegression`, with a first axis for the user.

    Parameters
    ----------
    loss
        "all-threshold", "immediate-threshold", "ordistic", "squared" or "multi-class".
    penalty, regularization, priors
        These mean what they do in `OrdinalRegression`.
    fit_intercept
        Whether each user has an intercept. The threshold losses need True, since thresholds are
        intercepts themselves.
    warm_start
        Start from the last fit, if that had the same loss, users and number of features. It
        shortens a path from high regularization to low.
    levels
        The whole scale, lowest first. By default it is inferred from the ratings.
    n_jobs
        The number of threads. By default, every core is used.

    Examples
    --------
    >>> import mmmf
    >>> genres = mmmf.datasets.sample_items()["genres"].str.get_dummies()
    >>> model = mmmf.PerUserRegression().fit(mmmf.datasets.sample(), item_features=genres)
    >>> model.coef_.shape  # users × genres
    (800, 8)
    >>> model.predict([(1, 42), (2, 42)]).shape
    (2,)
    """

    def __init__(
        self,
        loss: str = "all-threshold",
        penalty: str = "logistic",
        regularization: float = 1.0,
        *,
        priors: str = "learned",
        fit_intercept: bool = True,
        warm_start: bool = False,
        levels: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.regularization = regularization
        self.priors = priors
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.levels = levels
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, item_features: Any) -> Self:
        """Fit a regression for each user.

        Parameters
        ----------
        X, y
            The ratings, in any form that `MMMF.fit` takes. If they were read with weights, a rating
            of weight 2 counts as if it came twice.
        item_features
            A table of numbers, indexed by item. Every rated item must have a row.

        Returns
        -------
        PerUserRegression
            This estimator, fitted.
        """
        check_choice("loss", self.loss, _LOSSES)
        loss = loss_behind(self.loss, self.penalty, self.priors)
        regularization = check_number("regularization", self.regularization, 1e-6)
        if not self.fit_intercept and self.loss.endswith("threshold"):
            raise InputError(
                f"The {self.loss} loss needs `fit_intercept=True`: its thresholds are intercepts."
            )
        ratings = as_ratings(X, y, levels=self.levels).compact()
        if len(ratings.scale) < 2:
            raise InputError("Every rating is the same. Declare the whole scale with `levels=`.")
        table = read_features(item_features)
        items, features = Ids(table.index), _numbers(table)
        columns = _locate(items, ratings.items.index)[ratings.columns]
        rows = group(ratings.rows, columns, ratings.codes, len(ratings.users), ratings.weights)

        goal = Goal(self.loss, loss, ratings.scale.values)
        problem = self.loss, loss, ratings.scale, features.shape[1], ratings.users.index.tolist()
        warm = self.warm_start and problem == getattr(self, "_problem", None)
        start = self._fit if warm else UserRegressions.start(goal, rows, features.shape[1])
        with Pool(self.n_jobs) as pool:
            fit = start.fitted(rows, features, regularization, bool(self.fit_intercept), pool)
        self._fit: UserRegressions = fit
        self._problem, self._features = problem, features
        self._users, self._items, self._scale = ratings.users, items, ratings.scale
        self._median = np.searchsorted(ratings.level_counts.cumsum(), len(ratings) / 2)
        self.users_, self.levels_ = ratings.users.index, ratings.scale.labels
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each pair's score, which rises with its rating.

        Parameters
        ----------
        X
            Pairs of a user and an item, in any form that `MMMF.predict` takes.

        Returns
        -------
        ndarray
            A score for each pair. The multi-class loss gives a column for each level.
        """
        return self._cells(X).map(self._scores, self.n_jobs)

    def predict(self, X: Any) -> np.ndarray:
        """Predict each pair's rating.

        Parameters
        ----------
        X
            Pairs of a user and an item, in any form that `MMMF.predict` takes.

        Returns
        -------
        ndarray
            The level whose thresholds enclose each pair's score. The multi-class loss has no
            thresholds, and gives the best-scoring level.
        """
        cells = self._cells(X)

        def codes(block: Cells) -> np.ndarray:
            found = self._fit.goal.interval(self._scores(block), self._fit.cuts[block.rows])
            return np.where(block.rows < 0, self._median, found)

        return self.levels_[cells.map(codes, self.n_jobs)]

    def score(self, X: Any, y: Any = None) -> float:
        """Measure the error on these ratings.

        Parameters
        ----------
        X, y
            The test ratings, as for `fit`.

        Returns
        -------
        float
            Minus the mean absolute error, so that higher is better.
        """
        check_is_fitted(self)
        ratings, scale = as_ratings(X, y, levels=self.levels_), self._scale
        errors = np.abs(ratings.values - scale.values[scale.encode(self.predict(ratings))])
        return -float(np.average(errors, weights=ratings.weights))

    @property
    def coef_(self) -> np.ndarray:
        return self._by_user(self._fit.weights)

    @property
    def intercept_(self) -> np.ndarray:
        return self._by_user(self._fit.intercepts - self._fit.weights @ self._fit.origin)

    @property
    def thresholds_(self) -> np.ndarray:
        if self._fit.goal.per_level:
            raise AttributeError("The multi-class loss has no thresholds.")
        return self._fit.goal.loss.thresholds(self._fit.cuts)

    def _by_user(self, by_score: np.ndarray) -> np.ndarray:
        """Move the users to the first axis, dropping the axis of scores if there is one score."""
        return by_score.swapaxes(0, 1) if self._fit.goal.per_level else by_score[0]

    def _scores(self, cells: Cells) -> np.ndarray:
        z = self._fit.scores(cells.rows, self._features[cells.columns])
        z[cells.rows < 0] = np.nan
        return z

    def _cells(self, X: Any) -> Cells:
        check_is_fitted(self)
        pairs = read_pairs(X)
        return Cells(self._users.locate(pairs.users), _locate(self._items, pairs.items))


def _numbers(table: pd.DataFrame) -> np.ndarray:
    """Return the item features as an array. Raise InputError unless all are finite numbers."""
    if not 1 <= table.shape[1] <= MOST_RANK:
        raise InputError(f"Give from 1 to {MOST_RANK} item features, not {table.shape[1]}.")
    for name, column in table.items():
        if not (pd.api.types.is_numeric_dtype(column) and np.isfinite(column.astype(float)).all()):
            raise InputError(f"The item feature {name!r} must be a finite number for every item.")
    return table.to_numpy(np.float64)


def _locate(items: Ids, wanted: Any) -> np.ndarray:
    """Return each wanted item's row of features. Raise InputError if an item has none."""
    positions = items.locate(wanted)
    if (positions < 0).any():
        raise InputError(
            f"The item {np.asarray(wanted)[positions < 0][0]} has no features. Give it a row in"
            " `item_features=` when you fit."
        )
    return positions
