"""The methods by which a fitted `MMMF` or `BayesianMMMF` predicts ratings, and explains them."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.estimators.checks import check_length, check_weights
from mmmf.estimators.filling import filled_table
from mmmf.estimators.fitted_estimator import FittedEstimator
from mmmf.estimators.inputs import true_values
from mmmf.io import as_ratings, read_pairs
from mmmf.model import tables
from mmmf.model.explain import effects
from mmmf.model.fitted import Model
from mmmf.model.prediction import labelled, level_rule, mean_absolute_error


class PredictorMixin(FittedEstimator, ABC):
    """The methods that predict ratings. None of them changes the model."""

    @abstractmethod
    def _fold_in(self, model: Any, ratings: Ratings) -> Model:
        """Fit a model of just the users of `ratings`, which shares the items of `model`."""

    def predict(self, X: Any, *, rule: str = "median") -> np.ndarray:
        """Predict the rating of each pair.

        A user or item that the model has not seen gets a prediction from what is known.

        Parameters
        ----------
        X
            The (user, item) pairs: `Ratings`, a table, a file, an array or a list of tuples.
        rule
            "median", which minimises the absolute error; "mode", the most probable level; or
            "mean", the expected rating.

        Returns
        -------
        numpy.ndarray
            A rating for each pair, in the scale's own numbers or words.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.predict([(1, 42), ("a stranger", 42)]).shape
        (2,)
        """
        model, cells = self._located(X)
        levels = level_rule(model, rule)
        return cells.map(lambda block: labelled(model, levels(block)), self.n_jobs)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the chance of each level for each pair.

        Parameters
        ----------
        X
            The (user, item) pairs: `Ratings`, a table, a file, an array or a list of tuples.

        Returns
        -------
        numpy.ndarray
            A row for each pair, and a column for each of `levels_`.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.predict_proba([(1, 42)]).shape
        (1, 5)
        """
        model, cells = self._located(X)
        return cells.map(model.probabilities, self.n_jobs)

    def predict_frame(
        self,
        X: Any,
        *,
        rule: str = "median",
        probabilities: bool = False,
        interval: float | None = None,
    ) -> pd.DataFrame:
        """Predict the pairs' ratings as a table.

        Parameters
        ----------
        X, rule
            As for `predict`.
        probabilities
            Add the chance of each level, as p_4, p_4.5 and so on.
        interval
            Add the levels `low` and `high`, which hold the rating with at least this chance.

        Returns
        -------
        pandas.DataFrame
            A row for each pair: user, item, rating, expected (the mean rating) and known (whether
            the model has seen both the user and the item).

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> list(model.predict_frame([(1, 42)], interval=0.8))
        ['user', 'item', 'rating', 'expected', 'known', 'low', 'high']
        """
        pairs = read_pairs(X)
        model = self._fitted.serving(pairs.users)
        return tables.prediction_table(model, pairs, rule, probabilities, interval, self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure how well `predict` matches true ratings.

        Parameters
        ----------
        X, y, sample_weight
            The true ratings, as for `fit`.

        Returns
        -------
        float
            Minus the mean absolute error, so that higher is better, as scikit-learn expects.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> -4 <= model.score([(1, 42), (2, 42)], [5, 3]) <= 0
        True
        """
        if y is None:
            is_read = isinstance(X, Ratings) and sample_weight is None
            X = X if is_read else self._read(X, None, sample_weight)
            y, sample_weight = X.scale.labels[X.codes], X.weights
        model, cells = self._located(X)
        truth = true_values(model, cells, y)
        weights = None if sample_weight is None else check_weights(sample_weight, len(truth))
        return -mean_absolute_error(model, cells, truth, weights, self.n_jobs)

    def fill(self, *, rule: str = "median") -> pd.DataFrame:
        """Complete the table of users by items.

        After a fit to a wide frame, its users and items keep their order and types, and those with
        no ratings stay. `OrdinalImputer` gives a frame back with its other columns too.

        Parameters
        ----------
        rule
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            The training ratings in their cells, and predictions in all the others.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> int(model.fill().isna().sum().sum())
        0
        """
        return filled_table(self._model, level_rule(self._model, rule), self.n_jobs)

    def explain(self, user: Any, item: Any, n: int = 10) -> pd.DataFrame:
        """List the user's own ratings that move one prediction most.

        The effect is the expected rating less what it would be without that rating, with the user
        fitted afresh both times and the items fixed.

        Parameters
        ----------
        user, item
            The pair whose predicted rating is to be explained.
        n
            The most ratings to list.

        Returns
        -------
        pandas.DataFrame
            The columns item, rating and effect, with the largest effect first.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> list(model.explain(1, 42, n=3))
        ['item', 'rating', 'effect']
        """
        model = self._fitted.serving([user])
        row = tables.position_of("user", model.users, user)
        column = tables.position_of("item", model.items, item)
        ratings, changes = effects(model, row, column, check_length(n), self._as_fitted()._fold_in)
        return ratings.to_frame()[["item", "rating"]].assign(effect=changes)

    def _read(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ratings:
        """Read ratings on the model's own scale."""
        scale = self._fitted.base.scale
        return as_ratings(X, y, levels=scale, sample_weight=sample_weight)

    def _located(self, X: Any) -> tuple[Any, Cells]:
        """Return the smallest model that serves these pairs, and their cells in it."""
        if isinstance(X, Ratings):
            model = self._fitted.serving(X.users.index)
            return model, Cells.of(X, model)
        pairs = read_pairs(X)
        model = self._fitted.serving(pairs.users)
        return model, Cells.of_pairs(pairs, model, self.n_jobs)
