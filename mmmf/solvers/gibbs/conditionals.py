"""The sampler's two kernels, one over users and one over items.

Each gathers the other side's vectors for one row into `columns`, a coordinate after a coordinate,
and then draws the row's coordinates in turn. That costs ratings × rank, where a joint draw would
cost ratings × rank². A row's ratings are padded to whole vectors with ratings of weight 0.
"""

from typing import NamedTuple

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import LANES, full, load, sqrt, store, total, where
from mmmf.model.normal import interval, log_mass, truncated
from mmmf.solvers.gibbs.gather import gather

# Adler's over-relaxation: a coordinate lands on the far side of its conditional mean. That leaves
# the same distribution, and successive draws cancel in an average rather than wander.
_RELAXATION = 0.85
_OVERSHOOT, _FRESH = np.float32(1 + _RELAXATION), np.float32((1 - _RELAXATION**2) ** 0.5)


class RowBuffers(NamedTuple):
    """Room for one row's ratings."""

    others: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    residuals: np.ndarray
    scores: np.ndarray
    bounds: np.ndarray  # current | proposed, then low | high
    intervals: np.ndarray  # current | proposed, then below | mass | boost

    @classmethod
    def of(cls, most_ratings: int, width: int) -> "RowBuffers":
        length = _padded(int(most_ratings) + 1)
        shapes = ((width + 3) * length,), *[(length,)] * 3, (2, 2, length), (2, 3, length)
        return cls(np.empty(length, np.uint32), *(aligned_zeros(shape) for shape in shapes))


class RowBlock(NamedTuple):
    """Some consecutive rows: their state, their prior, and their random numbers."""

    starts: np.ndarray
    vectors: np.ndarray  # the factors, then the offset
    noise: np.ndarray  # the row's factor in the precision of its ratings
    sums: np.ndarray  # gathers the conditional means of `vectors`
    prior_means: np.ndarray
    prior_precisions: np.ndarray
    tightness: np.ndarray  # the row's factor in `prior_precisions`
    normals: np.ndarray
    gammas: np.ndarray
    noise_rate: float


class Proposal(NamedTuple):
    """One Metropolis step for each user's thresholds."""

    edges: np.ndarray  # users × (current | proposed) × (K + 1), from −FAR to FAR
    bars: np.ndarray  # the gain in log-likelihood above which the proposal is accepted
    likelihoods: np.ndarray  # users × (current | proposed), which the kernel fills in


