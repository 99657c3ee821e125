"""Formulas that walk over the entries of a batch of rows. The kernels are made of these.

The entries are taken a chunk at a time, so the other side's factors come from memory once, however
long a row is.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, Vector, full, load, load_like, prefetch, store, take, total
from mmmf.solvers.cg.batches import CHUNK, SHORT, Batch, CSRArrays, cuts_vary_in_row, spacing, span
from mmmf.solvers.cg.parameters import Half, Measures

# The other side's factors are prefetched if there are more of them than stay in an L2 cache.
_NEAR = 1 << 16
_LEVELS, _WEIGHTS, _SCORES, _SLOPES = range(4)
Slots = tuple[int, int, int]  # of one row in a chunk: the first slot, their spacing, their number


class Chunk(NamedTuple):
    """Buffers for the entries whose loss is being computed."""

    entries: np.ndarray  # (levels, weights, scores, slopes) × slots; an empty slot has weight 0
    cuts: np.ndarray  # cuts × LANES, of the entries whose loss is being worked out
    sums: np.ndarray  # (losses, slopes, curvatures) × LANES
    others: np.ndarray  # the other side's row in each slot

    @classmethod
    def zeros(cls, n_cuts: int) -> Self:
        """Allocate the buffers for one chunk."""
        shapes = (4, CHUNK), (n_cuts, LANES), (3, LANES)
        return cls._make([*map(aligned_zeros, shapes), np.zeros(CHUNK, np.uint32)])


@formula
def weight_of(weights: np.ndarray | None, entry: Any) -> Any:
    """Return an entry's weight, which is 1 where the ratings have no weights."""
    return np.float32(1) if weights is None else weights[entry]


@formula
def gather(
    half: Half,
    rows: CSRArrays,
    first: int,
    slots: Slots,
    row_factors: Vector,
    offset: float,
    chunk: Chunk,
) -> None:
    """Write the level, weight and score of a row's entries, from `first` on, into `chunk`."""
    lane, stride, n = slots
    for k in range(n):
        entry, slot = np.uint64(first + k), np.uint64(lane + k * stride)
        other = np.uint32(rows.others[entry])
        product = total(row_factors * load_like(half.other.factors, other, row_factors))
        chunk.entries[_SCORES, slot] = product + (half.other.offsets[other] + offset)
        chunk.entries[_LEVELS, slot] = rows.codes[entry]
        chunk.entries[_WEIGHTS, slot] = weight_of(rows.weights, entry)
        chunk.others[slot] = other


@formula
def combine(
    factors: np.ndarray, others: np.ndarray, slots: Slots, slopes: np.ndarray,
    curvatures: np.ndarray, like: Vector,
) -> tuple[Vector, Vector]:  # fmt: skip
    """Return Σ slope · v and Σ curvature · v over the entries in `slots`, whose factors are v."""
    by_slope = by_curvature = full(like, 0)
    lane, stride, n = slots
    for k in range(n):
        v, slot = load_like(factors, np.uint32(others[k]), like), lane + k * stride
        by_slope += slopes[np.uint64(slot)] * v
        by_curvature += curvatures[np.uint64(slot)] * v
    return by_slope, by_curvature


@formula
def scatter(
    factors: np.ndarray, others: np.ndarray, curvatures: np.ndarray, sample: tuple[int, int],
    centre: Vector, p: Vector,
) -> Vector:  # fmt: skip
    """Return the mean of (v - centre) (v - centre)·p over a `sample` of a row's entries.

    The sample is given as its first entry and the distance to the next. Each entry is weighted by
    its curvature, and v is the other side's factors for that entry.
    """
    product, at_centre, stride = full(p, 0), total(centre * p), spacing(len(others))
    amounts, mass = np.float32(0), np.float32(1e-30)
    k, skip = sample
    while k < len(others):
        v = load_like(factors, np.uint32(others[np.uint64(k)]), p)
        curvature = curvatures[np.uint64(k * stride)]
        amount = curvature * (total(v * p) - at_centre)
        product += amount * v
        amounts += amount
        mass += curvature
        k += skip
    return (product - amounts * centre) * (np.float32(1) / mass)


@formula
def _clear(batch: Batch, chunk: Chunk, is_long: bool) -> None:
    """Zero `batch.cut_sums`, and copy the rows' cuts into `chunk.cuts`."""
    zero = full(load(chunk.sums, 0, LANES), 0)
    for cut in range(len(batch.cuts)):
        store(batch.cut_sums, (0, cut), zero)
        store(batch.cut_sums, (1, cut), zero)
        cuts = full(zero, batch.cuts[cut, 0]) if is_long else load(batch.cuts, cut, LANES)
        store(chunk.cuts, cut, cuts)


@formula
def _total_into_first_lane(sums: np.ndarray) -> None:
    for at in range(len(sums)):
        sums[at, 0] = total(load(sums, at, LANES))


