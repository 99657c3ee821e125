"""Draw the temporal bias: forward filtering and backward sampling along each user's ratings.

The processes have variance 1 and are multiplied by amplitudes. An amplitude is then a regression
weight, which mixes far faster than a variance would.
"""

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.threads import Pool
from mmmf.data.csr import CSR
from mmmf.model.normal import standard_normals
from mmmf.model.temporal_bias import MEMORIES, TemporalBias
from mmmf.solvers.gibbs.blocks import map_blocks


class TemporalBiasState:
    """The temporal processes' values at each rating. A user's ratings must be in time order."""

    CHANGING = "processes", "amplitudes", "_sums", "_kept"

    def __init__(self, by_user: CSR, times: np.ndarray, amplitudes: np.ndarray) -> None:
        self._by_user, self._times = by_user, times
        waits = np.diff(times, prepend=np.nan)
        waits[by_user.starts[:-1][by_user.counts > 0]] = np.inf
        waits[np.isnan(waits)] = np.inf
        self._is_distinct = np.isfinite(times) & (waits > 0)
        self.correlations = np.array([np.exp(waits / -each, dtype=np.float32) for each in MEMORIES])
        self.processes = np.zeros_like(self.correlations)
        self.amplitudes = amplitudes.astype(np.float32)
        self._sums, self._kept = np.zeros_like(self.processes), np.zeros_like(self.amplitudes)

    def draw(
        self,
        sweep: int,
        residuals: np.ndarray,
        noise: tuple[np.ndarray, np.ndarray],
        deviation: float,
        random: np.random.Generator,
        pool: Pool,
    ) -> None:
        """Draw one process and then its amplitude, and bring the residuals up to date.

        The processes take turns: drawing all in every sweep costs more than it adds.
        """
        rated, which = self._by_user, sweep % len(MEMORIES)
        process, amplitude = self.processes[which], self.amplitudes[which]

        def draw_block(start: int, stop: int, stream: np.random.Generator) -> tuple[float, float]:
            part = slice(rated.starts[start], rated.starts[stop])
            weights = noise[0][start:stop].repeat(rated.counts[start:stop])
            weights *= noise[1].take(rated.others[part])
            np.reciprocal(weights, out=weights)
            normals = standard_normals(stream, weights.shape)
            filtered = np.empty((len(weights), 2), np.float32)
            arrays = process[part], self.correlations[which, part], amplitude, residuals[part]
            return _draw_process(*arrays, weights, normals, filtered)

        squares, products = np.sum(map_blocks(draw_block, rated, random, pool), axis=0)
        precision = squares + deviation**-2
        self.amplitudes[which] = random.normal(products / precision, precision**-0.5)
        residuals -= self.amplitudes[which] * process

    def keep(self, sweep: int) -> None:
        """Add the process that this sweep drew to the sums. The first call adds all of them."""
        which = sweep % len(MEMORIES) if self._kept.all() else slice(None)
        self._sums[which] += self.amplitudes[which, None] * self.processes[which]
        self._kept[which] += 1

    def unusual(self) -> np.ndarray:
        """Return how far each user's average bias now lies from its mean over the kept draws."""
        return self._usual(self.amplitudes @ self.processes - (1 / self._kept) @ self._sums)

    def _usual(self, temporal_bias: np.ndarray) -> np.ndarray:
        """Return each user's average of an array that has a value for each rating."""
        counts, usual = self._by_user.counts, np.zeros(len(self._by_user), np.float32)
        totals = np.add.reduceat(temporal_bias, self._by_user.starts[:-1][counts > 0])
        usual[counts > 0] = totals / counts[counts > 0]
        return usual

    def summary(self, averaged: bool) -> TemporalBias:
        """Return the mean of the kept draws if `averaged`, or else the current draw."""
        means = self.amplitudes[:, None] * self.processes
        present = means.sum(axis=0)
        if averaged:
            np.divide(self._sums, self._kept[:, None], out=means)
        mean = means.sum(axis=0)
        variance, variance_left = (
            float(np.var(x - self._usual(x).repeat(self._by_user.counts)))
            for x in (present, present - mean)
        )
        distinct = np.flatnonzero(self._is_distinct)
        starts = np.searchsorted(distinct, self._by_user.starts).astype(np.int64)
        return TemporalBias(
            spans=np.column_stack([starts[:-1], starts[1:]]),
            times=self._times[distinct],
            means=np.ascontiguousarray(means.T[distinct]),
            usual=self._usual(mean),
            amplitudes=np.abs(self.amplitudes),
            variance=variance,
            variance_left=variance_left,
            forgets=True,
        )


@kernel(compact=True)
def _draw_process(
    values: np.ndarray,
    correlations: np.ndarray,
    amplitude: float,
    residuals: np.ndarray,
    weights: np.ndarray,
    normals: np.ndarray,
    filtered: np.ndarray,
) -> tuple[float, float]:
    """Draw `values` in place, given targets = amplitude × value + noise of precision `weights`.

    The `residuals` become those targets. `correlations[i]` ties value i to the one before it, and
    is 0 at a user's first rating. Returns the weighted sums of value² and of value × target.
    """
    one, tie = np.float32(1), np.float32(0)
    mean = variance = value = tie
    for i in range(len(values)):
        residuals[i] += amplitude * values[i]
        kept, gain = correlations[i] * correlations[i], weights[i] * amplitude
        mean, variance = correlations[i] * mean, kept * variance + (one - kept)
        variance /= one + variance * (gain * amplitude)
        mean += variance * gain * (residuals[i] - amplitude * mean)
        filtered[i, 0], filtered[i, 1] = mean, variance
    squares = products = 0.0
    for i in range(len(values) - 1, -1, -1):
        mean, variance, lost = filtered[i, 0], filtered[i, 1], one - tie * tie
        share = variance / (tie * tie * variance + lost)
        value = mean + share * tie * (value - tie * mean) + np.sqrt(share * lost) * normals[i]
        values[i], tie = value, correlations[i]
        squares += weights[i] * value * value
        products += weights[i] * value * residuals[i]
    return squares, products
