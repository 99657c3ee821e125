"""Corrections to the fitted chances, for ratings that are unlike those in the training data.

`Drift` is for ratings that come later, and `Selection` for items that the user did not choose.
Both are exponential tilts, so they serve any model and keep an impossible level impossible.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from mmmf.data.pairs import Cells
from mmmf.model.axes import Axes, Where


@dataclass(frozen=True, eq=False)
class Tilt:
    """An exponential tilt, which shifts the probabilities of the levels up or down the scale.

    Level k's probability is multiplied by exp(levels[k] + positions[k] × features · slopes), and
    each row is then normalised.
    """

    positions: Annotated[np.ndarray, Axes("levels", np.float64)]  # standardised values
    levels: Annotated[np.ndarray, Axes("levels", np.float64)]
    slopes: Annotated[np.ndarray, Axes("features", np.float64)]

    def __call__(self, chances: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return the tilted probabilities, pairs × K, given a row of features for each pair."""
        exponents = self.levels + np.outer(features @ self.slopes, self.positions)
        tilted = chances * np.exp(exponents)
        return tilted / tilted.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Drift:
    """How the ratings after the last training one differ from what the fit expects."""

    end: float  # the time of that rating
    # Its features are the expected position and the item's trend.
    new_user: Annotated[Tilt, Where(features="2")]
    # For a known user. Its feature is the expected position.
    new_item: Annotated[Tilt, Where(features="1")]
    # Its features are `return_features`.
    known_item: Annotated[Tilt, Where(features="2")]
    # How much higher each item was rated lately than a new user's chances say.
    trends: Annotated[np.ndarray, Axes("items+1")]

    def covers(self, times: np.ndarray | None) -> bool:
        """Return whether any of these times is later than the last training rating."""
        return times is not None and bool((times > self.end).any())

    def correct(self, chances: np.ndarray, counts: np.ndarray, cells: Cells) -> None:
        """Tilt, in place, the probabilities of the pairs that are later than the training ratings.

        `counts` is how many training ratings each pair's user has.
        """
        assert cells.times is not None
        columns = cells.columns
        later, expected = cells.times > self.end, chances @ self.new_user.positions
        steps = (
            (self.new_user, counts == 0, np.column_stack([expected, self.trends[columns]])),
            (self.new_item, (columns < 0) & (counts > 0), expected[:, None]),
            (self.known_item, columns >= 0, return_features(counts)),
        )
        for tilt, applies, features in steps:
            which = later & applies
            chances[which] = tilt(chances[which], features[which])


def return_features(counts: np.ndarray) -> np.ndarray:
    """Return the features that predict a returning user's drift, from their count of ratings.

    They are a constant, because items age, and 1 / count, because people's first ratings are unlike
    their next ones.
    """
    return np.column_stack([np.ones(len(counts)), (counts > 0) / np.maximum(counts, 1)])


@dataclass(frozen=True, eq=False)
class Selection:
    """The correction from ratings that people chose to give to ratings asked for at random."""

    tilt: Annotated[Tilt, Where(features="1")]
    # The tilt's feature: the more an item is chosen, the less its ratings are biased.
    popularity: Annotated[np.ndarray, Axes("items+1")]

    def correct(self, chances: np.ndarray, columns: np.ndarray) -> None:
        """Tilt the pairs' probabilities in place, each according to its item's popularity."""
        chances[:] = self.tilt(chances, self.popularity[columns, None])


def popularity_of(counts: np.ndarray) -> np.ndarray:
    """Return the items' centred log counts. An unrated or unseen item counts as the rarest."""
    rated = counts[counts > 0]
    logs = np.log(np.maximum(np.append(counts, 0), rated.min()))
    return (logs - np.log(rated).mean()).astype(np.float32)
