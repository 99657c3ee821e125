"""How a user's scores rise and fall with time.

The bias is a sum of Ornstein-Uhlenbeck processes, each of which forgets at its own pace. Such a
process is Markov, so its law at any time follows from the ratings just before and just after.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd

from mmmf.data import Ratings
from mmmf.data.csr import expand_ranges
from mmmf.model.arrays import require_array
from mmmf.model.axes import Axes

# The processes' time constants in seconds: a screenful of ratings, a sitting, and two seasons.
MEMORIES = np.array([60.0, 3 * 3600.0, 180 * 86400.0])


@dataclass(frozen=True, eq=False)
class TemporalBias:
    """The posterior mean of each process, at each time when a user rated."""

    spans: Annotated[np.ndarray, Axes("users+1 2", np.int64)]  # start and stop in `times`
    times: Annotated[np.ndarray, Axes("knots", np.float64)]  # rising within each user's span
    means: Annotated[np.ndarray, Axes("knots processes")]
    # Each user's average bias, which their offset includes.
    usual: Annotated[np.ndarray, Axes("users+1")]
    amplitudes: Annotated[np.ndarray, Axes("processes")]  # their standard deviations
    variance: float  # of the bias about the user's usual one
    variance_left: float  # the same, at a time when the user rated
    forgets: bool = False  # whether the variance returns to the prior's; version 1's does not

    def at(self, rows: np.ndarray, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return what the bias adds to each pair's score, and to that score's variance."""
        shifts, variances = np.zeros(len(rows)), np.full(len(rows), self.variance)
        if times is None:
            return shifts, variances
        prior = np.square(self.amplitudes, dtype=float)
        if self.forgets:
            variances[np.isfinite(times)] = prior.sum()
        starts, stops = self.spans[rows].T
        near = np.flatnonzero(np.isfinite(times) & (starts < stops))
        means, explained = self._between(starts[near], stops[near], times[near])
        shifts[near] = means.sum(axis=1) - self.usual[rows[near]]
        known = explained @ prior / max(prior.sum(), 1e-30) if self.forgets else 1
        variances[near] += known * (self.variance_left - variances[near])
        return shifts, variances

    def pruned(self, ratings: Ratings | None) -> Self:
        """Return a copy without the times that have no user, or no rating in `ratings`."""
        rows, kept = expand_ranges(*self.spans.T)
        if ratings is not None and ratings.times is not None:
            knots = pd.MultiIndex.from_arrays([rows, self.times[kept]])
            rated = knots.isin(pd.MultiIndex.from_arrays([ratings.rows, ratings.times]))
            rows, kept = rows[rated], kept[rated]
        bounds = np.searchsorted(rows, np.arange(len(self.spans) + 1)).astype(np.int64)
        spans = np.column_stack([bounds[:-1], bounds[1:]])
        return replace(self, spans=spans, times=self.times[kept], means=self.means[kept])

    def axis_sizes(self) -> dict[str, int]:
        return {"processes": len(MEMORIES)}

    def check_values(self) -> None:
        require_array(self.spans, self.spans.shape, np.int64, below=len(self.times) + 1)

    def _between(
        self, starts: np.ndarray, stops: np.ndarray, asked: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Interpolate each process between the ratings just before and after each asked time.

        Returns the processes' means, and the shares of their variances that those two ratings
        explain.
        """
        following = _bisect(self.times, starts, stops, asked)
        before, after = np.maximum(following - 1, starts), np.minimum(following, stops - 1)
        since = np.where(following > starts, asked - self.times[before], np.inf)
        until = np.where(following < stops, self.times[after] - asked, np.inf)
        # The correlations with the two neighbours; 0 for one that does not exist.
        a, b = np.exp(-since[:, None] / MEMORIES), np.exp(-until[:, None] / MEMORIES)
        apart = np.maximum(1 - (a * b) ** 2, 1e-300)
        from_before, from_after = a * (1 - b * b) / apart, b * (1 - a * a) / apart
        means = from_before * self.means[before] + from_after * self.means[after]
        return means, from_before * a + from_after * b


def _bisect(values: np.ndarray, low: np.ndarray, high: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Return where each asked value would be inserted in its non-empty `values[low:high]`."""
    lengths = high - low
    while (halves := lengths >> 1).any():
        low = low + halves * (values[low + halves] < asked)
        lengths -= halves
    return low + (values[low] < asked)
