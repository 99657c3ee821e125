"""Serve one request for lists: find each user's best items.

The highest predicted ratings make a poor list, being mostly obscure items. So by default an item's
score is (the user's affinity for it) × ∛(the chance that they rate it highly).
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mmmf.data.csr import Sparsity
from mmmf.data.pairs import Cells
from mmmf.lists.history import History, Interactions
from mmmf.lists.liking import ChanceOfHigh, ExpectedRatings, index_of_scores, of_users
from mmmf.lists.ranking import Ranking
from mmmf.lists.reasons import reasons
from mmmf.lists.sources import Source
from mmmf.lists.top_n import Entries, Index, Lists, Scored, ranked, search
from mmmf.model.fitted import Model

# The chance of a pick goes about as the cube of the affinity, so with this power the score follows
# the chance of a pick that is rated high. Releases 1.0 and 1.1 took the square root.
_POWER, _EARLIER_POWER = 1 / 3, 1 / 2
# A user's own items lift at most this many others.
_LIFTED = 128
_NO_ENTRIES = Entries(np.empty(0, np.intp), np.empty(0, np.int32))


class Filter(NamedTuple):
    """Items to choose among, or to leave out: one set for everyone, or a set for each user."""

    common: np.ndarray | None = None  # distinct columns
    per_user: Sparsity | None = None
    lines: np.ndarray | None = None  # for each user of the request, their row in `per_user`, or -1

    def entries(self, who: np.ndarray) -> Entries | None:
        """Return the per-user pairs of the users at the positions `who`, or None."""
        if self.per_user is None or self.lines is None:
            return None
        return Entries(*self.per_user.entries(self.lines[who]))


@dataclass(frozen=True, kw_only=True)
class Ranker:
    """One request for lists. A user at row -1 is new."""

    model: Model
    source: Source
    host: Model  # has the same items, and keeps their index from one request to the next
    ranking: Ranking | None  # the host's; None ranks by the expected rating
    tastes: np.ndarray | None  # those of the users of `model`
    rows: np.ndarray
    n: int
    high: int
    candidates: Filter = field(default_factory=Filter)
    exclude: Filter = field(default_factory=Filter)
    include_rated: bool = False
    novelty: float = 0
    weighed: tuple[History, np.ndarray] | None = None  # for a request of one user, if it is known

    def lists(self, who: np.ndarray) -> tuple[Lists, np.ndarray]:
        """Return the lists of these positions in `rows`, and each listed item's reason, or -1.

        This runs on one thread, and its memory does not grow with users × items.
        """
        is_new = self.rows[who] < 0
        if self.ranking is None or is_new.all() or not is_new.any():
            return self._lists(who)
        parts = []  # new users are searched with a separate index
        for group in np.flatnonzero(is_new), np.flatnonzero(~is_new):
            lists, because = self._lists(who[group])
            parts.append((group[lists.owners], *lists[1:], because))
        joined = [*map(np.concatenate, zip(*parts, strict=True))]
        *columns, because = (array[np.argsort(joined[0], kind="stable")] for array in joined)
        return Lists(*columns), because

    def _lists(self, who: np.ndarray) -> tuple[Lists, np.ndarray]:
        """Return the lists and reasons of a group of users who share one index."""
        rows, ranking = self.rows[who], self.ranking
        is_new = not (rows >= 0).any()
        entries = self.weighed[0].entries if self.weighed else None
        if entries is None and self.source.is_available and not is_new:
            entries = self.source.entries(rows)
        barred, pairs = self._barred(who, entries), self.candidates.entries(who)
        pairs = pairs and self._allowed(pairs, barred)
        if ranking is None or self.tastes is None:
            lists = self._by_rating(rows, pairs, barred)
            return lists, np.full(len(lists.owners), -1)

        has_all = entries is not None or ranking.is_earlier
        index = ranking.index(
            "new" if is_new else "known" if has_all else "tastes alone", self.novelty
        )
        P = np.empty((len(rows), 0), np.float32) if is_new else self.tastes[rows]
        power = _EARLIER_POWER if ranking.is_earlier else _POWER
        chance = ChanceOfHigh.of(self.model, rows, self.high, power)
        if entries is None or ranking.neighbours is None:
            lists = self._best(index, P, chance, pairs, barred)
            return lists, np.full(len(lists.owners), -1)

        history, weights = self.weighed or ranking.weighed(entries)
        lifts = ranking.neighbours.lifts(history, weights[1], _LIFTED)
        if pairs is None:
            owners, places = lifts.values.nonzero()
            lifted = Entries(owners, lifts.columns[owners, places])
            is_open = self._is_open(lifted, self.exclude.entries(who))
            lifted, added = lifted.take(is_open), lifts.values[owners, places][is_open]
        else:
            lifted, added = pairs, lifts.at(*pairs)
        if self.novelty:
            added *= ranking.discounts(lifted.columns, self.novelty)
        scored = Scored(*lifted, (index.affinities(P, *lifted) + added) * chance(*lifted))
        if pairs is None:
            barred, common = barred.joined(lifted), self.candidates.common
            lists = search(index, common, P, chance, self._n, barred, self._closed, scored)
        else:
            lists = ranked(*scored, self._n)
        return lists, reasons(ranking, history, weights, P, lifts, lists)

    def _by_rating(self, rows: np.ndarray, pairs: Entries | None, barred: Entries) -> Lists:
        """Return the lists of the users at `rows`, ranked by expected rating."""
        index, P = index_of_scores(self.host), of_users(self.model.factors.user_factors, rows)
        if pairs is not None or not self.model.rises_with_score:
            return self._best(ExpectedRatings(self.model, rows), P[:, :0], None, pairs, barred)
        owners, columns, *_ = self._best(index, P, None, None, barred)
        return ranked(owners, columns, self.model.expected(Cells(rows[owners], columns)), self._n)

    def _best(
        self,
        index: Index,
        P: np.ndarray,
        chance: ChanceOfHigh | None,
        pairs: Entries | None,
        barred: Entries,
    ) -> Lists:
        """Return each user's best among `pairs` or, if that is None, among all unbarred items."""
        if pairs is None:
            return search(index, self.candidates.common, P, chance, self._n, barred, self._closed)
        scores = index.affinities(P, *pairs)
        return ranked(*pairs, scores if chance is None else scores * chance(*pairs), self._n)

    @property
    def _n(self) -> int:
        return min(self.n, len(self.model.items))

    def _barred(self, who: np.ndarray, entries: Interactions | None) -> Entries:
        """Return the pairs to leave out: those excluded and, by default, those already rated."""
        excluded = self.exclude.entries(who) or _NO_ENTRIES
        if entries is None or self.include_rated:
            return excluded
        return excluded.joined(Entries(entries.rows, entries.columns))

    def _allowed(self, pairs: Entries, barred: Entries) -> Entries:
        """Return the distinct `pairs` that are neither barred nor of a closed item."""
        keys = np.sort(pairs.keys)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        pairs = Entries(keys >> 32, keys.astype(np.int32))
        return pairs.take(self._is_open(pairs, barred))

    def _is_open(self, pairs: Entries, barred: Entries | None) -> np.ndarray | slice:
        """Return a mask or slice of the `pairs` that are neither barred nor of a closed item."""
        is_open = slice(None) if self._closed is None else ~self._closed[pairs.columns]
        if barred is None:
            return is_open
        keys, barred_keys = pairs.keys, np.sort(barred.keys)
        is_free = barred_keys.searchsorted(keys) == barred_keys.searchsorted(keys, side="right")
        return is_free if isinstance(is_open, slice) else is_free & is_open

    @cached_property
    def _closed(self) -> np.ndarray | None:
        """Whether each item is ruled out for everyone, or None if none is."""
        only, never = self.candidates.common, self.exclude.common
        if only is None and never is None:
            return None
        closed = np.full(len(self.model.items), only is not None)
        for columns, is_closed in (only, False), (never, True):
            if columns is not None:
                closed[columns] = is_closed
        return closed
