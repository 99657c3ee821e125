"""Fold users in: the users' half of the sampler, with the items and the priors held fixed.

The answer is a smooth function of a user's own ratings, so that two fold-ins can be compared. For
that, all users share their random numbers, a latent's being keyed by its item, and thresholds move
towards a proposal by its chance of acceptance instead of jumping.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, gammaincinv

from mmmf.compute.simd import LANES
from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.csr import CSR, group
from mmmf.model.posterior import Posterior
from mmmf.solvers.gibbs.chain import NO_TEMPORAL_BIAS
from mmmf.solvers.gibbs.conditionals import RowBlock, RowBuffers, draw_users
from mmmf.solvers.gibbs.priors import Priors, user_tightness
from mmmf.solvers.gibbs.user_thresholds import Thresholds, from_histograms

_BURN_IN, _KEPT = 8, 56


def fold_in(model: Posterior, ratings: Ratings, n_jobs: int | None) -> Posterior:
    """A model of just the users of `ratings`, whose columns are positions among `model`'s items."""
    rated = group(ratings.rows, ratings.columns, ratings.codes, len(ratings.users))
    features = model.user.side.design(ratings.users, rated)

    def fold(block: tuple[int, int]) -> tuple[np.ndarray, ...]:
        start, stop = block
        starts = rated.starts[start : stop + 1]
        entries = slice(starts[0], starts[-1])
        part = CSR(starts - starts[0], rated.others[entries], rated.codes[entries])
        return _sample(model, part, features[start:stop] @ model.user.weights)

    with Pool(n_jobs) as pool:
        parts = pool.map(fold, rated.blocks)
    old = model.user.means, model.user.variances, model.user.noise, model.thresholds
    means, variances, noise, thresholds = (
        np.concatenate([*new, known[-1:]], dtype=np.float32)
        for known, *new in zip(old, *parts, strict=True)
    )
    temporal_bias = model.temporal_bias and replace(
        model.temporal_bias, spans=np.zeros((len(means), 2), np.int64), usual=np.zeros_like(noise)
    )
    user = replace(model.user, means=means, variances=variances, noise=noise)
    return replace(
        model,
        users=ratings.users,
        ratings=None,
        user=user,
        thresholds=thresholds,
        temporal_bias=temporal_bias,
    )


def _sample(model: Posterior, rated: CSR, prior_means: np.ndarray) -> tuple[np.ndarray, ...]:
    """The users' means, variances, noise and thresholds."""
    random, noise_prior = np.random.default_rng(0), Priors().user_noise
    n_users, width = prior_means.shape
    log_gaps, offsets = from_histograms(rated, model.shares)
    thresholds = Thresholds(log_gaps, model.shares, model.gap_mean, model.gap_covariance)
    block = RowBlock(
        starts=rated.starts,
        vectors=np.column_stack([prior_means[:, :-1], offsets.astype(np.float32)]),
        noise=np.ones(n_users, np.float32),
        sums=np.zeros_like(prior_means),
        prior_means=prior_means,
        prior_precisions=model.user.precisions,
        tightness=user_tightness(rated.counts),
        normals=np.empty_like(prior_means),
        gammas=np.empty(n_users),
        noise_rate=float(noise_prior.rate),
    )
    scratch = RowBuffers.of(rated.counts.max(), width)
    latents = np.empty((len(rated.others), 2), np.float32)
    padded = np.pad(rated.others, (0, LANES))
    items = model.item.means, 1 / model.item.noise
    never = np.full(n_users, np.finfo(float).max)

    kept = [np.zeros(shape) for shape in (prior_means.shape,) * 2 + (n_users, log_gaps.shape)]
    for sweep in range(_BURN_IN + _KEPT):
        block.normals[:] = random.standard_normal(width)
        block.gammas[:] = gammaincinv(noise_prior.shape + rated.counts / 2, random.random())
        uniforms = random.random(len(model.item.means), np.float32)[padded]
        normals = random.standard_normal(len(model.gap_mean))
        proposed, proposal = thresholds.propose(rated.counts, normals, never)
        draw_users(
            block,
            rated.others,
            rated.codes,
            NO_TEMPORAL_BIAS,
            *items,
            proposal,
            uniforms,
            latents,
            scratch,
        )
        log_gaps += expit(np.diff(proposal.likelihoods)) * (proposed - log_gaps)
        if sweep < _BURN_IN:
            block.sums[:] = 0
            continue
        drawn = block.vectors, np.square(block.vectors), 1 / block.noise, log_gaps
        for average, value in zip(kept, drawn, strict=True):
            average += value / _KEPT
    first, second, noise, log_gaps = kept
    return block.sums / _KEPT, np.maximum(second - first**2, 0), noise, thresholds.values(log_gaps)
