"""Ratings and events as one table, and how much each entry says about what its user wants next."""

from typing import NamedTuple

import numpy as np

from mmmf.data.csr import grouping

HOUR = 3600
# A rating's liking runs from −1 at the lowest level to 1 at the highest. Below 0 it is a dislike,
# and from this value it is a like, as 4 of 5 stars is. An event counts as a like.
_LIKED = 0.499
# In any count, a rating that is neither a like nor a dislike has this weight.
_LUKEWARM = 0.4
# Only a user's latest entries lead to neighbours.
_RECENT = 30


class Interactions(NamedTuple):
    """The ratings and events of some users, sorted by user and then by time."""

    n_users: int
    rows: np.ndarray
    columns: np.ndarray
    likings: np.ndarray  # NaN for an event
    times: np.ndarray  # NaN where unknown

    def take(self, which: np.ndarray | slice) -> "Interactions":
        return Interactions(self.n_users, *(column[which] for column in self[1:]))

    def by_user(self) -> "Interactions":
        """Bring each user's entries together, keeping their order."""
        grouped = grouping(self.rows, self.n_users)[1]
        return Interactions(self.n_users, *map(grouped, self[1:]))

    @property
    def starts(self) -> np.ndarray:
        """The position of each user's first entry, and then the number of entries."""
        return np.searchsorted(self.rows, np.arange(self.n_users + 1, dtype=self.rows.dtype))

    @property
    def is_liked(self) -> np.ndarray:
        return ~(self.likings < _LIKED)

    @property
    def is_disliked(self) -> np.ndarray:
        return self.likings < 0

    @property
    def votes(self) -> np.ndarray:
        """The weight of each entry in a count, for entries that are not dislikes."""
        return np.where(self.is_liked, np.float32(1), np.float32(_LUKEWARM))

    def ties(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and stop of each entry's run of entries with the same user and time."""
        is_first = np.ones(len(self.rows) + 1, bool)
        is_first[1:-1] = (self.rows[1:] != self.rows[:-1]) | (self.times[1:] != self.times[:-1])
        bounds = is_first.nonzero()[0].astype(np.int32)
        sizes = bounds[1:] - bounds[:-1]
        return bounds[:-1].repeat(sizes), bounds[1:].repeat(sizes)


def likings_of(codes: np.ndarray, n_levels: int) -> np.ndarray:
    """Return each level's liking, from −1 for the lowest code to 1 for the highest."""
    return (2 * codes.astype(np.float32) - (n_levels - 1)) / (n_levels - 1)


def is_pick(n_levels: int) -> np.ndarray:
    """Return whether each level of a scale counts as a pick, which is anything but a dislike."""
    return likings_of(np.arange(n_levels), n_levels) >= 0


class History(NamedTuple):
    """Users' entries, with the features from which each entry's weight is computed."""

    entries: Interactions
    starts: np.ndarray
    features: np.ndarray  # features × entries
    signs: np.ndarray  # 2 × entries: the factors on its weights in taste and in lift

    @classmethod
    def of(cls, entries: Interactions, counts: np.ndarray, now: float | None) -> "History":
        """Compute the entries' features as of the time `now`. If that is None, ignore times.

        `counts` says how many people have picked each item. The entries may come in any order of
        time, and one without a time counts as its user's latest.
        """
        rows, starts = entries.rows, entries.starts
        ends = starts[1:][rows]
        later = behind = before_last = idle = np.zeros(len(rows), np.float32)
        if now is not None:
            times = entries.times
            if (is_unknown := np.isnan(times)).any():
                latest = np.full(entries.n_users, now)
                np.fmax.at(latest, rows, times)
                entries = entries._replace(times=np.where(is_unknown, latest[rows] + 1, times))
            entries = entries.take(np.lexsort((entries.times, rows)))
            (firsts, stops), last = entries.ties(), entries.times[ends - 1]
            later, behind = ends - stops, ends - (firsts + stops + 1) / 2  # ties share a place
            before_last, idle = (last - entries.times) / HOUR, np.maximum(now - last, 0) / HOUR

        features = np.empty((N_HISTORY_FEATURES, len(rows)), np.float32)
        features[:5] = behind, before_last, idle, counts[entries.columns], ends - starts[rows]
        np.log1p(features[:5], out=features[:5])
        features[1:3] /= 4
        features[3:5] -= 3
        features[5] = features[0] * features[2] / 2
        features[6] = np.fmax(np.abs(entries.likings), 0) - 0.5
        features[7] = np.isnan(entries.likings)
        features[8] = 1

        signs = np.ones((2, len(rows)), np.float32)
        signs[1] = later < _RECENT
        if (is_disliked := entries.is_disliked).any():
            # People dislike some of every kind that they watch. So dislikes push a user's taste
            # away only as far as they make up that user's recent entries.
            recency = 1 / (1 + behind)
            disliked, total = (np.bincount(rows, w)[rows] for w in (recency * is_disliked, recency))
            np.copyto(signs[0], -((disliked / total) ** 2), where=is_disliked)
            signs[1, is_disliked] = 0
        return cls(entries, starts, features, signs)

    def weights(self, coefficients: np.ndarray) -> np.ndarray:
        """Return each entry's weight in its user's taste, and its weight toward neighbours."""
        return self.signs * np.exp(np.einsum("sf,fe->se", coefficients, self.features))


# The coefficients of each feature before any learning: in taste, and toward neighbours.
HISTORY_PRIOR = np.transpose(
    [
        (-0.5, -0.8),  # the log of the entry's place, counted from its user's last
        (0, 0),  # the log of the time from the entry to its user's last
        (0, 0),  # the log of the time since that last entry
        (-0.4, 0),  # the log of the item's count
        (-0.2, -0.2),  # the log of the number of the user's entries
        (0, 0),  # the product of the first feature and the third
        (0.5, 0.5),  # the strength of the rating
        (0, 0),  # whether the entry is an event
        (3.5, 3.5),  # a constant
    ]
)
N_HISTORY_FEATURES = HISTORY_PRIOR.shape[1]
