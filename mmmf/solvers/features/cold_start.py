"""Where a point model puts users and items that have features and no ratings.

Its prior mean is shrunk hard, or the factors would escape their regularizer through it. Once the
factors are fitted there is no such danger, and a plain regression on them predicts much better.
"""

from dataclasses import replace

import numpy as np

from mmmf.data import Ids
from mmmf.model.point import PointModel, PriorMean

# A feature's weight is shrunk as if by this many more rows, which show no effect of it.
_RIDGE_ROWS = 30.0


def with_cold_start(model: PointModel, item_counts: np.ndarray) -> PointModel:
    if not any(side.table.size for side in model.sides):
        return model
    user_counts = model.user_counts
    users = model.user_factors, model.user_offsets, model.users, user_counts
    items = model.item_factors, model.item_offsets, model.items, item_counts
    return replace(
        model,
        user_prior_mean=_regressed(model.user_prior_mean, *users),
        item_prior_mean=_regressed(model.item_prior_mean, *items),
    ).with_unrated(np.flatnonzero(user_counts == 0), np.flatnonzero(item_counts == 0))


def _regressed(
    prior: PriorMean, factors: np.ndarray, offsets: np.ndarray, ids: Ids, counts: np.ndarray
) -> PriorMean:
    """A row counts as the root of its number of ratings: one to come may be rare, or just new."""
    if not prior.side.table.size:
        return prior
    weights = np.sqrt(counts, dtype=np.float32) * (prior.side.described.locate(ids.index) >= 0)
    weights *= np.count_nonzero(weights) / max(weights.sum(), 1)
    design = np.column_stack([np.ones(len(ids), np.float32), prior.side.stated(ids)])
    weighted = design.T * weights
    ridge = np.diag(np.append(1, np.full(design.shape[1] - 1, _RIDGE_ROWS)))
    moments = np.column_stack([weighted @ factors[:-1], weighted @ offsets[:-1]])
    solution = np.linalg.solve(weighted @ design + ridge, moments)
    return replace(prior, cold_start=solution.astype(np.float32))
