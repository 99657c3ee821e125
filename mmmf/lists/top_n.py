"""Find each user's best items exactly, without scoring most of them.

    score = affinity × weight,   affinity = max(scale · p·q + offset, floor),   weight ≤ 1

Items are visited a block at a time, the most promising first. An item whose affinity is below the
worst score in a user's list cannot enter it, so few need their weight. And p·q ≤ ‖p‖‖q‖, so a user
leaves the search once no item to come could enter, as in LEMP (Teflioudi et al., 2015).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from mmmf.compute.kernels import FEW, kernel
from mmmf.lists.quantized import STRIDE, QuantizedItems

# A block of users × items scores stays in the cache. Its items are a multiple of `STRIDE`.
_BLOCK_CELLS = 1 << 18
# A pair on its own costs about as much as this many cells of a block.
_PAIR_COST = 16
_LOWEST = np.finfo(np.float32).min


class Entries(NamedTuple):
    """Pairs of an owner, which is a position among the users of a search, and an item."""

    owners: np.ndarray
    columns: np.ndarray

    @property
    def keys(self) -> np.ndarray:
        """One integer for each pair, which orders them by owner and then by item."""
        return (self.owners.astype(np.int64) << 32) + self.columns

    def take(self, which: np.ndarray | slice) -> "Entries":
        return Entries(self.owners[which], self.columns[which])

    def joined(self, other: "Entries") -> "Entries":
        return Entries(*map(np.concatenate, zip(self, other, strict=True)))


class Scored(NamedTuple):
    """Pairs and their scores, in order of owner."""

    owners: np.ndarray
    columns: np.ndarray
    scores: np.ndarray


_NONE_SCORED = Scored(np.empty(0, np.intp), np.empty(0, np.int32), np.empty(0, np.float32))


class Lists(NamedTuple):
    """The users' lists one after another, each best first."""

    owners: np.ndarray
    columns: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray


