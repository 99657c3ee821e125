"""How `MMMF` and `BayesianMMMF` are fitted, changed and saved, apart from their solvers."""

import os
from abc import abstractmethod
from copy import copy
from dataclasses import replace
from io import BytesIO
from numbers import Integral
from typing import Any, Self

import pandas as pd

from mmmf import model_file, progress
from mmmf.data import Ratings
from mmmf.errors import InputError
from mmmf.estimators import lifecycle
from mmmf.estimators.checks import require_something, unless_empty
from mmmf.estimators.corrections import read_random_sample
from mmmf.estimators.distributing import ONE_MACHINE, is_distributed
from mmmf.estimators.events import given_events
from mmmf.estimators.inputs import (
    new_users_ratings,
    training_ratings,
    validator,
    with_covariates,
)
from mmmf.estimators.monitor import Callback, Monitor, Step
from mmmf.estimators.odd_rows import checked_usual_weight
from mmmf.estimators.predictor import PredictorMixin
from mmmf.estimators.recommender import RecommenderMixin
from mmmf.estimators.side_tables import read_tables, warn_of_unused
from mmmf.estimators.state import State
from mmmf.io import read_features
from mmmf.io.person import read_persons_events
from mmmf.lists.lister import Lister
from mmmf.model.fitted import Model
from mmmf.model.forgetting import levels_without, without

# These say how to run, and not what the model is, so a change to them counts at once.
_RUNNING = ("max_iter", "tol", "n_jobs", "random_state", "verbose")


class Factorization(PredictorMixin, RecommenderMixin):
    """Fits, changes and saves a model. A subclass supplies `_fit`, `_update` and `_fold_in`."""

    levels: Any
    random_state: Any

    @abstractmethod
    def _fit(
        self,
        ratings: Any,
        monitor: Monitor,
        user_features: pd.DataFrame | None,
        item_features: pd.DataFrame | None,
        folder: Any = None,
    ) -> Model:
        """Fit a model to `ratings`, whose ids all have a rating, with a checkpoint in `folder`."""

    @abstractmethod
    def _update(self, model: Any, merged: Ratings) -> Model:
        """Fit a model to `merged`, starting from `model`, whose ids come first in it."""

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
        """Fit the model to ratings.

        `MMMF` fits a Dask DataFrame on the cluster of the current client.

        Parameters
        ----------
        X, y
            Anything that `read_ratings` reads; or (user, item) pairs in `X` and their levels in
            `y`.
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

        Returns
        -------
        self
            This estimator, fitted.

        Examples
        --------
        >>> train, test = mmmf.datasets.sample().split(test_size=0.1)
        >>> model = mmmf.MMMF().fit(train)
        >>> -model.score(test) < 1
        True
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
        X, y, sample_weight
            The new ratings, as for `fit`.
        user_features, item_features
            More rows of the fit's side tables. They need no ratings.
        events
            More events, as for `fit`. They need no ratings either.

        Returns
        -------
        self
            This estimator, changed in place.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model = model.update([("zoe", 1, 5), ("zoe", 2, 3)])
        >>> "zoe" in model.user_factors_.index
        True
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
        """Fit new users with the items held fixed, and return a model that knows them too.

        Items that the model lacks are left out, with a warning. For a user whom it knows already,
        the earlier ratings still count.

        Parameters
        ----------
        X, y, sample_weight
            The users' ratings, in any form that `fit` takes. With `user`, that one person's: a dict
            or Series from item to rating, or a table with no user column.
        user
            The id of the one person whose ratings `X` holds.
        titles
            A file, or a Series from item to title, which lets that person name items by title and
            year.
        levels, missing
            That person's scale, where it is not the model's, and their cells that mean no rating.
        user_features, item_features
            More rows of the fit's side tables. They need no ratings. With `user`, that person's
            features may be a dict.
        events
            These users' events, as for `fit`. With `user`, a list of items will do.

        Returns
        -------
        estimator
            A new estimator, which shares this one's arrays. This one is unchanged.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> len(model.fold_in({1: 5, 2: 1}, user="visitor").recommend("visitor", n=3))
        3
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
        users, items
            One id or a list of ids.
        pairs
            A table or a list of (user, item) pairs, whose ratings and events are removed. Their
            users stay, and are fitted again to their other ratings.

        Returns
        -------
        self
            This estimator, changed in place.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> 1 in model.forget(users=[1]).user_factors_.index
        False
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

    # Saving. A pickle holds the model file, so that it outlives changes to the classes.

    def save(
        self, path: str | os.PathLike[str], *, ratings: bool = True, recommender: bool = True
    ) -> None:
        """Write the model to a file, which `mmmf.load` reads.

        Parameters
        ----------
        path
            A file or an address. An earlier file there is replaced only once this one is whole.
        ratings
            Keep the training ratings and events, which `fill`, `recommend`, `explain` and `update`
            need. Whoever gets the file then gets the data.
        recommender
            First learn who picks what, so that `recommend` need not after every load. Otherwise the
            file holds nothing of that.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.save("films.mmmf")
        >>> mmmf.load("films.mmmf")
        MMMF()
        """
        with progress.shown(self.verbose):
            if recommender:
                model = self._fitted.to_keep(self.n_jobs, with_lists=True, with_ratings=ratings)
            else:
                model = replace(self._model, recommender=None)
        # After a fit on a cluster there are no ratings here, and the events stay out with them.
        is_whole = ratings and model.ratings is not None
        model_file.write(path, self._saved(model if is_whole else model.without_ratings()))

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

    def _start(self, host: Lister, history: list[Step]) -> Self:
        """Store a newly fitted model, with its history and the parameters of its fit."""
        parameters = {k: v for k, v in self.get_params().items() if k not in _RUNNING}
        self._state = State(host, parameters, history)
        return self

    def _saved(self, model: Model) -> model_file.Saved:
        """Return what a file of this estimator holds, with `model` as its model."""
        parameters = self._as_fitted().get_params()
        if not isinstance(self.random_state, Integral):  # a generator, which the fit has used up
            parameters["random_state"] = None
        return model_file.Saved(type(self).__name__, parameters, self._fitted.history, model)
