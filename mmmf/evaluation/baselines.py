"""Two trivial predictors that a model has to beat. Neither looks at who is rating."""

from dataclasses import dataclass

import numpy as np

from mmmf.data.shares import smoothed
from mmmf.model.fitted import quantile

# Each item starts with this many ratings, spread over the levels as all ratings are.
PRIOR_RATINGS = 5


@dataclass(frozen=True)
class Frequencies:
    """Predicts from how often each level was given, with the methods of a model."""

    shares: np.ndarray  # a row for each item, and a last one for new items, at position -1

    def probabilities(self, rows: np.ndarray, columns: np.ndarray, times: object) -> np.ndarray:
        return self.shares[columns]

    def levels(self, rows: np.ndarray, columns: np.ndarray, times: object) -> np.ndarray:
        return quantile(self.shares, 0.5)[columns]


def baselines(counts: np.ndarray) -> dict[str, Frequencies]:
    """The same answer for every pair, and one answer for each item, from `item_levels`."""
    overall = smoothed(counts.sum(axis=0))
    by_item = smoothed(np.pad(counts, [(0, 1), (0, 0)]), PRIOR_RATINGS * overall)
    return {
        "overall median": Frequencies(np.broadcast_to(overall, by_item.shape)),
        "item median": Frequencies(by_item),
    }
