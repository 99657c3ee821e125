"""Predictions for any number of pairs, in blocks that stay in the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmmf.compute.kernels import FEW, kernel
from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings
from mmmf.errors import InputError
from mmmf.io import Pairs
from mmmf.model.fitted import Model

BLOCK = 1 << 15
# Up to this many pairs, blocks are small enough for NumPy, which is done before a kernel loads.
_MANY = 1 << 19

PairFunction = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


@dataclass(frozen=True)
class Cells:
    """Pairs as positions in a model, with -1 for a user or item that it has not seen."""

    rows: np.ndarray
    columns: np.ndarray
    times: np.ndarray | None = None

    @classmethod
    def of(cls, ratings: Ratings, model: Model) -> Self:
        """Where `model` keeps the pairs of `ratings`. Each id is looked up once."""
        rows = model.users.locate(ratings.users.index)[ratings.rows]
        columns = model.items.locate(ratings.items.index)[ratings.columns]
        return cls(rows, columns, ratings.times)

    @classmethod
    def of_pairs(cls, pairs: Pairs, model: Model, n_jobs: int | None) -> Self:
        """Where `model` keeps these pairs. Many take as long to find as to predict."""
        sides = (model.users, pairs.users), (model.items, pairs.items)
        with Pool(n_jobs if len(pairs.users) > _MANY else 1) as pool:
            rows, columns = pool.map(lambda side: _locate(*side), sides)
        return cls(rows, columns, pairs.times)

    @property
    def known(self) -> np.ndarray:
        return (self.rows >= 0) & (self.columns >= 0)

    def map(self, function: PairFunction, n_jobs: int | None) -> np.ndarray:
        """`function(rows, columns, times)` for all the pairs, a block at a time, on threads."""
        size = BLOCK if len(self.rows) > _MANY else FEW

        def compute(start: int) -> np.ndarray:
            block = slice(start, start + size)
            times = None if self.times is None else self.times[block]
            return function(self.rows[block], self.columns[block], times)

        first = compute(0)
        if len(self.rows) <= size:
            return first
        result = np.empty((len(self.rows), *first.shape[1:]), first.dtype)
        result[:size] = first

        def store(start: int) -> None:
            result[start : start + size] = compute(start)

        with Pool(n_jobs) as pool:
            pool.map(store, range(size, len(self.rows), size))
        return result


def _locate(ids: Ids, asked: np.ndarray) -> np.ndarray:
    """As `ids.locate`. For many small integers, a table is several times faster than a hash."""
    if len(asked) > _MANY and asked.dtype.kind == ids.index.dtype.kind == "i":
        own = ids.index.to_numpy()
        if own.min() >= 0 and own.max() < len(asked):
            table = np.full(int(own.max()) + 1, -1, np.int32)
            table[own] = np.arange(len(own))
            positions = np.empty(len(asked), np.int32)
            _look_up(table, np.asarray(asked), positions)
            return positions
    return ids.locate(asked)


@kernel
def _look_up(table: np.ndarray, asked: np.ndarray, positions: np.ndarray) -> None:
    for i, one in enumerate(asked):
        positions[i] = table[one] if 0 <= one < len(table) else -1


def level_rule(model: Model, rule: str) -> PairFunction:
    """The function that predicts by a rule. The median and the mode are codes; the mean is not."""
    if rule == "median":
        return model.levels
    if rule == "mode":
        return lambda *pairs: model.probabilities(*pairs).argmax(axis=1).astype(np.uint8)
    if rule != "mean":
        raise InputError(f"The rule is 'median', 'mode' or 'mean', not {rule!r}.")
    if model.scale.in_words:
        raise InputError(
            'Levels that are words have no mean: use `rule="median"` or `rule="mode"`.'
        )
    return model.expected


def labelled(model: Model, predicted: np.ndarray) -> np.ndarray:
    """What a `level_rule` gave, in the scale's own numbers or words."""
    return predicted if predicted.dtype.kind == "f" else model.scale.labels.take(predicted)


def mean_absolute_error(
    model: Model, cells: Cells, truth: np.ndarray, weights: np.ndarray | None, n_jobs: int | None
) -> float:
    predicted = model.values_of(cells.map(model.levels, n_jobs), cells.columns)
    return float(np.average(np.abs(predicted - truth), weights=weights))
