"""Ratings as compressed sparse rows, by user or by item, cut into blocks for threads."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import CACHED, coming, load, prefetch, store
from mmmf.compute.threads import Pool

# There are √(work / this) blocks: 20 for a million ratings, and 200 for a hundred million.
_BLOCK_UNIT = 2500
# A row has a fixed cost of about this many ratings.
ROW_OVERHEAD = 16
_WINDOW = 1024
# NumPy sorts this many entries in less time than a kernel takes to load.
_FEW = 1 << 14
# Vectors are summed in registers, this many columns at a time; their width is a multiple of it.
# Only a few are summed at once, so that their next columns are still in the cache.
STRIP, _AT_ONCE = 32, 8


class Incidence(Protocol):
    """The binary matrix of who rated what, by user or by item, here or on a cluster."""

    def __len__(self) -> int: ...

    @property
    def counts(self) -> np.ndarray: ...

    def sums(self, vectors: np.ndarray, pool: Pool | None) -> np.ndarray:
        """Return the matrix times `vectors`. Columns beyond the last vector count as zero."""


@dataclass(frozen=True)
class Sparsity:
    """The pattern of who rated what: row r has the columns `others[starts[r]:starts[r + 1]]`."""

    starts: np.ndarray
    others: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def blocks(self) -> list[tuple[int, int]]:
        """The ranges of rows, as (start, stop), that threads take. They depend on the data alone.

        They shrink steadily: long ones seldom make threads queue for the GIL, and short ones at
        the end let the threads finish together.
        """
        if 0 < self.starts[-1] + ROW_OVERHEAD * len(self) < _BLOCK_UNIT:
            return [(0, len(self))]
        work = self.starts + ROW_OVERHEAD * np.arange(len(self.starts))
        left = np.linspace(1, 0, 1 + max(1, math.isqrt(work[-1] // _BLOCK_UNIT))) ** 2
        cuts = np.searchsorted(work, (1 - left) * work[-1])
        return list(pairwise(np.unique(cuts).tolist()))

    @cached_property
    def blocks_by_length(self) -> list[np.ndarray]:
        """The rows of each block, arranged so that short rows of equal length come together.

        A row moves only within a window, so that a walk in this order stays in the cache.
        """
        if len(self) == 1:
            return [np.zeros(1, np.uint32)]
        windows = np.arange(len(self), dtype=np.uint32) // _WINDOW
        keys = (64 * windows + np.minimum(self.counts, 63)).astype(np.uint16)
        return [
            (start + np.argsort(keys[start:stop], kind="stable")).astype(np.uint32)
            for start, stop in self.blocks
        ]

    def entries(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the entries of these rows: each one's position in `rows`, and its column.

        Row -1, an unknown user or item, has no entries.
        """
        owners, positions = expand_ranges(self.starts[np.maximum(rows, 0)], self.starts[rows + 1])
        return owners, self.others[positions]

    def repeats(self, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and the column of each entry that repeats an earlier entry."""
        is_repeat = np.empty(len(self.others), bool)
        _mark_repeats(self.starts, self.others, np.full(n_columns, -1, np.int32), is_repeat)
        entries = np.flatnonzero(is_repeat)
        return self.rows_of(entries), self.others[entries]

    def rows_of(self, entries: np.ndarray) -> np.ndarray:
        """Return the row that each of these entries belongs to."""
        return np.searchsorted(self.starts, entries, "right") - 1

    def sums(self, vectors: np.ndarray, pool: Pool | None) -> np.ndarray:
        """Return the matrix times `vectors`. Columns beyond the last vector count as zero."""
        result = np.zeros((len(self), vectors.shape[1]), np.float32)

        def add(block: tuple[int, int]) -> None:
            _add_rows(*block, self.starts, self.others, vectors, result)

        if vectors.size:
            pool.map(add, self.blocks) if pool else add((0, len(self)))
        return result


@dataclass(frozen=True)
class CSR(Sparsity):
    """A sparse matrix of ratings: the pattern, with each entry's level code and any weight."""

    codes: np.ndarray
    weights: np.ndarray | None = None

    def transposed(self, n_columns: int) -> "CSR":
        """Return the transposed matrix, with the entries of each row sorted by column."""
        starts = np.zeros(n_columns + 1, np.int64)
        _count(self.others, starts)
        given = self.others, self.codes, self.weights
        made: Any = [None if array is None else np.empty_like(array) for array in given]
        _transpose(self.starts, *given, starts[:-1].copy(), *made)
        return CSR(starts, *made)

    @property
    def is_in_order(self) -> bool:
        """Whether every row's entries are sorted by column. Transposing twice sorts them."""
        falls = self.others[1:] < self.others[:-1]
        falls[self.starts[(self.starts > 0) & (self.starts < len(self.others))] - 1] = False
        return not falls.any()


@dataclass(frozen=True)
class Transposed(Sparsity):
    """A transposed pattern. `places` holds each entry's position in the original matrix."""

    places: np.ndarray


def expand_ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Expand ranges into their positions. Return each position's range, and the positions."""
    counts = stops - starts
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (stops - counts.cumsum())[owners]


def group(
    rows: np.ndarray,
    others: np.ndarray,
    codes: np.ndarray,
    n_rows: int,
    weights: np.ndarray | None = None,
) -> CSR:
    """Build a CSR matrix from (row, column, code) entries, keeping their order within each row."""
    starts, grouped = grouping(rows, n_rows)
    return CSR(starts, grouped(others), grouped(codes), grouped(weights))


def transpose(matrix: Sparsity, n_columns: int) -> Transposed:
    """Return the transpose of a pattern, with each entry's position in the original."""
    starts, grouped = grouping(matrix.others, n_columns)
    rows = np.repeat(np.arange(len(matrix), dtype=np.int32), matrix.counts)
    return Transposed(starts, grouped(rows), grouped(np.arange(len(rows), dtype=np.uint32)))


def grouping(rows: np.ndarray, n_rows: int) -> tuple[np.ndarray, Callable[[Any], Any]]:
    """Return where each row starts, and a function that sorts any per-entry array by row."""
    if (rows[:-1] <= rows[1:]).all():
        return np.searchsorted(rows, np.arange(n_rows + 1, dtype=rows.dtype)), lambda array: array
    if len(rows) <= _FEW:
        order = np.argsort(rows, kind="stable")
        return grouping(rows[order], n_rows)[0], lambda a: None if a is None else a[order]
    starts = np.zeros(n_rows + 1, np.int64)
    _count(rows, starts)

    def grouped(array: np.ndarray | None) -> np.ndarray | None:
        if array is None:
            return None
        result = np.empty_like(array)
        _scatter(rows, array, starts[:-1].copy(), result)
        return result

    return starts, grouped


@kernel
def _count(rows: np.ndarray, starts: np.ndarray) -> None:
    """Fill the zeroed array `starts` with the position at which each row's entries start."""
    for row in rows:
        starts[np.uint32(row) + 1] += 1
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]