@formula
def _record(batch: Batch, lanes: np.ndarray, chunk: Chunk, measures: Measures) -> None:
    """Copy each lane's sums into its row of `measures`, and add its slope to `batch.slopes`."""
    for lane in lanes:
        row = batch.rows[lane]
        measures.losses[row], measures.curvatures[row] = chunk.sums[0, lane], chunk.sums[2, lane]
        batch.slopes[lane] += chunk.sums[1, lane]
        for cut in range(len(batch.cuts)):
            measures.cut_terms[row, 0, cut] = batch.cut_sums[0, cut, lane]
            measures.cut_terms[row, 1, cut] = batch.cut_sums[1, cut, lane]


@cache
def make_measure(terms: Callable[..., Any], width: int) -> Callable[..., Any]:
    """Return the formula that computes a batch's losses, for one loss's `terms` and one width."""

    @formula
    def fetch(half: Half, others: np.ndarray) -> None:
        """Start to bring the other side's rows `others` into the cache."""
        for other in others:
            prefetch(half.other.factors, np.uint32(other), width)
            prefetch(half.other.offsets, np.uint32(other), 1)
            if cuts_vary_in_row(half):
                prefetch(half.cuts, np.uint32(other), 1)

    @formula
    def measure(
        half: Half, rows: CSRArrays, batch: Batch, lanes: np.ndarray, chunk: Chunk,
        measures: Measures,
    ) -> None:  # fmt: skip
        """Write the rows' losses and curvatures into `measures`, and their slopes into `batch`.

        The slopes are added to those of the priors, which `measure_priors` must have set.
        """
        ahead = CHUNK if half.other.factors.size > _NEAR else 0
        longest, like = 0, full(load(batch.gradients, 0, width), 0)
        for lane in lanes:
            first, count = span(rows, batch.rows[lane])
            fetch(half, rows.others[first : first + (count if count <= SHORT else ahead)])
            longest = max(longest, count)
            store(batch.couplings, lane, like)
        is_long, stride = longest > SHORT, spacing(longest)
        _clear(batch, chunk, is_long)
        zero, at_once = full(load(chunk.sums, 0, LANES), 0), CHUNK if is_long else CHUNK // LANES
        loss, values, slopes, curvatures = 0.0, zero, zero, zero
        for done in range(0, longest, at_once):
            n_slots = min(at_once, longest - done) * stride
            kept_curvatures = batch.curvatures[done * stride :]
            for at in range(0, n_slots, LANES):
                store(chunk.entries, (_WEIGHTS, at), zero)
            for lane in lanes:
                row = batch.rows[lane]
                first, count = span(rows, row)
                slots = lane, stride, min(at_once, count - done)
                row_factors, offset = load(half.free.factors, row, width), half.free.offsets[row]
                gather(half, rows, first + done, slots, row_factors, offset, chunk)
            next_chunk = rows.others[rows.starts[batch.rows[0]] + done + n_slots :][
                : is_long * ahead
            ]
            for at in range(0, n_slots, LANES):
                # The next chunk's factors arrive while this one's loss is worked out.
                fetch(half, next_chunk[at : at + LANES])
                z = load(chunk.entries, (_SCORES, at), LANES)
                y = load(chunk.entries, (_LEVELS, at), LANES)
                weight = load(chunk.entries, (_WEIGHTS, at), LANES)
                for cut in range(len(chunk.cuts) if cuts_vary_in_row(half) else 0):
                    store(chunk.cuts, cut, take(half.cuts, chunk.others[at:], cut))
                value, slope, curvature = terms(z, y, weight, chunk.cuts, batch.cut_sums)
                store(chunk.entries, (_SLOPES, at), weight * slope)
                store(kept_curvatures, at, weight * curvature)
                values += weight * value
                slopes += weight * slope
                curvatures += weight * curvature
            if is_long:  # single precision would lose the small gains of a long row
                loss, values = loss + total(values), zero
            for lane in lanes:
                first, count = span(rows, batch.rows[lane])
                slots = lane, stride, min(at_once, count - done)
                by_slope, by_curvature = combine(
                    half.other.factors, rows.others[first + done :], slots,
                    chunk.entries[_SLOPES], kept_curvatures, like,
                )  # fmt: skip
                store(batch.gradients, lane, load(batch.gradients, lane, width) + by_slope)
                store(batch.couplings, lane, load(batch.couplings, lane, width) + by_curvature)
        store(chunk.sums, 0, values)
        store(chunk.sums, 1, slopes)
        store(chunk.sums, 2, curvatures)
        if is_long:
            for sums in chunk.sums, batch.cut_sums[0], batch.cut_sums[1]:
                _total_into_first_lane(sums)
        _record(batch, lanes, chunk, measures)
        if is_long:
            measures.losses[batch.rows[0]] = loss

    return measure
