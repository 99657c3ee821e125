"""Learn to predict the factors of users and items that have features but no ratings.

A fit's prior mean suits the many rows with few ratings, and the CG solvers shrink it hard. A plain
regression of the fitted factors on the features predicts a new row much better.
"""

from dataclasses import replace

import numpy as np

from mmmf.data import Ids
from mmmf.model.fitted import Model
from mmmf.model.side_features import SideFeatures

# The ridge penalty: weights are shrunk as if by this many more rows that show no effect.
_RIDGE_ROWS = 30.0


def with_cold_start(model: Model, item_counts: np.ndarray) -> Model:
    """Return the model with cold-start regressions fitted, and applied to its unrated rows."""
    if not any(side.table.size for side in model.sides):
        return model
    fitted, user_counts, (user_side, item_side) = model.factors, model.user_counts, model.sides
    users = fitted.user_factors[:, : fitted.rank], fitted.user_offsets
    items = fitted.item_factors[:, : fitted.rank], fitted.item_offsets
    return model.with_sides(
        _regressed(user_side, model.users, user_counts, *users),
        _regressed(item_side, model.items, item_counts, *items),
    ).with_unrated(np.flatnonzero(user_counts == 0), np.flatnonzero(item_counts == 0))


def _regressed(
    side: SideFeatures, ids: Ids, counts: np.ndarray, factors: np.ndarray, offsets: np.ndarray
) -> SideFeatures:
    """Return `side` with a ridge regression of the factors and offsets on its side table.

    A row's weight is the square root of its number of ratings. That is a compromise, since a row
    that will need the regression may be a rare one, or a popular one that is merely new.
    """
    if not side.table.size:
        return side
    weights = np.sqrt(counts, dtype=np.float32) * (side.described.locate(ids.index) >= 0)
    weights *= np.count_nonzero(weights) / max(weights.sum(), 1)
    design = np.column_stack([np.ones(len(ids), np.float32), side.stated(ids)])
    weighted = design.T * weights
    ridge = np.diag(np.append(1, np.full(design.shape[1] - 1, _RIDGE_ROWS)))
    moments = np.column_stack([weighted @ factors, weighted @ offsets])
    solution = np.linalg.solve(weighted @ design + ridge, moments)
    return replace(side, cold_start=solution.astype(np.float32))
