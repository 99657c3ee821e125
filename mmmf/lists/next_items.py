"""What users will like next, as of the last rating: what is popular lately, lifted by their taste.

    affinity = the item's popularity × (1 + max(0, taste · the item's direction))

A direction is the item's implicit factors, at nearly unit length. A taste is the sum of the factors
of what the user has rated, the latest counting most. lists/next_fit.py learns the weights.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from mmmf.lists.top_n import lengths_of
from mmmf.model.axes import Axes

# Of an item's count, as shares of all the ratings; and of a user's history, in items.
COUNT_HALF_LIVES = np.array([1 / 400, 1 / 100, 1 / 25, 1 / 6, 1e6])
HISTORY_HALF_LIVES = (8.0, 1e6)
N_WEIGHTS = 2 * len(COUNT_HALF_LIVES) + 4
_POPULAR = 300


@dataclass(frozen=True, eq=False)
class NextWeights:
    """What replaying the end of the ratings taught. An update keeps it."""

    # The weights of the items' features, for users with a history and for those without.
    known: Annotated[np.ndarray, Axes(f"{N_WEIGHTS}", np.float64)]
    new: Annotated[np.ndarray, Axes(f"{N_WEIGHTS}", np.float64)]
    # The weight of each half-life in a user's history.
    taste: Annotated[np.ndarray, Axes(f"{len(HISTORY_HALF_LIVES)}", np.float64)]
    n_ratings: int  # that there were then


@dataclass(frozen=True, eq=False)
class NextItems:
    weights: NextWeights
    tastes: Annotated[np.ndarray, Axes("users implicit")]
    popularity: Annotated[np.ndarray, Axes("items")]
    popularity_if_new: Annotated[np.ndarray, Axes("items")]  # among users with no ratings yet
    # What turns an item's factors into its popularity × its direction.
    scales: Annotated[np.ndarray, Axes("items")]


def to_directions(Q: np.ndarray, rated: np.ndarray | slice = slice(None)) -> np.ndarray:
    """What brings each item's factors to the length of a popular one's, unless they are tiny."""
    lengths = lengths_of(Q)
    return 1 / (lengths / (np.sort(lengths[rated])[-_POPULAR:].mean() or 1) + 0.1)
