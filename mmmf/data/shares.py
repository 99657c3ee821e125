"""Count how often each level is given."""

import numpy as np

from mmmf.data.coding import tally
from mmmf.data.ratings import Ratings, pair_keys


def histograms(owners: np.ndarray, codes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Count each level among the ratings of each owner (a user or an item): owners × levels."""
    return tally(pair_keys(owners, codes, shape), shape[0] * shape[1]).reshape(shape)


def item_levels(ratings: Ratings) -> np.ndarray:
    """Count how often each item got each level: items × levels."""
    return histograms(ratings.columns, ratings.codes, (len(ratings.items), len(ratings.scale)))


def smoothed(counts: np.ndarray, added: float | np.ndarray = 0.5) -> np.ndarray:
    """Return each level's share along the last axis, after adding a pseudo-count to each."""
    raised = counts + added
    return raised / raised.sum(axis=-1, keepdims=True)
