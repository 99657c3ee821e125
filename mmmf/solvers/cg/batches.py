"""Batches of rows, which the kernels in `row_kernels` work on together.

A row is a user or an item, and its entries are its ratings. A short row cannot fill a SIMD vector,
and most of its cost is arithmetic on single numbers. So up to `LANES` short rows form a batch, in
which each row has one lane of every vector. A long row is a batch by itself, and its entries are
spread over all the lanes. No row's result depends on which other rows share its batch.
"""

from typing import NamedTuple, Self

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, prefetch
from mmmf.solvers.cg.parameters import Half

# The most entries that a short row has.
SHORT = 32
# Entries are taken this many at a time. At rank 32, their factors fill half of an L1 cache.
CHUNK = 8 * LANES


class CSRArrays(NamedTuple):
    """The arrays of a `CSR`, in a form that a kernel can take."""

    starts: np.ndarray
    others: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None


class Batch(NamedTuple):
    """The rows of a batch, with their losses' derivatives. Each array has an axis of lanes."""

    lanes: np.ndarray  # starts with the lanes whose rows are not finished
    rows: np.ndarray
    cuts: np.ndarray  # cuts × lanes
    costs: np.ndarray  # of the row's prior, and of the pull on a user's cuts
    slopes: np.ndarray  # of the row's objective, in its offset
    gradients: np.ndarray  # of the row's objective, in its factors
    couplings: np.ndarray  # the loss's mixed derivative in the factors and the offset
    cut_sums: np.ndarray  # the loss's (slope, curvature) × cuts × lanes
    curvatures: np.ndarray  # of each entry's loss; entry k of a lane is at lane + k × `spacing`

    @classmethod
    def zeros(cls, width: int, n_cuts: int, longest_row: int) -> Self:
        """Allocate the arrays for any batch whose rows have at most `longest_row` entries."""
        cuts = aligned_zeros((3, n_cuts, LANES))
        indices, numbers = np.zeros((2, LANES), np.uint32), aligned_zeros((2, LANES))
        vectors = aligned_zeros((2, LANES, width))
        curvatures = aligned_zeros((max(longest_row + LANES, SHORT * LANES),))
        return cls._make([*indices, cuts[0], *numbers, *vectors, cuts[1:], curvatures])


@formula
def span(rows: CSRArrays, row: int) -> tuple[int, int]:
    """Return the position of a row's first entry, and its number of entries."""
    return rows.starts[row], rows.starts[row + 1] - rows.starts[row]


@formula
def spacing(count: int) -> int:
    """Return how far apart the entries of a row with `count` entries lie in a batch's arrays."""
    return LANES if count <= SHORT else 1


@formula
def has_personal_cuts(half: Half) -> bool:
    """Return whether the rows of this half are users who each have personal cuts to fit."""
    return half.by_user and half.pull.personal


@formula
def cuts_vary_in_row(half: Half) -> bool:
    """Return whether the entries of one row have different cuts, as an item's raters do."""
    return len(half.cuts) > 1 and not half.by_user


@formula
def fill(batch: Batch, half: Half, rows: CSRArrays, waiting: np.ndarray) -> int:
    """Fill the batch with the first of the `waiting` rows, and return how many it took."""
    n = 0
    for row in waiting[:LANES]:
        is_long = span(rows, row)[1] > SHORT
        if is_long and n:
            break
        lane, n = np.uint32(n), n + 1
        batch.lanes[lane], batch.rows[lane] = lane, row
        if not cuts_vary_in_row(half):
            owner = np.uint32(row if len(half.cuts) > 1 else 0)
            for cut in range(len(batch.cuts)):
                batch.cuts[cut, lane] = half.cuts[owner, cut]
        if is_long:
            return n
    for row in waiting[n : n + LANES]:  # prefetch the next batch's first 32 factors
        prefetch(half.free.factors, row, 32)
    return n
