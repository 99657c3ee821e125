"""The ratings that a fitted model's methods are given, read onto its own scale and items."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mmmf.data import Ids, Ratings, Scale
from mmmf.errors import InputError, warn_about
from mmmf.io import as_ratings, read_person
from mmmf.model.fitted import Model
from mmmf.model.folded import UNKNOWN_ITEMS, over_known_items
from mmmf.model.prediction import Cells


def held_out_ratings(validation: Any, scale: Scale) -> Ratings:
    is_pair = isinstance(validation, tuple) and len(validation) == 2 and np.ndim(validation[0]) == 2
    X, y = validation if is_pair else (validation, None)
    return as_ratings(X, y, levels=scale)


def new_users_ratings(model: Model, X: Any, y: Any, user: Any, titles: Any) -> Ratings:
    """What `fold_in` was given, over the model's items."""
    if user is not None:
        if y is not None or is_list_like(user):
            raise InputError("user= is one id, and X then holds both the items and ratings.")
        person = read_person(X, model.items, model.scale, titles)
        warn_about(person.unknown, UNKNOWN_ITEMS)
        return replace(person.ratings, users=Ids([user]))
    if isinstance(X, Mapping) and not any(map(is_list_like, X.values())):
        raise InputError("These look like one person's ratings: name them with user=.")
    if titles is not None:
        raise InputError("Titles are matched for one person at a time: pass user= too.")
    return over_known_items(model, as_ratings(X, y, levels=model.scale))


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
