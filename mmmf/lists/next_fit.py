"""Learn what comes next, by replaying the end of the ratings.

The last fifth is cut into windows. In each, the items that a user rates high are taken to be drawn
from a softmax over what they have not rated, given only what came before the window:

    logit = β log(a mixture of the item's shares of the ratings, at several half-lives)
          + w · (the log of its count at each half-life, of its share of high ratings, of its age)
          + γ log(1 + max(0, the user's taste · the item's direction))

Users without a history have weights of their own, and no last term. The affinity is e^(logit / γ).
Time is counted in ratings, so that a half-life means as much in a quiet year as in a busy one.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmmf import progress
from mmmf.compute.kernels import kernel
from mmmf.compute.simd import full, load, store
from mmmf.data import Ratings
from mmmf.data.csr import Sparsity, grouping
from mmmf.data.scale import high_code
from mmmf.lists.implicit import WIDTH, ImplicitFactors
from mmmf.lists.implicit_als import fit_implicit
from mmmf.lists.next_items import (
    COUNT_HALF_LIVES,
    HISTORY_HALF_LIVES,
    NextItems,
    NextWeights,
    to_directions,
)

# The constants below were chosen by replaying the part of three data sets that precedes their test.
_REPLAYED, _WINDOWS = 0.2, 20
# The implicit factors follow the replay, by one sweep after this many windows.
_FIRST_SWEEPS, _WINDOWS_A_SWEEP = 6, 4
# Lists are drawn from the likeliest items, so only they are scored; and only for a sample of users.
_ITEMS, _USERS = 300, 200
# Of a larger table, only a sample of the users is replayed.
_MOST_RATINGS = 2_000_000
# The loss is −chance^0.3, not −log(chance): what no list would have held counts for little.
_FOCUS = 0.3

# The weights, in order: the mixture's logits; β; w; γ; the logs of the history's weights. They are
# drawn toward these values, which are all that there is to go by where the times tell nothing.
_SHARES = len(COUNT_HALF_LIVES) + 1
_ITEM_PRIOR = np.r_[np.zeros(_SHARES), 1, np.zeros(len(COUNT_HALF_LIVES)), 1, 0]
_PRIOR = np.r_[_ITEM_PRIOR, 1, np.full(len(HISTORY_HALF_LIVES), 3.5)]
_GAMMA = len(_ITEM_PRIOR)
_PRECISIONS = np.where(
    (np.arange(len(_PRIOR)) < _SHARES) | (np.arange(len(_PRIOR)) > _GAMMA), 0.3, 5
)


class _Features(NamedTuple):
    shares: np.ndarray  # items × (the half-lives, and an even share)
    logs: np.ndarray


class _Window(NamedTuple):
    """What some users rated high among the likeliest items, and what was known beforehand."""

    features: _Features
    liked: np.ndarray  # users × items: the weight of each such rating
    rated: np.ndarray  # users × items: whether they had rated it before
    lifts: np.ndarray  # half-lives × users × items: taste · direction


def fit_next(ratings: Ratings, implicit: ImplicitFactors, n_jobs: int | None) -> NextItems:
    """Learn the weights by replay, and apply them to the moment after the last rating."""
    assert ratings.times is not None
    times = np.nan_to_num(ratings.times, nan=-np.inf)
    order = np.argsort(times, kind="stable")
    in_order, times = ratings.take(order), times[order]
    draws = np.random.default_rng(0).permutation(len(ratings.users)) / len(ratings.users)
    kept = (draws < _MOST_RATINGS / len(ratings))[in_order.rows]
    weights = replace(_learn(in_order.take(kept), times[kept], n_jobs), n_ratings=len(ratings))
    [features] = _features(in_order, times, [len(ratings)])
    known, new = (_item_logits(w, features)[0] for w in (weights.known, weights.new))
    known, new = (np.exp(np.maximum(z - z.max(), -50), dtype=np.float32) for z in (known, new))
    scales = known * to_directions(implicit.item_factors, features.shares[:, -2] > 0)
    return NextItems(weights, tastes(ratings, implicit, weights.taste), known, new, scales)


def tastes(ratings: Ratings, implicit: ImplicitFactors, weights: np.ndarray) -> np.ndarray:
    """Each user's (Q'Q + λI)⁻¹ Σ w q over their items, where w decays with each later rating."""
    times = np.zeros(len(ratings)) if ratings.times is None else ratings.times
    times = np.where(np.isnan(times), np.inf, times)  # as when it was folded in without one
    order = np.argsort(times, kind="stable")
    starts, grouped = grouping(ratings.rows[order], len(ratings.users))
    order = grouped(order)
    rows, times = ratings.rows[order], times[order]
    runs = np.ones(len(order) + 1, bool)
    runs[1:-1] = (rows[1:] != rows[:-1]) | (times[1:] != times[:-1])
    bounds = np.flatnonzero(runs)
    owners, tied = rows[bounds[:-1]], bounds[1:] - bounds[:-1]
    later, counts = starts[owners + 1] - bounds[1:], starts[owners + 1] - starts[owners]
    shares = sum(
        weight * _decay(later, tied, half) / np.sqrt(1 + counts * _decay(0, counts, half))
        for weight, half in zip(weights, HISTORY_HALF_LIVES, strict=True)
    )
    sums = np.empty((len(ratings.users), WIDTH), np.float32)
    shares = np.repeat(shares, tied).astype(np.float32)
    _weighted_sums(starts, ratings.columns[order], shares, implicit.item_factors, sums)
    return sums @ implicit.inverse_gram


def _decay(later: np.ndarray | int, tied: np.ndarray, half_life: float) -> np.ndarray:
    """The mean of 2^(−k / half-life) over `tied` ratings of one time, with `later` after them."""
    rate = -np.log(2) / half_life
    return np.exp(rate * later) * np.expm1(rate * tied) / (tied * np.expm1(rate))


@kernel
def _weighted_sums(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, Q: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(sums)):
        result = full(load(Q, 0, WIDTH), 0.0)
        for entry in range(starts[row], starts[row + 1]):
            result += weights[entry] * load(Q, columns[entry], WIDTH)
        store(sums, row, result)


def _features(ratings: Ratings, times: np.ndarray, stops: list[int]) -> Iterator[_Features]:
    """The items' features after each of these numbers of ratings, which are in order of time."""
    n_items, high = len(ratings.items), high_code(ratings.scale)
    counts, liked = np.zeros((len(COUNT_HALF_LIVES), n_items)), np.zeros(n_items)
    firsts, start = np.full(n_items, len(ratings)), 0
    for stop in stops:
        columns = ratings.columns[start:stop]
        _, before, tied = np.unique(times[start:stop], return_index=True, return_counts=True)
        for count, half_life in zip(counts, COUNT_HALF_LIVES * len(ratings), strict=True):
            count *= 0.5 ** ((stop - start) / half_life)
            decay = _decay(stop - start - before - tied, tied, half_life)
            count += np.bincount(columns, np.repeat(decay, tied), n_items)
        liked += np.bincount(columns[ratings.codes[start:stop] >= high], minlength=n_items)
        np.minimum.at(firsts, columns, np.repeat(start + before, tied))
        total, start = counts[-1], stop
        high_share = (liked + 4 * (liked.sum() + 1) / stop) / (total + 4)
        age = np.maximum(stop - firsts, 0) / stop
        shares = np.vstack(
            [counts / counts.sum(axis=1, keepdims=True), np.full(n_items, 1 / n_items)]
        )
        yield _Features(shares.T, np.log([*(counts + 0.5), high_share, age + 0.01]).T)


