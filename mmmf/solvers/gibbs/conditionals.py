"""The steps that draw one row's part of the state, which the sampler's kernels put together.

The other side's vectors for the row are gathered into `columns`, one coordinate after another,
and the row's coordinates are drawn in turn. That costs ratings × rank, where a joint draw would
cost ratings × rank². A row's ratings are padded to whole SIMD vectors with ratings of weight 0.
"""

from typing import NamedTuple

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, Vector, full, load, maximum, minimum, sqrt, store, total, where
from mmmf.model.normal import cdf, interval, log_mass, truncated

# Adler's over-relaxation: a coordinate lands on the far side of its conditional mean. That leaves
# the same distribution, and successive draws cancel in an average rather than wander.
_RELAXATION = 0.85
_OVERSHOOT, _FRESH = np.float32(1 + _RELAXATION), np.float32((1 - _RELAXATION**2) ** 0.5)
# Latents and items' gaps are over-relaxed by reflection, and drawn afresh this often.
FRESH_SHARE = 0.15
# An interval wider than this is taken to be an end level, open on one side.
_WIDEST = 100.0


class RowBuffers(NamedTuple):
    """Scratch arrays for one row's ratings."""

    others: np.ndarray
    codes: np.ndarray
    columns: np.ndarray
    gap_columns: np.ndarray
    weights: np.ndarray  # the other side's factor in each rating's precision
    residuals: np.ndarray
    scores: np.ndarray
    fractions: np.ndarray  # how far up its level's interval each latent is
    uniforms: np.ndarray
    bounds: np.ndarray  # current | proposed, then low | high
    intervals: np.ndarray  # current | proposed, then below | mass | boost

    @classmethod
    def of(cls, most_ratings: int, width: int, n_gaps: int) -> "RowBuffers":
        """Allocate aligned buffers for any row that has at most `most_ratings` ratings."""
        length, both = padded_length(int(most_ratings) + 1), width + n_gaps + 6
        memory = aligned_zeros((both + 15, length))
        columns = memory[: width + 3].ravel(), memory[width + 3 : both].ravel()
        pairs = memory[-10:-6].reshape(2, 2, -1), memory[-6:].reshape(2, 3, -1)
        return cls._make([*np.empty((2, length), np.uint32), *columns, *memory[both:-10], *pairs])


class RowBlock(NamedTuple):
    """A block of consecutive rows: their state, their prior, and their random numbers."""

    starts: np.ndarray
    vectors: np.ndarray  # the factors, then the offset
    noise: np.ndarray  # the row's factor in the variance of its ratings' noise
    sums: np.ndarray  # gathers the conditional means of `vectors`
    prior_means: np.ndarray
    prior_precisions: np.ndarray
    tightness: np.ndarray  # the row's factor in `prior_precisions`
    normals: np.ndarray
    gammas: np.ndarray
    noise_rate: float


@formula
def padded_length(count: int) -> int:
    """Round a count up to whole SIMD vectors."""
    return (count + LANES - 1) // LANES * LANES


@formula
def relaxed(step: float, variance: float, normal: float) -> np.float32:
    """Return the over-relaxed change in a coordinate whose conditional mean is `step` away."""
    return _OVERSHOOT * step + _FRESH * np.sqrt(variance) * normal


@formula
def draw_row(block: RowBlock, row: int, length: int, scratch: RowBuffers) -> None:
    """Draw each coordinate of a row from its normal conditional, then the row's noise variance.

    The draws are written into `block.vectors` and `block.noise`, the conditional means are added to
    `block.sums`, and `scratch.residuals` is brought up to date.
    """
    columns, weights, residuals = scratch.columns, scratch.weights, scratch.residuals
    width = block.vectors.shape[1]
    zero = full(load(weights, 0, LANES), 0)
    for i in range(0, length, LANES):
        store(columns, (width - 1) * length + i, zero + 1)
    change, changed, precision = np.float32(0), 0, np.float32(1) / block.noise[row]
    for d in range(width):
        curvature = slope = zero
        for i in range(0, length, LANES):
            # Update the residuals for the previous coordinate's change in the same loop.
            residual = load(residuals, i, LANES) - change * load(columns, changed + i, LANES)
            store(residuals, i, residual)
            column = load(columns, d * length + i, LANES)
            weighted = load(weights, i, LANES) * column
            curvature += weighted * column
            slope += weighted * residual
        old, prior = block.vectors[row, d], block.prior_precisions[d] * block.tightness[row]
        variance = np.float32(1) / (prior + precision * total(curvature))
        pull = prior * (block.prior_means[row, d] - old)
        step = variance * (pull + precision * total(slope))
        change = relaxed(step, variance, block.normals[row, d])
        changed = d * length
        block.vectors[row, d] = old + change
        block.sums[row, d] += old + step
    squares = zero
    for i in range(0, length, LANES):
        residual = load(residuals, i, LANES) - change
        store(residuals, i, residual)
        squares += load(weights, i, LANES) * residual * residual
    block.noise[row] = (block.noise_rate + total(squares) / 2) / block.gammas[row]


