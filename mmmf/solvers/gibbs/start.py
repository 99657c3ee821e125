"""Where a chain starts: from the ratings alone, or from a posterior."""

import numpy as np
import pandas as pd

from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings
from mmmf.data.csr import CSR, Sparsity, Transposed, group, transpose
from mmmf.data.shares import smoothed
from mmmf.model.posterior import Marginals, Posterior
from mmmf.model.temporal_bias import MEMORIES
from mmmf.solvers.features.side_fit import fit_side
from mmmf.solvers.gibbs.chain import Chain, SideState
from mmmf.solvers.gibbs.priors import PriorRegression, Priors, user_tightness
from mmmf.solvers.gibbs.temporal import TemporalBiasState
from mmmf.solvers.gibbs.user_thresholds import Thresholds, from_histograms

_USERS, _ITEMS = 0, 1
_SHRINKAGE = 100.0
_AMPLITUDES = np.full(len(MEMORIES), 0.2)
_GAP_JITTER = 0.2


def first_variance(rank: int) -> float:
    """A factor's prior variance at the start, at which u·v varies as much whatever the rank."""
    return (0.04 / rank) ** 0.5


def fresh(
    ratings: Ratings,
    tables: tuple[pd.DataFrame | None, pd.DataFrame | None],
    rank: int,
    pattern_width: int,
    priors: Priors,
    random: np.random.Generator,
    pool: Pool,
) -> Chain:
    by_user, by_item, times = _arrange(ratings)
    streams = random.spawn(2)

    def begin(which: int) -> SideState:
        ids, stream = (ratings.users, ratings.items)[which], streams[which]
        rated, transposed = (by_user, by_item) if which == _USERS else (by_item, by_user)
        side = fit_side(ids, rated, transposed, tables[which], pattern_width, stream, None)
        shrinkage = np.append(1, np.full(side.n_features - 1, _SHRINKAGE))
        precisions = np.full(rank + 1, 1 / first_variance(rank))
        return SideState(
            rated=rated,
            side=side,
            features=side.design(ids, rated),
            prior=PriorRegression(
                np.zeros((side.n_features, rank + 1)), precisions, shrinkage, priors
            ),
            vectors=0.1 * stream.standard_normal((len(rated), rank + 1), np.float32),
            noise=np.ones(len(rated), np.float32),
            tightness=_tightness(which, rated),
            noise_prior=(priors.user_noise, priors.item_noise)[which],
        )

    users, items = pool.map(begin, (_USERS, _ITEMS))
    shares = smoothed(ratings.level_counts, 1)
    log_gaps, users.vectors[:, -1] = from_histograms(by_user, shares)
    log_gaps += _GAP_JITTER * random.standard_normal(log_gaps.shape)
    thresholds = Thresholds(log_gaps, shares, np.empty(0), np.empty(0))
    thresholds.draw_prior(by_user.counts > 0, priors, random)
    temporal_bias = None if times is None else TemporalBiasState(by_user, times, _AMPLITUDES)
    return Chain(users, items, thresholds, temporal_bias, priors, random)


def resumed(model: Posterior, ratings: Ratings, random: np.random.Generator, pool: Pool) -> Chain:
    """A chain near a draw from `model`, over `ratings`, whose ids may go on beyond the model's."""
    by_user, by_item, times = _arrange(ratings)
    priors = Priors()

    def begin(which: int, marginals: Marginals, ids: Ids, rated: Sparsity) -> SideState:
        rows = _continued(len(marginals.means), len(rated))
        normals = random.standard_normal((len(rows), marginals.means.shape[1]), np.float32)
        return SideState(
            rated=rated,
            side=marginals.side,
            features=marginals.side.design(ids, rated, pool),
            prior=PriorRegression(
                marginals.weights, marginals.precisions, marginals.shrinkage, priors
            ),
            vectors=marginals.means[rows] + np.sqrt(marginals.variances[rows]) * normals,
            noise=1 / marginals.noise[rows],
            tightness=_tightness(which, rated),
            noise_prior=(priors.user_noise, priors.item_noise)[which],
        )

    users = begin(_USERS, model.user, ratings.users, by_user)
    items = begin(_ITEMS, model.item, ratings.items, by_item)
    gaps = np.diff(model.thresholds[_continued(len(model.thresholds), len(by_user))])
    log_gaps = np.log(np.maximum(gaps, 1e-6), dtype=np.float64)
    thresholds = Thresholds(log_gaps, model.shares, model.gap_mean, model.gap_covariance)
    amplitudes = _AMPLITUDES if model.temporal_bias is None else model.temporal_bias.amplitudes
    temporal_bias = None if times is None else TemporalBiasState(by_user, times, amplitudes)
    return Chain(users, items, thresholds, temporal_bias, priors, random)


def _continued(n_old: int, n_new: int) -> np.ndarray:
    """Each row's place among the old ones. New rows take the last: the stranger's."""
    return np.minimum(np.arange(n_new), n_old - 1)


def _tightness(which: int, rated: Sparsity) -> np.ndarray:
    return user_tightness(rated.counts) if which == _USERS else np.ones(len(rated), np.float32)


def _arrange(ratings: Ratings) -> tuple[CSR, Transposed, np.ndarray | None]:
    """The ratings by user, by item, and their times in the former order, if those tell anything."""
    n_users, n_items = ratings.shape
    times = ratings.times
    if times is not None and len(np.unique(times[np.isfinite(times)])) > 1:
        ratings = ratings.take(np.lexsort((times, ratings.rows)))
        times = ratings.times
    else:
        times = None
    by_user = group(ratings.rows, ratings.columns, ratings.codes, n_users + 1)
    return by_user, transpose(by_user, n_items + 1), times
