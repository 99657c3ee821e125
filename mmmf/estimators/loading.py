"""Turning a model file back into an estimator."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from mmmf import model_file
from mmmf.data.pairs import Cells
from mmmf.errors import InputError, warn_about
from mmmf.estimators.bayesian import BayesianMMMF
from mmmf.estimators.events import with_events_back
from mmmf.estimators.factorization import Factorization
from mmmf.estimators.mmmf import MMMF
from mmmf.estimators.state import model_of, with_model
from mmmf.io import as_ratings
from mmmf.lists.lister import Lister
from mmmf.model.fitted import Model
from mmmf.model.point import PointModel
from mmmf.model.posterior import Posterior
from mmmf.places import locate

_ESTIMATORS: dict[tuple[str, type], type[Factorization]] = {
    ("MMMF", PointModel): MMMF,
    ("BayesianMMMF", Posterior): BayesianMMMF,
}


def load(path: str | os.PathLike[str], *, ratings: Any = None, events: Any = None) -> Factorization:
    """Read a model file. Nothing in the file is run.

    Parameters
    ----------
    path
        The file or address that `save` wrote.
    ratings, events
        The training ratings and any events, for a model that was saved without them.

    Returns
    -------
    MMMF or BayesianMMMF
        The fitted estimator.

    Examples
    --------
    >>> ratings = mmmf.datasets.sample()
    >>> mmmf.MMMF().fit(ratings).save("films.mmmf", ratings=False)
    >>> len(mmmf.load("films.mmmf", ratings=ratings).recommend(1))
    10
    """
    saved = model_file.read(path)
    try:
        estimator = _ESTIMATORS[saved.estimator, type(saved.model)](**saved.parameters)
    except (KeyError, TypeError) as error:
        raise InputError(f"The model file {locate(path)} is damaged: {error!r}") from error
    estimator._start(Lister(saved.model), saved.history)
    if ratings is not None:
        estimator = give_ratings(estimator, ratings)
    return estimator if ratings is None and events is None else give_events(estimator, events)


def give_events(estimator: Factorization, source: Any) -> Factorization:
    """Return a copy that carries the events that were left out with its ratings."""
    return with_model(estimator, with_events_back(model_of(estimator), source))


def give_ratings(estimator: Factorization, source: Any, users: Any = None) -> Factorization:
    """Return a copy that carries its training ratings. If only `users` matter, theirs will do."""
    model = model_of(estimator)
    given = as_ratings(source, levels=model.scale)
    cells = Cells.of(given, model)
    if strangers := int((~cells.known).sum()):
        raise InputError(
            f"These are not the model's training ratings: {strangers:,} of them have a user or "
            "item that it does not know. To add ratings, use update."
        )
    warn_of_lacking(model, np.bincount(cells.rows, minlength=len(model.users)), users)
    located = replace(given, rows=cells.rows, columns=cells.columns)
    ratings = replace(located, users=model.users, items=model.items)
    return with_model(estimator, replace(model, ratings=ratings))


def warn_of_lacking(model: Model, counts: np.ndarray, users: Any = None) -> None:
    """Warn of users whose `counts` of ratings given back are lower than they were in the fit."""
    lacking = counts < model.user_counts
    remark = "These users have fewer of the given ratings than the model was fitted on"
    if model.recommender is None:
        remark = f"Who picks what is yet to be learned, and needs all the ratings. {remark}"
    elif users is not None:
        lacking &= np.isin(np.arange(len(counts)), model.users.locate(users))
    warn_about(model.users.index[lacking], remark)
