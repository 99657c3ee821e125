"""Thresholds for each item on its own scale, whose gaps each user stretches in their own way.

Given the latents, a threshold could move only as far as the nearest of them. So the latents move
with the thresholds instead, each keeping its position within its level. A latent is then linear in
the item's gaps, which are drawn much as its factors are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, full, load, maximum, minimum, store, total
from mmmf.data import Ratings
from mmmf.data.csr import CSR
from mmmf.data.shares import histograms, smoothed
from mmmf.model.posterior_thresholds import ItemThresholds, centres_of, edges_of
from mmmf.solvers.gibbs.conditionals import FRESH_SHARE, RowBlock, RowBuffers
from mmmf.solvers.gibbs.gather import gather
from mmmf.solvers.gibbs.log_gaps import LogGaps
from mmmf.solvers.gibbs.priors import Priors
from mmmf.solvers.gibbs.user_thresholds import BORROWED, gaps_for_shares

# A *style* is one of a user's stretch factors. A scale has separate styles if at least this many
# items are on it, and all the other scales share one style.
_FEWEST_ITEMS = 4
# On a longer scale, neighbouring gaps share a style.
_MOST_STYLES = 9


class ItemGapBlock(NamedTuple):
    """A block of consecutive items: their threshold gaps, the gaps' prior, and random numbers."""

    gaps: np.ndarray
    centres: np.ndarray
    styles: np.ndarray
    shapes: np.ndarray  # the prior's, plus the number of ratings in the gap
    rates: np.ndarray  # the prior's
    gammas: np.ndarray  # 0 where the gap is to be reflected
    # The log Metropolis ratio above which a proposed gap is accepted.
    bars: np.ndarray
    normals: np.ndarray  # for the pivots
    pivot_precision: float

    @classmethod
    def of(
        cls,
        state: tuple[np.ndarray, np.ndarray, np.ndarray],
        counts: np.ndarray,
        rates: np.ndarray,
        priors: Priors,
        random: np.random.Generator,
    ) -> "ItemGapBlock":
        """Draw a block's random numbers. `state` is its gaps, centres and styles."""
        shapes = priors.item_gap_shape + counts
        gammas = random.standard_gamma(shapes) * (random.random(shapes.shape) < FRESH_SHARE)
        bars, normals = -random.exponential(size=shapes.shape), random.standard_normal(len(shapes))
        return cls(*state, shapes, rates, gammas, bars, normals, priors.pivot_deviation**-2)


@formula
def set_item_bounds(
    edges: np.ndarray, stretches: np.ndarray, length: int, scratch: RowBuffers
) -> None:
    """Write each rating's bounds into `scratch.bounds`, for the current and proposed stretches."""
    _, n_edges, n_styles = edges.shape
    rows = scratch.residuals.view(np.uint32)  # free until the latents are drawn
    for end in range(2):
        for i in range(length):
            rows[i] = scratch.others[i] * n_edges + scratch.codes[i] + end
        gather(edges.reshape(-1, n_styles), rows, length, scratch.gap_columns)
        for i in range(0, length, LANES):
            current = proposed = full(load(scratch.weights, 0, LANES), 0)
            for style in range(n_styles):
                column = load(scratch.gap_columns, style * length + i, LANES)
                current += stretches[0, style] * column
                proposed += stretches[1, style] * column
            store(scratch.bounds, (0, end, i), current)
            store(scratch.bounds, (1, end, i), proposed)


@formula
def _propose_gap(
    old: float, power: float, pull: float, curvature: float, gamma: float
) -> tuple[float, float]:
    """Propose a gap under the density g^power e^(pull g − curvature g² / 2).

    Return the gap and its log Metropolis ratio.

    The power is the Jacobian of the latents that stretch with the gap. The gap is over-relaxed by a
    reflection about the mode, or else drawn from the gamma that touches the density there. That
    has the heavier tails, so a gap that starts far off does not stick.
    """
    mode = 2 * power / (np.sqrt(pull * pull + 4 * power * curvature) - pull)
    if gamma > 0:
        new = gamma * mode / power
        return new, curvature * ((old - mode) ** 2 - (new - mode) ** 2) / 2
    new = 2 * mode - old
    if new <= 0:
        return old, 0.0
    return new, power * (np.log(new / old) - (new - old) / mode)


