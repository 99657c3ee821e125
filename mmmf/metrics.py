"""Errors and ranking measures, on plain arrays.

A measure that the data leave undefined, such as ROC AUC with one class, is NaN.

Examples
--------
>>> import numpy as np
>>> from mmmf import metrics
>>> metrics.mean_absolute_error(np.array([1, 3, 5, 5]), np.array([2, 3, 5, 3]))
0.75
>>> metrics.roc_auc(np.array([False, True, True]), np.array([0.2, 0.1, 0.9]))
0.5
"""

import math

import numpy as np

STANDARD_ERRORS = 1.96  # on each side of a 95% interval


def mean(sample: np.ndarray) -> float:
    """Return the mean in double precision, or NaN for an empty sample."""
    return float(np.mean(sample, dtype=np.float64)) if len(sample) else math.nan


def mean_absolute_error(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the mean of |truth − predicted|."""
    return mean(np.abs(truth - predicted))


def zero_one_error(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the share of predictions that differ from the true level."""
    return mean(truth != predicted)


def root_mean_squared_error(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the square root of the mean of (truth − predicted)²."""
    return math.sqrt(mean(np.square(truth - predicted)))


def guessing_error(levels: np.ndarray) -> float:
    """Return the mean distance between two random levels (1.6 for 1 to 5). NMAE divides by it."""
    return mean_absolute_error(levels[:, None], levels[None, :])


def standard_error(sample: np.ndarray) -> float:
    """Return the standard error of the sample's mean."""
    if len(sample) < 2:
        return math.nan
    return float(np.std(sample, ddof=1, dtype=np.float64)) / math.sqrt(len(sample))


def log_loss(chances: np.ndarray, least: float = 1e-15) -> float:
    """Return the mean of −log p over the true levels' probabilities p, each at least `least`."""
    return -mean(np.log(np.maximum(chances, least)))


def roc_auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """Return the probability that a positive entry outscores a negative one. Ties count half."""
    positive = np.asarray(positive, dtype=bool)
    n_positive = int(positive.sum())
    n_pairs = n_positive * (len(positive) - n_positive)
    if n_pairs == 0:
        return math.nan
    _, ties, counts = np.unique(scores, return_inverse=True, return_counts=True)
    rank_sum = (np.cumsum(counts) - (counts - 1) / 2)[ties[positive]].sum()
    return float(rank_sum - n_positive * (n_positive + 1) / 2) / n_pairs


def per_user_ndcg(users: np.ndarray, gains: np.ndarray, scores: np.ndarray) -> float:
    """Return the NDCG of each user's entries, ordered by score, averaged over the users.

    `users` holds row numbers, and gains are not negative. Users whose gains are all equal are left
    out, because every order of them is perfect.
    """
    gains = np.asarray(gains, dtype=np.float64)
    best, worst = _dcg(users, gains, gains), _dcg(users, gains, -gains)
    orderable = best > worst
    return mean(_dcg(users, gains, scores)[orderable] / best[orderable])


def list_ndcgs(users: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    """Return the NDCG of each list, in order of user, for the users who have a relevant item.

    `users` and `places` have an entry for each relevant item. Its place in the list counts from 0,
    and is `length` if the item is not listed.
    """
    discounts, counts = _discounts(np.arange(length)), np.bincount(users)
    gains = np.bincount(users, np.append(discounts, 0)[places])[counts > 0]
    return gains / np.cumsum(discounts)[np.minimum(counts[counts > 0], length) - 1]


def sign_test(errors: np.ndarray, other_errors: np.ndarray) -> tuple[int, int, float]:
    """Run the two-tailed sign test on paired errors. Ties are dropped.

    Returns how often the first error is the smaller, how often the larger, and the p-value.
    """
    from scipy.stats import binomtest  # takes longer to import than a small evaluation to run

    wins, losses = int(np.sum(errors < other_errors)), int(np.sum(errors > other_errors))
    p_value = binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    return wins, losses, float(p_value)


def _discounts(places: np.ndarray) -> np.ndarray:
    """Return DCG's weight for each place in a list, counted from 0."""
    return 1 / np.log2(places + 2)


def _dcg(users: np.ndarray, gains: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each user's discounted cumulative gain. Tied entries share their mean gain."""
    order = np.lexsort((-scores, users))
    users, gains, scores = users[order], gains[order], scores[order]
    counts = np.bincount(users)
    places = np.arange(len(users)) - (np.cumsum(counts) - counts)[users]
    ties = np.cumsum((places == 0) | (scores != np.roll(scores, 1))) - 1
    shared_gains = np.bincount(ties, gains) / np.bincount(ties)
    return np.bincount(users, shared_gains[ties] * _discounts(places))
