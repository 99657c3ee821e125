"""Find why an item is in a list: which of the user's liked items added most to its affinity."""

import numpy as np

from mmmf.lists.history import History
from mmmf.lists.implicit_als import WIDTH
from mmmf.lists.neighbours import Lifts, history_kernel
from mmmf.lists.ranking import Ranking
from mmmf.lists.top_n import Lists

# An item is named only if it makes up this share of the affinity.
_LEAST_SHARE = 0.03


def reasons(
    ranking: Ranking,
    history: History,
    weights: np.ndarray,
    tastes: np.ndarray,
    lifts: Lifts,
    lists: Lists,
) -> np.ndarray:
    """Return the column of the reason for each listed item, or −1 where there is none."""
    assert ranking.neighbours is not None
    columns = lists.columns.astype(np.int32)
    dense = ranking.index("known").affinities(tastes, lists.owners, columns)
    lifted = lifts.at(lists.owners, columns)
    list_starts = np.searchsorted(lists.owners, np.arange(history.entries.n_users + 1))
    # Where taste is at its floor, or the neighbours gave no lift, that part moved nothing.
    scales = ranking.scales[columns] * (dense > ranking.floors[columns])
    directions = scales[:, None] * (ranking.factors[columns] @ ranking.inverse_gram)
    best, found = _LEAST_SHARE * (dense + lifted).astype(float), np.full(len(columns), -1)
    liked = history.starts, history.entries.columns, weights * history.entries.is_liked
    listed = list_starts, columns, directions, lifted > 0
    scratch = np.zeros(len(ranking.factors), np.int32), np.empty(len(columns) + 1)
    _reasons(*liked, ranking.factors, *ranking.neighbours.arrays, *listed, *scratch, best, found)
    return found


@history_kernel
def _reasons(
    starts: np.ndarray,
    picked: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    link_starts: np.ndarray,
    link_columns: np.ndarray,
    link_values: np.ndarray,
    list_starts: np.ndarray,
    columns: np.ndarray,
    directions: np.ndarray,
    is_lifted: np.ndarray,
    slots: np.ndarray,  # for each item, one more than its position in `columns`, or 0
    linked: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    """Write into `found` the history item that adds most to each listed item's affinity.

    `best` starts as the least contribution that counts, and ends as the largest that was found.
    """
    for user in range(len(starts) - 1):
        first, stop = list_starts[user], list_starts[user + 1]
        for place in range(first, stop):
            slots[columns[place]] = (place + 1) * is_lifted[place]
            linked[place + 1] = 0
        for entry in range(starts[user], starts[user + 1]):
            item = picked[entry]
            if weights[0, entry] <= 0:
                continue
            if weights[1, entry] > 0:
                for link in range(np.uint64(link_starts[item]), np.uint64(link_starts[item + 1])):
                    slot = slots[np.uint32(link_columns[link])]
                    if slot:
                        linked[slot] += link_values[link]
            for place in range(first, stop):
                taste = 0.0
                for k in range(WIDTH):
                    taste += np.float64(factors[item, k]) * directions[place, k]
                part = weights[0, entry] * taste + weights[1, entry] * linked[place + 1]
                linked[place + 1] = 0
                if part > best[place] and item != columns[place]:
                    best[place], found[place] = part, item
        for place in range(first, stop):
            slots[columns[place]] = 0
