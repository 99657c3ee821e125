"""The ratings that an estimator's methods are given, read onto the model's scale and items."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mmmf.data import Ids, Ratings, Scale
from mmmf.data.pairs import Cells
from mmmf.data.ratings import pair_keys
from mmmf.errors import InputError, warn_about
from mmmf.estimators.checks import check_weights
from mmmf.estimators.distributing import distribute, is_distributed
from mmmf.io import as_ratings, read, read_features, read_person
from mmmf.io.infer.wide import RowNumbers
from mmmf.model.fitted import Model
from mmmf.model.folded import UNKNOWN_ITEMS, over_known_items
from mmmf.model.frame_axes import FrameAxes
from mmmf.model.prediction import mean_absolute_error

if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded


def training_ratings(
    X: Any, y: Any, levels: Any, weight: Any
) -> tuple["Ratings | Sharded", FrameAxes | None]:
    """Read the ratings that `fit` was given. For a wide frame, return its axes too."""
    axes: FrameAxes | None = None
    if is_distributed(X):
        ratings = distribute(X, y, levels, weight)
    elif y is None and isinstance(X, pd.DataFrame | np.ndarray) and not isinstance(weight, Number):
        table = read(X, levels=levels, weight=weight)
        ratings = table.ratings.compact()
        axes = None if table.wide is None else FrameAxes.of(table.wide)
    else:
        ratings = as_ratings(X, y, levels=levels, sample_weight=weight).compact()
    if len(ratings.scale) < 2:
        raise InputError(
            f"Every rating is {ratings.scale.names[0]}, so there is no order to learn. "
            "Declare the whole scale with `levels=`."
        )
    return ratings, axes


def with_covariates(user_features: Any, ratings: "Ratings | Sharded | None") -> Any:
    """Join the users' side table to any covariates that were read with the ratings."""
    if not isinstance(ratings, Ratings) or ratings.covariates is None:
        return user_features
    if user_features is None:
        return ratings.covariates
    table, covariates = read_features(user_features, "user"), ratings.covariates
    users = Ids(covariates.index).extend(Ids(table.index))  # to which 7 and "7" are one id
    table, covariates = (frame.set_axis(users.locate(frame.index)) for frame in (table, covariates))
    renamed = {name: f"{name} (covariate)" for name in covariates if name in table}
    joined = table.join(covariates.rename(columns=renamed), how="outer")
    return joined.set_axis(users.index[joined.index].rename("user_id"))


def with_own_covariates(user_features: Any, ratings: Ratings | None, model: Model) -> Any:
    """Add the covariates of new `ratings` to the users' side table, if the model has one."""
    return with_covariates(user_features, ratings) if model.sides[0].encoding else user_features


def refuse_other_people(earlier: Ratings, added: Ratings) -> None:
    """Refuse a table without ids whose rows would overwrite the answers of other people."""
    if not isinstance(added.users, RowNumbers):
        return
    rows = earlier.users.locate(added.users.index)[added.rows]
    columns = earlier.items.locate(added.items.index)[added.columns]
    known = (rows >= 0) & (columns >= 0)
    keys = pd.Index(pair_keys(earlier.rows, earlier.columns, earlier.shape))
    old = keys.get_indexer(pair_keys(rows[known], columns[known], earlier.shape))
    differ = earlier.codes[old] != added.on_scale(earlier.scale).codes[known]
    # The same table with more answers, and a few put right, is an update like any other.
    if (changed := np.count_nonzero(differ & (old >= 0))) > np.count_nonzero(old >= 0) / 10:
        raise InputError(
            "This table has no ids, so its row 0 would be taken for the model's user 0, and"
            f" {changed:,} earlier answers would be replaced. Give it a column `user`, or a named"
            " index, with new ids for new people and the rows' numbers for the same people."
        )


def validator(validation: Any, scale: Scale, n_jobs: int | None) -> Callable[[Model], float]:
    """Return a function that measures a model's MAE on the ratings in `validation=`."""
    is_pair = isinstance(validation, tuple) and len(validation) == 2 and np.ndim(validation[0]) == 2
    X, y = validation if is_pair else (validation, None)
    held = as_ratings(X, y, levels=scale)
    return lambda model: mean_absolute_error(
        model, Cells.of(held, model), held.values, held.weights, n_jobs
    )


def new_users_ratings(
    model: Model, X: Any, y: Any, sample_weight: Any, user: Any, person: dict[str, Any]
) -> Ratings:
    """Read `fold_in`'s ratings over the model's items. `person` has the options for one `user`."""
    if X is None:
        nowhere, users = np.zeros(0, np.int32), Ids([] if user is None else [user])
        return Ratings(users, model.items, model.scale, nowhere, nowhere, np.zeros(0, np.uint8))
    if user is not None:
        return _one_person(model, X, y, sample_weight, user, person)
    if isinstance(X, Mapping) and not any(map(is_list_like, X.values())):
        raise InputError("These look like one person's ratings: name them with `user=`.")
    for name in (name for name, value in person.items() if value is not None):
        raise InputError(f"`{name}=` is for one person at a time: pass `user=` too.")
    if y is not None or isinstance(X, Ratings):
        ratings = as_ratings(X, y, levels=model.scale, sample_weight=sample_weight)
        return over_known_items(model, ratings)
    table = read(X, levels=model.scale, weight=sample_weight)
    is_numbered = isinstance(table.ratings.users, RowNumbers)
    if is_numbered and (model.users.locate(table.ratings.users.index) >= 0).any():
        raise InputError(
            "This table has no ids, so its row 0 would be taken for the model's user 0. Give it a"
            " column `user` or a named index with the people's ids, or use `OrdinalImputer`."
        )
    return over_known_items(model, table.ratings)


def _one_person(
    model: Model, X: Any, y: Any, sample_weight: Any, user: Any, options: dict[str, Any]
) -> Ratings:
    """Read the ratings of one `user`, from a dict, a Series or a table with no user column."""
    if y is not None or is_list_like(user):
        raise InputError("`user=` is one id, and X then holds both the items and ratings.")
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
    """Return the true ratings `y` of these cells as numbers.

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