@formula
def _padded(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@formula
def _draw_row(block: RowBlock, row: int, length: int, scratch: RowBuffers) -> None:
    """Draw each coordinate from its normal conditional, then the noise from its gamma."""
    columns, weights, residuals = scratch.columns, scratch.weights, scratch.residuals
    width = block.vectors.shape[1]
    zero = full(load(weights, 0, LANES), 0)
    for i in range(0, length, LANES):
        store(columns, (width - 1) * length + i, zero + 1)
    change, changed = np.float32(0), 0
    for d in range(width):
        curvature = slope = zero
        for i in range(0, length, LANES):
            # The residuals catch up with the last coordinate's change on the way.
            residual = load(residuals, i, LANES) - change * load(columns, changed + i, LANES)
            store(residuals, i, residual)
            column = load(columns, d * length + i, LANES)
            weighted = load(weights, i, LANES) * column
            curvature += weighted * column
            slope += weighted * residual
        old, prior = block.vectors[row, d], block.prior_precisions[d] * block.tightness[row]
        variance = np.float32(1) / (prior + block.noise[row] * total(curvature))
        pull = prior * (block.prior_means[row, d] - old)
        step = variance * (pull + block.noise[row] * total(slope))
        change = _OVERSHOOT * step + _FRESH * np.sqrt(variance) * block.normals[row, d]
        changed = d * length
        block.vectors[row, d] = old + change
        block.sums[row, d] += old + step
    squares = zero
    for i in range(0, length, LANES):
        residual = load(residuals, i, LANES) - change
        store(residuals, i, residual)
        squares += load(weights, i, LANES) * residual * residual
    block.noise[row] = block.gammas[row] / (block.noise_rate + total(squares) / 2)


@formula
def _score(vector: np.ndarray, length: int, scratch: RowBuffers) -> None:
    """Add u·v and both offsets to `scores`."""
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
def _likelihood(which: int, noise: float, length: int, scratch: RowBuffers) -> float:
    """Standardise the current or the proposed bounds, and sum the logs of the mass between."""
    bounds, intervals = scratch.bounds, scratch.intervals
    result = full(load(scratch.scores, 0, LANES), 0)
    for i in range(0, length, LANES):
        root = sqrt(noise * load(scratch.weights, i, LANES))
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
def _draw_latents(
    which: int, noise: float, uniforms: np.ndarray, length: int, scratch: RowBuffers
) -> None:
    """Set `residuals` to each latent's distance from its score."""
    bounds, intervals = scratch.bounds, scratch.intervals
    for i in range(0, length, LANES):
        draw = truncated(
            load(bounds, (which, 0, i), LANES),
            load(bounds, (which, 1, i), LANES),
            load(intervals, (which, 0, i), LANES),
            load(intervals, (which, 1, i), LANES),
            load(intervals, (which, 2, i), LANES),
            load(uniforms, i, LANES),
        )
        precision = noise * load(scratch.weights, i, LANES)
        store(scratch.residuals, i, where(precision > 0, draw / sqrt(precision), 0))


@kernel
def draw_users(
    block: RowBlock,
    others: np.ndarray,
    codes: np.ndarray,
    temporal_bias: np.ndarray,
    items: np.ndarray,
    item_noise: np.ndarray,
    proposal: Proposal,
    uniforms: np.ndarray,
    latents: np.ndarray,
    scratch: RowBuffers,
) -> None:
    """Judge each user's proposed thresholds, then draw their latents, vector and noise.

    `latents` gets each rating's residual and its user's noise, side by side for `draw_items`.
    """
    for row in range(len(block.vectors)):
        first = block.starts[row]
        count = block.starts[row + 1] - first
        length = _padded(count)
        for i in range(count):
            entry = np.uint64(first + i)
            item, code = np.uint32(others[entry]), np.uint64(codes[entry])
            scratch.others[i], scratch.weights[i] = item, item_noise[item]
            scratch.scores[i] = temporal_bias[entry] if len(temporal_bias) else np.float32(0)
            for which in range(2):
                scratch.bounds[which, 0, i] = proposal.edges[row, which, code]
                scratch.bounds[which, 1, i] = proposal.edges[row, which, code + np.uint64(1)]
        for i in range(count, length):
            scratch.others[i] = scratch.weights[i] = scratch.scores[i] = 0
            for which in range(2):
                scratch.bounds[which, 0, i] = scratch.bounds[which, 1, i] = 0
        gather(items, scratch.others, length, scratch.columns)
        _score(block.vectors[row], length, scratch)

        noise, likelihoods = block.noise[row], proposal.likelihoods[row]
        for which in range(2):
            likelihoods[which] = _likelihood(which, noise, length, scratch)
        accepted = int(likelihoods[1] - likelihoods[0] > proposal.bars[row])
        _draw_latents(accepted, noise, uniforms[first - block.starts[0] :], length, scratch)

        _draw_row(block, row, length, scratch)
        for i in range(count):
            latents[np.uint64(first + i), 0] = scratch.residuals[i]
            latents[np.uint64(first + i), 1] = block.noise[row]


@kernel
def draw_items(
    block: RowBlock,
    others: np.ndarray,
    entries: np.ndarray,
    latents: np.ndarray,
    users: np.ndarray,
    scratch: RowBuffers,
) -> None:
    """Draw each item's vector and noise. `entries` says where its ratings are in `latents`."""
    for row in range(len(block.vectors)):
        first = block.starts[row]
        count = block.starts[row + 1] - first
        length = _padded(count)
        for i in range(count):
            entry = entries[np.uint64(first + i)]
            scratch.others[i] = others[np.uint64(first + i)]
            scratch.residuals[i], scratch.weights[i] = latents[entry, 0], latents[entry, 1]
        for i in range(count, length):
            scratch.others[i] = scratch.weights[i] = scratch.residuals[i] = 0
        gather(users, scratch.others, length, scratch.columns)
        _draw_row(block, row, length, scratch)