@kernel
def _scatter(
    rows: np.ndarray, array: np.ndarray, next_free: np.ndarray, result: np.ndarray
) -> None:
    """Copy each element of `array` to the next free position of its row in `result`."""
    for entry in range(len(rows)):
        row = np.uint32(rows[entry])
        result[np.uint64(next_free[row])] = array[entry]
        next_free[row] += 1


@kernel
def _mark_repeats(
    starts: np.ndarray, others: np.ndarray, last_rows: np.ndarray, is_repeat: np.ndarray
) -> None:
    """Set `is_repeat` for each entry whose column has already occurred in its row."""
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            other = np.uint32(others[entry])
            is_repeat[entry], last_rows[other] = last_rows[other] == row, row


@kernel
def _transpose(
    starts: np.ndarray,
    others: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray | None,
    next_free: np.ndarray,
    new_others: np.ndarray,
    new_codes: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    """Write the transposed entries into the `new_` arrays. `next_free` begins as the row starts."""
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            other = np.uint32(others[entry])
            place = np.uint64(next_free[other])
            next_free[other] += 1
            new_others[place], new_codes[place] = row, codes[entry]
            if weights is not None:
                new_weights[place] = weights[entry]


@kernel
def _add_rows(
    start: int,
    stop: int,
    starts: np.ndarray,
    others: np.ndarray,
    vectors: np.ndarray,
    result: np.ndarray,
) -> None:
    """Add to `result` the sum of each row's columns' vectors, for rows `start` to `stop`."""
    for row in range(start, stop):
        end = starts[row + 1]
        for first in range(starts[row], end, _AT_ONCE):
            for column in range(0, vectors.shape[1], STRIP):
                strip = load(result, (row, column), STRIP)
                for entry in range(first, min(first + _AT_ONCE, end)):
                    if vectors.size > CACHED:
                        prefetch(vectors, (coming(others, entry), column), STRIP)
                    other = others[np.uint64(entry)]
                    if other < len(vectors):
                        strip += load(vectors, (other, column), STRIP)
                store(result, (row, column), strip)
