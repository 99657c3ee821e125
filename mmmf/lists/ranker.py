"""Each user's best items.

The highest predicted ratings make a poor list, being mostly obscure items. So by default an item's
score is (how likely the user is to pick it) × √(the chance that they rate it highly).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import FEW
from mmmf.data.csr import Sparsity
from mmmf.data.pairs import Cells
from mmmf.lists.orders import ORDERS, of_users
from mmmf.lists.top_n import Entries, Index, Lists, Route, products, ranked, search
from mmmf.losses.odds import logit
from mmmf.model.fitted import Model

_LONGEST_LOG_ODDS = 30
_MANY_USERS = 64

# What the users at some rows have rated, as positions among those rows and columns.
Rated = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Filter(NamedTuple):
    """Items to choose among, or to leave out: the same for everyone, or each user's own."""

    common: np.ndarray | None = None  # distinct columns
    own: Sparsity | None = None
    lines: np.ndarray | None = None  # for each user of the request, their row in `own`, or -1

    def entries(self, who: np.ndarray) -> Entries | None:
        if self.own is None or self.lines is None:
            return None
        return Entries(*self.own.entries(self.lines[who]))


@dataclass(frozen=True)
class Ranker:
    """One request for lists. A user at row -1 is new."""

    model: Model
    host: Model  # has the same items, and keeps their indexes from one request to the next
    rows: np.ndarray
    n: int
    by: str
    high: int
    candidates: Filter
    exclude: Filter
    rated: Rated | None  # None lets rated items into the lists

    def lists(self, who: np.ndarray) -> Lists:
        """For these positions in `rows`. Serial, and memory does not grow with users × items."""
        is_new = self.rows[who] < 0
        if self.by != "next" or is_new.all() or not is_new.any():
            return self._lists(who)
        groups = np.flatnonzero(is_new), np.flatnonzero(~is_new)
        parts = [(one := self._lists(who[g]))._replace(owners=g[one.owners]) for g in groups]
        owners, columns, _, scores = map(np.concatenate, zip(*parts, strict=True))
        return ranked(owners, columns, scores, self.n)

    def _lists(self, who: np.ndarray) -> Lists:
        rows, n = self.rows[who], min(self.n, len(self.model.items))
        index: Index
        index, P = ORDERS[self.by].search(self.model, self.host, rows)
        weights = None if self.by == "rating" else _RootChance.of(self.model, rows, self.high)
        barred, pairs = self._barred(who), self.candidates.entries(who)
        if self.by == "rating" and (pairs is not None or not self.model.rises_with_score):
            index, P = _ExpectedRatings(self.model, rows), P[:, :0]
        if pairs is not None:
            owners, columns = self._allowed(pairs, barred)
            scores = index.affinities(P, owners, columns)
            if weights is not None:
                scores *= weights(owners, columns)
            return ranked(owners, columns, scores, n)
        lists = search(index, self.candidates.common, P, weights, n, barred, self._closed)
        if self.by == "rating":  # say it in the scale's units
            expected = self.model.expected(Cells(rows[lists.owners], lists.columns))
            return ranked(lists.owners, lists.columns, expected, n)
        return lists

    def _barred(self, who: np.ndarray) -> Entries:
        excluded = self.exclude.entries(who)
        if self.rated is None:
            return excluded or Entries(np.empty(0, np.intp), np.empty(0, np.int32))
        rated = Entries(*self.rated(self.rows[who]))
        if excluded is None:
            return rated
        return Entries(*map(np.concatenate, zip(rated, excluded, strict=True)))

    def _allowed(self, pairs: Entries, barred: Entries) -> Entries:
        """The distinct pairs that nothing rules out."""
        n_items = len(self.model.items)
        keys, struck = (np.sort(one.owners * n_items + one.columns) for one in (pairs, barred))
        is_free = np.searchsorted(struck, keys) == np.searchsorted(struck, keys, side="right")
        owners, columns = np.divmod(keys[is_free & (np.diff(keys, prepend=-1) > 0)], n_items)
        is_open = slice(None) if self._closed is None else ~self._closed[columns]
        return Entries(owners[is_open], columns[is_open].astype(np.int32))

    @cached_property
    def _closed(self) -> np.ndarray | None:
        if self.exclude.common is None:
            return None
        closed = np.zeros(len(self.model.items), bool)
        closed[self.exclude.common] = True
        return closed


