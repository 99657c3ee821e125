"""Turning a model file back into an estimator."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from mmmf.errors import InputError
from mmmf.estimators.base import Factorization
from mmmf.estimators.bayesian import BayesianMMMF
from mmmf.estimators.fitted import warn_about
from mmmf.estimators.mmmf import MMMF
from mmmf.model import file
from mmmf.model.base import Model
from mmmf.model.predict import Cells
from mmmf.ratings import as_ratings

_ESTIMATORS: dict[str, type[Factorization]] = {"MMMF": MMMF, "BayesianMMMF": BayesianMMMF}


def load(path: str | os.PathLike[str], *, ratings: Any = None) -> Factorization:
    """The estimator that `save` wrote to `path`. Nothing in the file is run.

    ratings: the training ratings, for a model that was saved without them.
    """
    saved = file.read(path)
    try:
        estimator = _ESTIMATORS[saved.estimator](**saved.parameters)
    except (KeyError, TypeError) as error:
        raise InputError(f"The model file {path} is damaged: {error!r}") from error
    model = saved.model if ratings is None else _with_ratings(saved.model, ratings)
    return estimator._keep(model, saved.history)._note_parameters()


def _with_ratings(model: Model, source: Any) -> Model:
    given = as_ratings(source, levels=model.scale.labels)
    cells = Cells.of(given, model)
    if strangers := int((~cells.known).sum()):
        raise InputError(
            f"These are not the model's training ratings: {strangers:,} of them have a user or "
            "item that it does not know. To add ratings, use update."
        )
    unrated = np.bincount(cells.rows, minlength=len(model.users)) == 0
    warn_about(model.users.index[unrated], "The model knows users who have none of these ratings")
    located = replace(given, rows=cells.rows, columns=cells.columns)
    return replace(model, ratings=replace(located, users=model.users, items=model.items))
