"""The ratings that a fitted model's methods are given, read onto its own scale and items."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mmmf.data import Ids, Ratings, Scale
from mmmf.errors import InputError, warn_about
from mmmf.estimators.checks import check_weights
from mmmf.io import as_ratings, read_person
from mmmf.model.fitted import Model
from mmmf.model.folded import UNKNOWN_ITEMS, over_known_items
from mmmf.model.prediction import Cells


def held_out_ratings(validation: Any, scale: Scale) -> Ratings:
    is_pair = isinstance(validation, tuple) and len(validation) == 2 and np.ndim(validation[0]) == 2
    X, y = validation if is_pair else (validation, None)
    return as_ratings(X, y, levels=scale)


def new_users_ratings(
    model: Model, X: Any, y: Any, sample_weight: Any, user: Any, person: dict[str, Any]
) -> Ratings:
    """What `fold_in` was given, over the model's items. `person` has the options for one `user`."""
    if user is not None:
        return _one_person(model, X, y, sample_weight, user, person)
    if isinstance(X, Mapping) and not any(map(is_list_like, X.values())):
        raise InputError("These look like one person's ratings: name them with user=.")
    for name in (name for name, value in person.items() if value is not None):
        raise InputError(f"{name}= is for one person at a time: pass user= too.")
    return over_known_items(
        model, as_ratings(X, y, levels=model.scale, sample_weight=sample_weight)
    )


def _one_person(
    model: Model, X: Any, y: Any, sample_weight: Any, user: Any, options: dict[str, Any]
) -> Ratings:
    if y is not None or is_list_like(user):
        raise InputError("user= is one id, and X then holds both the items and ratings.")
    if is_list_like(sample_weight):
        if isinstance(X, Mapping | pd.Series):
            X = pd.DataFrame(list(X.items()), columns=["item", "rating"], dtype=object)
        if not isinstance(X, pd.DataFrame):
            raise InputError("For one person's file, `sample_weight=` is the name of a column.")
        X, sample_weight = X.assign(weight=check_weights(sample_weight, len(X))), "weight"
    person = read_person(X, model.items, model.scale, weight=sample_weight, **options)
    warn_about(person.unknown, UNKNOWN_ITEMS)
    return replace(person.ratings, users=Ids([user]))


def true_values(model: Model, cells: Cells, y: Any) -> np.ndarray:
    """The ratings of `cells` as numbers.

    A number need not be on the scale: a fold may hold the only rating of a rare level.
    """
    y = np.ravel(y)
    if len(y) != len(cells.rows):
        raise InputError(f"X has {len(cells.rows):,} pairs, but y has {len(y):,} ratings.")
    if model.scale.in_words:
        truth = model.values_of(model.scale.encode(y), cells.columns)
    else:
        truth = np.asarray(pd.to_numeric(y, errors="coerce"), float)
    if not len(truth) or not np.isfinite(truth).all():
        raise InputError("A score needs ratings, and none of them may be missing or text.")
    return truth
