"""How a user's scores rise and fall with time.

The mood is a sum of Ornstein-Uhlenbeck processes, each of which forgets at its own pace. Such a
process is Markov, so its mean at any time follows from the ratings just before and just after.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mmmf.compute.kernels import kernel
from mmmf.data import Ratings
from mmmf.model.arrays import require_array

# In seconds: a screenful of ratings, a sitting, and a drift over the seasons.
MEMORIES = np.array([60.0, 3 * 3600.0, 180 * 86400.0])


@dataclass(frozen=True, eq=False)
class TemporalBias:
    """Each process's posterior mean at the times when users rated."""

    spans: np.ndarray  # users × (start, stop) in `times`
    times: np.ndarray  # rising within each user's span
    means: np.ndarray  # times × processes
    usual: np.ndarray  # each user's average mood, which their offset includes
    amplitudes: np.ndarray  # each process's standard deviation
    variance: float  # of a mood about the user's usual one
    variance_left: float  # the same, given the time

    def at(self, rows: np.ndarray, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """What the mood adds to each score, and to its variance."""
        shifts = np.zeros(len(rows))
        if times is not None:
            spans = self.spans[rows]
            timed = np.isfinite(times) & (spans[:, 0] < spans[:, 1])
            temporal_bias = np.empty(timed.sum())
            _interpolate(
                spans[timed], times[timed], self.times, self.means, MEMORIES, temporal_bias
            )
            shifts[timed] = temporal_bias - self.usual[rows[timed]]
        return shifts, np.where(shifts == 0, self.variance, self.variance_left)

    def take(self, users: np.ndarray, ratings: Ratings | None) -> Self:
        """These users' alone and, if the `ratings` that remain are known, just at their times."""
        starts, stops = self.spans[users].T
        owners = np.repeat(np.arange(len(users)), stops - starts)
        knots = np.arange(len(owners)) + (stops - np.cumsum(stops - starts))[owners]
        if ratings is not None and ratings.times is not None:
            rated = pd.Index(ratings.rows + 1j * ratings.times)
            remains = pd.Index(users[owners] + 1j * self.times[knots]).isin(rated)
            owners, knots = owners[remains], knots[remains]
        bounds = np.searchsorted(owners, np.arange(len(users) + 1))
        return replace(
            self,
            spans=np.column_stack([bounds[:-1], bounds[1:]]),
            times=self.times[knots],
            means=self.means[knots],
            usual=self.usual[users],
        )

    def check(self, n_rows: int) -> None:
        require_array(self.times, (len(self.times),), np.float64)
        require_array(self.spans, (n_rows, 2), np.int64, below=len(self.times) + 1)
        require_array(self.means, (len(self.times), len(MEMORIES)))
        require_array(self.usual, (n_rows,))
        require_array(self.amplitudes, (len(MEMORIES),))


@kernel
def _interpolate(
    spans: np.ndarray,
    asked: np.ndarray,
    times: np.ndarray,
    means: np.ndarray,
    memories: np.ndarray,
    temporal_bias: np.ndarray,
) -> None:
    for pair, time in enumerate(asked):
        start, stop = spans[pair, 0], spans[pair, 1]
        following = start + np.searchsorted(times[start:stop], time)
        before, after = max(following - 1, start), min(following, stop - 1)
        temporal_bias[pair] = 0
        for process, memory in enumerate(memories):
            # The correlations with the two neighbours; 0 for one that does not exist.
            a = np.exp((times[before] - time) / memory) if following > start else 0.0
            b = np.exp((time - times[after]) / memory) if following < stop else 0.0
            from_before = a * (1 - b * b) * means[before, process]
            from_after = b * (1 - a * a) * means[after, process]
            temporal_bias[pair] += (from_before + from_after) / max(1 - (a * b) ** 2, 1e-300)