@formula
def draw_gaps(
    block: ItemGapBlock, row: int, precision: float, length: int, scratch: RowBuffers
) -> None:
    """Draw an item's threshold gaps into `block.gaps`, and update `scratch.residuals`.

    `fractions` holds each latent's position: m + f for one that is a share f of the way up gap m.
    """
    residuals, column = scratch.residuals, scratch.scores
    for gap in range(block.gaps.shape[1]):
        style, old, shape = block.styles[row, gap], block.gaps[row, gap], block.shapes[row, gap]
        if style < 0:
            break
        squares = slope = full(load(residuals, 0, LANES), 0)
        for i in range(0, length, LANES):
            passed = minimum(maximum(load(scratch.fractions, i, LANES) - gap, 0), 1)
            stretch = load(scratch.gap_columns, style * length + i, LANES)
            part = stretch * (passed - block.centres[row, gap])
            store(column, i, part)
            weighted = load(scratch.weights, i, LANES) * part
            squares += weighted * part
            slope += weighted * load(residuals, i, LANES)
        curvature = np.float64(precision * total(squares))
        pull = curvature * old - precision * total(slope) - block.rates[row]
        new, gain = _propose_gap(old, shape - 1, pull, curvature, block.gammas[row, gap])
        if gain > block.bars[row, gap]:
            block.gaps[row, gap] = new
            for i in range(0, length, LANES):
                moved = load(residuals, i, LANES) + np.float32(new - old) * load(column, i, LANES)
                store(residuals, i, moved)


@formula
def draw_pivot(
    block: ItemGapBlock, vectors: RowBlock, row: int, length: int, scratch: RowBuffers
) -> None:
    """Draw the point about which users stretch an item's thresholds, by shifting `block.centres`.

    That lowers each latent by a share of its user's span of the thresholds. The item's offset in
    `vectors` moves with it by the average span, or else the point could move only a little.
    """
    spans, zero = scratch.scores, full(load(scratch.weights, 0, LANES), 0)
    n_gaps, slid, weights, sums = 0, 0.0, zero, zero
    for gap, style in enumerate(block.styles[row]):
        if style >= 0:
            n_gaps, slid = gap + 1, slid + block.centres[row, gap] - 0.5
    if not n_gaps:
        return
    for i in range(0, length, LANES):
        span = zero
        for gap in range(n_gaps):
            at = block.styles[row, gap] * length + i
            span += block.gaps[row, gap] * load(scratch.gap_columns, at, LANES)
        store(spans, i, span)
        weights += load(scratch.weights, i, LANES)
        sums += load(scratch.weights, i, LANES) * span
    average, squares, slope = total(sums) / max(total(weights), np.float32(1e-9)), zero, zero
    for i in range(0, length, LANES):
        weighted = load(scratch.weights, i, LANES) * (load(spans, i, LANES) - average)
        squares += weighted * (load(spans, i, LANES) - average)
        slope += weighted * load(scratch.residuals, i, LANES)
    offset, prior = vectors.vectors[row, -1], vectors.prior_precisions[-1]
    curvature = total(squares) / vectors.noise[row] + prior * average**2 + block.pivot_precision
    pull = total(slope) / vectors.noise[row] - block.pivot_precision * slid / n_gaps
    pull += prior * average * (offset - vectors.prior_means[row, -1])
    change = pull / curvature + block.normals[row] / np.sqrt(curvature)
    vectors.vectors[row, -1] -= change * average
    vectors.sums[row, -1] -= change * average
    for gap in range(n_gaps):
        block.centres[row, gap] += change


