"""Formulas that walk over one row's entries. The kernels in `row_kernels` are made of these.

A row is a user or an item, and its entries are its ratings. They are taken a chunk at a time, so
the other side's factors come from memory once, however long the row is.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula
from mmmf.compute.simd import CACHED, LANES, Vector, full, load, load_like, prefetch, store, total
from mmmf.solvers.cg.parameters import Half, Measures

# At rank 32, a chunk's factors fill half of an L1 cache.
_CHUNK = 8 * LANES


class CSRArrays(NamedTuple):
    """A `CSR`, as kernels take it."""

    starts: np.ndarray
    others: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None


class Scratch(NamedTuple):
    """Room for one chunk, for the sample of a row that estimates its Hessian, and for its cuts."""

    levels: np.ndarray
    weights: np.ndarray  # 0 past the chunk's end
    scores: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    cuts: np.ndarray  # tiles × cuts × LANES; a user's entries all share tile 0
    cut_sums: np.ndarray
    sampled: np.ndarray  # the other side's rows
    sampled_curvatures: np.ndarray
    cut_step: np.ndarray  # where the cuts start from, their step, and their curvatures

    @classmethod
    def zeros(cls, n_cuts: int, sample: int) -> Self:
        cuts = aligned_zeros((2 + _CHUNK // LANES, n_cuts, LANES))
        sampled = np.zeros(sample, np.uint32), np.zeros(sample, np.float32)
        step = np.zeros((3, n_cuts), np.float32)
        return cls._make([*aligned_zeros((5, _CHUNK)), cuts[2:], cuts[:2], *sampled, step])


@formula
def weight_of(weights: np.ndarray | None, entry: Any) -> Any:
    return np.float32(1) if weights is None else weights[entry]


@formula
def gather(half: Half, rows: CSRArrays, first: int, n: int, own: Vector, scratch: Scratch) -> None:
    """Lay out a chunk's levels and weights, and its scores but for the row's own offset."""
    store(scratch.weights, (n - 1) // LANES * LANES, full(load(scratch.weights, 0, LANES), 0))
    for at in range(np.uint64(n)):
        scratch.levels[at] = rows.codes[np.uint64(first) + at]
        scratch.weights[at] = weight_of(rows.weights, np.uint64(first) + at)
    for at in range(np.uint64(n)):
        other = np.uint32(rows.others[np.uint64(first) + at])
        product = total(own * load_like(half.other.factors, other, own))
        scratch.scores[at] = product + half.other.offsets[other]


@formula
def gather_cuts(cuts: np.ndarray, users: np.ndarray, tiles: np.ndarray) -> None:
    """Lay out the cuts of an item's users."""
    for at in range(0, len(users), LANES):
        tile = tiles[at // LANES]
        for cut in range(cuts.shape[1]):
            for lane in range(LANES):
                user = np.uint32(users[np.uint64(min(at + lane, len(users) - 1))])
                tile[cut, lane] = cuts[user, cut]


@formula
def combine(
    factors: np.ndarray, others: np.ndarray, scratch: Scratch, like: Vector
) -> tuple[Vector, Vector]:
    """Σ slope · v and Σ curvature · v, over the others' factors v."""
    by_slope = by_curvature = full(like, 0)
    for entry in range(len(others)):
        v = load_like(factors, np.uint32(others[entry]), like)
        by_slope += scratch.slopes[entry] * v
        by_curvature += scratch.curvatures[entry] * v
    return by_slope, by_curvature


@formula
def scatter(factors: np.ndarray, scratch: Scratch, n: int, centre: Vector, p: Vector) -> Vector:
    """The mean of (v - centre) (v - centre)·p over a sample of n, weighted by curvature."""
    product, at_centre = full(p, 0), total(centre * p)
    amounts, mass = np.float32(0), np.float32(1e-30)
    for entry in range(n):
        v, curvature = (
            load_like(factors, scratch.sampled[entry], p),
            scratch.sampled_curvatures[entry],
        )
        amount = curvature * (total(v * p) - at_centre)
        product += amount * v
        amounts += amount
        mass += curvature
    return (product - amounts * centre) * (1 / mass)


@cache
def make_measure(terms: Callable[..., Any], width: int) -> Callable[..., Any]:
    @formula
    def measure(
        half: Half,
        rows: CSRArrays,
        row: int,
        factors: Vector,
        offset: float,
        turn: int,
        scratch: Scratch,
        measures: Measures,
    ) -> tuple[Vector, float, Vector, int]:
        """Fill in the row's `measures` and its sample. Gives the loss's slopes in the factors and
        in the offset, its mixed derivative in both, and the size of the sample."""
        start, stop, n_cuts = rows.starts[row], rows.starts[row + 1], half.cuts.shape[1]
        zero, cuts_differ = full(load(scratch.levels, 0, LANES), 0), len(half.cuts) > 1
        for cut in range(n_cuts):
            store(scratch.cut_sums, (0, cut), zero)
            store(scratch.cut_sums, (1, cut), zero)
            own_cut = half.cuts[row if half.by_user and cuts_differ else 0, cut]
            store(scratch.cuts, (0, cut), full(zero, own_cut))
        has_tiles = cuts_differ and not half.by_user
        ahead = _CHUNK if half.other.factors.size > CACHED else 0
        stride, n_sampled = 1 + max(stop - start - 1, 0) // len(scratch.sampled), 0
        loss, slopes, curvatures = 0.0, zero, zero
        gradient = coupling = full(factors, 0)
        for first in range(start, stop, _CHUNK):
            n, values = min(_CHUNK, stop - first), zero
            others = rows.others[first : first + n]
            next_chunk = rows.others[first + n : first + n + ahead]
            gather(half, rows, first, n, factors, scratch)
            if has_tiles:
                gather_cuts(half.cuts, others, scratch.cuts)
            for at in range(0, n, LANES):
                # The next chunk's factors arrive while this one's loss is worked out.
                for other in next_chunk[at : at + LANES]:
                    prefetch(half.other.factors, np.uint32(other), width)
                    prefetch(half.other.offsets, np.uint32(other), 1)
                    if has_tiles:
                        prefetch(half.cuts, np.uint32(other), 1)
                z, y = load(scratch.scores, at, LANES) + offset, load(scratch.levels, at, LANES)
                weight = load(scratch.weights, at, LANES)
                cuts = scratch.cuts[at // LANES if has_tiles else 0]
                value, slope, curvature = terms(z, y, weight, cuts, scratch.cut_sums)
                store(scratch.slopes, at, weight * slope)
                store(scratch.curvatures, at, weight * curvature)
                values += weight * value
                slopes += weight * slope
                curvatures += weight * curvature
            loss += total(values)
            by_slope, by_curvature = combine(half.other.factors, others, scratch, factors)
            gradient, coupling = gradient + by_slope, coupling + by_curvature
            for at in range(start + turn % stride + n_sampled * stride - first, n, stride):
                scratch.sampled[np.uint64(n_sampled)] = others[np.uint64(at)]
                scratch.sampled_curvatures[np.uint64(n_sampled)] = scratch.curvatures[np.uint64(at)]
                n_sampled += 1
        measures.losses[row], measures.curvatures[row] = loss, total(curvatures)
        for cut in range(n_cuts):
            measures.cut_terms[row, 0, cut] = total(load(scratch.cut_sums, (0, cut), LANES))
            measures.cut_terms[row, 1, cut] = total(load(scratch.cut_sums, (1, cut), LANES))
        return gradient, total(slopes), coupling, n_sampled

    return measure
