"""Any loss over a plain list of scores that share one row of cuts, in double precision."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import LANES, load, store
from mmmf.losses.loss import Loss


class Derivatives(NamedTuple):
    """Weighted terms: three for each entry, then two summed over the entries for each cut."""

    values: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    cut_slopes: np.ndarray
    cut_curvatures: np.ndarray


def derivatives(
    loss: Loss, z: np.ndarray, codes: np.ndarray, cuts: np.ndarray, weights: Any = 1.0
) -> Derivatives:
    n = len(z)
    table = np.zeros((3, n + -n % LANES))
    table[0, :n], table[1, :n], table[2, :n] = z, codes, weights
    sums = np.zeros((2, len(cuts), LANES))
    _in_place(loss.terms)(table, np.repeat(cuts.astype(float)[:, None], LANES, axis=1), sums)
    return Derivatives(*table[:, :n], *sums.sum(axis=2))


@cache
def _in_place(terms: Callable[..., Any]) -> Callable[..., None]:
    @kernel
    def replace_with_terms(table: np.ndarray, cuts: np.ndarray, sums: np.ndarray) -> None:
        for at in range(0, table.shape[1], LANES):
            z, y = load(table, (0, at), LANES), load(table, (1, at), LANES)
            weight = load(table, (2, at), LANES)
            value, slope, curvature = terms(z, y, weight, cuts, sums)
            store(table, (0, at), weight * value)
            store(table, (1, at), weight * slope)
            store(table, (2, at), weight * curvature)

    return replace_with_terms
