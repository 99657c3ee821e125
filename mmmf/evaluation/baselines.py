"""Simple predictors that a model has to beat. They take pairs as positions in the model."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mmmf.data import Ids, Ratings, Scale
from mmmf.data.pairs import Cells
from mmmf.data.shares import smoothed
from mmmf.model.fitted import quantile

# Each item starts with this many ratings, spread over the levels as all ratings are.
PRIOR_RATINGS = 5
# Each bias starts with this many ratings at the overall mean.
USER_SHRINKAGE, ITEM_SHRINKAGE = 2, 3
HALF_LIVES = math.inf, 1, 1 / 4, 1 / 16  # as shares of all ratings
SWEEPS = 6


@dataclass(frozen=True)
class Frequencies:
    """A baseline that predicts from how often each level was given, overall or to the item."""

    shares: np.ndarray  # a row for each item, and a last one for new items, at position -1

    @classmethod
    def overall(cls, counts: np.ndarray, n_items: int) -> Self:
        """Return the baseline that predicts the overall shares of the levels for every pair."""
        return cls(np.broadcast_to(smoothed(counts), (n_items + 1, len(counts))))

    @classmethod
    def by_item(cls, counts: np.ndarray, scale: Scale, items: Ids) -> Self:
        """Return the baseline that predicts each item's shares, from items × levels of counts."""
        prior = PRIOR_RATINGS * smoothed(counts.sum(axis=0))
        if scale.is_mixed:  # other questions say nothing about this one
            prior = 0.5 * (scale.places >= 0)[scale.kinds_of(items)]
        return cls(smoothed(np.pad(counts, [(0, 1), (0, 0)]), prior))

    def probabilities(self, cells: Cells) -> np.ndarray:
        """Return each level's probability for each pair: its item's shares of the levels."""
        return self.shares[cells.columns]

    def levels(self, cells: Cells) -> np.ndarray:
        """Return the code of the median level for each pair."""
        return quantile(self.shares[cells.columns], 0.5)


@dataclass(frozen=True)
class Biases:
    """The baseline rating = mean + user's bias + item's bias + logistic noise, rounded."""

    mean: float
    users: np.ndarray  # each user's bias, then 0 for a new user; `items` likewise
    items: np.ndarray
    noise: float  # the logistic's scale
    midpoints: np.ndarray  # between neighbouring levels

    @classmethod
    def fit(cls, train: Ratings) -> Self:
        """Fit the biases by ridge regression, alternating between the items and the users."""
        rows, columns, values = train.rows.astype(int), train.columns.astype(int), train.values
        weights = np.ones(len(train)) if train.weights is None else train.weights
        mean = np.average(values, weights=weights)
        per_user = np.bincount(rows, weights, len(train.users) + 1) + USER_SHRINKAGE
        per_item = np.bincount(columns, weights, len(train.items) + 1) + ITEM_SHRINKAGE
        centred, users = values - mean, np.zeros(len(per_user))
        for _ in range(SWEEPS):
            items = (
                np.bincount(columns, weights * (centred - users[rows]), len(per_item)) / per_item
            )
            users = (
                np.bincount(rows, weights * (centred - items[columns]), len(per_user)) / per_user
            )
        # Leave-one-out residuals: undo each rating's own effect on the two biases.
        kept = (1 - weights / per_user[rows]) * (1 - weights / per_item[columns])
        residuals = (centred - users[rows] - items[columns]) / kept
        deviation = max(math.sqrt(np.average(residuals**2, weights=weights)), 1e-6)
        levels = train.scale.values
        return cls(mean, users, items, deviation * 3**0.5 / math.pi, (levels[1:] + levels[:-1]) / 2)

    @classmethod
    def fit_recent(cls, train: Ratings) -> Self:
        """Fit the biases with older ratings counting less.

        The half-life is the one of `HALF_LIVES` that best predicts the last tenth of the ratings.
        """
        age = ages(train)
        past, latest = train.take(age > 0.1), train.take(age <= 0.1)

        def faded(ratings: Ratings, age: np.ndarray, half_life: float) -> Any:
            weights = np.exp2(-age / half_life) * (
                1 if ratings.weights is None else ratings.weights
            )
            return cls.fit(replace(ratings, weights=weights))

        def error(half_life: float) -> float:
            biases = faded(past, age[age > 0.1] - 0.1, half_life)
            return np.square(biases.scores(latest.rows, latest.columns) - latest.values).sum()

        return faded(train, age, min(HALF_LIVES, key=error) if past and latest else math.inf)

    def scores(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return mean + user's bias + item's bias for each pair, in the ratings' units."""
        return self.mean + self.users[rows] + self.items[columns]

    def probabilities(self, cells: Cells) -> np.ndarray:
        """Return each level's probability for each pair, pairs × K."""
        distances = (self.midpoints - self.scores(cells.rows, cells.columns)[:, None]) / self.noise
        return np.diff((1 + np.tanh(distances / 2)) / 2, prepend=0, append=1)

    def levels(self, cells: Cells) -> np.ndarray:
        """Return the code of the level nearest to each pair's score."""
        return np.searchsorted(self.midpoints, self.scores(cells.rows, cells.columns))


def ages(ratings: Ratings) -> np.ndarray:
    """Return each rating's age, as the share of all the ratings that came after it.

    Ratings with no time count as the oldest.
    """
    assert ratings.times is not None
    times = np.nan_to_num(ratings.times, nan=-np.inf)
    _, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    return 1 - np.cumsum(counts)[moments] / len(times)
