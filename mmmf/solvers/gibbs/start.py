"""Start a chain, either from the ratings alone or from a fitted posterior."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings
from mmmf.data.csr import CSR, Sparsity, Transposed, group, grouping, transpose
from mmmf.data.ratings import is_dated
from mmmf.data.shares import smoothed
from mmmf.model.axes import select
from mmmf.model.posterior import Marginals, Posterior
from mmmf.model.posterior_thresholds import ItemThresholds, UserThresholds
from mmmf.model.side_features import SideFeatures
from mmmf.model.temporal_bias import MEMORIES
from mmmf.solvers.features.side_fit import fit_side
from mmmf.solvers.gibbs.chain import Chain, SideState
from mmmf.solvers.gibbs.item_thresholds import ItemThresholdState, from_item_histograms
from mmmf.solvers.gibbs.priors import PriorRegression, Priors, priors_for
from mmmf.solvers.gibbs.temporal import TemporalBiasState
from mmmf.solvers.gibbs.user_thresholds import UserThresholdState, from_histograms

_USERS, _ITEMS = 0, 1
_SHRINKAGE = 1000.0
_AMPLITUDES = np.full(len(MEMORIES), 0.2)
_GAP_JITTER = 0.2


def first_variance(rank: int) -> float:
    """Return a factor's initial prior variance, at which u·v has the same variance at any rank."""
    return (0.16 / rank) ** 0.5


def _widening(ratings: Ratings) -> float:
    """Return how much wider than the usual one a chain's latent scale is at the start.

    The scale tends to grow for hundreds of sweeps, and the shorter the rows, the more slowly.
    """
    return min(1.15 + 2 * sum(ratings.shape) / len(ratings), 1.7)


def fresh(
    ratings: Ratings,
    tables: tuple[pd.DataFrame | None, pd.DataFrame | None],
    rank: int,
    pattern_width: int,
    by_item: bool,
    priors: Priors,
    random: np.random.Generator,
    pool: Pool,
) -> Iterator[Chain]:
    """Yield an endless series of randomly started chains, which share ratings and features."""
    rated, times = _arrange(ratings)
    streams = random.spawn(2)

    def describe(which: int) -> tuple[SideFeatures, np.ndarray]:
        ids, rows, other = (ratings.users, ratings.items)[which], rated[which], rated[1 - which]
        side = fit_side(ids, rows, other, tables[which], pattern_width, streams[which], None)
        return side, side.design(ids, rows)

    def begin(which: int, side: SideFeatures, features: np.ndarray) -> SideState:
        weights = np.zeros((side.n_features, rank + 1))
        precisions = np.full(rank + 1, 1 / first_variance(rank))
        # The weights of the constant and of the table's features start unshrunk, since a weight
        # that starts shrunk is slow to recover.
        shrinkage = np.where(np.arange(side.n_features) < len(side.guess), 1.0, _SHRINKAGE)
        n_rows = len(rated[which])
        vectors = 0.1 * streams[which].standard_normal((n_rows, rank + 1), np.float32)
        state = vectors, np.ones(n_rows, np.float32), weights, precisions, shrinkage
        return _side_state(which, rated[which], side, features, *state, priors)

    sides = pool.map(describe, (_USERS, _ITEMS))
    while True:
        users, items = (begin(which, *sides[which]) for which in (_USERS, _ITEMS))
        thresholds: UserThresholdState | ItemThresholdState
        if by_item:
            first, items.vectors[:, -1] = from_item_histograms(ratings, users.rated)
            log_gaps = np.zeros((len(users.rated), len(first.gap_mean)))
            thresholds = ItemThresholdState(first, log_gaps, users.rated)
        else:
            shares, unset = smoothed(ratings.level_counts, 1), np.empty(0)
            log_gaps, users.vectors[:, -1] = from_histograms(
                users.rated, shares, _widening(ratings)
            )
            thresholds = UserThresholdState(UserThresholds(unset, unset, unset, shares), log_gaps)
        log_gaps += _GAP_JITTER * random.standard_normal(log_gaps.shape)
        thresholds.log_gaps.draw_prior(users.rated.counts > 0, priors, random)
        temporal_bias = (
            None if times is None else TemporalBiasState(users.rated, times, _AMPLITUDES)
        )
        yield Chain(users, items, thresholds, temporal_bias, priors, _seed(random))


