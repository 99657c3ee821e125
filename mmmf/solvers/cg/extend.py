"""Extend a CG model without starting over: to new users, to unrated ids, and to new ratings."""

from dataclasses import replace

import numpy as np

from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings
from mmmf.data.csr import group
from mmmf.model.point import PointModel, PriorMean
from mmmf.solvers.cg.factorize import finish
from mmmf.solvers.cg.fit_state import Fit, Settings
from mmmf.solvers.cg.parameters import Effort, Embedding, Half, Pull
from mmmf.solvers.cg.passes import LocalPasses, improve
from mmmf.solvers.cg.regularizer import count_weights, prior_from

_TO_CONVERGENCE = Effort(newton_steps=30, cg_steps=6, tolerance=1e-7)


def fold_in(model: PointModel, ratings: Ratings, personal: bool, pool: Pool) -> PointModel:
    """Return a model of just the users of `ratings`, each fitted with the items held fixed."""
    rows = group(ratings.rows, ratings.columns, ratings.codes, len(ratings.users), ratings.weights)
    prior_mean, regularization, loss = model.user_prior_mean, model.regularization, model.loss
    weights = count_weights(rows.counts, prior_mean.mean_count, regularization)
    prior = prior_from(
        prior_mean, prior_mean.side.design(ratings.users, rows), weights, regularization
    )
    users = Embedding(
        prior.design @ prior_mean.factor_weights, prior.design @ prior_mean.offset_weights
    )
    items = Embedding(model.item_factors[:-1], model.item_offsets[:-1])
    cuts = np.tile(model.shared_cuts, (len(rows), 1))
    pull = Pull.of(loss, model.shared_cuts, regularization.pull, personal and loss.learns_cuts)
    sampled_factors = items.factors[:: 1 + len(model.items) // 64]
    spread = np.einsum("ij,ij->j", sampled_factors, sampled_factors) / len(sampled_factors)
    improve(loss, Half(users, items, True, cuts, prior, pull, spread), rows, pool, _TO_CONVERGENCE)
    return replace(
        model,
        users=ratings.users,
        user_factors=np.concatenate([users.factors, model.user_factors[-1:]]),
        user_offsets=np.concatenate([users.offsets, model.user_offsets[-1:]]),
        cuts=np.concatenate([cuts, model.cuts[-1:]]),
    )


def with_ids(model: PointModel, users: Ids, items: Ids) -> PointModel:
    """Return the model extended to these ids. New rows get the factors their features predict."""
    if (len(users), len(items)) == (len(model.users), len(model.items)):
        return model
    U, user_offsets = _grown(model.user_factors, model.user_offsets, model.user_prior_mean, users)
    V, item_offsets = _grown(model.item_factors, model.item_offsets, model.item_prior_mean, items)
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
    factors: np.ndarray, offsets: np.ndarray, prior_mean: PriorMean, ids: Ids
) -> tuple[np.ndarray, np.ndarray]:
    """Return one side's factors and offsets, with rows added for the new ids in `ids`."""
    added = ids.take(np.arange(len(offsets) - 1, len(ids)))
    return prior_mean.extend(factors[:-1], offsets[:-1], added)


def update(settings: Settings, model: PointModel, merged: Ratings, pool: Pool) -> PointModel:
    """Resume the fit from `model` on `merged`, with the same regularization and link."""
    model = with_ids(model, merged.users, merged.items)
    fit = Fit.start(settings, LocalPasses(merged, pool), model.sides, model.regularization)
    x, known, fit.link = fit.x, model.factors, model.link
    x.users.factors[:], x.users.offsets[:] = known.user_factors, known.user_offsets
    x.items.factors[:], x.items.offsets[:] = known.item_factors, known.item_offsets
    x.cuts[:] = model.cuts[: len(x.cuts)]
    return finish(fit, lambda iteration, value, snapshot: False)
