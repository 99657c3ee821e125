"""Extend a CG model without starting over: to new users, to unrated ids, and to new ratings."""

from dataclasses import replace

import numpy as np

from mmmf.kernels import Pool
from mmmf.model.point import PointModel, Trend
from mmmf.ratings import Ids, Ratings
from mmmf.ratings.index import group
from mmmf.solvers.factorize import finish
from mmmf.solvers.fitting import Fit, Settings
from mmmf.solvers.parameters import Embedding, Half, Pull
from mmmf.solvers.passes import LocalPasses, improve
from mmmf.solvers.priors import count_weights, prior_from
from mmmf.solvers.rows import Effort

_TO_CONVERGENCE = Effort(newton_steps=30, cg_steps=6, tolerance=1e-7)


def fold_in(model: PointModel, ratings: Ratings, personal: bool, pool: Pool) -> PointModel:
    """A model of just the users of `ratings`, each fitted with the items held fixed."""
    rows = group(ratings.rows, ratings.columns, ratings.codes, len(ratings.users))
    trend, strengths, loss = model.user_trend, model.strengths, model.loss
    weights = count_weights(rows.counts, trend.mean_count, strengths)
    prior = prior_from(trend, trend.side.design(ratings.users, rows), weights, strengths)
    users = Embedding(prior.design @ trend.factor_weights, prior.design @ trend.offset_weights)
    items = Embedding(model.item_factors, model.item_offsets)
    cuts = np.tile(model.shared_cuts, (len(rows), 1))
    limits = loss.limits(cuts.shape[1])
    pull = Pull(model.shared_cuts, strengths.pull, limits, personal and loss.learns_cuts)
    spread = np.square(items.factors[:: 1 + len(model.items) // 256]).mean(axis=0)
    improve(loss, Half(users, items, True, cuts, prior, pull, spread), rows, pool, _TO_CONVERGENCE)
    return replace(
        model,
        users=ratings.users,
        user_factors=users.factors,
        user_offsets=users.offsets,
        cuts=cuts,
    )


def with_ids(model: PointModel, users: Ids, items: Ids) -> PointModel:
    """The model over ids that go on from its own. The added ones sit where their features point."""
    if (len(users), len(items)) == (len(model.users), len(model.items)):
        return model
    U, user_offsets = _grown(model.user_factors, model.user_offsets, model.user_trend, users)
    V, item_offsets = _grown(model.item_factors, model.item_offsets, model.item_trend, items)
    added_cuts = np.tile(model.shared_cuts, (len(users) - len(model.users), 1))
    return replace(
        model,
        users=users,
        items=items,
        user_factors=U,
        item_factors=V,
        user_offsets=user_offsets,
        item_offsets=item_offsets,
        cuts=np.concatenate([model.cuts, added_cuts]),
    )


def _grown(
    factors: np.ndarray, offsets: np.ndarray, trend: Trend, ids: Ids
) -> tuple[np.ndarray, np.ndarray]:
    added = ids.take(np.arange(len(offsets), len(ids)))
    added_factors, added_offsets = trend.unrated(added, len(added))
    return np.concatenate([factors, added_factors]), np.concatenate([offsets, added_offsets])


def update(settings: Settings, model: PointModel, merged: Ratings, pool: Pool) -> PointModel:
    """Resume the fit from `model` on `merged`, with the same regularization and link."""
    model = with_ids(model, merged.users, merged.items)
    sides = model.user_trend.side, model.item_trend.side
    fit = Fit.start(settings, LocalPasses(merged, pool), sides, model.strengths)
    x, fit.link = fit.x, model.link
    x.users.factors[:], x.users.offsets[:] = model.user_factors, model.user_offsets
    x.items.factors[:], x.items.offsets[:] = model.item_factors, model.item_offsets
    x.cuts[:] = model.cuts[: len(x.cuts)]
    return finish(fit, lambda iteration, value, snapshot: False)
