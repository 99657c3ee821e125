"""Ratings grouped by user or by item, and cut into blocks for threads."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from mmmf.kernels import kernel

# There are √(work / this) blocks: 20 for a million ratings, and 200 for a hundred million.
_BLOCK_UNIT = 2500
# A row costs about as much as this many ratings, before any of its own.
_ROW_OVERHEAD = 16


@dataclass(frozen=True)
class Rows:
    """Row r holds `others[starts[r]:starts[r + 1]]`, rated at the levels in `codes`."""

    starts: np.ndarray
    others: np.ndarray
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def blocks(self) -> list[tuple[int, int]]:
        """Runs of rows, as (start, stop). They depend on the data alone.

        They shrink steadily: long ones seldom make threads queue for the GIL, and short ones at
        the end let the threads finish together.
        """
        work = self.starts + _ROW_OVERHEAD * np.arange(len(self.starts))
        left = np.linspace(1, 0, 1 + max(1, math.isqrt(work[-1] // _BLOCK_UNIT))) ** 2
        cuts = np.searchsorted(work, (1 - left) * work[-1])
        return list(pairwise(np.unique(cuts).tolist()))


def group(rows: np.ndarray, others: np.ndarray, codes: np.ndarray, n_rows: int) -> Rows:
    """Group entries by `rows`, keeping their order within each."""
    starts = np.zeros(n_rows + 1, np.int64)
    if _count(rows, starts):
        return Rows(starts, others, codes)
    grouped = Rows(starts, np.empty_like(others), np.empty_like(codes))
    _scatter(rows, others, codes, starts[:-1].copy(), grouped.others, grouped.codes)
    return grouped


@kernel
def _count(rows: np.ndarray, starts: np.ndarray) -> bool:
    """Fill in where each row starts, and say whether the entries are grouped already."""
    in_order, previous = True, 0
    for row in rows:
        starts[np.uint32(row) + 1] += 1
        in_order &= row >= previous
        previous = row
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    return in_order


@kernel
def _scatter(
    rows: np.ndarray,
    others: np.ndarray,
    codes: np.ndarray,
    next_free: np.ndarray,
    grouped_others: np.ndarray,
    grouped_codes: np.ndarray,
) -> None:
    for entry in range(len(rows)):
        row = np.uint32(rows[entry])
        place = np.uint64(next_free[row])
        next_free[row] += 1
        grouped_others[place] = others[entry]
        grouped_codes[place] = codes[entry]