def _item_logits(weights: np.ndarray, features: _Features) -> tuple[np.ndarray, np.ndarray]:
    """The part of each item's logit that is the same for all users, and its derivatives."""
    parts = features.shares * np.exp(weights[:_SHARES])
    mixture = parts.sum(axis=1, keepdims=True)
    logs = np.hstack([np.log(mixture), features.logs])
    return logs @ weights[_SHARES:_GAMMA], np.hstack([weights[_SHARES] * parts / mixture, logs])


def _learn(ratings: Ratings, times: np.ndarray, n_jobs: int | None) -> NextWeights:
    from scipy.optimize import minimize

    def best(windows: list[_Window], size: int) -> np.ndarray:
        bounds = [(1, 4) if at == _GAMMA else (-20, 20) for at in range(size)]
        options = {"bounds": bounds, "options": {"maxiter": 25}}
        return minimize(_loss, _PRIOR[:size], (windows,), "L-BFGS-B", jac=True, **options).x

    windows = list(_replay(ratings, times, n_jobs))
    known, new = best([w for w, _ in windows], len(_PRIOR)), best([w for _, w in windows], _GAMMA)
    for weights in known, new:  # both lists are on one scale beside the chance of a high rating
        weights[_SHARES:_GAMMA] /= known[_GAMMA]
    return NextWeights(known[:_GAMMA].copy(), new, np.exp(known[_GAMMA + 1 :]), len(ratings))


