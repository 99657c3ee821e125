"""Vectors for a search index, whose inner products are near the affinities."""

import numpy as np

from mmmf.lists.liking import index_of_scores, of_users
from mmmf.lists.ranking import Ranking
from mmmf.model.fitted import Model


def user_vectors(model: Model, ranking: Ranking | None, rows: np.ndarray) -> np.ndarray:
    """Return each user's taste, a 1 if they are known, and a 1 if they are new.

    Without a ranking, a vector is the user's factors in the model of ratings, and a 1.
    """
    if ranking is None:
        factors = of_users(model.factors.user_factors, rows)
        return np.pad(factors, [(0, 0), (0, 1)], constant_values=1)
    is_known = (rows >= 0)[:, None]
    return np.hstack([ranking.tastes[rows] * is_known, is_known, ~is_known])


def item_vectors(model: Model, ranking: Ranking | None) -> np.ndarray:
    """Return the item vectors, whose products with `user_vectors` approximate the affinities."""
    if ranking is None:
        index = index_of_scores(model)
        return np.column_stack([index.factors, index.offsets])
    return np.column_stack([ranking.item_vectors, ranking.popularity, ranking.popularity_if_new])
