"""The kernels of the factorization. Each serves users and items, for any loss and width.

`improve` lowers each row's objective by Newton steps, and `differentiate` takes its gradient.
`power_step` is a rough and far cheaper `improve`, from which fits start.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import CACHED, coming, full, load, prefetch, store
from mmmf.solvers.cg.batches import Batch, CSRArrays, fill
from mmmf.solvers.cg.newton import Steps, aim_cuts, aim_row, follow_shifts, measure_priors, move
from mmmf.solvers.cg.parameters import Effort, Embedding, Half, Measures
from mmmf.solvers.cg.row_formulas import Chunk, make_measure, weight_of

# A step that raises the objective is shortened by this factor, and undone below the shortest size.
_SHORTEN, _SHORTEST = 0.35, 0.01
# A full step is also shortened if it gains less than this share of its decrement (Armijo's rule).
_SUFFICIENT = 0.15


@formula
def _drop_trusted(batch: Batch, lanes: np.ndarray, steps: Steps, measures: Measures) -> int:
    """Write each row's expected loss into `measures`, and finish the rows with trusted steps.

    The other lanes move to the front of `lanes`, and their number is returned.
    """
    n = 0
    for lane in lanes:
        size = steps.sizes[lane]
        expected = steps.values[lane] - size * (1 - size / 2) * steps.decrements[lane]
        measures.losses[batch.rows[lane]] = expected - batch.costs[lane]
        lanes[np.uint64(n)], n = lane, n + (not steps.are_trusted[lane])
    return n


@formula
def _shorten_failed(batch: Batch, lanes: np.ndarray, steps: Steps, measures: Measures) -> bool:
    """Shorten each step that gained too little, and return whether there was one."""
    has_failed = False
    for lane in lanes:
        size, value = steps.sizes[lane], measures.losses[batch.rows[lane]] + batch.costs[lane]
        bar = steps.values[lane] - (size == 1) * _SUFFICIENT * steps.decrements[lane]
        if size and not value <= bar:
            steps.sizes[lane] = size * _SHORTEN if size * _SHORTEN > _SHORTEST else 0.0
            has_failed = True
    return has_failed


@formula
def _drop_converged(
    batch: Batch, lanes: np.ndarray, steps: Steps, measures: Measures, tolerance: float
) -> int:
    """Record each row's objective in `steps.values`, and finish the rows that have converged.

    The other lanes move to the front of `lanes`, and their number is returned.
    """
    n = 0
    for lane in lanes:
        value = measures.losses[batch.rows[lane]] + batch.costs[lane]
        has_converged = steps.values[lane] - value <= tolerance * value
        steps.values[lane] = value
        lanes[np.uint64(n)], n = lane, n + (not has_converged)
    return n


@cache
def make_improve(terms: Callable[..., Any], width: int) -> Callable[..., None]:
    """Return the kernel that takes Newton steps, for one loss's `terms` and one width."""
    measure = make_measure(terms, width)

    @kernel(compact=True)
    def improve(
        half: Half, rows: CSRArrays, waiting: np.ndarray, batch: Batch, chunk: Chunk,
        measures: Measures, steps: Steps, effort: Effort,
    ) -> None:  # fmt: skip
        """Take up to `effort.newton_steps` Newton steps in each of the `waiting` rows.

        The rows' new parameters are written into `half`, and their losses into `measures`.
        """
        like = load(half.spread, 0, width)
        while len(waiting):
            lanes = batch.lanes[: fill(batch, half, rows, waiting)]
            waiting, n_steps = waiting[len(lanes) :], 0
            for lane in lanes:
                steps.values[lane] = 1e300
            while len(lanes):
                if n_steps:
                    move(half, batch, lanes, steps, like)
                measure_priors(half, batch, lanes, like)
                if n_steps:
                    lanes = lanes[: _drop_trusted(batch, lanes, steps, measures)]
                if not len(lanes):
                    break
                measure(half, rows, batch, lanes, chunk, measures)
                if n_steps and _shorten_failed(batch, lanes, steps, measures):
                    continue
                if n_steps == effort.newton_steps:
                    break
                lanes = lanes[: _drop_converged(batch, lanes, steps, measures, effort.tolerance)]
                aim_cuts(half, batch, lanes, steps)
                for lane in lanes:
                    aim_row(half, rows, batch, lane, steps, measures, effort, like)
                follow_shifts(half, batch, steps)
                n_steps += 1

    return improve


@cache
def make_differentiate(terms: Callable[..., Any], width: int) -> Callable[..., None]:
    """Return the kernel that takes the gradient, for one loss's `terms` and one width."""
    measure = make_measure(terms, width)

    @kernel(compact=True)
    def differentiate(
        half: Half, rows: CSRArrays, waiting: np.ndarray, batch: Batch, chunk: Chunk,
        measures: Measures, gradient: Embedding,
    ) -> None:  # fmt: skip
        """Write each `waiting` row's gradient into `gradient`, and its loss into `measures`."""
        while len(waiting):
            lanes = batch.lanes[: fill(batch, half, rows, waiting)]
            waiting = waiting[len(lanes) :]
            measure_priors(half, batch, lanes, load(half.spread, 0, width))
            measure(half, rows, batch, lanes, chunk, measures)
            for lane in lanes:
                store(gradient.factors, batch.rows[lane], load(batch.gradients, lane, width))
                gradient.offsets[batch.rows[lane]] = batch.slopes[lane]

    return differentiate


@cache
def make_power_step(width: int) -> Callable[..., None]:
    """Return the kernel of one pass of the subspace iteration, for one width."""

    @kernel(compact=True)
    def power_step(
        targets: np.ndarray, half: Half, rows: CSRArrays, block: tuple[int, int]
    ) -> None:
        """Regress each row's ratings on the other side's factors, and write to `half.free`.

        A rating at level k stands for the number `targets[k]`. The other side's factors are taken
        to be uncorrelated, with the variances `half.spread`, so there is no system to solve.
        """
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
            store(half.free.factors, row, factors)
            half.free.offsets[row] = offset

    return power_step
