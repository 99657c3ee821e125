"""Pairs of a user and an item: by their ids, and by their positions in a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from mmmf.compute.kernels import FEW, kernel
from mmmf.compute.threads import Pool
from mmmf.data.ids import Ids
from mmmf.data.ratings import Ratings

# Up to `MANY` pairs are handled in blocks small enough for NumPy, which has finished before a
# kernel would have loaded. More are handled in blocks of `BLOCK`, which stay in the cache.
MANY, BLOCK = 1 << 19, 1 << 15


class Pairs(NamedTuple):
    """(user, item) pairs by id, with their times in seconds since 1970 if there are any."""

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray | None = None


class HasIds(Protocol):
    """A model, or anything else that numbers its users and items."""

    @property
    def users(self) -> Ids: ...

    @property
    def items(self) -> Ids: ...


@dataclass(frozen=True)
class Cells:
    """Pairs as positions in a model, with -1 for a user or item that the model has not seen."""

    rows: np.ndarray
    columns: np.ndarray
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, ratings: Ratings, model: HasIds) -> Self:
        """Locate the pairs of `ratings` in `model`. Each id is looked up once."""
        rows = model.users.locate(ratings.users.index)[ratings.rows]
        columns = model.items.locate(ratings.items.index)[ratings.columns]
        return cls(rows, columns, ratings.times)

    @classmethod
    def of_pairs(cls, pairs: Pairs, model: HasIds, n_jobs: int | None) -> Self:
        """Locate pairs of ids in `model`, on threads, since that takes as long as predicting."""
        sides = (model.users, pairs.users), (model.items, pairs.items)
        with Pool(n_jobs if len(pairs.users) > MANY else 1) as pool:
            rows, columns = pool.map(lambda side: _locate(*side), sides)
        return cls(rows, columns, pairs.times)

    @property
    def known(self) -> np.ndarray:
        """Whether the model has seen both the user and the item of each pair."""
        return (self.rows >= 0) & (self.columns >= 0)

    def take(self, which: slice | np.ndarray) -> Self:
        """Return the pairs in this slice, at these positions or under this mask."""
        arrays = {name: each[which] for name, each in vars(self).items() if each is not None}
        return type(self)(**arrays)

    def map(self, function: Callable[[Self], np.ndarray], n_jobs: int | None) -> np.ndarray:
        """Apply `function` to the pairs, a block at a time and on threads, and join the results."""
        size = BLOCK if len(self) > MANY else FEW
        if len(self) <= size:
            return function(self)
        first = function(self.take(slice(size)))
        result = np.empty((len(self), *first.shape[1:]), first.dtype)
        result[:size] = first

        def store(start: int) -> None:
            result[start : start + size] = function(self.take(slice(start, start + size)))

        with Pool(n_jobs) as pool:
            pool.map(store, range(size, len(self), size))
        return result


def _locate(ids: Ids, asked: np.ndarray) -> np.ndarray:
    """Return `ids.locate(asked)`, using a lookup table when there are many small integer ids."""
    if len(asked) > MANY and asked.dtype.kind == ids.index.dtype.kind == "i":
        numbers = ids.index.to_numpy()
        if numbers.min() >= 0 and numbers.max() < len(asked):
            table = np.full(int(numbers.max()) + 1, -1, np.int32)
            table[numbers] = np.arange(len(numbers))
            positions = np.empty(len(asked), np.int32)
            _look_up(table, np.asarray(asked), positions)
            return positions
    return ids.locate(asked)


@kernel
def _look_up(table: np.ndarray, asked: np.ndarray, positions: np.ndarray) -> None:
    """Set `positions[i]` to `table[asked[i]]`, or to -1 if that index is out of range."""
    for i, one in enumerate(asked):
        positions[i] = table[one] if 0 <= one < len(table) else -1
