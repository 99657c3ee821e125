"""The steps of a fit, an update and a fold-in that are the same for every solver."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mmmf.data import Ratings
from mmmf.data.pairs import Pairs
from mmmf.errors import warn, warn_about
from mmmf.estimators.corrections import corrected, corrected_like
from mmmf.estimators.events import events_set_aside, for_folding_events, with_events
from mmmf.estimators.inputs import refuse_other_people, with_own_covariates
from mmmf.estimators.odd_rows import checked_usual_weight, completed, warn_of_stray_times
from mmmf.estimators.side_tables import described, for_folding
from mmmf.estimators.state import State
from mmmf.lists.lister import Lister
from mmmf.model.arrays import padded
from mmmf.model.fitted import Model
from mmmf.model.folded import join, with_earlier_ratings
from mmmf.model.forgetting import without_pairs, without_stray_times

if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded

# An estimator's `_update` or `_fold_in`.
Solver = Callable[[Any, Ratings], Model]


def finished(
    model: Model, ratings: "Ratings | Sharded", sample: Ratings | None, events: Pairs | None
) -> Lister:
    """Add corrections and events to a newly fitted model, and return the Lister that serves it."""
    if isinstance(ratings, Ratings):
        warn_of_stray_times(ratings, ratings)
        return Lister(with_events(corrected(model, sample, ratings), events))
    from mmmf.cluster.sharded_recommender import ShardedSource

    model = model.without_ratings(padded(ratings.user_counts, len(model.users)))
    model = with_events(corrected(model, sample, ratings), events)
    return Lister(model, ShardedSource(model, ratings))


def updated(
    model: Model,
    solve: Solver,
    added: Ratings | None,
    user_features: Any,
    item_features: Any,
    events: Pairs | None,
) -> Model:
    """Return the model with more ratings, more rows in its side tables and more events."""
    model = described(model, with_own_covariates(user_features, added, model), item_features)
    if added is None:
        if events is not None:
            model.training("Adding events")  # from which the lists are learned again
        return with_events(model, events)
    model.require_weights("update")
    refuse_other_people(model.training("update"), added)
    model, earlier = events_set_aside(model)
    is_weighted = checked_usual_weight(added) is not None
    merged = model.training("update").merge(completed(added.compact(), [model]))
    warn_of_stray_times(added, merged)
    if added.times is not None and model.training("update").times is None:
        warn(
            "The model was fitted without times, and the new ratings have them. Lists will now"
            " follow the few dated ratings far more than all the others. Fit again with the earlier"
            " ratings' dates, naming their column with `time=`, or update without that column."
        )
    if model.scale.is_mixed:
        remark = "Until a new fit, these new items may take any level of any item's scale"
        warn_about(merged.items.index[len(model.items) :], remark)
    refitted = corrected_like(solve(model, merged).with_ratings(merged), model)
    refitted = replace(refitted, timeless=False, axes=model.axes)
    usual_weight = model.usual_weight or (1.0 if is_weighted else None)
    refitted = with_events(replace(refitted, usual_weight=usual_weight), earlier, is_new=False)
    return with_events(refitted, events)


def folded_in(
    state: State,
    solve: Solver,
    ratings: Ratings,
    user_features: Any,
    user: Any,
    events: Pairs | None = None,
) -> State:
    """Return the state with the users of `ratings`, which are over the model's items, and `events`.

    The base model is shared, and is neither copied nor walked, so the time does not grow with it.
    """
    models = [model for model in (state.base, state.folded) if model is not None]
    user_features = with_own_covariates(user_features, ratings, state.base)
    users, own_events = for_folding_events(models, ratings, events)
    ratings = completed(replace(ratings, users=users), models)
    for earlier in reversed(models):
        ratings = with_earlier_ratings(earlier, ratings)
    model, ratings = for_folding(models, ratings, user_features, user)
    if not len(ratings.users):
        return state
    added = replace(solve(model, ratings).with_ratings(ratings), events=own_events)
    if len(unrated := np.flatnonzero(added.user_counts == 0)):
        added = added.with_unrated(unrated, unrated[:0])
    return replace(state, folded=added if state.folded is None else join(state.folded, added))


def pairs_forgotten(state: State, model: Model, solve: Solver, pairs: Pairs) -> Model:
    """Return the state's whole `model` without these pairs, and their users fitted to the rest."""
    model, users = without_pairs(model, pairs)
    if not len(users):
        return model
    no_more = replace(model.training("forget").take(slice(0)), users=users, covariates=None)
    refitted = folded_in(state.with_model(model), solve, no_more, None, None)
    return without_stray_times(refitted.model)
