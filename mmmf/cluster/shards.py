"""A worker's shard of the ratings, and the pure functions that build and query it.

`bounds` cuts one side into runs of rows: shard s has rows `bounds[s]` to `bounds[s + 1]`.
"""

from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array

from mmmf.compute.kernels import kernel
from mmmf.data.coding import BLOCK, recode
from mmmf.data.csr import CSR, expand_ranges, grouping
from mmmf.data.ratings import joined_columns, pair_keys
from mmmf.data.shares import histograms
from mmmf.data.weights import capped_weights
from mmmf.io import latest
from mmmf.solvers.cg.hold_out import is_held_out
from mmmf.solvers.cg.passes import weight_sums


class Triples(NamedTuple):
    """Ratings in no order, with the arrays of `data.ratings.COLUMNS`.

    Rows and others are positions among all the users or all the items.
    """

    rows: np.ndarray
    others: np.ndarray
    codes: np.ndarray
    times: np.ndarray | None = None
    weights: np.ndarray | None = None

    def take(self, which: np.ndarray | slice) -> "Triples":
        return Triples._make(None if array is None else array[which] for array in self)


NO_TRIPLES = Triples(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint8))


class Shard(NamedTuple):
    """The ratings of a range of users or of items, as a CSR matrix over the rows in `needs`."""

    first: int
    starts: np.ndarray
    others: np.ndarray  # positions in `needs`
    codes: np.ndarray
    weights: np.ndarray | None
    times: np.ndarray | None  # only shards of users have them, for the lists
    needs: np.ndarray  # the other side's rows that occur here, in order
    routes: list[np.ndarray]  # for each shard of the other side, which of these rows it needs

    @property
    def rows(self) -> CSR:
        return CSR(self.starts, self.others, self.codes, self.weights)

    @property
    def entries(self) -> Triples:
        rows = np.arange(self.first, self.first + len(self.rows), dtype=np.int32)
        others = recode(self.others, self.needs, np.int32)
        return Triples(rows.repeat(self.rows.counts), others, self.codes, self.times, self.weights)


def homes_of(bounds: np.ndarray) -> np.ndarray:
    """Return the number of the shard that each row belongs to."""
    return np.arange(len(bounds) - 1, dtype=np.int32).repeat(np.diff(bounds))


def deal(entries: Triples, bounds: np.ndarray) -> list[Triples]:
    """Split entries by the shard of their row, keeping their order within each shard."""
    starts, grouped = grouping(homes_of(bounds)[entries.rows], len(bounds) - 1)
    entries = Triples._make(map(grouped, entries))
    return [entries.take(slice(*run)) for run in pairwise(starts)]


def join(pieces: list[Triples]) -> Triples:
    return Triples._make(joined_columns(pieces))


def make_shard(entries: Triples, span: tuple[int, int], other_bounds: np.ndarray) -> Shard:
    """Build one worker's shard: the ratings of the users, or items, whose rows are in `span`.

    `other_bounds` says where the other side's shards start. The shard records which of that side's
    rows it needs, and which of its own rows to send to each of those shards.
    """
    first, stop = span
    rows = entries.rows - np.int32(first)
    # `_mark` fills both masks. A row meets a shard of the other side if they share a rating.
    meets = np.zeros((len(other_bounds) - 1, stop - first), bool)
    needed = np.zeros(other_bounds[-1], bool)
    _mark(rows, entries.others, homes_of(other_bounds), meets, needed)
    routes = [np.flatnonzero(met).astype(np.int32) for met in meets]
    others = recode(entries.others, np.cumsum(needed) - 1, np.int32)
    starts, grouped = grouping(rows, stop - first)
    arrays = map(grouped, (others, entries.codes, entries.weights, entries.times))
    needs = np.flatnonzero(needed).astype(np.int32)
    return Shard._make([first, starts, *arrays, needs, routes])


@kernel
def _mark(
    rows: np.ndarray, others: np.ndarray, homes: np.ndarray, meets: np.ndarray, needed: np.ndarray
) -> None:
    """Flag in `needed` the other side's rows that occur, and in `meets` each row's shards."""
    for entry in range(len(rows)):
        meets[homes[others[entry]], rows[entry]] = needed[others[entry]] = True


def user_shard(span: tuple[int, int], item_bounds: np.ndarray, *dealt: list[Triples]) -> Shard:
    """Build a shard of users from the pieces that were read, dropping repeated pairs."""
    entries = join(list(chain(*dealt)))
    shape = span[1] - span[0], int(item_bounds[-1])
    kept = latest(entries.rows - np.int32(span[0]), entries.others, entries.times, shape)
    entries = entries if kept is None else entries.take(kept)
    keys = pair_keys(entries.rows - np.int32(span[0]), entries.others, shape)
    if (keys[1:] < keys[:-1]).any():  # so that each user's items are in order, as on one machine
        entries = Triples._make(map(grouping(entries.others, shape[1])[1], entries))
    return make_shard(entries, span, item_bounds)


