"""Fold users in: the users' half of the sampler, with the items and the priors held fixed.

The answer is a smooth function of a user's own ratings, so that two fold-ins can be compared. For
that, all users share their random numbers, a latent's being keyed by its item, and thresholds move
towards a proposal by its chance of acceptance instead of jumping.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.csr import group
from mmmf.model.posterior import Posterior
from mmmf.model.posterior_thresholds import UserThresholds
from mmmf.solvers.gibbs.conditionals import (
    RowBlock,
    RowBuffers,
    add_scores,
    draw_latents,
    draw_row,
    likelihood,
)
from mmmf.solvers.gibbs.item_thresholds import set_item_bounds
from mmmf.solvers.gibbs.log_gaps import GapBlock, gap_step, move, propose
from mmmf.solvers.gibbs.priors import priors_for
from mmmf.solvers.gibbs.sweep_kernels import load_user
from mmmf.solvers.gibbs.user_thresholds import set_user_bounds

_SWEEPS, _SWEEPS_OF_QUESTIONS = 64, 256


class SharedNormals(NamedTuple):
    """The normal draws that all folded-in users share, with a row for each sweep."""

    vector: np.ndarray
    gaps: np.ndarray
    noise: np.ndarray


class UserAverages(NamedTuple):
    """Each user's running averages over the kept sweeps."""

    means: np.ndarray
    variances: np.ndarray
    noise: np.ndarray
    log_gaps: np.ndarray


def fold_in(model: Posterior, ratings: Ratings, n_jobs: int | None) -> Posterior:
    """Return a model of just the users of `ratings`, whose columns index `model`'s items."""
    user, thresholds = model.user, model.thresholds
    if isinstance(thresholds, UserThresholds):
        codes, sweeps = ratings.codes, _SWEEPS
        sample, levels = _make_sample(set_user_bounds), thresholds.centres
    else:
        codes = model.scale.places[model.item_kinds[ratings.columns], ratings.codes].astype(
            np.uint8
        )
        sweeps = _SWEEPS_OF_QUESTIONS
        sample, levels = _make_sample(set_item_bounds), thresholds.edges
    rated = group(ratings.rows, ratings.columns, codes, len(ratings.users))
    prior_means = user.side.design(ratings.users, rated) @ user.weights
    priors, step = priors_for(thresholds), gap_step(thresholds.usage, *thresholds.prior)
    (n_users, width), n_gaps = prior_means.shape, len(step.mean)
    shapes, tightness = priors.user_noise.shape + rated.counts / 2, priors.tightness(rated.counts)
    normals = _shared_normals(sweeps, width, n_gaps)
    # The unseen user's row goes after the others.
    known = user.means, user.variances, user.noise
    found = [np.repeat(each[-1:], n_users + 1, axis=0) for each in known]
    log_gaps = np.zeros((n_users + 1, n_gaps)) + step.mean

    def fold(part: tuple[int, int]) -> None:
        rows, (start, stop) = slice(*part), part
        block = RowBlock(
            starts=rated.starts[start : stop + 1],
            vectors=prior_means[rows].copy(),
            noise=np.ones(stop - start, np.float32),
            sums=np.zeros_like(prior_means[rows]),
            prior_means=prior_means[rows],
            prior_precisions=user.precisions,
            tightness=tightness[rows],
            normals=np.empty_like(prior_means[rows]),
            gammas=shapes[rows],
            noise_rate=float(priors.user_noise.rate),
        )
        state = log_gaps[rows].copy()
        gaps = GapBlock.of(step, state, np.empty(state.shape, np.float32), np.empty(0))
        averages = UserAverages(*(each[rows] for each in (*found, log_gaps)))
        scratch = RowBuffers.of(rated.counts[rows].max(), width, n_gaps)
        items = model.item.means, model.item.noise
        sample(block, gaps, levels, rated.others, rated.codes, *items, normals, averages, scratch)

    if n_users == 1:  # starting a pool would take longer than the sampling
        fold((0, 1))
    else:
        with Pool(n_jobs) as pool:
            pool.map(fold, rated.blocks)
    temporal_bias = model.temporal_bias and replace(
        model.temporal_bias,
        spans=np.zeros((n_users + 1, 2), np.int64),
        usual=np.zeros(n_users + 1, np.float32),
    )
    folded = thresholds.with_log_gaps(log_gaps)
    # A user without ratings is as uncertain as an unseen one, whose row is the last.
    unrated = np.append(rated.counts == 0, True)
    folded.values[unrated] = thresholds.values[-1]
    found[1][unrated], found[2][unrated] = user.variances[-1], user.noise[-1]
    return replace(
        model,
        users=ratings.users,
        ratings=None,
        user=replace(user, means=found[0], variances=found[1], noise=found[2]),
        thresholds=folded,
        temporal_bias=temporal_bias,
    )


