"""The steps of a fit, an update and a fold-in, around the one that the estimator's solver takes.

Each gives the estimator's next state and leaves its present one alone, so a refusal loses nothing.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.data import Ratings
from mmmf.errors import warn_about
from mmmf.estimators.correcting import corrected, corrected_like
from mmmf.estimators.describing import described, for_folding, warn_of_unused
from mmmf.estimators.distributing import FittedOnCluster, fit_on_cluster
from mmmf.estimators.fitted_state import Fitted, WithFolded
from mmmf.estimators.inputs import with_own_covariates
from mmmf.estimators.monitor import Monitor
from mmmf.model.arrays import padded
from mmmf.model.folded import join, with_earlier_ratings
from mmmf.model.frame_axes import FrameAxes

if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded
    from mmmf.estimators.factorization import Factorization


def fit(
    estimator: "Factorization",
    ratings: "Ratings | Sharded",
    axes: FrameAxes | None,
    features: list[pd.DataFrame | None],
    sample: Ratings | None,
    monitor: Monitor,
    checkpoint: Any,
) -> Fitted:
    with progress.shown(estimator.verbose):
        if isinstance(ratings, Ratings):
            last = estimator._fit(ratings, monitor, features[0], features[1], checkpoint)
        else:
            last = fit_on_cluster(estimator, ratings, monitor, features, checkpoint)
    model = monitor.best or last
    warn_of_unused(model, features)
    if isinstance(ratings, Ratings):
        return Fitted(replace(corrected(model, sample, ratings), axes=axes))
    model = model.without_ratings(padded(ratings.user_counts, len(model.users)))
    return FittedOnCluster(corrected(model, sample, ratings), ratings)


def update(
    estimator: "Factorization", added: Ratings | None, user_features: Any, item_features: Any
) -> Fitted:
    fitted = estimator._fitted
    model = fitted.whole(estimator.n_jobs)
    model = described(model, with_own_covariates(user_features, added, model), item_features)
    if added is None:
        return Fitted(model, fitted.latest_recommender)
    merged = model.training("update").merge(added.compact())
    if model.scale.is_mixed:
        remark = "Until a new fit, these new items may take any level of any item's scale"
        warn_about(merged.items.index[len(model.items) :], remark)
    with progress.shown(estimator.verbose):
        updated = estimator._update(model, merged)
    updated = corrected_like(updated.with_ratings(merged), model)
    return Fitted(replace(updated, timeless=False, axes=model.axes), fitted.latest_recommender)


def fold_in(estimator: "Factorization", ratings: Ratings, user_features: Any, user: Any) -> Fitted:
    """`ratings` are over the model's items. The base is shared, and neither copied nor walked."""
    fitted = estimator._fitted
    models = [part.model for part in (fitted.base, fitted.folded) if part is not None]
    user_features = with_own_covariates(user_features, ratings, models[0])
    for earlier in reversed(models):
        ratings = with_earlier_ratings(earlier, ratings)
    model, ratings = for_folding(models, ratings, user_features, user)
    if not len(ratings.users):
        return fitted
    added = estimator._fold_in(model, ratings).with_ratings(ratings)
    if len(unrated := np.flatnonzero(added.user_counts == 0)):
        added = added.with_unrated(unrated, unrated[:0])
    return WithFolded(fitted.base, added if fitted.folded is None else join(models[1], added))
