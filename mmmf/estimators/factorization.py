"""What the factorization estimators share: all but the fitting itself."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf import model_file, progress
from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.errors import InputError
from mmmf.estimators import lifecycle
from mmmf.estimators.checks import check_length, check_weights, unless_empty
from mmmf.estimators.corrections import read_random_sample
from mmmf.estimators.distributing import ONE_MACHINE, is_distributed
from mmmf.estimators.estimator import Estimator
from mmmf.estimators.events import given_events
from mmmf.estimators.inputs import (
    new_users_ratings,
    training_ratings,
    true_values,
    validator,
    with_covariates,
)
from mmmf.estimators.monitor import Callback, Monitor, Step
from mmmf.estimators.odd_rows import checked_usual_weight
from mmmf.estimators.recommending import neighbours, recommendations, vectors
from mmmf.estimators.side_tables import read_tables, require_something, warn_of_unused
from mmmf.estimators.state import State, state_of
from mmmf.io import as_ratings, read_features, read_pairs
from mmmf.io.person import read_persons_events
from mmmf.lists.lister import Lister
from mmmf.model import tables
from mmmf.model.explain import effects
from mmmf.model.filling import filled_table
from mmmf.model.fitted import Model
from mmmf.model.forgetting import levels_without, without
from mmmf.model.prediction import labelled, level_rule, mean_absolute_error

# These say how to run, and not what the model is, so a change to them counts at once.
_RUNNING = ("max_iter", "tol", "n_jobs", "random_state", "verbose")


class Factorization(Estimator, ABC):
    """A subclass supplies its parameters, `_fit`, `_update` and `_fold_in`.

    Where a method predicts, `X` is any list of (user, item) pairs: Ratings, a table, a file, an
    array or tuples.
    """

    levels: Any
    n_jobs: int | None
    random_state: Any
    verbose: bool

    _state: State | None = None

    @abstractmethod
    def _fit(
        self,
        ratings: Any,
        monitor: Monitor,
        user_features: pd.DataFrame | None,
        item_features: pd.DataFrame | None,
        folder: Any = None,
    ) -> Model:
        """A model of `ratings`, in which every id has a rating. `folder` is for a checkpoint."""

    @abstractmethod
    def _update(self, model: Any, merged: Ratings) -> Model:
        """A model of `merged`, starting from `model`. The model's ids come first in it."""

    @abstractmethod
    def _fold_in(self, model: Any, ratings: Ratings) -> Model:
        """A model of just the users of `ratings`, which shares `model`'s items and their arrays."""

    def _check_for_cluster(self) -> None:
        """Refuse bad parameters, and what needs one machine, before the workers read anything."""
        raise InputError(f"`BayesianMMMF` {ONE_MACHINE}")

    # Fitting, and changing a fitted model.

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        validation: Any = None,
        patience: int | None = None,
        callback: Callback | None = None,
        user_features: Any = None,
        item_features: Any = None,
        events: Any = None,
        random_sample: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Fit to ratings: anything that `read_ratings` reads, or (user, item) rows and levels `y`.

        `MMMF` fits a Dask DataFrame on the cluster of the current client.

        Parameters
        ----------
        sample_weight
            How many times each rating counts, or the name of the column that says so.
        validation
            Held-out ratings or (X, y), whose MAE at each iteration goes into `history_`.
        patience
            Stop after this many iterations without a lower validation MAE; keep the best.
        callback
            Gets each row of `history_` as a dict, and stops the fit by returning True.
        user_features, item_features
            Tables of side information, indexed by id.
        events
            Watches, purchases or saves: a table of users, items and any times. They inform the
            lists and count as seen, but do not change the predicted ratings. A row's rating, if it
            has one, is ignored, so an export whose blank ratings are watches can be passed twice.
        random_sample
            Ratings of items that were drawn at random for their users. Predictions are then for
            items like those, and not like the ones that people chose to rate.
        checkpoint
            A folder in which the fit keeps its progress, and from which the same call resumes. It
            stays until you delete it.
        """
        if is_distributed(X):
            self._check_for_cluster()
        ratings, axes = training_ratings(X, y, self.levels, sample_weight)
        usual_weight = checked_usual_weight(ratings)
        validate = None if validation is None else validator(validation, ratings.scale, self.n_jobs)
        sample = read_random_sample(random_sample, ratings)
        events = given_events(events)
        features = read_tables(with_covariates(user_features, ratings), item_features)
        monitor = Monitor(validate, callback, patience)
        with progress.shown(self.verbose):
            last = self._fit(ratings, monitor, features[0], features[1], checkpoint)
        model = replace(monitor.best or last, axes=axes, usual_weight=usual_weight)
        warn_of_unused(model, features)
        return self._start(lifecycle.finished(model, ratings, sample, events), monitor.history)

    def update(
        self,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        user_features: Any = None,
        item_features: Any = None,
        events: Any = None,
    ) -> Self:
        """Add ratings, events, users and items to this model, far faster than fitting again.

        The old ratings still count, and a new rating of a pair replaces the old one. A rating
        without a time is the newest, and one without a weight has the training ratings' median.
        A table with no rows changes nothing.

        Parameters
        ----------
        user_features, item_features
            More rows of the fit's side tables. They need no ratings.
        events
            More events, as for `fit`. They need no ratings either.
        """
        require_something(X, user_features, item_features, events)
        state, events = self._fitted, given_events(events)
        added = unless_empty(self._read, X, y, sample_weight)
        user_features = unless_empty(read_features, user_features, "user")
        item_features = unless_empty(read_features, item_features, "item")
        if all(table is None for table in (added, user_features, item_features, events)):
            return self
        model = state.to_change(self.n_jobs) if added is None else state.model
        solve = self._as_fitted()._update
        with progress.shown(self.verbose):
            model = lifecycle.updated(model, solve, added, user_features, item_features, events)
        self._state = state.with_model(model)
        return self

    def fold_in(
        self,
        X: Any = None,
        y: Any = None,
        *,
        user: Any = None,
        titles: Any = None,
        levels: Any = None,
        missing: Any = None,
        sample_weight: Any = None,
        user_features: Any = None,
        item_features: Any = None,
        events: Any = None,
    ) -> Self:
        """A model that knows these users too. The items stay fixed, and this model is unchanged.

        `X` holds ratings in any form that `fit` takes. With `user`, it holds that one person's: a
        dict or Series from item to rating, or a table with no user column. `titles` (a file, or a
        Series from item to title) lets them name items by title and year. `levels` is that person's
        scale, where it is not the model's, and `missing` lists their cells that mean no rating.

        Items that the model lacks are left out, with a warning. For a user whom it knows already,
        the earlier ratings still count.

        Parameters
        ----------
        user_features, item_features
            More rows of the fit's side tables. They need no ratings. With `user`, that person's
            features may be a dict.
        events
            These users' events, as for `fit`. With `user`, a list of items will do.
        """
        require_something(X, user_features, item_features, events)
        twin = copy(self)
        if item_features is not None:
            twin.update(item_features=item_features)
        person = {"titles": titles, "levels": levels, "missing": missing}
        ratings = new_users_ratings(twin._fitted.base, X, y, sample_weight, user, person)
        if user is not None and events is not None:
            events = read_persons_events(events, user, ratings.items, titles)
        solve, events = twin._as_fitted()._fold_in, given_events(events)
        twin._state = lifecycle.folded_in(twin._fitted, solve, ratings, user_features, user, events)
        return twin

    def forget(self, *, users: Any = None, items: Any = None, pairs: Any = None) -> Self:
        """Remove users or items from this model: their ids, ratings, times, factors and features.

        Their ratings helped to shape the others' factors. Only a new fit removes that. Ids that the
        model does not know are named in a warning, and change nothing.

        Parameters
        ----------
        pairs
            A table or a list of (user, item) pairs, whose ratings and events are removed. Their
            users stay, and are fitted again to their other ratings.
        """
        if users is None and items is None and pairs is None:
            raise InputError("Nothing to forget: give some `users=`, `items=` or `pairs=`.")
        state = self._fitted
        model = before = state.to_change(self.n_jobs)
        if (pairs := given_events(pairs)) is not None:
            model = lifecycle.pairs_forgotten(state, model, self._as_fitted()._fold_in, pairs)
        if (model := without(model, users, items)) is before:
            return self
        state = state.with_model(model)
        levels = levels_without(state.parameters["levels"], items)
        self._state = replace(state, parameters=state.parameters | {"levels": levels})
        self.levels = levels_without(self.levels, items)
        return self

    # Predicting.

    def predict(self, X: Any, *, rule: str = "median") -> np.ndarray:
        """The predicted rating of each pair, in the scale's own numbers or words.

        The median minimises absolute error. `rule="mode"` gives the most probable level, and
        `rule="mean"` the expected rating. A user or item that the model has not seen gets a
        prediction from what is known.
        """
        model, cells = self._located(X)
        levels = level_rule(model, rule)
        return cells.map(lambda block: labelled(model, levels(block)), self.n_jobs)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance of each level for each pair; the columns follow `levels_`."""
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
        """A row for each pair: user, item, rating, expected and known.

        Parameters
        ----------
        probabilities
            Add the chance of each level, as p_4, p_4.5 and so on.
        interval
            Add the levels `low` and `high`, which hold the rating with at least this chance.
        """
        pairs = read_pairs(X)
        model = self._fitted.serving(pairs.users)
        return tables.prediction_table(model, pairs, rule, probabilities, interval, self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the mean absolute error of `predict`, so that higher is better."""
        if y is None:
            is_read = isinstance(X, Ratings) and sample_weight is None
            X = X if is_read else self._read(X, None, sample_weight)
            y, sample_weight = X.scale.labels[X.codes], X.weights
        model, cells = self._located(X)
        truth = true_values(model, cells, y)
        weights = None if sample_weight is None else check_weights(sample_weight, len(truth))
        return -mean_absolute_error(model, cells, truth, weights, self.n_jobs)

    def fill(self, *, rule: str = "median") -> pd.DataFrame:
        """The users × items table of levels: the given ratings, and predictions for the rest.

        After a fit to a wide frame, its users and items keep their order and types, and those with
        no ratings stay. `OrdinalImputer` gives a frame back with its other columns too.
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
        """The best `n` unrated items for one user, a list of users or, by default, everyone.

        The columns are user, item, rank, score, rating (the predicted level), p_high (the chance
        of a high rating), known and because (the user's own liked item that counted most, or
        blank). A user whom the model has not seen gets a newcomer's list,
        with `known` false.

        Parameters
        ----------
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
        """
        filters = {"candidates": candidates, "exclude": exclude, "include_rated": include_rated}
        parts = list(
            self._recommendations(users, n=n, by=by, high=high, novelty=novelty, **filters)
        )
        return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)

    def vectors(
        self, users: Any = None, *, by: str | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The vectors of these users or of all, and of all items, for a search index.

        A user's largest inner products are candidates for `recommend` with the same `by`.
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
        """The items that the same people like and dislike: item, rank and similarity (−1 to 1)."""
        model, n = self._fitted.base, check_length(n)
        return tables.similarity_table("item", model.items, model.factors.item_factors, item, n)

    def similar_users(self, user: Any, n: int = 10) -> pd.DataFrame:
        """The users who like and dislike the same items: user, rank and similarity (−1 to 1)."""
        model, n = self._model, check_length(n)
        return tables.similarity_table("user", model.users, model.factors.user_factors, user, n)

    def explain(self, user: Any, item: Any, n: int = 10) -> pd.DataFrame:
        """The user's own ratings that move this prediction most: item, rating and effect.

        The effect is the expected rating less what it would be without that rating, with the user
        fitted afresh both times and the items fixed.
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

    # Saving. A pickle holds the model file, so that it outlives changes to the classes.

    def save(
        self, path: str | os.PathLike[str], *, ratings: bool = True, recommender: bool = True
    ) -> None:
        """Write the model to a file, which `mmmf.load` reads.

        Parameters
        ----------
        ratings
            Keep the training ratings and events, which `fill`, `recommend`, `explain` and `update`
            need. Whoever gets the file then gets the data.
        recommender
            First learn who picks what, so that `recommend` need not after every load. Otherwise the
            file holds nothing of that.
        """
        with progress.shown(self.verbose):
            if recommender:
                model = self._fitted.to_keep(self.n_jobs, with_lists=True, with_ratings=ratings)
            else:
                model = replace(self._model, recommender=None)
        model_file.write(path, self._saved(model if ratings else model.without_ratings()))

    def __getstate__(self) -> dict[str, Any]:
        pickled = {name: value for name, value in vars(self).items() if name != "_state"}
        if self._state is not None:
            model_file.dump(self._saved(self._state.to_keep(self.n_jobs)), contents := BytesIO())
            pickled |= {"model file": contents.getvalue(), "_fitted_with": self._state.parameters}
        return pickled

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        # A parameter that came after the pickle was made takes its default.
        vars(self).update(type(self)().get_params() | pickled)
        if contents := vars(self).pop("model file", None):
            saved = model_file.load(BytesIO(contents), "in this pickle")
            self._state = State(Lister(saved.model), vars(self).pop("_fitted_with"), saved.history)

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

    def _start(self, host: Lister, history: list[Step]) -> Self:
        """Become fitted, with a model that the present parameters made."""
        parameters = {k: v for k, v in self.get_params().items() if k not in _RUNNING}
        self._state = State(host, parameters, history)
        return self

    def _as_fitted(self) -> Self:
        """A copy with the parameters that made the model, whatever `set_params` has done since."""
        return copy(self).set_params(**self._fitted.parameters)

    def _saved(self, model: Model) -> model_file.Saved:
        parameters = self._as_fitted().get_params()
        if not isinstance(self.random_state, Integral):  # a generator, which the fit has used up
            parameters["random_state"] = None
        if model.ratings is None:  # as after a fit on a cluster: the events stay behind with them
            model = model.without_ratings()
        return model_file.Saved(type(self).__name__, parameters, self._fitted.history, model)

    def _read(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ratings:
        """Ratings on the model's own scale."""
        scale = self._fitted.base.scale
        return as_ratings(X, y, levels=scale, sample_weight=sample_weight)

    def _located(self, X: Any) -> tuple[Any, Cells]:
        """The smallest model that serves these pairs, and where it keeps them."""
        if isinstance(X, Ratings):
            model = self._fitted.serving(X.users.index)
            return model, Cells.of(X, model)
        pairs = read_pairs(X)
        model = self._fitted.serving(pairs.users)
        return model, Cells.of_pairs(pairs, model, self.n_jobs)

    def _recommendations(self, users: Any, **request: Any) -> Iterator[pd.DataFrame]:
        request |= {"n_jobs": self.n_jobs, "verbose": self.verbose}
        return recommendations(self._fitted, users, **request)

    def _by_user(self, array: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return tables.indexed("user", self._model.users, array, columns)

    def _by_item(self, array: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return tables.indexed("item", self._model.items, array, columns)
