"""Evaluate a loss and its derivatives in double precision, for scores that share their cuts."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import LANES, load, store
from mmmf.losses.loss import Loss


class Derivatives(NamedTuple):
    """The weighted loss and its derivatives.

    `values`, `slopes` and `curvatures` have one element for each score. `cut_slopes` and
    `cut_curvatures` have one for each cut, summed over the scores.
    """

    values: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    cut_slopes: np.ndarray
    cut_curvatures: np.ndarray


def derivatives(
    loss: Loss, z: np.ndarray, codes: np.ndarray, cuts: np.ndarray, weights: Any = 1.0
) -> Derivatives:
    """Return the weighted loss of each score `z` against its level, with its derivatives."""
    n = len(z)
    table = np.zeros((3, n + -n % LANES))
    table[0, :n], table[1, :n], table[2, :n] = z, codes, weights
    sums = np.zeros((2, len(cuts), LANES))
    _in_place(loss.terms)(table, np.repeat(cuts.astype(float)[:, None], LANES, axis=1), sums)
    return Derivatives(*table[:, :n], *sums.sum(axis=2))


@cache
def _in_place(terms: Callable[..., Any]) -> Callable[..., None]:
    """Return a kernel that overwrites rows of z, y and weight with value, slope and curvature."""

    @kernel
    def replace_with_terms(table: np.ndarray, cuts: np.ndarray, sums: np.ndarray) -> None:
        """Overwrite the rows of `table` with the weighted terms, and add the cuts' to `sums`."""
        for at in range(0, table.shape[1], LANES):
            z, y = load(table, (0, at), LANES), load(table, (1, at), LANES)
            weight = load(table, (2, at), LANES)
            value, slope, curvature = terms(z, y, weight, cuts, sums)
            store(table, (0, at), weight * value)
            store(table, (1, at), weight * slope)
            store(table, (2, at), weight * curvature)

    return replace_with_terms
