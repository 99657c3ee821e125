"""The lists that an evaluation scores: the model's own, and the simple ones that it has to beat.

Lists are a matrix with a row for each user: TOP of the model's items that the user did not rate in
training, best first, and then -1 if too few are left.
"""

import math

import numpy as np
import pandas as pd

from mmmf import metrics
from mmmf.data import Ids, Ratings
from mmmf.data.shares import item_levels
from mmmf.evaluation.baselines import ages
from mmmf.evaluation.personal import EASE, NEIGHBOURS, TOP, History, personal_lists

HALF_LIVES = math.inf, *(2.0**-power for power in range(2, 10))  # as shares of all ratings
MOST_USERS = 500  # in a window that helps to choose among those


def as_lists(table: pd.DataFrame, users: pd.Index, items: Ids) -> np.ndarray:
    """Convert a table of (user, item) rows, best first, into a users × TOP matrix of columns.

    A list that is too short, or an item that `items` lacks, leaves -1.
    """
    owners = Ids(users).locate(table["user"].to_numpy())
    places = pd.Series(owners).groupby(owners).cumcount().to_numpy()
    lists, kept = np.full((len(users), TOP), -1), (owners >= 0) & (places < TOP)
    lists[owners[kept], places[kept]] = items.locate(table["item"].to_numpy())[kept]
    return lists


def baseline_lists(
    known: Ratings, learned: np.ndarray, rows: np.ndarray, high: int, horizon: int | None
) -> dict[str, np.ndarray]:
    """Return each baseline's lists for the users at `rows`, with -1 for a new user.

    A baseline learns from the `learned` ratings, as the model did. The other `known` ones were
    folded in, and only say more about their own users. If the test is later than training,
    `horizon` is the number of ratings that it spans.
    """
    train, charts, later = known.take(learned), Charts(known, rows), horizon is not None
    chart = item_levels(train)[:, high:].sum(axis=1)
    lists = {"item median": charts.lists(chart)}
    if horizon is not None:
        chart = recent_likes(train, high, horizon)
        lists["most liked lately"] = charts.lists(chart)
    order = np.lexsort((-ages(known) if later else known.rows, known.rows))
    history = History(known.rows, known.columns, known.codes >= high, learned).take(order)
    lists["EASE"] = personal_lists(EASE, history, rows, chart, later)
    if later:
        lists["neighbours in time"] = personal_lists(NEIGHBOURS, history, rows, chart, later)
    return lists


class Charts:
    """Makes the users' lists from a chart (one ranking of the items), minus what each rated."""

    def __init__(self, train: Ratings, rows: np.ndarray) -> None:
        slots = np.full(len(train.users) + 1, -1)  # the last takes the new users, at row -1
        slots[rows] = np.arange(len(rows))
        theirs = slots[train.rows] >= 0
        self._owners, self._rated = slots[train.rows[theirs]], train.columns[theirs]
        self._n_users = len(rows)

    def lists(self, scores: np.ndarray) -> np.ndarray:
        """Return each user's best unrated items by `scores`.

        The k-th item of a list is k places down the chart, plus one for each rated item above it.
        """
        chart, stride = np.argsort(-scores, kind="stable"), len(scores) + TOP
        rated = np.sort(self._owners * stride + np.argsort(chart)[self._rated])
        firsts = np.arange(self._n_users) * stride
        starts = np.searchsorted(rated, firsts)
        unrated_above = rated - (np.arange(len(rated)) - starts[rated // stride])
        skipped = np.searchsorted(unrated_above, firsts[:, None] + np.arange(TOP), side="right")
        places = np.arange(TOP) + skipped - starts[:, None]
        return np.append(chart, -1)[np.minimum(places, len(chart))]


def recent_likes(train: Ratings, high: int, horizon: int) -> np.ndarray:
    """Return each item's count of high ratings, with older ratings counting less.

    The half-life is the one that would have made the best lists over the last fifth of `train`,
    in up to ten windows of `horizon` ratings.
    """
    age, liked = ages(train), train.codes >= high
    width = np.clip(horizon / len(train), 0.01, 0.2)
    edges = width * np.arange(min(10, int(0.2 / width)), -1, -1)
    half_lives, gains = np.array(HALF_LIVES), np.zeros(len(HALF_LIVES))
    likes, before = np.zeros((len(HALF_LIVES), len(train.items))), 2.0
    for now in edges:
        new = liked & (now <= age) & (age < before)
        likes *= np.exp2((now - before) / half_lives)[:, None]
        for counts, half_life in zip(likes, half_lives, strict=True):
            weights = np.exp2((now - age[new]) / half_life)
            counts += np.bincount(train.columns[new], weights, len(counts))
        if window := train.take(liked & (now - width <= age) & (age < now)):
            gains += _total_ndcgs(train.take(age >= now), window, likes)
        before = now
    return likes[gains.argmax()]


def _total_ndcgs(past: Ratings, liked: Ratings, candidates: np.ndarray) -> list[float]:
    """Return, for each row of item scores in `candidates`, the total NDCG of its lists.

    The lists leave out what each user rated in `past`, and are scored against `liked`.
    """
    rows = np.unique(liked.rows)
    rows = rows[:: math.ceil(len(rows) / MOST_USERS)]
    liked = liked.take(np.isin(liked.rows, rows))
    charts, users = Charts(past, rows), np.searchsorted(rows, liked.rows)
    found = (places_in(charts.lists(scores), users, liked.columns) for scores in candidates)
    return [metrics.list_ndcgs(users, places, TOP).sum() for places in found]


def places_in(lists: np.ndarray, users: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return each item's place in its user's list, from 0, or TOP if it is not listed."""
    matches = (lists[users] == columns[:, None]) & (columns >= 0)[:, None]
    return np.where(matches.any(axis=1), matches.argmax(axis=1), TOP)
