"""What users will like next, as of the last rating: what is popular lately, lifted by their taste.

    affinity = the item's popularity × (1 + max(0, taste · the item's direction))

A direction is the item's implicit factors, at nearly unit length. A taste is the sum of the factors
of what the user has rated, the latest counting most. solvers/next_fit.py learns the weights.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mmmf.model.arrays import require_array
from mmmf.model.top_n import lengths_of

# Of an item's count, as shares of all the ratings; and of a user's history, in items.
COUNT_HALF_LIVES = np.array([1 / 400, 1 / 100, 1 / 25, 1 / 6, 1e6])
HISTORY_HALF_LIVES = (8.0, 1e6)
N_WEIGHTS = 2 * len(COUNT_HALF_LIVES) + 4
_POPULAR = 300


@dataclass(frozen=True, eq=False)
class NextWeights:
    """What replaying the end of the ratings taught. An update keeps it."""

    known: np.ndarray  # of the items' features, for users with a history
    new: np.ndarray  # the same for users without
    taste: np.ndarray  # of each half-life in a user's history
    n_ratings: int  # that there were then


@dataclass(frozen=True, eq=False)
class NextItems:
    weights: NextWeights
    tastes: np.ndarray  # users × width
    popularity: np.ndarray
    popularity_if_new: np.ndarray  # among users who have rated nothing yet
    scales: np.ndarray  # from an item's factors to its popularity × its direction

    def take(self, users: np.ndarray, items: np.ndarray) -> Self:
        """Just these users and items."""
        return replace(
            self,
            tastes=self.tastes[users],
            popularity=self.popularity[items],
            popularity_if_new=self.popularity_if_new[items],
            scales=self.scales[items],
        )

    def check(self, n_users: int, n_items: int, width: int) -> None:
        require_array(self.tastes, (n_users, width))
        for array in self.popularity, self.popularity_if_new, self.scales:
            require_array(array, (n_items,))
        for array in self.weights.known, self.weights.new:
            require_array(array, (N_WEIGHTS,), np.float64)
        require_array(self.weights.taste, (len(HISTORY_HALF_LIVES),), np.float64)


def to_directions(Q: np.ndarray, rated: np.ndarray | slice = slice(None)) -> np.ndarray:
    """What brings each item's factors to the length of a popular one's, unless they are tiny."""
    lengths = lengths_of(Q)
    return 1 / (lengths / (np.sort(lengths[rated])[-_POPULAR:].mean() or 1) + 0.1)
