"""Adapters that let an evaluation fit and query any model, mmmf's or another library's, alike."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mmmf.data import Ratings, Scale
from mmmf.data.events import Events
from mmmf.data.pairs import Cells
from mmmf.errors import InputError
from mmmf.estimators.factorization import Factorization
from mmmf.estimators.state import model_of
from mmmf.evaluation.personal import TOP
from mmmf.io.pairs import read_events


class Predictions(NamedTuple):
    """A model's or a baseline's predictions for the test pairs."""

    levels: np.ndarray  # codes in the scale
    chances: np.ndarray | None = None  # pairs × levels
    expected: np.ndarray | None = None  # the mean of the chances, unless it is given here

    @classmethod
    def of(cls, predictor: Any, cells: Cells, n_jobs: int | None) -> Self:
        """Predict the cells with a `Model`, or with a baseline that has the same methods."""
        return cls(cells.map(predictor.levels, n_jobs), cells.map(predictor.probabilities, n_jobs))


class Ours:
    """Adapts a fitted `MMMF` or `BayesianMMMF` to what an evaluation asks of a model."""

    def __init__(self, estimator: Factorization) -> None:
        self.estimator, self.n_jobs, model = estimator, estimator.n_jobs, model_of(estimator)
        self.users, self.items, self.scale = model.users, model.items, model.scale
        self.ratings, self.events = model.ratings, model.events

    @classmethod
    def fit(
        cls, estimator: Any, train: Ratings, newcomers: Ratings | None, options: dict[str, Any]
    ) -> Self:
        """Fit a copy of the estimator to `train`, and fold in any `newcomers`."""
        fitted = type(estimator)(**deepcopy(estimator.get_params())).fit(train, **options)
        return cls(fitted.fold_in(newcomers) if newcomers else fitted)

    def predictions(self, test: Ratings) -> Predictions | None:
        """Return the model's levels and probabilities for the test pairs."""
        return Predictions.of(model_of(self.estimator), Cells.of(test, self), self.n_jobs)

    def recommendations(self, users: pd.Index, high: Any, later: bool) -> pd.DataFrame | None:
        """Return these users' top ten as a table of users and items.

        If the test is `later` than training, the lists are in the model's default order, which may
        use times. Otherwise they are `by="picks"`, which does not.
        """
        by = None if later else "picks"
        return pd.concat(
            self.estimator._recommendations(users, n=TOP, by=by, high=high, warn=False)
        )


