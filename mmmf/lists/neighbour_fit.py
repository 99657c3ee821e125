"""Find each item's neighbours in two ways, from the entries that are not dislikes.

`counted` counts the items that people picked close together, and serves the whole catalogue.
`regressed` is EASE (Steck, 2019) on the most picked items, which tells their kinds apart.
"""

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.threads import Pool
from mmmf.data.csr import Sparsity, grouping
from mmmf.lists.history import Interactions
from mmmf.lists.neighbours import Neighbours, move_largest_first

# An item keeps this many neighbours, counted from at most this many of the people who picked it.
_KEPT, _MOST_PEOPLE = 100, 1000
# Two entries of one person are a pair if they are within this many places.
_WINDOW = 20
# A pair counts distance^−0.7, and 0.6 of that from the later entry to the earlier one.
_DECAY, _BACKWARDS = 0.7, 0.6
# A row is divided by its sum plus this, so that an item with few pairs says little.
_SHRINKAGE = 5
_REGRESSED_ITEMS, _RIDGE = 2000, 400


def counted(picks: Interactions, is_needed: np.ndarray, pool: Pool) -> Neighbours:
    """Return the items that people picked near each item. Only the needed items get a row."""
    n_items, (firsts, stops) = len(is_needed), picks.ties()
    # Entries with the same time all get the middle of their positions, and count as a third of
    # their number apart from each other.
    places, apart = firsts + stops, 2 * (stops - firsts + 1) // 3  # both in halves
    del firsts, stops
    starts = picks.starts
    decays = np.maximum(np.arange(2 * np.diff(starts).max() + 2) / 2, 1) ** -_DECAY
    entries = picks.rows, picks.columns, picks.votes, places, apart
    needed = np.arange(len(places), dtype=np.int32)[is_needed[picks.columns]]
    item_starts, grouped = grouping(picks.columns[needed], n_items)
    by_item = Sparsity(item_starts, grouped(needed))

    def count_block(block: tuple[int, int]) -> tuple[np.ndarray, ...]:
        block_starts = item_starts[block[0] : block[1] + 1]
        most_links = np.minimum(2 * _WINDOW * np.diff(block_starts), _KEPT).sum()
        sizes = np.empty(len(block_starts) - 1, np.int64)
        links = [np.empty(most_links, kind) for kind in (np.int32, np.float32, np.uint8)]
        sums = np.zeros((n_items, 2), np.float32)
        scratch = sums, np.empty(n_items + 1, np.int32), np.empty(n_items, np.float32)
        _count(block_starts, by_item.others, starts, *entries, decays, *scratch, sizes, *links)
        return sizes, *(array[: sizes.sum()] for array in links)

    sizes, *links = map(np.concatenate, zip(*pool.map(count_block, by_item.blocks), strict=True))
    return Neighbours(np.append(0, sizes.cumsum()), *links)


def regressed(picks: Interactions, n_items: int) -> Neighbours:
    """Return the largest weights, of either sign, in a ridge regression of each item on the rest.

    With P = (X'X + λI)⁻¹, the weight of item j in the regression of item i is −P[j, i] / P[i, i].
    """
    from scipy.linalg import lapack

    counts = np.bincount(picks.columns, minlength=n_items)
    items = np.argsort(-counts, kind="stable")[: min(_REGRESSED_ITEMS, np.count_nonzero(counts))]
    places = np.full(n_items, -1, np.int32)
    places[items] = np.arange(len(items))
    picks = picks.take(places[picks.columns] >= 0)
    together = np.zeros((len(items), len(items)), np.float32)
    _count_pairs(picks.starts, places[picks.columns], together)
    together += together.T
    np.fill_diagonal(together, counts[items] + _RIDGE)
    with Pool(1):  # SciPy's BLAS, which may be newly loaded, rounds differently on more threads
        triangle = lapack.spotri(lapack.spotrf(together.T)[0], overwrite_c=True)[0]
    weights = (triangle + triangle.T) / -np.diag(triangle)
    np.fill_diagonal(weights, 0)
    kept = min(_KEPT, len(items))
    sources = np.arange(len(items)).repeat(kept)
    targets = np.argpartition(np.abs(weights), -kept, axis=1)[:, -kept:].ravel()
    people = np.minimum(together[sources, targets], 255).astype(np.uint8)
    links = items[targets].astype(np.int32), weights[sources, targets], people
    return Neighbours.of(n_items, items[sources], *links)


def joined(tables: list[Neighbours]) -> Neighbours:
    """Return one table with the links of all of these. A pair of items may then have two links."""
    if len(tables) == 1:
        return tables[0]
    links = ((one.sources, one.columns, one.values, one.people) for one in tables)
    return Neighbours.of(len(tables[0].starts) - 1, *map(np.concatenate, zip(*links, strict=True)))


@kernel
def _count(
    item_starts: np.ndarray,
    item_entries: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    votes: np.ndarray,
    places: np.ndarray,
    apart: np.ndarray,
    decays: np.ndarray,
    sums: np.ndarray,  # for each item, the weight and the number of its pairs with the current one
    touched: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    link_columns: np.ndarray,
    link_values: np.ndarray,
    link_people: np.ndarray,
) -> None:
    """Write each item's strongest links into the `link_` arrays, and their count into `sizes`."""
    link = 0
    for item in range(len(sizes)):
        first, stop = item_starts[item], item_starts[item + 1]
        size, total = 0, 0.0
        for at in range(first, stop, 1 + (stop - first) // _MOST_PEOPLE):
            entry = item_entries[at]
            low = max(starts[rows[entry]], entry - _WINDOW)
            high = min(starts[rows[entry] + 1], entry + _WINDOW + 1)
            tied = (1 + _BACKWARDS) / 2 * decays[apart[entry]]
            for other in range(np.uint64(low), np.uint64(high)):
                if other == np.uint64(entry):
                    continue
                ahead, column = places[other] - places[entry], np.uint32(columns[other])
                weight = decays[np.uint32(abs(ahead))] * (1 if ahead > 0 else _BACKWARDS)
                weight = votes[other] * (weight if ahead else tied)
                touched[size] = column
                size += sums[column, 1] == 0
                sums[column, 0] += weight
                sums[column, 1] += 1
                total += weight
        for slot in range(size):
            weights[slot] = sums[touched[slot], 0]
        move_largest_first(touched, weights, size, _KEPT)
        sizes[item] = min(size, _KEPT)
        for slot in range(size):
            if slot < _KEPT:
                link_columns[link] = touched[slot]
                link_values[link] = weights[slot] / (total + _SHRINKAGE)
                link_people[link] = min(sums[touched[slot], 1], 255)
                link += 1
            sums[touched[slot], 0] = sums[touched[slot], 1] = 0


@kernel
def _count_pairs(starts: np.ndarray, columns: np.ndarray, together: np.ndarray) -> None:
    """Add to `together[i, j]` the number of users whose entry of item j precedes that of i."""
    for user in range(len(starts) - 1):
        for entry in range(starts[user], starts[user + 1]):
            row = together[columns[entry]]
            for other in columns[starts[user] : entry]:
                row[np.uint32(other)] += 1
