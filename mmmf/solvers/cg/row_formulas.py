"""Formulas that walk over one row's entries. The kernels in `row_kernels` are made of these.

A row is a user or an item, and its entries are its ratings. No formula copies the other side's
factors: the first walk brings them into the cache, and the later ones find them there.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, Vector, full, load, load_like, store, total, where
from mmmf.solvers.cg.parameters import Half, Measures


class Scratch(NamedTuple):
    """Room for one row. Per-entry arrays are padded to whole tiles of LANES entries."""

    levels: np.ndarray  # -1 in the padding
    other_offsets: np.ndarray
    products: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    cuts: np.ndarray  # tiles × cuts × LANES; a user's entries all share tile 0
    cut_sums: np.ndarray
    old_cuts: np.ndarray
    new_cuts: np.ndarray
    cut_weights: np.ndarray

    @classmethod
    def for_rows(cls, half: Half, longest: int) -> Self:
        tiles, n_cuts = longest // LANES + 1, half.cuts.shape[1]
        entries = aligned_zeros((5, tiles * LANES))
        cuts = aligned_zeros((2 + (tiles if has_tiles(half) else 1), n_cuts, LANES))
        rest = np.empty((3, n_cuts), np.float32)
        return cls._make([*entries, cuts[2:], cuts[:2], *rest])


@formula
def has_tiles(half: Half) -> bool:
    """Whether a row's entries differ in their cuts, as an item's do when users have their own."""
    return not half.by_user and len(half.cuts) > 1


@formula
def row_of(table: np.ndarray, row: int) -> int:
    """Where a row is in a table that may have just one row for all."""
    return min(row, len(table) - 1)


@formula
def spread_cuts(half: Half, row: int, scratch: Scratch) -> None:
    """Copy one row of cuts to every lane of tile 0."""
    for cut in range(half.cuts.shape[1]):
        value = half.cuts[row_of(half.cuts, row), cut]
        store(scratch.cuts, (0, cut), full(load(scratch.levels, 0, LANES), value))


@formula
def gather(half: Half, row: int, others: np.ndarray, codes: np.ndarray, scratch: Scratch) -> None:
    """Lay out what stays fixed while a row is fitted: levels, the others' offsets, and cuts."""
    n = len(others)
    store(scratch.levels, n - n % LANES, full(load(scratch.levels, 0, LANES), -1))
    for entry in range(n):
        scratch.levels[entry] = codes[entry]
    for entry in range(n):
        scratch.other_offsets[entry] = half.other.offsets[np.uint32(others[entry])]
    if not has_tiles(half):
        spread_cuts(half, row, scratch)
        return
    for at in range(0, n, LANES):
        tile = scratch.cuts[at // LANES]
        for cut in range(half.cuts.shape[1]):
            for lane in range(LANES):
                user = np.uint32(others[np.uint64(min(at + lane, n - 1))])
                tile[cut, lane] = half.cuts[user, cut]


@formula
def score(factors: np.ndarray, others: np.ndarray, own: Vector, products: np.ndarray) -> None:
    """products[entry] = own · the other's factors"""
    for entry in range(len(others)):
        products[entry] = total(own * load_like(factors, others[entry], own))


@formula
def combine(
    factors: np.ndarray, others: np.ndarray, scratch: Scratch, like: Vector
) -> tuple[Vector, Vector]:
    """Σ slope · v and Σ curvature · v, over the others' factors v."""
    by_slope = by_curvature = full(like, 0)
    for entry in range(len(others)):
        v = load_like(factors, others[entry], like)
        by_slope += scratch.slopes[entry] * v
        by_curvature += scratch.curvatures[entry] * v
    return by_slope, by_curvature


@formula
def curve(factors: np.ndarray, others: np.ndarray, curvatures: np.ndarray, p: Vector) -> Vector:
    """Σ curvature · v (v · p): the loss's Hessian times p."""
    product = full(p, 0)
    for entry in range(len(others)):
        v = load_like(factors, others[entry], p)
        product += curvatures[entry] * total(v * p) * v
    return product


@cache
def make_measure(terms: Callable[..., Any]) -> Callable[..., Any]:
    @formula
    def measure(
        half: Half, row: int, n: int, offset: float, scratch: Scratch, measures: Measures
    ) -> float:
        """Fill in the row's `measures` at its products, and give the offset's slope."""
        zero = full(load(scratch.levels, 0, LANES), 0)
        for part in range(2):
            for cut in range(half.cuts.shape[1]):
                store(scratch.cut_sums, (part, cut), zero)
        loss, slopes, curvatures = 0.0, zero, zero
        for at in range(0, n, LANES):
            y = load(scratch.levels, at, LANES)
            offsets = load(scratch.other_offsets, at, LANES) + offset
            z = load(scratch.products, at, LANES) + offsets
            weight = where(y < 0, zero, 1)
            cuts = scratch.cuts[at // LANES if has_tiles(half) else 0]
            value, slope, curvature = terms(z, y, weight, cuts, scratch.cut_sums)
            store(scratch.slopes, at, slope)
            store(scratch.curvatures, at, curvature)
            loss += total(weight * value)
            slopes += weight * slope
            curvatures += weight * curvature
        measures.losses[row], measures.curvatures[row] = loss, total(curvatures)
        for part in range(2):
            for cut in range(half.cuts.shape[1]):
                sums = load(scratch.cut_sums, (part, cut), LANES)
                measures.cut_terms[row, part, cut] = total(sums)
        return total(slopes)

    return measure
