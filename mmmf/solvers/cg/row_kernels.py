"""The kernels of the factorization. Each serves users and items, for any loss and width.

`improve` lowers each row's objective by Newton steps, and `differentiate` takes its gradient.
`power_step` is a rough and far cheaper `improve`, from which fits start.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import CACHED, coming, full, load, prefetch, store
from mmmf.solvers.cg.newton import move_cuts, n_own_cuts, newton_step, prior_terms
from mmmf.solvers.cg.parameters import Embedding, Half, Measures
from mmmf.solvers.cg.row_formulas import CSRArrays, Scratch, make_measure, weight_of

# A step that raises the objective is shortened by this factor, and undone below the shortest size.
_SHORTEN, _SHORTEST = 0.35, 0.01
# So is a whole step that gains less than this share of its decrement (Armijo's condition).
_SUFFICIENT = 0.15


class Effort(NamedTuple):
    """How far `improve` takes each row. While the other side is still moving, little is best."""

    newton_steps: int
    cg_steps: int
    tolerance: float = 0.0  # stop at a step that gains less than this share of the row's objective
    sample: int = 2**31  # the most entries from which a row's Hessian is estimated
    relaxation: float = 1.0  # a step's length, in Newton steps
    # A step that moves the scores by a smaller mean square than this is not checked, and is the
    # last. The row's loss is then the quadratic model's, and its other measures are from before.
    trust: float = 0.0
    turn: int = 0  # which sample: one that stayed the same would let its errors grow


@cache
def make_improve(terms: Callable[..., Any], width: int) -> Callable[..., None]:
    measure = make_measure(terms, width)

    @kernel
    def improve(
        half: Half,
        rows: CSRArrays,
        block: tuple[int, int],
        scratch: Scratch,
        measures: Measures,
        effort: Effort,
    ) -> None:
        for row in range(block[0], block[1]):
            factors, offset = load(half.own.factors, row, width), half.own.offsets[row]
            step, offset_step, size, decrement = full(factors, 0), 0.0, 0.0, 0.0
            lowest, steps_taken, is_trusted = 1e300, 0, False
            while True:
                moved, shifted = factors + size * step, np.float32(offset + size * offset_step)
                if steps_taken and n_own_cuts(half):
                    move_cuts(half, row, scratch.cut_step, size)
                cost, prior_slopes, prior_slope = prior_terms(half, row, moved, shifted)
                if is_trusted:
                    measures.losses[row] = lowest - cost
                    break
                slopes, slope, coupling, n = measure(
                    half, rows, row, moved, shifted, effort.turn, scratch, measures
                )
                value = measures.losses[row] + cost
                if size and not value <= lowest - (size == 1) * _SUFFICIENT * decrement:
                    size = size * _SHORTEN if size * _SHORTEN > _SHORTEST else 0.0
                    continue
                if steps_taken == effort.newton_steps or lowest - value <= effort.tolerance * value:
                    break
                factors, offset, lowest, steps_taken = moved, shifted, value, steps_taken + 1
                step, offset_step, decrement = newton_step(
                    half, row, scratch, n, measures, slopes + prior_slopes, slope + prior_slope,
                    coupling, effort.cg_steps,
                )  # fmt: skip
                is_trusted = decrement < effort.trust * measures.curvatures[row]
                size = effort.relaxation if is_trusted else 1.0
                if is_trusted:
                    lowest -= size * (1 - size / 2) * decrement
            store(half.own.factors, row, moved)
            half.own.offsets[row] = shifted

    return improve


@cache
def make_differentiate(terms: Callable[..., Any], width: int) -> Callable[..., None]:
    measure = make_measure(terms, width)

    @kernel
    def differentiate(
        half: Half,
        rows: CSRArrays,
        block: tuple[int, int],
        scratch: Scratch,
        measures: Measures,
        gradient: Embedding,
    ) -> None:
        for row in range(block[0], block[1]):
            factors, offset = load(half.own.factors, row, width), half.own.offsets[row]
            slopes, slope, _, _ = measure(half, rows, row, factors, offset, 0, scratch, measures)
            _, prior_slopes, prior_slope = prior_terms(half, row, factors, offset)
            store(gradient.factors, row, slopes + prior_slopes)
            gradient.offsets[row] = slope + prior_slope

    return differentiate


@cache
def make_power_step(width: int) -> Callable[..., None]:
    @kernel
    def power_step(
        targets: np.ndarray, half: Half, rows: CSRArrays, block: tuple[int, int]
    ) -> None:
        """Ridge regression on a target for each level, taking the other side's factors to be
        uncorrelated."""
        prior, spread = half.prior, load(half.spread, 0, width)
        for row in range(block[0], block[1]):
            moments = sums = full(spread, 0)
            residuals = n = np.float32(0)
            for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
                if half.other.factors.size > CACHED:
                    prefetch(half.other.factors, coming(rows.others, entry), width)
                    prefetch(half.other.offsets, coming(rows.others, entry), 1)
                other, weight = np.uint32(rows.others[entry]), weight_of(rows.weights, entry)
                residual = weight * (targets[rows.codes[entry]] - half.other.offsets[other])
                v = load(half.other.factors, other, width)
                moments += residual * v
                sums += weight * v
                residuals += residual
                n += weight
            offset = residuals / (n + prior.offset_precision) if prior.offset_precision else 0.0
            factors = (moments - offset * sums) / (n * spread + prior.precisions[row])
            store(half.own.factors, row, factors)
            half.own.offsets[row] = offset

    return power_step
