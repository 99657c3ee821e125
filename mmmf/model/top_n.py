"""Kernels that choose each user's best items from a block of users × items scores."""

import math

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import LANES, Vector, load, maximum, total

# Estimated picks can be zero or negative. At this floor, the rating alone orders such items.
_LEAST_PICK = np.float32(1e-6)
_ONE, _LONGEST_LOG_ODDS = np.float32(1), np.float32(30)
# Stands for −∞, which fastmath assumes that it never meets.
NOTHING = -1e30


@kernel
def strike_rated(
    bounds: np.ndarray, rows: np.ndarray, starts: np.ndarray, others: np.ndarray
) -> None:
    for user, row in enumerate(rows):
        if row >= 0:
            for entry in range(starts[row], starts[row + 1]):
                bounds[user, others[entry]] = NOTHING


@kernel
def keep_best(
    bounds: np.ndarray,
    by_implicit: bool,
    U: np.ndarray,
    V: np.ndarray,
    item_offsets: np.ndarray,
    odds: np.ndarray,
    columns: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Leave each user's best items in their row of `columns` and `scores`, as a heap.

    A chance is at most 1, so an item whose pick is below the worst score in the list cannot enter.
    Few items get past that test, and only they have their rating predicted.
    """
    n_items = bounds.shape[1]
    for user in range(len(bounds)):
        to_beat = scores[user, 0]
        for start in range(0, n_items, LANES):
            stop = min(start + LANES, n_items)
            if stop - start == LANES and _all_below(load(bounds, (user, start), LANES), to_beat):
                continue
            for item in range(start, stop):
                score = bounds[user, item]
                if score <= to_beat:
                    continue
                if by_implicit:
                    chance = _chance(U[user], V[item], item_offsets[item], odds[user])
                    score = max(score, _LEAST_PICK) * math.sqrt(chance)
                if score > scores[user, 0]:
                    _replace_worst(columns[user], scores[user], item, score)
                    if not by_implicit or scores[user, 0] > _LEAST_PICK:
                        to_beat = scores[user, 0]


@formula
def _all_below(bounds: Vector, limit: float) -> bool:
    return total(maximum(bounds - limit, 0.0)) == 0


@formula
def _chance(u: np.ndarray, v: np.ndarray, item_offset: float, odds: np.ndarray) -> np.floating:
    z = item_offset
    for k in range(len(u)):
        z += u[k] * v[k]
    return _ONE / (_ONE + math.exp(min(-odds[0] * z - odds[1], _LONGEST_LOG_ODDS)))


@formula
def _replace_worst(columns: np.ndarray, scores: np.ndarray, column: int, score: float) -> None:
    """Put an item in place of the heap's root, and let it sink to where it belongs."""
    place = 0
    while 2 * place + 1 < len(scores):
        child = 2 * place + 1
        if child + 1 < len(scores) and scores[child + 1] < scores[child]:
            child += 1
        if score <= scores[child]:
            break
        columns[place], scores[place] = columns[child], scores[child]
        place = child
    columns[place], scores[place] = column, score