def _replay(
    ratings: Ratings, times: np.ndarray, n_jobs: int | None
) -> Iterator[tuple[_Window, _Window]]:
    """For each window, its users with a history and, as one, those without."""
    even = np.linspace(1 - _REPLAYED, 1, _WINDOWS, endpoint=False) * len(ratings)
    cuts = np.unique(np.searchsorted(times, times[even.astype(int)]))  # equal times stay together
    cuts = cuts[cuts > 0].tolist()
    starts, grouped = grouping(ratings.rows, len(ratings.users))
    histories = Sparsity(starts, grouped(np.arange(len(ratings))))
    is_high = ratings.codes >= high_code(ratings.scale)
    random, implicit = np.random.default_rng(0), None
    stages = zip(cuts, [*cuts[1:], len(ratings)], _features(ratings, times, cuts), strict=False)
    with progress.task("Learning what comes next", len(cuts)) as advance:
        for number, (start, stop, features) in enumerate(stages):
            if number % _WINDOWS_A_SWEEP == 0:
                sweeps = 1 if number else _FIRST_SWEEPS
                implicit = fit_implicit(ratings.take(slice(start)), n_jobs, implicit, sweeps)
            assert implicit is not None
            top = np.argsort(-features.shares.sum(axis=1), kind="stable")[:_ITEMS]
            features = _Features(*(array[top] for array in features))
            places = np.full(len(ratings.items), len(top))  # the extra place takes all other items
            places[top] = np.arange(len(top))

            likes = ratings.take(start + np.flatnonzero(is_high[start:stop]))
            users, owners, counts = np.unique(likes.rows, return_inverse=True, return_counts=True)
            is_new = histories.others[starts[users]] >= start
            sample = random.permutation(np.flatnonzero(~is_new))[:_USERS]
            lines = np.where(is_new, len(sample), len(sample) + 1)
            lines[sample] = np.arange(len(sample))
            liked = np.zeros((len(sample) + 2, len(top) + 1), np.float32)
            # A list is judged as a whole, so a user's ratings share little more than one vote.
            np.add.at(liked, (lines[owners], places[likes.columns]), counts[owners] ** -0.75)

            owners, entries = histories.entries(users[sample])
            past = ratings.take(entries[entries < start])
            past = replace(past, users=past.users.take(users[sample]), rows=owners[entries < start])
            rated = np.zeros(liked.shape, bool)
            rated[past.rows, places[past.columns]] = True
            Q = implicit.item_factors
            directions = Q[top].T * to_directions(Q)[top]
            each = np.eye(len(HISTORY_HALF_LIVES))
            lifts = np.array([tastes(past, implicit, one) @ directions for one in each])
            yield (
                _Window(features, liked[:-2, :-1], rated[:-2, :-1], lifts),
                _Window(features, liked[-2:-1, :-1], rated[-2:-1, :-1], lifts[:0]),
            )
            advance()


def _loss(weights: np.ndarray, windows: list[_Window]) -> tuple[float, np.ndarray]:
    """The loss and its gradient. Given only the items' weights, it leaves taste out."""
    gradient = _PRECISIONS[: len(weights)] * (weights - _PRIOR[: len(weights)])
    loss = gradient @ (weights - _PRIOR[: len(weights)]) / 2
    has_taste, history = len(weights) > _GAMMA, np.exp(weights[_GAMMA + 1 :]).astype(np.float32)
    for window in windows:
        item_logits, derivatives = _item_logits(weights, window.features)
        logits = item_logits.astype(np.float32) - np.float32(1e4) * window.rated
        if has_taste:
            lift = 1 + np.maximum(np.tensordot(history, window.lifts, 1), 0)
            log_lift = np.log(lift)
            logits += float(weights[_GAMMA]) * log_lift
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        hits = window.liked.nonzero()
        gains = window.liked[hits] * (100 * chances[hits].astype(float)) ** _FOCUS
        loss -= gains.sum() / _FOCUS
        slopes = chances * np.bincount(hits[0], gains, len(chances)).astype(np.float32)[:, None]
        slopes[hits] -= gains
        gradient[:_GAMMA] += slopes.sum(axis=0) @ derivatives
        if has_taste:
            gradient[_GAMMA] += np.vdot(slopes, log_lift)
            through_lift = np.tensordot(window.lifts, slopes * (lift > 1) / lift, 2)
            gradient[_GAMMA + 1 :] += weights[_GAMMA] * history * through_lift
    return loss, gradient
