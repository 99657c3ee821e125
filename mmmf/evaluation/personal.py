"""Personalised baselines for lists: EASE, and item neighbours in time.

Both baselines learn a table of items × items, and score an item by summing the rows of the user's
own items. They share no code with the model's lists, so that they are an independent check.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

TOP = 10
MOST_LEARNED = 2_000_000  # Of a longer history, the tables learn from a sample of the users.
BLOCK = 1 << 22  # The number of scores that are held at once.
# These were chosen on the first four fifths of three dated data sets.
LOW_RATING = 0.5  # What an item counts for if its user rated it below `high`.
REACH, DISTANCE_POWER, BACKWARDS, DAMPING = 20, 0.7, 0.6, 5
RIDGE = 300
TREND_POWER = 0.5


class History(NamedTuple):
    """Every rating and event that is known, in order of user and then of time."""

    rows: np.ndarray
    columns: np.ndarray
    liked: np.ndarray  # whether it is an event or a high rating
    learned: np.ndarray  # whether the fit saw it; the rest were folded in afterwards

    def take(self, which: np.ndarray) -> "History":
        return History(*(column[which] for column in self))

    @property
    def weights(self) -> np.ndarray:
        return np.where(self.liked, np.float32(1), np.float32(LOW_RATING))


def neighbours_in_time(history: History, n_items: int) -> Any:
    """Return a sparse matrix of items × items: how often people rated the two close together.

    Each user's entries in `history` must be together and in order of time. A pair counts for less
    the further apart it is, and each row is divided by its sum plus `DAMPING`.
    """
    from scipy import sparse

    table = sparse.csr_array((n_items, n_items), dtype=np.float32)
    for distance in range(1, REACH + 1):
        first = np.flatnonzero(history.rows[:-distance] == history.rows[distance:])
        for start, end, share in (first, first + distance, 1), (first + distance, first, BACKWARDS):
            counts = history.weights[end] * (share / distance**DISTANCE_POWER)
            pairs = history.columns[start], history.columns[end]
            table += sparse.csr_array((counts, pairs), table.shape)
    return sparse.diags_array(1 / (table.sum(axis=1) + DAMPING)) @ table


def ease(history: History, n_items: int) -> np.ndarray:
    """Regress each item on all the others: Steck's EASE (2019), I − P / diag(P)."""
    from scipy import linalg, sparse

    shape = history.rows.max(initial=0) + 1, n_items
    picks = sparse.csr_array((history.weights, (history.rows, history.columns)), shape)
    gram = (picks.T @ picks).toarray()
    precision = linalg.inv(gram + RIDGE * np.eye(n_items, dtype=np.float32))
    return np.eye(n_items, dtype=np.float32) - precision / precision.diagonal()


class Method(NamedTuple):
    """A personalised baseline: how it learns its items × items table, and how that is used."""

    learn: Callable[[History, int], Any]
    n_candidates: int  # Lists draw on this many items from the top of the chart.
    decay: float  # For a later test, a user's k-th latest item counts 1 / k^decay.


EASE, NEIGHBOURS = Method(ease, 2_000, 0.5), Method(neighbours_in_time, 20_000, 1)


def personal_lists(
    method: Method,
    history: History,
    rows: np.ndarray,
    chart: np.ndarray,
    later: bool,
) -> np.ndarray:
    """Return the lists of the users at `rows`, from the table that the `method` learns.

    The `chart` scores every item, and breaks ties. If the test is `later` than training, an item's
    score is multiplied by a power of its trend: its chart score over its count.
    """
    from scipy import sparse

    counts = np.bincount(history.columns[history.learned], minlength=len(chart))
    items = np.lexsort((-counts, -chart))[: method.n_candidates]
    slots = np.full(len(chart), -1)
    slots[items] = np.arange(len(items))
    places = np.searchsorted(history.rows, history.rows, "right") - np.arange(len(history.rows))
    weights = history.weights / (places**method.decay if later else 1)
    history = history._replace(columns=slots[history.columns])
    is_candidate = history.columns >= 0
    history, weights = history.take(is_candidate), weights[is_candidate].astype(np.float32)

    n_users = max(history.rows.max(initial=0), rows.max(initial=0)) + 2  # the last is a new user
    is_sampled = np.random.default_rng(0).random(n_users) * len(weights) < MOST_LEARNED
    table = method.learn(history.take(history.learned & is_sampled[history.rows]), len(items))
    profiles = sparse.csr_array((weights, (history.rows, history.columns)), (n_users, len(items)))
    trends = ((chart[items] + 1e-3) / (counts[items] + 1)) ** (TREND_POWER if later else 0)

    lists, length = np.full((len(rows), TOP), -1), min(TOP, len(items))
    for start in range(0, len(rows), size := BLOCK // len(items)):
        profile = profiles[rows[start : start + size]]
        scores = profile @ table
        scores = scores.toarray() if sparse.issparse(scores) else scores
        costs = np.linspace(0, 1e-9, len(items)) - scores * trends
        costs[profile.nonzero()] = np.inf
        best = np.argpartition(costs, length - 1)[:, :length]
        best = np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(), 1)
        is_left = np.take_along_axis(costs, best, 1) < np.inf
        lists[start : start + size, :length] = np.where(is_left, items[best], -1)
    return lists