class Weights(Protocol):
    def __call__(self, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return each pair's weight. If `owners` is a column vector, return users × items."""


class Route(NamedTuple):
    """Items in the order of a search, with upper bounds on those that remain at each stride."""

    columns: np.ndarray
    places: np.ndarray  # each item's position in `columns`, or -1
    lengths: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(
        cls, columns: np.ndarray, n_items: int, lengths: np.ndarray, offsets: np.ndarray
    ) -> "Route":
        """Build a route, given that each item's affinity is at most ‖p‖ × length + offset."""
        places = np.full(n_items, -1, np.int32)
        places[columns] = np.arange(len(columns))
        to_come = (np.maximum.accumulate(array[::-1])[::-1] for array in (lengths, offsets))
        return cls(columns, places, *(most[::STRIDE].copy() for most in to_come))


class Index(ABC):
    """The items' part of the affinity, in the form that `search` takes."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def affinities(self, P: np.ndarray, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return each pair's affinity. If `owners` is a column vector, return users × items."""

    @abstractmethod
    def route(self, columns: np.ndarray) -> Route:
        """Return these items in the order in which to search them, with their bounds."""

    @cached_property
    def whole_route(self) -> Route:
        return self.route(np.arange(len(self), dtype=np.int32))

    def quantized(self) -> QuantizedItems | None:
        """Return the whole route's quantized factors, or None if they would not save time."""
        return None


@dataclass(frozen=True, eq=False)
class ItemIndex(Index):
    """An index whose affinity is max(scale · p·q + offset, floor)."""

    factors: np.ndarray
    offsets: np.ndarray
    typical: np.ndarray  # users' vectors, whose mean length weighs factors against offsets
    floors: np.ndarray | float = -np.inf
    scales: np.ndarray | None = None
    _searches: Iterator[int] = field(default_factory=count)

    def __len__(self) -> int:
        return len(self.offsets)

    def affinities(self, P: np.ndarray, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        result = products(P, self.factors, owners, columns)
        if self.scales is not None:
            result *= self.scales.take(columns)
        result += self.offsets.take(columns)
        return np.maximum(result, self._floors(columns), out=result)

    def route(self, columns: np.ndarray) -> Route:
        lengths, offsets = self._lengths[columns], self._ceilings(columns)
        order = np.argsort(-(self._typical_length * lengths + offsets), kind="stable")
        return Route.of(columns[order], len(self), lengths[order], offsets[order])

    def quantized(self) -> QuantizedItems | None:
        # Skip the first search: a command makes only one, and should not wait to load a kernel.
        return self._quantized if len(self) > FEW and next(self._searches) else None

    @cached_property
    def _quantized(self) -> QuantizedItems:
        columns = self.whole_route.columns
        scales = 1 if self.scales is None else self.scales[columns]
        return QuantizedItems.of(self.factors, columns, scales, self._ceilings(columns))

    def _ceilings(self, columns: np.ndarray) -> np.ndarray:
        """Return each item's highest possible affinity when p·q ≤ 0."""
        return np.maximum(self.offsets[columns], self._floors(columns))

    def _floors(self, columns: np.ndarray) -> np.ndarray | float:
        return self.floors.take(columns) if isinstance(self.floors, np.ndarray) else self.floors

    @cached_property
    def _lengths(self) -> np.ndarray:
        """The length of each item's scaled factors, enlarged a little to allow for rounding."""
        return 1.001 * lengths_of(self.factors) * (1 if self.scales is None else self.scales)

    @cached_property
    def _typical_length(self) -> float:
        return float(lengths_of(self.typical[:: 1 + len(self.typical) // 1000]).mean())


def lengths_of(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def products(P: np.ndarray, Q: np.ndarray, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return p·q for each pair. If `owners` is a column vector, return users × items."""
    if owners.ndim == 1 and len(owners) > FEW:
        _multiply(P, Q, owners, columns, result := np.empty(len(owners), np.float32))
        return result
    if owners.ndim == 1:
        return np.einsum("ij,ij->i", P.take(owners, axis=0), Q.take(columns, axis=0))
    if len(owners) < 4 and len(columns) > len(Q) // 4:  # reading in order beats picking rows out
        return (P[owners[:, 0]] @ Q.T).take(columns, axis=1)
    return P[owners[:, 0]] @ Q.take(columns, axis=0).T


@kernel
def _multiply(
    P: np.ndarray, Q: np.ndarray, owners: np.ndarray, columns: np.ndarray, result: np.ndarray
) -> None:
    """Write p·q for each (owner, column) pair into `result`."""
    for pair in range(len(result)):
        p, q, total = P[owners[pair]], Q[columns[pair]], np.float32(0)
        for k in range(len(p)):
            total += p[k] * q[k]
        result[pair] = total


def search(
    index: Index,
    candidates: np.ndarray | None,
    P: np.ndarray,
    weights: Weights | None,
    n: int,
    barred: Entries,
    closed: np.ndarray | None,
    scored: Scored = _NONE_SCORED,
) -> Lists:
    """Return the `n` best items for each row of P, without `barred` pairs and `closed` items.

    Pairs that are `scored` already compete with the rest, and must be barred.
    """
    route = index.whole_route if candidates is None else index.route(candidates)
    quantized = index.quantized() if len(P) == 1 and candidates is None else None
    best = np.full((len(P), n), _LOWEST)  # each user's best scores so far, the worst first
    lengths, barred_places = lengths_of(P)[:, None], route.places.take(barred.columns)
    active, start = np.arange(len(P)), 0
    found: list[tuple[np.ndarray, ...]] = [scored]
    _improve(best, active, _packed(scored.owners, scored.scores, len(P)))
    while len(active) and start < len(route.columns):
        # Blocks start small, since the scores of the first ones rule out most of the rest.
        size = min(4 * n + start * (7 if quantized is None else 40), _BLOCK_CELLS // len(active))
        ahead = slice(start // STRIDE, (start + size) // STRIDE + 1)
        bounds = lengths[active] * route.lengths[ahead] + route.offsets[ahead]
        strides = (bounds >= best[active, :1]).sum(axis=1)
        active = active[strides > 0]
        if not len(active):
            break
        stop = start + STRIDE * int(strides.max())
        here = np.flatnonzero((barred_places >= start) & (barred_places < stop))
        if start and quantized is not None:
            places = quantized.reaching(P[0], start, stop, best[0, 0])
            is_free = np.ones(stop, bool)
            is_free[barred_places[here]] = False
            columns = route.columns.take(places[is_free.take(places)])
            block = index.affinities(P, active[:, None], columns)
        else:
            columns = route.columns[start:stop].astype(np.intp)
            block = index.affinities(P, active[:, None], columns)
            lines = np.full(len(P), -1)
            lines[active] = np.arange(len(active))
            cells = len(columns) * lines.take(barred.owners.take(here)) + barred_places.take(here)
            block.put(cells[cells >= start] - start, -np.inf)
        if closed is not None:
            block[:, closed[columns]] = -np.inf
        found.append(_admit(block, active, columns, weights, best))
        start = stop
    owners, columns, scores = map(np.concatenate, zip(*found, strict=True))
    kept = scores >= best[owners, 0]
    return ranked(owners[kept], columns[kept], scores[kept], n)


def _admit(
    block: np.ndarray,
    active: np.ndarray,
    columns: np.ndarray,
    weights: Weights | None,
    best: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs in a block of affinities that may enter the lists, and update `best`."""
    may_enter = block >= best[active, :1]
    if _PAIR_COST * np.count_nonzero(may_enter) > block.size:
        if weights is not None:
            block *= weights(active[:, None], columns)
        _improve(best, active, block)
        lines, places = np.divmod(np.flatnonzero(block >= best[active, :1]), len(columns))
        return active[lines], columns[places], block[lines, places]

    lines, places = np.divmod(np.flatnonzero(may_enter), len(columns))
    owners, columns, scores = active[lines], columns[places], block[lines, places]
    if len(scores):
        if weights is not None:
            scores *= weights(owners, columns)
        _improve(best, active, _packed(lines, scores, len(active)))
    return owners, columns, scores


def _improve(best: np.ndarray, active: np.ndarray, scores: np.ndarray) -> None:
    """Merge a row of `scores` for each active user into `best`, whose first column is the worst."""
    both, n = np.concatenate([best[active], scores], axis=1), best.shape[1]
    both.partition(-n, axis=1)
    best[active] = both[:, -n:]


def _packed(lines: np.ndarray, scores: np.ndarray, n_lines: int) -> np.ndarray:
    """Return a matrix with each score in its row of the sorted `lines`, padded with `_LOWEST`."""
    positions = _ranks_within_owner(lines)
    packed = np.full((n_lines, positions.max(initial=0) + 1), _LOWEST)
    packed[lines, positions] = scores
    return packed


def ranked(owners: np.ndarray, columns: np.ndarray, scores: np.ndarray, n: int) -> Lists:
    """Return each owner's `n` best of these pairs. Of equal scores, the earlier item wins."""
    order = np.lexsort((columns, -scores, owners))
    positions = _ranks_within_owner(owners[order])
    order = order[positions < n]
    return Lists(owners[order], columns[order], positions[positions < n] + 1, scores[order])


def _ranks_within_owner(owners: np.ndarray) -> np.ndarray:
    """Return how many entries of the same owner come before each, given sorted owners."""
    counts = np.bincount(owners)
    return np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
