"""What is known of each item at a moment: how often it was picked, lately and in all.

Time is counted in entries, so that a half-life means as much in a quiet year as in a busy one.
Dislikes are in no count, and no one person counts for more than `_MOST_WEIGHT` entries.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmmf.lists.history import Interactions
from mmmf.lists.top_n import lengths_of

_MOST_WEIGHT = 100
# As shares of all the entries. Without times, only the last applies.
_HALF_LIVES = np.array([1 / 400, 1 / 100, 1 / 25, 1 / 6, 1e6])

# An item's features are the logs of: a blend of its shares of the entries at every half-life; the
# share of its entries that are likes; the length of its factors; its count at each half-life; and,
# with times, its age. These are their coefficients before any learning, in each signal.
_DATED_PRIOR = {
    "if new": [0.5, 0.5, 0, 0, 0, 0, 0, 0, 0],
    "popularity": [0.5, 0, 0, 0, 0, 0, 0, 0, 0],
    "taste": [0.5, 0, -1, 0, 0, 0.3, 0, -0.3, 0],
    "counted": [0, 0, 0, 0, 0, 0.3, 0, -0.3, 0],
    "regressed": [0, 0, 0, 0, 0, 0.3, 0, -0.3, 0],
}
_UNDATED_PRIOR = {
    "if new": [0.5, 0.5, 0, 0],
    "popularity": [0.5, 0, 0, 0],
    "taste": [0, 0, 0, 0],
    "counted": [0, 0, 0, 0],
    "regressed": [0, 0, 0, 0],
}


def item_prior(is_dated: bool) -> np.ndarray:
    """Return the prior coefficients, signals × features. The last feature is a constant."""
    return np.pad([*(_DATED_PRIOR if is_dated else _UNDATED_PRIOR).values()], [(0, 0), (0, 1)])


def person_weights(picks: Interactions) -> np.ndarray:
    """Return the weight of each entry, which is below 1 if its user has very many entries."""
    return np.minimum(1, _MOST_WEIGHT / np.bincount(picks.rows)[picks.rows])


class Popularity(NamedTuple):
    """The items' statistics at one moment."""

    people: np.ndarray  # how many people have picked each item
    statistics: np.ndarray  # features × items, before their logs; the length of factors is to come

    def likeliest(self, most: int) -> np.ndarray:
        """Return the columns of the items that are most popular at this moment."""
        picked = np.flatnonzero(self.people)
        if len(picked) <= most:
            return picked
        return picked[np.argpartition(self.statistics[0, picked], -most)[-most:]]

    def features(self, columns: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return features × these items. Each feature is 0 for the item of a typical entry."""
        picked = np.flatnonzero(self.people)
        self.statistics[2] = lengths
        people = self.people[picked].astype(np.float32)
        typical = self.statistics[:, picked] @ people / people.sum()
        logs = np.log(self.statistics[:, columns] / typical[:, None])
        return np.vstack([logs, np.ones(len(columns), np.float32)])


def relative_lengths(factors: np.ndarray) -> np.ndarray:
    """Return the length of each item's factors, with a floor that follows the longest.

    An item that is newer than the factors gets a typical length. Otherwise a replay would learn
    that short factors mean a new item, which is false once the factors are fitted to everything.
    """
    lengths = lengths_of(factors)
    lengths = np.where(lengths > 0, lengths, np.square(lengths).sum() / (lengths.sum() + 1e-9))
    return lengths + 0.05 * lengths.max() + 1e-9


def popularities(
    picks: Interactions, n_items: int, stops: list[int], is_dated: bool
) -> Iterator[Popularity]:
    """Yield the statistics after each of these numbers of picks, which are in order of time."""
    weights = person_weights(picks)
    clock = np.append(0, weights.cumsum())
    # Picks that have the same time all get the middle of their stretch of the clock.
    firsts, lasts = picks._replace(rows=np.zeros_like(picks.rows)).ties()
    moments = (clock[firsts] + clock[lasts]) / 2
    del firsts, lasts
    weights *= picks.votes
    is_liked = picks.is_liked
    half_lives = clock[-1] * (_HALF_LIVES if is_dated else _HALF_LIVES[-1:])
    counts, born = np.zeros((len(half_lives), n_items)), np.full(n_items, np.inf)
    np.minimum.at(born, picks.columns, moments)
    people, likes, start = np.zeros(n_items), np.zeros(n_items), 0
    for stop in stops:
        columns, now = picks.columns[start:stop], clock[stop]
        for count, half_life in zip(counts, half_lives, strict=True):
            count *= np.exp2((clock[start] - now) / half_life)
            decayed = np.maximum((moments[start:stop] - now) / half_life, -60, dtype=np.float32)
            decayed = np.exp2(decayed, out=decayed) * weights[start:stop]
            count += np.bincount(columns, decayed, n_items)
        people = people + np.bincount(columns, minlength=n_items)
        likes += np.bincount(columns, is_liked[start:stop], n_items)
        # One person's pick is no trend, so a count of 1 is cut to a third.
        damped = counts**2 / (counts + 2)
        blend = (1 / counts.sum(axis=1)) @ damped + 0.1 / np.count_nonzero(people)
        liked_share = (likes + 4 * (likes.sum() + 1) / stop) / (people + 4)
        statistics = [blend, liked_share, np.ones(n_items), *(counts + 0.5)]
        if is_dated:  # an item's youth counts in full only once many people have picked it
            statistics.append((np.maximum(now - born, 0) / now + 0.01) ** (people / (people + 4)))
        yield Popularity(people, np.array(statistics, np.float32))
        start = stop