@lru_cache(8)
def _shared_normals(sweeps: int, width: int, n_gaps: int) -> SharedNormals:
    random = np.random.default_rng(0)
    shapes = (sweeps, width), (sweeps, n_gaps), sweeps
    return SharedNormals(*(random.standard_normal(shape, np.float32) for shape in shapes))


@formula
def _uniform(item: int, sweep: int) -> np.float32:
    """Return a uniform number that is a hash of the item and the sweep (SplitMix64)."""
    bits = np.uint64(item) << np.uint64(16) | np.uint64(sweep)
    bits = (bits + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.float32(np.int32(bits >> np.uint64(40))) * np.float32(2.0**-24)


@formula
def _gamma(shape: float, normal: float) -> float:
    """Turn a normal draw into a gamma draw (Wilson and Hilferty). It is close for shapes from 6."""
    return shape * (1 - 1 / (9 * shape) + normal / np.sqrt(9 * shape)) ** 3


@formula
def _average(block: RowBlock, gaps: GapBlock, row: int, kept: int, into: UserAverages) -> None:
    """Add sweep number `kept` to a user's averages. A burn-in sweep (`kept` < 1) resets them."""
    share = np.float32(1 / max(kept, 1))
    for d, value in enumerate(block.vectors[row]):
        apart = value - into.means[row, d]
        into.variances[row, d] = (1 - share) * (into.variances[row, d] + share * apart * apart)
        into.means[row, d] += share * (block.sums[row, d] - into.means[row, d])
        block.sums[row, d] = 0
    into.noise[row] += share * (block.noise[row] - into.noise[row])
    for gap, log_gap in enumerate(gaps.log_gaps[row]):
        into.log_gaps[row, gap] += share * (log_gap - into.log_gaps[row, gap])


@cache
def _make_sample(set_bounds: Callable[..., None]) -> Callable[..., None]:
    """Return the kernel that runs users' chains, for one kind of thresholds."""

    @kernel
    def sample(
        block: RowBlock,
        gaps: GapBlock,
        levels: np.ndarray,
        others: np.ndarray,
        codes: np.ndarray,
        items: np.ndarray,
        item_noise: np.ndarray,
        normals: SharedNormals,
        averages: UserAverages,
        scratch: RowBuffers,
    ) -> None:
        """Run a chain for each user in `block`, and write the posterior averages into `averages`.

        On entry, `block.gammas` holds the shapes of the users' gamma distributions.
        """
        sweeps = len(normals.noise)
        for row in range(len(block.vectors)):
            first, stop, shape = block.starts[row], block.starts[row + 1], block.gammas[row]
            length = load_user(others[first:stop], codes[first:stop], items, item_noise, scratch)
            offsets = scratch.columns[(items.shape[1] - 1) * length :]
            for sweep in range(sweeps):
                for d, normal in enumerate(normals.vector[sweep]):
                    block.normals[row, d] = normal
                for gap, normal in enumerate(normals.gaps[sweep]):
                    gaps.normals[row, gap] = normal
                block.gammas[row] = _gamma(shape, normals.noise[sweep])
                for i in range(length):
                    scratch.scores[i] = 0
                    offsets[i] = items[scratch.others[i], -1]  # `draw_row` wrote over them
                    scratch.fractions[i] = _uniform(scratch.others[i], sweep)
                add_scores(block.vectors[row], length, scratch)

                propose(gaps, row, stop - first)
                set_bounds(levels, gaps.gaps, length, scratch)
                precision = np.float32(1) / block.noise[row]
                current = likelihood(0, precision, length, scratch)
                loss = min(current - likelihood(1, precision, length, scratch), 50)
                move(gaps, row, 1 / (1 + np.exp(loss)))
                draw_latents(0, precision, scratch.fractions, length, scratch)
                draw_row(block, row, length, scratch)
                _average(block, gaps, row, sweep + 1 - sweeps // 8, averages)

    return sample