class Theirs:
    """Adapts any other model, through DataFrames. docs/evaluation.md says what it must offer."""

    n_jobs = 1

    def __init__(self, estimator: Any, ratings: Ratings, events: pd.DataFrame | None) -> None:
        self.estimator, self.ratings, self.events = estimator, ratings, None
        if events is not None:
            cells = Cells.of_pairs(read_events(events), ratings, 1)
            self.events = Events.latest(cells.take(cells.known))
        self.users, self.items, self.scale = ratings.users, ratings.items, ratings.scale

    @classmethod
    def fit(
        cls, estimator: Any, train: Ratings, newcomers: Ratings | None, options: dict[str, Any]
    ) -> Self:
        """Fit a copy to `train`. A model without `fold_in` is fitted to the `newcomers` too."""
        fitted, folds_in = deepcopy(estimator), newcomers and hasattr(estimator, "fold_in")
        known = (train.merge(newcomers) if newcomers else train).compact()
        table = (train if folds_in else known).to_frame()
        if _takes_y(fitted):
            fitted.fit(table[["user", "item"]], table["rating"], **options)
        else:
            fitted.fit(table, **options)
        if folds_in and newcomers:
            folded = fitted.fold_in(newcomers.to_frame())
            fitted = fitted if folded is None else folded
        return cls(fitted, known, options.get("events"))

    def predictions(self, test: Ratings) -> Predictions | None:
        """Return the model's predictions for the test pairs, or None if it has no `predict`.

        A prediction between two levels counts as the nearer one, except in the RMSE.
        """
        if not hasattr(self.estimator, "predict"):
            return None
        columns = ["user", "item"] if _takes_y(self.estimator) else ["user", "item", "time"]
        pairs = test.to_frame().filter(columns)
        kinds = self.scale.kinds_of(test.items)[test.columns]
        expected = self._as_numbers(np.ravel(self.estimator.predict(pairs)), kinds)
        distances = np.abs(self.scale.values_by_kind[kinds] - expected[:, None])
        nearest = np.where(self.scale.places[kinds] < 0, np.inf, distances).argmin(axis=1)
        return Predictions(nearest, self._chances(pairs), expected)

    def recommendations(self, users: pd.Index, high: Any, later: bool) -> pd.DataFrame | None:
        """Return these users' top ten as a table of users and items, or None without `recommend`.

        `high` and `later` are ignored: they are settings that only mmmf's own models take.
        """
        if not hasattr(self.estimator, "recommend"):
            return None
        lists = self.estimator.recommend(users.tolist(), TOP)
        if isinstance(lists, pd.DataFrame):
            if {"user", "item"} <= set(lists):
                return lists
        elif isinstance(lists, Mapping) or _is_one_list_each(lists, len(users)):
            each = lists.items() if isinstance(lists, Mapping) else zip(users, lists, strict=True)
            pairs = [(user, item) for user, items in each for item in items]
            return pd.DataFrame(pairs, columns=["user", "item"])
        raise InputError(
            f"{self._name}.recommend(users, n) must return a DataFrame with the columns user and"
            " item, a dict from users to lists of items, or one list of items for each user."
        )

    def _as_numbers(self, predicted: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Return the model's predictions as numbers. Raise InputError unless each pair has one."""
        if len(predicted) != len(kinds):
            raise InputError(
                f"{self._name}.predict returned {len(predicted):,} values for {len(kinds):,} pairs."
                " It must return one rating for each pair."
            )
        if self.scale.in_words and predicted.dtype.kind not in "iuf":
            return self.scale.values_by_kind[kinds, self.scale.encode(predicted)]
        numbers = np.asarray(pd.to_numeric(predicted, errors="coerce"), float)
        if n_missing := np.count_nonzero(~np.isfinite(numbers)):
            raise InputError(
                f"{self._name}.predict gave no number for {n_missing:,} of {len(kinds):,} pairs."
                " Every test pair is scored, those with a new user or item too."
            )
        return numbers

    def _chances(self, pairs: pd.DataFrame) -> np.ndarray | None:
        """Return the model's probabilities in the scale's order, or None if it gives none."""
        if not hasattr(self.estimator, "predict_proba"):
            return None
        given = np.asarray(self.estimator.predict_proba(pairs), float)
        codes = self.scale.encode(getattr(self.estimator, "classes_", self.scale.labels))
        if given.shape != (len(pairs), len(codes)):
            raise InputError(
                f"{self._name}.predict_proba must return a row for each of the {len(pairs):,} pairs"
                f" and a column for each of the {len(codes)} levels, not the shape {given.shape}."
            )
        return given @ np.eye(len(self.scale))[codes]

    @property
    def _name(self) -> str:
        return type(self.estimator).__name__


Contender = Ours | Theirs


def kind_of(estimator: Any) -> type[Contender]:
    """Return the adapter class for this estimator. Raise InputError if it cannot be scored."""
    if isinstance(estimator, Factorization):
        return Ours
    if isinstance(estimator, type):
        raise InputError(f"Pass a model, and not its class: write {estimator.__name__}().")
    answers = hasattr(estimator, "predict") or hasattr(estimator, "recommend")
    if not (answers and hasattr(estimator, "fit")):
        raise InputError(
            f"{type(estimator).__name__} cannot be evaluated: a model needs the method fit, and"
            " predict or recommend."
        )
    return Theirs


def levels_of(estimator: Any) -> Scale | None:
    """Return the `levels` parameter of an mmmf estimator, or None for any other model."""
    return estimator.levels if kind_of(estimator) is Ours else None


def _takes_y(estimator: Any) -> bool:
    """Whether `fit` takes the pairs and the ratings apart, as scikit-learn's does."""
    if hasattr(estimator, "__sklearn_tags__") and estimator.__sklearn_tags__().estimator_type:
        return True
    parameters = inspect.signature(estimator.fit).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) > 1


def _is_one_list_each(lists: Any, n_users: int) -> bool:
    """Return whether `lists` is a list or an array that has one list for each user."""
    is_list = pd.api.types.is_list_like
    return isinstance(lists, list | np.ndarray) and len(lists) == n_users and is_list(lists[0])
