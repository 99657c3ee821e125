"""Errors and ranking measures, on plain arrays.

A measure that the data leave undefined, such as ROC AUC with one class, is NaN.
"""

import math

import numpy as np
from scipy import stats

# One confident miss should cost a lot, not make the whole log-loss infinite.
SMALLEST_PROBABILITY = 1e-15


def mean_absolute_error(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(np.abs(truth - predicted), dtype=np.float64))


def zero_one_error(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(truth != predicted))


def root_mean_squared_error(truth: np.ndarray, predicted: np.ndarray) -> float:
    return math.sqrt(np.mean(np.square(truth - predicted), dtype=np.float64))


def guessing_error(levels: np.ndarray) -> float:
    """The mean distance between two levels drawn uniformly: 1.6 for 1 to 5. NMAE divides by it."""
    return mean_absolute_error(levels[:, None], levels[None, :])


def standard_error(sample: np.ndarray) -> float:
    """The standard error of the sample's mean."""
    if len(sample) < 2:
        return math.nan
    return float(np.std(sample, ddof=1, dtype=np.float64)) / math.sqrt(len(sample))


def log_loss(chances: np.ndarray) -> float:
    """The mean of −log p in nats, given the probability p that each true level was assigned."""
    return float(-np.mean(np.log(np.maximum(chances, SMALLEST_PROBABILITY)), dtype=np.float64))


def roc_auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive entry outscores a negative one. A tie counts half."""
    positive = np.asarray(positive, dtype=bool)
    n_positive = int(positive.sum())
    n_pairs = n_positive * (len(positive) - n_positive)
    if n_pairs == 0:
        return math.nan
    rank_sum = stats.rankdata(scores)[positive].sum(dtype=np.float64)
    return float(rank_sum - n_positive * (n_positive + 1) / 2) / n_pairs


def per_user_ndcg(users: np.ndarray, gains: np.ndarray, scores: np.ndarray) -> float:
    """How well the scores order each user's own entries, averaged over users.

    `users` holds row numbers, and gains are not negative. Users whose gains are all equal are left
    out, because every order of them is perfect.
    """
    gains = np.asarray(gains, dtype=np.float64)
    best, worst = _dcg(users, gains, gains), _dcg(users, gains, -gains)
    orderable = best > worst
    if not orderable.any():
        return math.nan
    return float(np.mean(_dcg(users, gains, scores)[orderable] / best[orderable]))


def top_n_ndcg(hits: np.ndarray, n_relevant: np.ndarray) -> float:
    """NDCG of recommended lists, averaged over the users who have a relevant item.

    `hits[u, r]` says whether user u's item at place r is one of their `n_relevant[u]`.
    """
    counted = n_relevant > 0
    if not counted.any():
        return math.nan
    discounts = _discounts(np.arange(hits.shape[1]))
    best = np.cumsum(discounts)[np.minimum(n_relevant[counted], len(discounts)) - 1]
    return float(np.mean(hits[counted] @ discounts / best))


def sign_test(errors: np.ndarray, other_errors: np.ndarray) -> tuple[int, int, float]:
    """The two-tailed sign test on paired errors. Ties are dropped.

    Returns how often the first error is the smaller, how often the larger, and the p-value.
    """
    wins, losses = int(np.sum(errors < other_errors)), int(np.sum(errors > other_errors))
    p_value = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    return wins, losses, float(p_value)


def _discounts(places: np.ndarray) -> np.ndarray:
    return 1 / np.log2(places + 2)


def _dcg(users: np.ndarray, gains: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each user's discounted cumulative gain. Entries with tied scores share their mean gain."""
    order = np.lexsort((-scores, users))
    users, gains, scores = users[order], gains[order], scores[order]
    counts = np.bincount(users)
    places = np.arange(len(users)) - (np.cumsum(counts) - counts)[users]
    ties = np.cumsum((places == 0) | (scores != np.roll(scores, 1))) - 1
    shared_gains = np.bincount(ties, gains) / np.bincount(ties)
    return np.bincount(users, shared_gains[ties] * _discounts(places))
