"""The sampler's kernels: one over users, and one over items."""

from collections.abc import Callable
from functools import cache

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.solvers.gibbs.conditionals import (
    RowBlock,
    RowBuffers,
    add_scores,
    draw_latents,
    draw_row,
    likelihood,
    padded,
    relax_latents,
)
from mmmf.solvers.gibbs.gather import gather
from mmmf.solvers.gibbs.item_thresholds import ItemGapBlock, draw_gaps, draw_pivot
from mmmf.solvers.gibbs.log_gaps import GapBlock, move, propose


@formula
def load_user(
    others: np.ndarray,
    codes: np.ndarray,
    items: np.ndarray,
    item_noise: np.ndarray,
    scratch: RowBuffers,
) -> int:
    """Put one user's ratings and their items in `scratch`, and return their padded number."""
    length = padded(len(others))
    for i in range(len(others)):
        item = np.uint32(others[i])
        scratch.others[i], scratch.codes[i] = item, codes[i]
        scratch.weights[i] = np.float32(1) / item_noise[item]
    for i in range(len(others), length):
        scratch.others[i] = scratch.codes[i] = scratch.weights[i] = 0
    gather(items, scratch.others, length, scratch.columns)
    return length


@cache
def make_draw_users(set_bounds: Callable[..., None]) -> Callable[..., None]:
    @kernel
    def draw_users(
        block: RowBlock,
        gaps: GapBlock,
        levels: np.ndarray,
        others: np.ndarray,
        codes: np.ndarray,
        temporal_bias: np.ndarray,
        items: np.ndarray,
        item_noise: np.ndarray,
        uniforms: np.ndarray,
        latents: np.ndarray,
        positions: np.ndarray,
        likelihoods: np.ndarray,
        scratch: RowBuffers,
    ) -> None:
        """Judge each user's proposed gaps, then draw their latents, vector and noise."""
        for row in range(len(block.vectors)):
            first, stop = block.starts[row], block.starts[row + 1]
            count = stop - first
            length = load_user(others[first:stop], codes[first:stop], items, item_noise, scratch)
            for i in range(length):
                scratch.scores[i] = 0
            for i, shift in enumerate(temporal_bias[first:stop]):
                scratch.scores[i] = shift
            add_scores(block.vectors[row], length, scratch)

            propose(gaps, row, count)
            set_bounds(levels, gaps.gaps, length, scratch)
            precision = np.float32(1) / block.noise[row]
            likelihoods[row] = likelihood(0, precision, length, scratch)
            accepted = 0
            if len(gaps.bars):
                gain = likelihood(1, precision, length, scratch) - likelihoods[row]
                accepted = int(gain > gaps.bars[row])
                move(gaps, row, accepted)
            for i, position in enumerate(positions[first:stop]):
                scratch.fractions[i] = position - np.float32(scratch.codes[i]) + np.float32(1)
            relax_latents(precision, uniforms[first - block.starts[0] :], length, scratch)
            draw_latents(accepted, precision, scratch.uniforms, length, scratch)

            draw_row(block, row, length, scratch)
            own, precision = latents[first:stop], np.float32(1) / block.noise[row]
            for i in range(count):
                own[i, 0], own[i, 1] = scratch.residuals[i], precision
                positions[np.uint64(first + i)] = (
                    np.float32(scratch.codes[i]) - np.float32(1) + scratch.fractions[i]
                )

    return draw_users


@formula
def _draw_item(
    block: RowBlock,
    row: int,
    others: np.ndarray,
    entries: np.ndarray,
    latents: np.ndarray,
    users: np.ndarray,
    scratch: RowBuffers,
) -> int:
    first = block.starts[row]
    count = block.starts[row + 1] - first
    length = padded(count)
    for i in range(count):
        entry = entries[np.uint64(first + i)]
        scratch.others[i] = others[np.uint64(first + i)]
        scratch.residuals[i], scratch.weights[i] = latents[entry, 0], latents[entry, 1]
    for i in range(count, length):
        scratch.others[i] = scratch.weights[i] = scratch.residuals[i] = 0
    gather(users, scratch.others, length, scratch.columns)
    draw_row(block, row, length, scratch)
    return length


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
        _draw_item(block, row, others, entries, latents, users, scratch)


@kernel
def draw_items_and_gaps(
    block: RowBlock,
    gaps: ItemGapBlock,
    stretches: np.ndarray,
    positions: np.ndarray,
    others: np.ndarray,
    entries: np.ndarray,
    latents: np.ndarray,
    users: np.ndarray,
    scratch: RowBuffers,
) -> None:
    for row in range(len(block.vectors)):
        length = _draw_item(block, row, others, entries, latents, users, scratch)
        for i, entry in enumerate(entries[block.starts[row] : block.starts[row + 1]]):
            scratch.fractions[i] = positions[entry]
        gather(stretches, scratch.others, length, scratch.gap_columns)
        draw_gaps(gaps, row, np.float32(1) / block.noise[row], length, scratch)
        draw_pivot(gaps, block, row, length, scratch)