def resumed(model: Posterior, ratings: Ratings, random: np.random.Generator, pool: Pool) -> Chain:
    """Return a chain that starts near a draw from `model`. `ratings` may add new ids."""
    rated, times = _arrange(ratings)
    priors = priors_for(model.thresholds)
    rows = _continued(len(model.users), ratings.users), _continued(len(model.items), ratings.items)

    def begin(which: int, fitted: Marginals, ids: Ids) -> SideState:
        means, variances = fitted.means[rows[which]], fitted.variances[rows[which]]
        vectors = means + np.sqrt(variances) * random.standard_normal(means.shape, np.float32)
        features = fitted.side.design(ids, rated[which], pool)
        prior = fitted.weights, fitted.precisions, fitted.shrinkage
        state = vectors, fitted.noise[rows[which]], *prior
        return _side_state(which, rated[which], fitted.side, features, *state, priors)

    users, items = (
        begin(_USERS, model.user, ratings.users),
        begin(_ITEMS, model.item, ratings.items),
    )
    kept = select(model.thresholds, users=rows[_USERS][:-1], items=rows[_ITEMS][:-1])
    log_gaps = _scattered(kept.log_gaps, kept.gap_covariance, random)
    thresholds = (
        ItemThresholdState(kept, log_gaps, users.rated)
        if isinstance(kept, ItemThresholds)
        else UserThresholdState(kept, log_gaps)
    )
    amplitudes = _AMPLITUDES if model.temporal_bias is None else model.temporal_bias.amplitudes
    temporal_bias = None if times is None else TemporalBiasState(users.rated, times, amplitudes)
    return Chain(users, items, thresholds, temporal_bias, priors, _seed(random))


def _seed(random: np.random.Generator) -> int:
    return int(random.integers(2**63))


def _side_state(
    which: int,
    rated: Sparsity,
    side: SideFeatures,
    features: np.ndarray,
    vectors: np.ndarray,
    noise: np.ndarray,
    weights: np.ndarray,
    precisions: np.ndarray,
    shrinkage: np.ndarray,
    priors: Priors,
) -> SideState:
    """Assemble the users' or the items' `SideState` from its starting arrays."""
    noise_prior = (priors.user_noise, priors.item_noise)[which]
    tightness = priors.tightness(rated.counts) if which == _USERS else np.ones_like(noise)
    used = slice(None if priors.by_count else -1)
    prior = PriorRegression(weights[used], precisions, shrinkage[used], priors)
    return SideState(rated, side, features[:, used], prior, vectors, noise, tightness, noise_prior)


def _scattered(
    means: np.ndarray, covariance: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Return the users' posterior means, plus the noise that restores the prior's covariance."""
    apart = means - means.mean(axis=0)
    variances, axes = np.linalg.eigh(covariance - apart.T @ apart / len(means))
    return means + (random.standard_normal(means.shape) * np.sqrt(variances.clip(0))) @ axes.T


def _continued(n_old: int, ids: Ids) -> np.ndarray:
    """Return each row's position in the old model. A new row maps to the last, unseen, row."""
    return np.minimum(np.arange(len(ids) + 1), n_old)


def _arrange(ratings: Ratings) -> tuple[tuple[CSR, Transposed], np.ndarray | None]:
    """Return the ratings by user and by item, and their times (if dated) in the by-user order.

    The result does not depend on the file's order. The codes become positions on each item's scale.
    """
    (n_users, n_items), codes, scale = ratings.shape, ratings.codes, ratings.scale
    if scale.is_mixed:
        codes = scale.places.astype(np.uint8)[scale.kinds_of(ratings.items)[ratings.columns], codes]
    times = ratings.times if is_dated(ratings.times) else None
    if times is None:
        by_user = group(ratings.rows, ratings.columns, codes, n_users + 1)
        if not by_user.is_in_order:
            by_user = by_user.transposed(n_items).transposed(n_users + 1)
    else:
        order = grouping(ratings.columns, n_items)[1](np.arange(len(times), dtype=np.uint32))
        order = order[np.argsort(times[order], kind="stable")]
        starts, grouped = grouping(ratings.rows[order], n_users + 1)
        order = grouped(order)
        by_user, times = CSR(starts, ratings.columns[order], codes[order]), times[order]
    return (by_user, transpose(by_user, n_items + 1)), times