def user_vectors(model: Model, host: Model, by: str, rows: np.ndarray) -> np.ndarray:
    """Their inner products with `item_vectors` are the affinities, but for the floors."""
    is_new = (rows < 0) & (by == "next")
    P = ORDERS[by].search(model, host, rows[~is_new])[1]
    vectors = np.zeros((len(rows), P.shape[1] + 1 + (by == "next")), np.float32)
    vectors[~is_new, : P.shape[1] + 1] = np.pad(P, [(0, 0), (0, 1)], constant_values=1)
    vectors[is_new, -1] = 1
    return vectors


def item_vectors(host: Model, by: str) -> np.ndarray:
    """The factors, the offset and, by "next", the offset for new users."""
    index, for_new = (ORDERS[by].search(host, host, np.array([row]))[0] for row in (0, -1))
    scaled = index.factors if index.scales is None else index.factors * index.scales[:, None]
    return np.column_stack([scaled, index.offsets, *[for_new.offsets] * (by == "next")])


class _RootChance(NamedTuple):
    """The root of the chance of a high rating, whose log-odds are a line in the score.

    The line runs through the model's own log-odds on either side of the user's threshold. It is
    exact for the default loss, and lets one formula serve every other.
    """

    U: np.ndarray
    V: np.ndarray
    item_offsets: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def of(cls, model: Model, rows: np.ndarray, high: int) -> "_RootChance":
        factors = model.factors
        threshold = of_users(factors.thresholds[:, high - 1], rows)
        scores = np.concatenate([threshold - 1, threshold + 1])
        chances = model.probabilities_at(np.concatenate([rows, rows]), scores)[:, high:].sum(axis=1)
        below, above = logit(chances.clip(1e-6, 1 - 1e-6)).astype(np.float32).reshape(2, -1)
        slopes = (above - below) / 2
        offsets = of_users(factors.user_offsets, rows)
        intercepts = (above + below) / 2 + slopes * (offsets - threshold)
        U = of_users(factors.user_factors, rows)
        return cls(U, factors.item_factors, factors.item_offsets, slopes, intercepts)

    def __call__(self, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        z = products(self.U, self.V, owners, columns)
        z += self.item_offsets[columns]
        z *= -self.slopes[owners]
        z -= self.intercepts[owners]
        np.exp(np.minimum(z, _LONGEST_LOG_ODDS, out=z), out=z)
        z += 1
        return np.reciprocal(np.sqrt(z, out=z), out=z)


class _ExpectedRatings(Index):
    """An index whose affinity is the expected rating. It has no bound, so every item is scored."""

    def __init__(self, model: Model, rows: np.ndarray) -> None:
        self._model, self._rows = model, rows

    def __len__(self) -> int:
        return len(self._model.items)

    def affinities(self, P: np.ndarray, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        rows, columns = np.broadcast_arrays(self._rows[owners], columns)
        shape, rows, columns = rows.shape, rows.ravel(), columns.ravel()
        # Only many users are worth a kernel's loading.
        step = FEW if len(self._rows) < _MANY_USERS else 4 * FEW
        blocks = [slice(start, start + step) for start in range(0, max(1, len(rows)), step)]
        expected = [self._model.expected(Cells(rows[block], columns[block])) for block in blocks]
        return np.concatenate(expected, dtype=np.float32).reshape(shape)

    def route(self, columns: np.ndarray) -> Route:
        unbounded = np.full(len(columns), np.inf, np.float32)
        return Route.of(columns, len(self), np.zeros_like(unbounded), unbounded)
