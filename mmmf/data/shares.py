"""How often each level is given."""

import numpy as np

from mmmf.data.coding import tally
from mmmf.data.ratings import Ratings, pair_keys


def histograms(owners: np.ndarray, codes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The count of each level among each owner's ratings: owners × levels."""
    return tally(pair_keys(owners, codes, shape), shape[0] * shape[1]).reshape(shape)


def item_levels(ratings: Ratings) -> np.ndarray:
    """How often each item got each level."""
    return histograms(ratings.columns, ratings.codes, (len(ratings.items), len(ratings.scale)))


def smoothed(counts: np.ndarray, added: float | np.ndarray = 0.5) -> np.ndarray:
    """Each level's share, along the last axis. Counts are `added` so that none is impossible."""
    padded = counts + added
    return padded / padded.sum(axis=-1, keepdims=True)