class ItemThresholdState:
    """The sampler's state for item thresholds: items' gaps and users' log stretches.

    The codes in `by_user` must be positions on each item's own scale.
    """

    CHANGING = "log_gaps", "items.gaps", "items.centres"
    set_bounds = staticmethod(set_item_bounds)

    def __init__(self, start: ItemThresholds, log_gaps: np.ndarray, by_user: CSR) -> None:
        self.items = replace(start, gaps=start.gaps.copy(), centres=start.centres.copy())
        self.log_gaps = LogGaps(log_gaps, start.usage, *start.prior)
        self.level_counts = _level_counts(by_user, len(start.gaps), start.gaps.shape[1] + 2)

    def levels(self) -> np.ndarray:
        """Return the items' edges, which `set_bounds` combines with a user's stretches."""
        return edges_of(self.items)

    def stretches(self) -> np.ndarray:
        """Return the users' stretches, followed by spare rows that `gather` may read into."""
        n_users, n_styles = self.log_gaps.values.shape
        stretches = np.zeros((n_users + 3, n_styles), np.float32)
        np.exp(self.log_gaps.values, out=stretches[:n_users], dtype=np.float32, casting="same_kind")
        return stretches

    def draw_rates(self, priors: Priors, random: np.random.Generator) -> np.ndarray:
        """Draw each item's rate for the gamma prior of its gaps, through one shared factor."""
        rated, shape = self.level_counts.any(axis=1), priors.item_gap_shape
        counts = (self.items.styles >= 0).sum(axis=1)
        prior, exposures = priors.item_gap_rate, shape * (counts + 1)
        spans = self.items.gaps.sum(axis=1) * rated
        gamma = random.standard_gamma(prior.shape + shape * (counts @ rated))
        return exposures * gamma / (prior.rate + exposures @ spans)

    def block(
        self, rows: slice, rates: np.ndarray, priors: Priors, random: np.random.Generator
    ) -> ItemGapBlock:
        state = self.items.gaps[rows], self.items.centres[rows], self.items.styles[rows]
        return ItemGapBlock.of(state, self.level_counts[rows, 1:-1], rates[rows], priors, random)

    def state(self) -> tuple[np.ndarray, ...]:
        """Return the arrays that change from sweep to sweep, in the order `fitted` takes."""
        return (
            self.log_gaps.values,
            self.log_gaps.mean,
            self.log_gaps.covariance,
            self.items.gaps,
            self.items.centres,
        )

    def fitted(
        self,
        log_gaps: np.ndarray,
        mean: np.ndarray,
        covariance: np.ndarray,
        gaps: np.ndarray,
        centres: np.ndarray,
    ) -> ItemThresholds:
        """Return the thresholds for one `state`, or for an average of several."""
        gaps, centres = gaps.astype(np.float32), centres.astype(np.float32)
        items = replace(
            self.items, gaps=gaps, centres=centres, gap_mean=mean, gap_covariance=covariance
        )
        return items.with_log_gaps(log_gaps)


def from_item_histograms(ratings: Ratings, by_user: CSR) -> tuple[ItemThresholds, np.ndarray]:
    """Return the thresholds and offsets that reproduce each item's histogram of levels.

    A scale of one level is taken for the lower of two.
    """
    scales, kinds = ratings.scale.scales, ratings.scale.kinds_of(ratings.items)
    counts = _level_counts(by_user, len(kinds), len(ratings.scale))
    gaps, centres = np.zeros((2, len(kinds), len(ratings.scale) - 2), np.float32)
    offsets, n_gaps = np.zeros(len(kinds)), np.array([len(scale) for scale in scales]).clip(2) - 2
    for kind in np.unique(kinds):
        items, its_gaps = kinds == kind, slice(n_gaps[kind])
        seen = counts[items, : n_gaps[kind] + 2]
        shares = smoothed(seen, BORROWED * smoothed(seen.sum(axis=0), 1))
        centres[items, its_gaps] = centres_of(np.ones(n_gaps[kind] + 2))  # the middle of the scale
        gaps[items, its_gaps], offsets[items] = gaps_for_shares(shares, centres[items, its_gaps])
    styles = _styles(n_gaps, np.bincount(kinds[:-1], minlength=len(scales)))[kinds]
    used = np.bincount(styles.ravel() + 1, counts[:, 1:-1].ravel(), minlength=2)[1:]
    usage, prior = (used + 1) / (len(ratings) + 1), (np.zeros(len(used)), np.eye(len(used)))
    return ItemThresholds(np.empty(0), *prior, gaps, centres, styles, usage), offsets


def _styles(n_gaps: np.ndarray, n_items: np.ndarray) -> np.ndarray:
    """Return which of a user's stretches applies to each gap of each scale, or -1 for none."""
    n_styles = np.where(n_items >= _FEWEST_ITEMS, np.minimum(n_gaps, _MOST_STYLES), 0)
    is_shared = (n_styles == 0) & (n_gaps > 0) & (n_items > 0)
    first = np.where(n_styles > 0, is_shared.any() + n_styles.cumsum() - n_styles, 0)
    gap, n_gaps = np.arange(n_gaps.max()), n_gaps[:, None]
    styles = first[:, None] + gap * n_styles[:, None] // np.maximum(n_gaps, 1)
    return np.where(gap < n_gaps, styles, -1).astype(np.int32)


def _level_counts(by_user: CSR, n_items: int, n_levels: int) -> np.ndarray:
    return histograms(by_user.others, by_user.codes, (n_items, n_levels))
