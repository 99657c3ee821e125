"""Compute the tastes of users who are folded into a ranking from release 1.0 or 1.1.

A model from such a file gives its old lists, also to folded-in users, until it is updated. Those
releases ignored how an item was rated.
"""

import numpy as np

from mmmf.data.csr import Sparsity
from mmmf.lists.history import Interactions
from mmmf.lists.implicit_als import WIDTH, solve_rows, weighted_sums
from mmmf.lists.ranking import Ranking

_HALF_LIVES = 8.0, 1e6  # in entries
_STEPS = 24


def earlier_tastes(ranking: Ranking, entries: Interactions) -> np.ndarray:
    """Return each user's least-squares factors or, for "next", a decayed sum of item factors."""
    starts = entries.starts
    if ranking.half_life_weights is None:
        tastes, picked = np.zeros((entries.n_users, WIDTH), np.float32), entries.columns
        solve_rows(None, Sparsity(starts, picked), tastes, ranking.factors, ranking.gram, _STEPS)
        return tastes
    entries = entries._replace(times=np.nan_to_num(entries.times, nan=np.inf))
    entries = entries.take(np.lexsort((entries.times, entries.rows)))
    (firsts, stops), counts = entries.ties(), np.diff(starts)[entries.rows]
    later, weights = starts[entries.rows + 1] - stops, np.zeros(len(counts), np.float32)
    for weight, half_life in zip(ranking.half_life_weights, _HALF_LIVES, strict=True):
        total = counts * _decay(0, counts, half_life)
        weights += weight * _decay(later, stops - firsts, half_life) / np.sqrt(1 + total)
    return weighted_sums(starts, entries.columns, weights, ranking.factors) @ ranking.inverse_gram


def _decay(later: np.ndarray | int, tied: np.ndarray, half_life: float) -> np.ndarray:
    """Return the mean of 2^(−k / half-life) over `tied` entries, with `later` ones after them."""
    rate = -np.log(2) / half_life
    return np.exp(rate * later) * np.expm1(rate * tied) / (tied * np.expm1(rate))
