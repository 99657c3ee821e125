"""The steps of a fit, an update and a fold-in that are the same for every solver."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mmmf.data import Ratings
from mmmf.errors import warn_about
from mmmf.estimators.corrections import corrected, corrected_like
from mmmf.estimators.inputs import with_own_covariates
from mmmf.estimators.side_tables import described, for_folding
from mmmf.estimators.state import State
from mmmf.lists.lister import Lister
from mmmf.model.arrays import padded
from mmmf.model.fitted import Model
from mmmf.model.folded import join, with_earlier_ratings

if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded

# An estimator's `_update` or `_fold_in`.
Solver = Callable[[Any, Ratings], Model]


def finished(model: Model, ratings: "Ratings | Sharded", sample: Ratings | None) -> Lister:
    """Correct a model that was just fitted, and tell its lists where to find the ratings."""
    if isinstance(ratings, Ratings):
        return Lister(corrected(model, sample, ratings))
    from mmmf.cluster.sharded_recommender import ShardedSource

    model = model.without_ratings(padded(ratings.user_counts, len(model.users)))
    model = corrected(model, sample, ratings)
    return Lister(model, ShardedSource(model, ratings))


def updated(
    model: Model, solve: Solver, added: Ratings | None, user_features: Any, item_features: Any
) -> Model:
    """Return the model with more ratings, more rows in its side tables, or both."""
    model = described(model, with_own_covariates(user_features, added, model), item_features)
    if added is None:
        return model
    merged = model.training("update").merge(added.compact())
    if model.scale.is_mixed:
        remark = "Until a new fit, these new items may take any level of any item's scale"
        warn_about(merged.items.index[len(model.items) :], remark)
    refitted = corrected_like(solve(model, merged).with_ratings(merged), model)
    return replace(refitted, timeless=False, axes=model.axes)


def folded_in(
    state: State, solve: Solver, ratings: Ratings, user_features: Any, user: Any
) -> State:
    """Return the state with the users of `ratings`, which are over the model's items.

    The base model is shared, and is neither copied nor walked, so the time does not grow with it.
    """
    models = [model for model in (state.base, state.folded) if model is not None]
    user_features = with_own_covariates(user_features, ratings, state.base)
    for earlier in reversed(models):
        ratings = with_earlier_ratings(earlier, ratings)
    model, ratings = for_folding(models, ratings, user_features, user)
    if not len(ratings.users):
        return state
    added = solve(model, ratings).with_ratings(ratings)
    if len(unrated := np.flatnonzero(added.user_counts == 0)):
        added = added.with_unrated(unrated, unrated[:0])
    return replace(state, folded=added if state.folded is None else join(state.folded, added))
