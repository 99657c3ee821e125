"""What a worker holds of the ratings, and the pure functions that make it.

`bounds` cuts one side into runs of rows: shard s has rows `bounds[s]` to `bounds[s + 1]`.
"""

from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array

from mmmf.data.coding import BLOCK
from mmmf.data.csr import CSR, group
from mmmf.data.shares import histograms
from mmmf.io import latest


class Entries(NamedTuple):
    """Ratings in no order. Rows and others are positions among all the users or all the items."""

    rows: np.ndarray
    others: np.ndarray
    codes: np.ndarray
    times: np.ndarray | None = None

    def take(self, which: np.ndarray | slice) -> "Entries":
        times = None if self.times is None else self.times[which]
        return Entries(self.rows[which], self.others[which], self.codes[which], times)


NO_ENTRIES = Entries(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint8))


class Shard(NamedTuple):
    """The ratings of a run of users, or of items. They refer to the other side through `needs`."""

    first: int
    starts: np.ndarray
    others: np.ndarray  # positions in `needs`
    codes: np.ndarray
    needs: np.ndarray  # the other side's rows that occur here, in order
    routes: list[np.ndarray]  # for each shard of the other side, which of these rows it needs

    @property
    def rows(self) -> CSR:
        return CSR(self.starts, self.others, self.codes)

    @property
    def entries(self) -> Entries:
        rows = np.arange(self.first, self.first + len(self.rows), dtype=np.int32)
        return Entries(rows.repeat(self.rows.counts), self.needs[self.others], self.codes)


def homes_of(bounds: np.ndarray) -> np.ndarray:
    """The shard of each row, in a type so narrow that numpy sorts it in linear time."""
    return np.arange(len(bounds) - 1, dtype=np.min_scalar_type(len(bounds))).repeat(np.diff(bounds))


def deal(entries: Entries, bounds: np.ndarray) -> list[Entries]:
    """The entries for each shard, in their order."""
    homes = homes_of(bounds)[entries.rows]
    order = np.argsort(homes, kind="stable")
    cuts = np.searchsorted(homes[order], np.arange(len(bounds), dtype=homes.dtype))
    return [entries.take(order[start:stop]) for start, stop in pairwise(cuts)]


def join(pieces: list[Entries]) -> Entries:
    rows, others, codes, _ = zip(*pieces, strict=True)
    times = None
    if any(piece.times is not None for piece in pieces):
        known = [np.full(len(p.rows), np.nan) if p.times is None else p.times for p in pieces]
        times = np.concatenate(known)
    return Entries(np.concatenate(rows), np.concatenate(others), np.concatenate(codes), times)


def make_shard(entries: Entries, span: tuple[int, int], other_bounds: np.ndarray) -> Shard:
    first, stop = span
    rows = entries.rows - np.int32(first)
    # Which of our rows meet each shard of the other side. That shard's `needs` lists the same rows.
    meets = np.zeros((len(other_bounds) - 1, stop - first), bool)
    meets[homes_of(other_bounds)[entries.others], rows] = True
    routes = [np.flatnonzero(met).astype(np.int32) for met in meets]
    needed = np.zeros(other_bounds[-1], bool)
    needed[entries.others] = True
    others = (np.cumsum(needed, dtype=np.int32) - 1)[entries.others]
    grouped = group(rows, others, entries.codes, stop - first)
    needs = np.flatnonzero(needed).astype(np.int32)
    return Shard(first, grouped.starts, grouped.others, grouped.codes, needs, routes)


def user_shard(span: tuple[int, int], item_bounds: np.ndarray, *dealt: list[Entries]) -> Shard:
    """From what was read. All of a user's ratings meet here, so here repeated pairs are dropped."""
    entries = join(list(chain(*dealt)))
    shape = span[1] - span[0], int(item_bounds[-1])
    kept = latest(entries.rows - np.int32(span[0]), entries.others, entries.times, shape)
    return make_shard(entries if kept is None else entries.take(kept), span, item_bounds)


def deal_items(shard: Shard, item_bounds: np.ndarray) -> list[Entries]:
    users, items, codes, _ = shard.entries
    return deal(Entries(items, users, codes), item_bounds)


def item_shard(span: tuple[int, int], user_bounds: np.ndarray, *dealt: Entries) -> Shard:
    return make_shard(join(list(dealt)), span, user_bounds)


def user_counts(shard: Shard) -> np.ndarray:
    return shard.rows.counts


def item_levels(shard: Shard, shape: tuple[int, int]) -> np.ndarray:
    """How often this shard's users gave each item each level."""
    table = np.zeros(shape, np.int64)
    table[shard.needs] = histograms(shard.others, shard.codes, (len(shard.needs), shape[1]))
    return table


def checksum(shard: Shard) -> int:
    """A sum over the entries, modulo 2^64, so that it does not depend on how they are sharded."""
    entries, total = shard.entries, 0
    for start in range(0, len(entries.rows), BLOCK):
        rows, others, codes, _ = entries.take(slice(start, start + BLOCK))
        total += int(hash_array(hash_array(rows.astype(np.int64) << 32 | others) + codes).sum())
    return total


def add(*tables: np.ndarray) -> np.ndarray:
    return sum(tables[1:], tables[0])


def entries_at(shard: Shard, positions: np.ndarray) -> Entries:
    rows = shard.first + np.searchsorted(shard.starts, positions, side="right") - 1
    items = shard.needs[shard.others[positions]]
    return Entries(rows.astype(np.int32), items, shard.codes[positions])


def without(shard: Shard, positions: np.ndarray, item_bounds: np.ndarray) -> Shard:
    kept = np.ones(len(shard.codes), bool)
    kept[positions] = False
    span = shard.first, shard.first + len(shard.rows)
    return make_shard(shard.entries.take(kept), span, item_bounds)


def compacted(
    shard: Shard, span: tuple[int, int], item_places: np.ndarray, item_bounds: np.ndarray
) -> Shard:
    """The shard once the users and items without ratings are gone, and the others have moved up."""
    counts = shard.rows.counts
    rows = np.arange(*span, dtype=np.int32).repeat(counts[counts > 0])
    entries = Entries(rows, item_places[shard.needs][shard.others], shard.codes)
    return make_shard(entries, span, item_bounds)
