"""The sampler's kernels: one over users, and one over items."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.solvers.gibbs.conditionals import (
    RowBlock,
    RowBuffers,
    add_scores,
    draw_latents,
    draw_row,
    likelihood,
    padded_length,
    relax_latents,
)
from mmmf.solvers.gibbs.gather import gather
from mmmf.solvers.gibbs.item_thresholds import ItemGapBlock, draw_gaps, draw_pivot
from mmmf.solvers.gibbs.log_gaps import GapBlock, move, propose


@formula
def load_others(
    others: np.ndarray, vectors: np.ndarray, noise: np.ndarray, scratch: RowBuffers
) -> int:
    """Copy the other side's vectors and noise for a row into `scratch`. Return the padded count."""
    length = padded_length(len(others))
    for i in range(len(others)):
        other = np.uint32(others[i])
        scratch.others[i], scratch.weights[i] = other, np.float32(1) / noise[other]
    for i in range(len(others), length):
        scratch.others[i] = scratch.codes[i] = scratch.weights[i] = scratch.residuals[i] = 0
    gather(vectors, scratch.others, length, scratch.columns)
    return length


@formula
def load_user(
    others: np.ndarray,
    codes: np.ndarray,
    items: np.ndarray,
    item_noise: np.ndarray,
    scratch: RowBuffers,
) -> int:
    """Copy one user's levels and items into `scratch`, and return the padded number of ratings."""
    for i in range(len(codes)):
        scratch.codes[i] = codes[i]
    return load_others(others, items, item_noise, scratch)


@cache
def make_draw_users(set_bounds: Callable[..., None]) -> Callable[..., None]:
    """Return the kernel that draws a block of users, for one kind of thresholds."""

    @kernel(compact=True)
    def draw_users(
        block: RowBlock,
        gaps: GapBlock,
        levels: np.ndarray,
        others: np.ndarray,
        codes: np.ndarray,
        amplitudes: np.ndarray,
        processes: np.ndarray,
        items: np.ndarray,
        item_noise: np.ndarray,
        uniforms: np.ndarray,
        residuals: np.ndarray,
        positions: np.ndarray,
        likelihoods: np.ndarray,
        scratch: RowBuffers,
    ) -> None:
        """Accept or reject each user's proposed gaps, then draw their latents, vector and noise.

        The draws are written into `gaps` and `block`, each latent into `residuals` and `positions`,
        and each user's log-likelihood before the draw into `likelihoods`.
        """
        for row in range(len(block.vectors)):
            first, stop = block.starts[row], block.starts[row + 1]
            count = stop - first
            length = load_user(others[first:stop], codes[first:stop], items, item_noise, scratch)
            for i in range(length):
                scratch.scores[i] = 0
            for which, amplitude in enumerate(amplitudes):
                process = processes[which, first:stop]
                for i in range(count):
                    scratch.scores[i] += amplitude * process[i]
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
            for i in range(count):
                residuals[np.uint64(first + i)] = scratch.residuals[i]
                positions[np.uint64(first + i)] = (
                    np.float32(scratch.codes[i]) - np.float32(1) + scratch.fractions[i]
                )

    return draw_users


class Raters(NamedTuple):
    """What the items' kernels need of the users and their ratings."""

    others: np.ndarray  # by item
    places: np.ndarray  # by item: where each rating is in `residuals`
    residuals: np.ndarray
    vectors: np.ndarray
    noise: np.ndarray


@formula
def _draw_item(block: RowBlock, row: int, raters: Raters, scratch: RowBuffers) -> int:
    """Draw one item's vector and noise, and return its padded number of ratings."""
    first, stop = block.starts[row], block.starts[row + 1]
    places = raters.places[first:stop]
    for i in range(len(places)):
        scratch.residuals[i] = raters.residuals[places[i]]
    length = load_others(raters.others[first:stop], raters.vectors, raters.noise, scratch)
    draw_row(block, row, length, scratch)
    return length


@kernel(compact=True)
def draw_items(block: RowBlock, raters: Raters, scratch: RowBuffers) -> None:
    """Draw each item's vector and noise, and write them into `block`."""
    for row in range(len(block.vectors)):
        _draw_item(block, row, raters, scratch)


@kernel(compact=True)
def draw_items_and_gaps(
    block: RowBlock,
    gaps: ItemGapBlock,
    stretches: np.ndarray,
    positions: np.ndarray,
    raters: Raters,
    scratch: RowBuffers,
) -> None:
    """Draw each item's vector and noise into `block`, then its gaps and centres into `gaps`."""
    for row in range(len(block.vectors)):
        length = _draw_item(block, row, raters, scratch)
        for i, place in enumerate(raters.places[block.starts[row] : block.starts[row + 1]]):
            scratch.fractions[i] = positions[place]
        gather(stretches, scratch.others, length, scratch.gap_columns)
        draw_gaps(gaps, row, np.float32(1) / block.noise[row], length, scratch)
        draw_pivot(gaps, block, row, length, scratch)
