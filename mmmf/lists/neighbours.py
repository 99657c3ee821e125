"""The table of each item's neighbours, and the lift that a user's history gives to them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Annotated, Any, NamedTuple

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.data.csr import grouping
from mmmf.lists.history import History
from mmmf.model.arrays import require_array
from mmmf.model.axes import Axes

# Python walks a history of this length in less time than numba takes to start.
_SHORT_HISTORY = 1000


class Lifts(NamedTuple):
    """Each user's lifted items and their lifts, as users × places. An unused place has lift 0."""

    columns: np.ndarray
    values: np.ndarray

    def at(self, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the lift of each pair of a user and an item."""
        is_there = self.columns.take(owners, axis=0) == columns[:, None]
        return self.values[owners, is_there.argmax(axis=1)] * is_there.any(axis=1)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A sparse matrix: item j leads to the items `columns[starts[j]:starts[j + 1]]`."""

    starts: Annotated[np.ndarray, Axes("sources+1", np.int64)]
    columns: Annotated[np.ndarray, Axes("links", np.int32)]
    values: Annotated[np.ndarray, Axes("links")]
    people: Annotated[np.ndarray, Axes("links", np.uint8)]  # how many picked both, up to 255

    @classmethod
    def of(cls, n_items: int, sources: np.ndarray, *links: np.ndarray) -> "Neighbours":
        """Build the table from each link's source item, column, value and people, in any order."""
        starts, grouped = grouping(sources.astype(np.int32, copy=False), n_items)
        return cls(starts, *map(grouped, links))

    @property
    def sources(self) -> np.ndarray:
        """The item from which each link leads."""
        return np.arange(len(self.starts) - 1, dtype=np.int32).repeat(np.diff(self.starts))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The matrix as kernels take it."""
        return self.starts, self.columns, self.values

    def among(self, stays: np.ndarray, least_people: int) -> "Neighbours":
        """Return the table of the items that stay, with only links from `least_people` or more."""
        sources, places = self.sources, stays.cumsum(dtype=np.int32) - 1
        kept = stays[sources] & stays[self.columns] & (self.people >= least_people)
        links = places[self.columns[kept]], self.values[kept], self.people[kept]
        return Neighbours.of(places[-1] + 1, places[sources[kept]], *links)

    def lifts(self, history: History, weights: np.ndarray, most: int) -> Lifts:
        """Sum the weighted rows of each user's items, and keep the `most` largest sums above 0.

        Items that are already in the user's history get no lift.
        """
        n_items, shape = len(self.starts) - 1, (history.entries.n_users, most)
        lifts = Lifts(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
        scratch = np.zeros(n_items, np.int32), np.empty(n_items, np.int32), np.empty(n_items)
        _lifts(history.starts, history.entries.columns, weights, *self.arrays, *scratch, *lifts)
        return lifts

    def check_values(self) -> None:
        require_array(self.columns, self.columns.shape, np.int32, below=len(self.starts) - 1)
        if self.starts[0] or self.starts[-1] != len(self.columns) or np.diff(self.starts).min() < 0:
            raise ValueError("the rows of its neighbours are out of order")


def history_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function` as a kernel, but run its first call in Python if the history is short.

    A command makes only one request, and should not wait for numba. The function must sum in
    float64, so that both ways give the same result.
    """
    compiled, calls = kernel(function), count()

    def run(starts: np.ndarray, *arguments: Any) -> None:
        is_first = starts[-1] <= _SHORT_HISTORY and not next(calls)
        (function if is_first else compiled)(starts, *arguments)

    return run


@formula
def move_largest_first(keys: np.ndarray, values: np.ndarray, size: int, most: int) -> None:
    """Reorder the first `size` keys and values so that the `most` largest values come first."""
    low, high = 0, size
    while low < most < high:  # quickselect
        pivot = values[(low + high) // 2]
        above = _partition(keys, values, low, high, pivot, False)
        if above >= most:
            high = above
        else:
            low = _partition(keys, values, above, high, pivot, True)


@formula
def _partition(
    keys: np.ndarray, values: np.ndarray, low: int, high: int, pivot: float, or_equal: bool
) -> int:
    """Move the values above the pivot to the front of a range, and return where they end.

    It swaps at every step, since a branch on each value would cost several times as much.
    """
    for at in range(np.uint64(low), np.uint64(high)):
        key, value, front = keys[at], values[at], np.uint64(low)
        keys[at], values[at] = keys[front], values[front]
        keys[front], values[front] = key, value
        low += int(not value < pivot if or_equal else value > pivot)
    return low


@history_kernel
def _lifts(
    starts: np.ndarray,
    picked: np.ndarray,
    weights: np.ndarray,
    link_starts: np.ndarray,
    link_columns: np.ndarray,
    link_values: np.ndarray,
    slots: np.ndarray,  # for each item, one more than its position in `touched`, or 0
    touched: np.ndarray,
    sums: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write each user's most lifted items into `columns`, and their lifts into `values`."""
    for user in range(len(columns)):
        size = 0
        for entry in range(starts[user], starts[user + 1]):
            weight, item = np.float64(weights[entry]), picked[entry]
            if weight <= 0:
                continue
            for link in range(np.uint64(link_starts[item]), np.uint64(link_starts[item + 1])):
                other = np.uint32(link_columns[link])
                if not slots[other]:
                    touched[size], sums[size] = other, 0
                    size += 1
                    slots[other] = size
                sums[np.uint32(slots[other] - 1)] += weight * link_values[link]
        for item in picked[starts[user] : starts[user + 1]]:
            if slots[item]:
                sums[slots[item] - 1] = 0
        kept = 0
        for slot in range(size):
            slots[touched[slot]] = 0
            touched[kept], sums[kept] = touched[slot], sums[slot]
            kept += int(sums[slot] > 0)
        move_largest_first(touched, sums, kept, columns.shape[1])
        for place in range(min(kept, columns.shape[1])):
            columns[user, place], values[user, place] = touched[place], sums[place]
