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


class TemporalBiasState:
    """A value of each process at each rating. A user's ratings are in order of time, NaN last."""

    def __init__(self, by_user: CSR, times: np.ndarray, amplitudes: np.ndarray) -> None:
        self._by_user, self._times = by_user, times
        self._rows = np.repeat(np.arange(len(by_user), dtype=np.int32), by_user.counts)
        self._waits = np.diff(times, prepend=np.nan)
        self._waits[np.isnan(self._waits) | (np.diff(self._rows, prepend=-1) > 0)] = np.inf
        self.correlations = np.exp(-self._waits / MEMORIES[:, None]).astype(np.float32)
        self.processes = np.zeros_like(self.correlations)
        self.amplitudes = amplitudes.astype(np.float32)
        self.temporal_bias = np.zeros(len(times), np.float32)
        self._sums, self._kept, self._turn = np.zeros_like(self.processes), 0, 0

    def draw(
        self,
        latents: np.ndarray,
        item_precisions: np.ndarray,
        deviation: float,
        random: np.random.Generator,
        pool: Pool,
    ) -> None:
        """Draw one process and then its amplitude, and bring the residuals up to date.

        The processes take turns: drawing all in every sweep costs more than it adds.
        """
        rated, which = self._by_user, self._turn
        self._turn = (which + 1) % len(MEMORIES)
        process, amplitude = self.processes[which], self.amplitudes[which]
        before = amplitude * process

        def draw_block(job: tuple[tuple[int, int], np.random.Generator]) -> tuple[float, float]:
            (start, stop), stream = job
            part = slice(rated.starts[start], rated.starts[stop])
            values, targets = process[part], latents[part, 0] + before[part]
            weights = latents[part, 1] * item_precisions.take(rated.others[part])
            normals = standard_normals(stream, values.shape)
            filtered = np.empty((len(values), 2), np.float32)
            ties = self.correlations[which, part]
            return _draw_process(values, ties, amplitude, targets, weights, normals, filtered)

        jobs = zip(rated.blocks, random.spawn(len(rated.blocks)), strict=True)
        squares, products = np.sum(pool.map(draw_block, jobs), axis=0)
        precision = squares + deviation**-2
        self.amplitudes[which] = random.normal(products / precision, precision**-0.5)
        latents[:, 0] += before - self.amplitudes[which] * process
        self.temporal_bias = self.amplitudes @ self.processes

    def keep(self) -> None:
        self._sums += self.amplitudes[:, None] * self.processes
        self._kept += 1

    def unusual(self) -> np.ndarray:
        """How far each user's average bias now lies from its mean over the kept draws."""
        return self._usual(self.temporal_bias - self._sums.sum(axis=0) / self._kept)

    def _usual(self, temporal_bias: np.ndarray) -> np.ndarray:
        """Each user's average of a value at each rating."""
        totals = np.bincount(self._rows, temporal_bias, len(self._by_user))
        return (totals / np.maximum(self._by_user.counts, 1)).astype(np.float32)

    def summary(self, averaged: bool) -> TemporalBias:
        """The mean of the kept draws, or else the present one."""
        means = self._sums / self._kept if averaged else self.amplitudes[:, None] * self.processes
        mean = means.sum(axis=0)
        variance, variance_left = (
            float(np.var(x - self._usual(x)[self._rows]))
            for x in (self.temporal_bias, self.temporal_bias - mean)
        )
        distinct = np.flatnonzero(np.isfinite(self._times) & (self._waits > 0))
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


@kernel
def _draw_process(
    values: np.ndarray,
    correlations: np.ndarray,
    amplitude: float,
    targets: np.ndarray,
    weights: np.ndarray,
    normals: np.ndarray,
    filtered: np.ndarray,
) -> tuple[float, float]:
    """Draw `values`, given targets that are amplitude × value + noise of precision `weights`.

    `correlations[i]` ties value i to the one before it, and is 0 at a user's first rating.
    Returns the weighted sums of value² and of value × target.
    """
    mean = variance = 0.0
    for i in range(len(values)):
        tie = np.float64(correlations[i])
        mean, variance = tie * mean, tie * tie * variance + (1 - tie * tie)
        variance /= 1 + variance * (weights[i] * amplitude**2)
        mean += variance * weights[i] * amplitude * (targets[i] - amplitude * mean)
        filtered[i, 0], filtered[i, 1] = mean, variance
    tie, value, squares, products = np.float64(0), 0.0, 0.0, 0.0
    for i in range(len(values) - 1, -1, -1):
        mean, variance = filtered[i, 0], filtered[i, 1]
        share = variance / (tie * tie * variance + (1 - tie * tie))
        value = mean + share * tie * (value - tie * mean)
        value += np.sqrt(share * (1 - tie * tie)) * normals[i]
        values[i], tie = value, np.float64(correlations[i])
        squares += weights[i] * value * value
        products += weights[i] * value * targets[i]
    return squares, products
