"""The questions that a fitted `MMMF` or `BayesianMMMF` answers. None of them changes the model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.estimators.checks import check_length, check_weights
from mmmf.estimators.estimator import Estimator
from mmmf.estimators.filling import filled_table
from mmmf.estimators.inputs import (
    true_values,
)
from mmmf.estimators.recommending import neighbours, recommendations, vectors
from mmmf.estimators.state import State, state_of
from mmmf.io import as_ratings, read_pairs
from mmmf.model import tables
from mmmf.model.explain import effects
from mmmf.model.fitted import Model
from mmmf.model.prediction import labelled, level_rule, mean_absolute_error


class Predictor(Estimator, ABC):
    """An estimator that holds a `State` once it is fitted, and answers from it."""

    n_jobs: int | None
    verbose: bool

    _state: State | None = None

    @abstractmethod
    def _fold_in(self, model: Any, ratings: Ratings) -> Model:
        """Fit a model of just the users of `ratings`, which shares the items of `model`."""

    # Predicting.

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

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        by: str | None = None,
        high: Any = None,
        include_rated: bool = False,
        novelty: float = 0,
    ) -> pd.DataFrame:
        """List the best unrated items for users.

        A user whom the model has not seen gets a newcomer's list.

        Parameters
        ----------
        users
            One user, a list of users or, by default, everyone.
        n
            The length of each list.
        candidates, exclude
            Choose only among these items; never choose these. Each is a list for everyone, or each
            user's own: a dict from users to lists, or a table of pairs.
        by
            "next" and "picks" score an item by how likely the user is to pick it, now or at any
            time, times the cube root of the chance of a high rating; "rating" scores it by the
            expected rating alone. The default is "next" where there are times, and else "picks".
        high
            The lowest level that counts as high. By default 4 on a scale of 1 to 5.
        include_rated
            Let the user's own rated items be chosen too.
        novelty
            From 0 to 1: how far to favour less popular items, at some cost in accuracy.

        Returns
        -------
        pandas.DataFrame
            A row for each listed item: user, item, rank, score, rating (the predicted level),
            p_high (the chance of a high rating), known (whether the model has seen the user) and
            because (the user's own liked item that counted most, or blank).

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.recommend(1, n=3)["rank"].tolist()
        [1, 2, 3]
        """
        filters = {"candidates": candidates, "exclude": exclude, "include_rated": include_rated}
        parts = list(
            self._recommendations(users, n=n, by=by, high=high, novelty=novelty, **filters)
        )
        return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)

    def vectors(
        self, users: Any = None, *, by: str | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Export users and items as vectors, for a search index.

        A user's largest inner products are candidates for `recommend` with the same `by`.

        Parameters
        ----------
        users, by
            As for `recommend`.

        Returns
        -------
        tuple of pandas.DataFrame
            The users' vectors and all the items', each indexed by id.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> users, items = model.vectors([1])
        >>> (items @ users.loc[1]).nlargest(50).shape
        (50,)
        """
        return vectors(self._fitted, users, by, self.n_jobs, self.verbose)

    def neighbours(self, *, by: str | None = None) -> pd.DataFrame:
        """List the items that each item leads to, for finding candidates beside `vectors`.

        Parameters
        ----------
        by
            As for `recommend`.

        Returns
        -------
        A table with the columns item, neighbour and weight. An item's strongest come first.

        Examples
        --------
        >>> import mmmf
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> list(model.neighbours())
        ['item', 'neighbour', 'weight']
        """
        return neighbours(self._fitted, by, self.n_jobs, self.verbose)

    # What the model has learned.

    def similar_items(self, item: Any, n: int = 10) -> pd.DataFrame:
        """List the items that the same people like and dislike as they do one item.

        Parameters
        ----------
        item
            The id of a known item.
        n
            The length of the list.

        Returns
        -------
        pandas.DataFrame
            The columns item, rank and similarity, which runs from −1 to 1.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.similar_items(1, n=5).shape
        (5, 3)
        """
        model, n = self._fitted.base, check_length(n)
        return tables.similarity_table("item", model.items, model.factors.item_factors, item, n)

    def similar_users(self, user: Any, n: int = 10) -> pd.DataFrame:
        """List the users who like and dislike the same items as one user does.

        Parameters
        ----------
        user
            The id of a known user.
        n
            The length of the list.

        Returns
        -------
        pandas.DataFrame
            The columns user, rank and similarity, which runs from −1 to 1.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.similar_users(1, n=5).shape
        (5, 3)
        """
        model, n = self._model, check_length(n)
        return tables.similarity_table("user", model.users, model.factors.user_factors, user, n)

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

    def _recommendations(self, users: Any, **request: Any) -> Iterator[pd.DataFrame]:
        """Yield `recommend`'s table in parts, for a caller that writes each and lets it go."""
        request |= {"n_jobs": self.n_jobs, "verbose": self.verbose}
        return recommendations(self._fitted, users, **request)

    def _by_user(self, array: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return tables.indexed("user", self._model.users, array, columns)

    def _by_item(self, array: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return tables.indexed("item", self._model.items, array, columns)
