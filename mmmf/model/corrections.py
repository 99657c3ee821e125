"""Corrections to the fitted chances, for ratings that are unlike those in the training data.

`Drift` is for ratings that come later, and `Selection` for items that the user did not choose.
Both are exponential tilts, so they serve any model and keep an impossible level impossible.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mmmf.data import Ratings
from mmmf.model.arrays import require_array


@dataclass(frozen=True, eq=False)
class Tilt:
    """Multiplies level k's chance by exp(levels[k] + positions[k] × features · slopes)."""

    positions: np.ndarray  # the levels' values, standardised
    levels: np.ndarray
    slopes: np.ndarray

    def __call__(self, chances: np.ndarray, features: np.ndarray) -> np.ndarray:
        exponents = self.levels + np.outer(features @ self.slopes, self.positions)
        tilted = chances * np.exp(exponents)
        return tilted / tilted.sum(axis=1, keepdims=True)

    def check(self, n_levels: int, n_features: int) -> None:
        require_array(self.positions, (n_levels,), np.float64)
        require_array(self.levels, (n_levels,), np.float64)
        require_array(self.slopes, (n_features,), np.float64)


@dataclass(frozen=True, eq=False)
class Drift:
    """How the ratings after the last training one differ from what the fit expects."""

    end: float  # the time of that rating
    new_user: Tilt  # its features are the expected position and the item's trend
    new_item: Tilt  # for a known user, by the expected position
    known_item: Tilt  # its features are `return_features`
    trends: np.ndarray  # how much higher each item was rated lately than a new user's chances say

    def covers(self, times: np.ndarray | None) -> bool:
        return times is not None and bool((times > self.end).any())

    def correct(
        self, chances: np.ndarray, counts: np.ndarray, columns: np.ndarray, times: np.ndarray
    ) -> None:
        """In place. `counts` is how many ratings each pair's user has."""
        later, expected = times > self.end, chances @ self.new_user.positions
        steps = (
            (self.new_user, counts == 0, np.column_stack([expected, self.trends[columns]])),
            (self.new_item, (columns < 0) & (counts > 0), expected[:, None]),
            (self.known_item, columns >= 0, return_features(counts)),
        )
        for tilt, applies, features in steps:
            which = later & applies
            chances[which] = tilt(chances[which], features[which])

    def take(self, items: np.ndarray, ratings: Ratings | None) -> Self:
        """For these items and, if the ratings that remain are known, with no other's time."""
        end = self.end
        if ratings is not None and ratings.times is not None:
            end = float(np.nanmax(ratings.times, initial=0))
        return replace(self, end=end, trends=self.trends[items])

    def check(self, n_levels: int, n_items: int) -> None:
        self.new_user.check(n_levels, 2)
        self.new_item.check(n_levels, 1)
        self.known_item.check(n_levels, 2)
        require_array(self.trends, (n_items + 1,))


def return_features(counts: np.ndarray) -> np.ndarray:
    """A constant, as items age, and 1 / count, as people's first ratings are unlike their next."""
    return np.column_stack([np.ones(len(counts)), (counts > 0) / np.maximum(counts, 1)])


@dataclass(frozen=True, eq=False)
class Selection:
    """How the ratings of items that people are asked about differ from those that they choose."""

    tilt: Tilt
    popularity: np.ndarray  # its feature, for each item: the more it is chosen, the less bias

    def correct(self, chances: np.ndarray, columns: np.ndarray) -> None:
        """In place."""
        chances[:] = self.tilt(chances, self.popularity[columns, None])

    def take(self, items: np.ndarray) -> Self:
        return replace(self, popularity=self.popularity[items])

    def check(self, n_levels: int, n_items: int) -> None:
        self.tilt.check(n_levels, 1)
        require_array(self.popularity, (n_items + 1,))


def popularity_of(counts: np.ndarray) -> np.ndarray:
    """Items' centred log counts. One without ratings, like the unseen one, is as the rarest."""
    rated = counts[counts > 0]
    logs = np.log(np.maximum(np.append(counts, 0), rated.min()))
    return (logs - np.log(rated).mean()).astype(np.float32)