def deal_items(shard: Shard, item_bounds: np.ndarray) -> list[Triples]:
    """Transpose a shard of users, and split its entries by the shard of their item."""
    by_item = shard.rows.transposed(len(shard.needs))
    items, users = shard.needs.repeat(by_item.counts), by_item.others + np.int32(shard.first)
    entries = Triples(items, users, by_item.codes, weights=by_item.weights)
    cuts = by_item.starts[np.searchsorted(shard.needs, item_bounds)]
    return [entries.take(slice(*run)) for run in pairwise(cuts)]


def item_shard(span: tuple[int, int], user_bounds: np.ndarray, *dealt: Triples) -> Shard:
    return make_shard(join(list(dealt)), span, user_bounds)


def user_counts(shard: Shard) -> np.ndarray:
    return shard.rows.counts


def item_levels(shard: Shard, shape: tuple[int, int]) -> np.ndarray:
    """Return how often this shard's users gave each item each level: items × levels."""
    table = np.zeros(shape, np.int64)
    table[shard.needs] = histograms(shard.others, shard.codes, (len(shard.needs), shape[1]))
    return table


def level_weights(shard: Shard, n_levels: int) -> np.ndarray:
    return weight_sums(shard.codes, shard.weights, n_levels)


def checksum(shard: Shard) -> int:
    """Return a sum of the entries' hashes. Its total modulo 2^64 does not depend on sharding."""
    entries, total = shard.entries, 0
    for start in range(0, len(entries.rows), BLOCK):
        rows, others, codes, _, weights = entries.take(slice(start, start + BLOCK))
        hashes = hash_array(hash_array(rows.astype(np.int64) << 32 | others) + codes)
        total += int((hashes if weights is None else hashes ^ hash_array(weights)).sum())
    return total


def add(*tables: np.ndarray) -> np.ndarray:
    return sum(tables[1:], tables[0])


def is_dated(shard: Shard) -> bool:
    return shard.times is not None


def of_users(shard: Shard, users: np.ndarray) -> Triples:
    """Return the ratings of these users, who must all be in the shard."""
    starts, stops = shard.starts[users - shard.first], shard.starts[users - shard.first + 1]
    return entries_at(shard, expand_ranges(starts, stops)[1])


def held_out(shard: Shard, share: float, seed: int) -> Triples:
    """Return the ratings of a user shard that the tuning holds out, with capped weights."""
    positions = np.flatnonzero(is_held_out(*shard.entries[:2], share, seed))
    return entries_at(_with_capped_weights(shard), positions)


def for_tuning(shard: Shard, by_user: bool, share: float, seed: int) -> Shard:
    """Return a shard of either side without its held-out ratings, and with capped weights.

    Its `needs` and `routes` stay as they are, so a few rows may be sent needlessly.
    """
    rows, others = shard.entries[:2]
    is_out = is_held_out(*((rows, others) if by_user else (others, rows)), share, seed)
    starts = shard.starts - np.searchsorted(np.flatnonzero(is_out), shard.starts)
    arrays = shard.others, shard.codes, _with_capped_weights(shard).weights
    kept = (None if array is None else array[~is_out] for array in arrays)
    return Shard._make([shard.first, starts, *kept, None, shard.needs, shard.routes])


def _with_capped_weights(shard: Shard) -> Shard:
    return shard if shard.weights is None else shard._replace(weights=capped_weights(shard.weights))


def entries_at(shard: Shard, positions: np.ndarray) -> Triples:
    """Return the ratings at these positions of a shard of users."""
    rows = shard.first + np.searchsorted(shard.starts, positions, side="right") - 1
    items = shard.needs[shard.others[positions]]
    rest = (None if a is None else a[positions] for a in (shard.times, shard.weights))
    return Triples(rows.astype(np.int32), items, shard.codes[positions], *rest)


def without(shard: Shard, positions: np.ndarray, item_bounds: np.ndarray) -> Shard:
    """Return the shard without its times, and without the ratings at these positions."""
    kept = np.ones(len(shard.codes), bool)
    kept[positions] = False
    span = shard.first, shard.first + len(shard.rows)
    return make_shard(shard.entries._replace(times=None).take(kept), span, item_bounds)


def compacted(
    shard: Shard, span: tuple[int, int], item_places: np.ndarray, item_bounds: np.ndarray
) -> Shard:
    """Return the shard renumbered, after the users and items without ratings are removed."""
    counts = shard.rows.counts
    rows = np.arange(*span, dtype=np.int32).repeat(counts[counts > 0])
    entries = Triples(
        rows, item_places[shard.needs][shard.others], shard.codes, weights=shard.weights
    )
    return make_shard(entries, span, item_bounds)