@formula
def add_scores(vector: np.ndarray, length: int, scratch: RowBuffers) -> None:
    """Add u·v and both offsets to `scratch.scores`, for each rating of the row with `vector`."""
    rank = len(vector) - 1
    for i in range(0, length, LANES):
        score = load(scratch.scores, i, LANES) + vector[rank]
        other = load(scratch.columns, rank * length + i, LANES)
        for d in range(0, rank - 1, 2):
            score += vector[d] * load(scratch.columns, d * length + i, LANES)
            other += vector[d + 1] * load(scratch.columns, (d + 1) * length + i, LANES)
        if rank % 2:
            score += vector[rank - 1] * load(scratch.columns, (rank - 1) * length + i, LANES)
        store(scratch.scores, i, score + other)


@formula
def likelihood(which: int, precision: float, length: int, scratch: RowBuffers) -> float:
    """Return the log-likelihood of a row under its current (0) or proposed (1) bounds.

    It also standardises those bounds in place, and stores their intervals for `draw_latents`.
    """
    bounds, intervals = scratch.bounds, scratch.intervals
    result = full(load(scratch.scores, 0, LANES), 0)
    for i in range(0, length, LANES):
        root = sqrt(precision * load(scratch.weights, i, LANES))
        score = load(scratch.scores, i, LANES)
        low = (load(bounds, (which, 0, i), LANES) - score) * root
        high = (load(bounds, (which, 1, i), LANES) - score) * root
        store(bounds, (which, 0, i), low)
        store(bounds, (which, 1, i), high)
        below, mass, boost = interval(low, high)
        store(intervals, (which, 0, i), below)
        store(intervals, (which, 1, i), mass)
        store(intervals, (which, 2, i), boost)
    for i in range(0, length, LANES):
        mass, boost = load(intervals, (which, 1, i), LANES), load(intervals, (which, 2, i), LANES)
        result += where(load(scratch.weights, i, LANES) > 0, log_mass(mass, boost), 0)
    return total(result)


@formula
def _span(low: Vector, high: Vector, unit: Vector) -> tuple[Vector, Vector]:
    """Return the origin and the width that `fractions` refer to. An end level is one unit wide."""
    is_open = high - low > _WIDEST * unit
    return where(is_open & (low + high < 0), high - unit, low), where(is_open, unit, high - low)


@formula
def opposite(old: Vector, side: Vector, parts: tuple, uniform: Vector) -> Vector:
    """Return the quantile opposite to `old` within its interval or, sometimes, a random quantile.

    `parts` are those that `interval` returns, and `side` is the sum of the interval's bounds.
    """
    below, mass, boost = parts
    share = (cdf(where(side > 0, -old, old), boost) - below) / mass
    return where(uniform < FRESH_SHARE, uniform / FRESH_SHARE, minimum(maximum(1 - share, 0), 1))


@formula
def relax_latents(precision: float, uniforms: np.ndarray, length: int, scratch: RowBuffers) -> None:
    """Write each latent's next quantile, usually the opposite one, into `scratch.uniforms`."""
    bounds, intervals = scratch.bounds, scratch.intervals
    for i in range(0, length, LANES):
        low, high = load(bounds, (0, 0, i), LANES), load(bounds, (0, 1, i), LANES)
        start, width = _span(low, high, sqrt(precision * load(scratch.weights, i, LANES)))
        old = start + width * load(scratch.fractions, i, LANES)
        below, mass = load(intervals, (0, 0, i), LANES), load(intervals, (0, 1, i), LANES)
        parts = below, mass, load(intervals, (0, 2, i), LANES)
        store(scratch.uniforms, i, opposite(old, low + high, parts, load(uniforms, i, LANES)))


@formula
def draw_latents(
    which: int, precision: float, uniforms: np.ndarray, length: int, scratch: RowBuffers
) -> None:
    """Draw each latent from its truncated normal, under the current (0) or proposed (1) bounds.

    The bounds are in standard deviations from the score, and `scratch.intervals` holds what
    `truncated` needs to know of them. Each latent's distance from its score is written into
    `scratch.residuals`, and its position within its level into `scratch.fractions`.
    """
    bounds, intervals = scratch.bounds, scratch.intervals
    for i in range(0, length, LANES):
        low, high = load(bounds, (which, 0, i), LANES), load(bounds, (which, 1, i), LANES)
        draw = truncated(
            low,
            high,
            load(intervals, (which, 0, i), LANES),
            load(intervals, (which, 1, i), LANES),
            load(intervals, (which, 2, i), LANES),
            load(uniforms, i, LANES),
        )
        weight = precision * load(scratch.weights, i, LANES)
        store(scratch.residuals, i, where(weight > 0, draw / sqrt(weight), 0))
        start, width = _span(low, high, sqrt(weight))
        store(scratch.fractions, i, where(width > 0, (draw - start) / width, 0))
