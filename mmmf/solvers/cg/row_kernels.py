"""The kernels of the factorization. Each serves users and items, for any loss and width.

`improve` lowers each row's objective by Newton steps, and `differentiate` takes its gradient.
`power_step` is a rough and far cheaper `improve`, from which fits start.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import Vector, full, load, load_like, store, total
from mmmf.losses.order import put_in_order
from mmmf.solvers.cg.parameters import Embedding, Half, Measures, Prior
from mmmf.solvers.cg.row_formulas import (
    Scratch,
    combine,
    curve,
    gather,
    make_measure,
    score,
    spread_cuts,
)

# A step that would raise the objective shrinks by these factors in turn; the last undoes it.
_SIZES = (1.0, 0.4, 0.1, 0.02, 0.0)
# Keeps a Newton step finite where the loss is flat and nothing pulls.
FLOOR = 1e-3


class Effort(NamedTuple):
    """How far `improve` takes each row. While the other side is still moving, little is best."""

    newton_steps: int = 1
    cg_steps: int = 2
    tolerance: float = 1e-6  # stop at a step that gains less than this share of the row's objective


@formula
def prior_terms(
    prior: Prior, row: int, factors: Vector, offset: Any
) -> tuple[float, Vector, float]:
    """What a row's prior costs, and its slopes in the factors and the offset."""
    apart, offset_apart = factors, offset
    for feature, value in enumerate(prior.design[row]):
        apart -= value * load_like(prior.factor_weights, feature, factors)
        offset_apart -= value * prior.offset_weights[feature]
    slopes, offset_slope = prior.precisions[row] * apart, prior.offset_precision * offset_apart
    return 0.5 * (total(slopes * apart) + offset_slope * offset_apart), slopes, offset_slope


@formula
def pull_cost(half: Half, row: int) -> float:
    squares = 0.0
    for cut in range(len(half.pull.shared)):
        squares += (half.cuts[row, cut] - half.pull.shared[cut]) ** 2
    return 0.5 * half.pull.strength * squares


@formula
def newton_step(
    half: Half,
    row: int,
    others: np.ndarray,
    scratch: Scratch,
    slopes: Vector,
    offset_slope: float,
    curvature: float,
    cg_steps: int,
) -> tuple[Vector, float]:
    """Solve a row's Newton system by CG. `slopes` is the prior's part of the factors' gradient.

    The offset is far stiffer than the factors, so it is eliminated exactly.
    """
    factors, prior = half.other.factors, half.prior
    loss_slopes, coupling = combine(factors, others, scratch, slopes)
    give = 1 / (curvature + prior.offset_precision) if prior.offset_precision else 0.0
    precision = prior.precisions[row]
    preconditioner = 1 / (curvature * load_like(half.spread, 0, slopes) + precision)
    residual = give * offset_slope * coupling - (loss_slopes + slopes)
    step = direction = full(slopes, 0)
    previous = 1.0
    for _ in range(cg_steps):
        remaining = total(residual * residual * preconditioner)
        if remaining < 1e-12:
            break
        direction = residual * preconditioner + remaining / previous * direction
        image = curve(factors, others, scratch.curvatures, direction) + precision * direction
        image -= give * total(coupling * direction) * coupling
        size = remaining / total(direction * image)
        step += size * direction
        residual -= size * image
        previous = remaining
    return step, -give * (offset_slope + total(coupling * step))


@formula
def aim_cuts(half: Half, row: int, scratch: Scratch, measures: Measures) -> None:
    """Note a user's cuts, and where a diagonal Newton step that keeps them in order would end."""
    pull = half.pull
    for cut in range(len(pull.shared)):
        old = half.cuts[row, cut]
        slope = measures.cut_terms[row, 0, cut] + pull.strength * (old - pull.shared[cut])
        weight = measures.cut_terms[row, 1, cut] + pull.strength + FLOOR
        scratch.old_cuts[cut], scratch.new_cuts[cut] = old, old - slope / weight
        scratch.cut_weights[cut] = weight
    put_in_order(scratch.new_cuts, scratch.cut_weights, pull.limits)


@formula
def move_cuts(half: Half, row: int, scratch: Scratch, size: float) -> None:
    for cut in range(half.cuts.shape[1]):
        half.cuts[row, cut] = (1 - size) * scratch.old_cuts[cut] + size * scratch.new_cuts[cut]
    spread_cuts(half, row, scratch)


@cache
def make_improve(terms: Callable[..., Any], width: int) -> Callable[..., None]:
    measure = make_measure(terms)

    @kernel
    def improve(
        half: Half,
        starts: np.ndarray,
        all_others: np.ndarray,
        codes: np.ndarray,
        block: tuple[int, int],
        scratch: Scratch,
        measures: Measures,
        effort: Effort,
    ) -> None:
        for row in range(block[0], block[1]):
            others = all_others[starts[row] : starts[row + 1]]
            n = len(others)
            gather(half, row, others, codes[starts[row] : starts[row + 1]], scratch)
            factors, offset = load(half.own.factors, row, width), half.own.offsets[row]
            score(half.other.factors, others, factors, scratch.products)
            slope = measure(half, row, n, offset, scratch, measures)
            for _ in range(effort.newton_steps):
                cost, slopes, prior_slope = prior_terms(half.prior, row, factors, offset)
                gain, before = 0.0, measures.losses[row] + cost
                step, offset_step = newton_step(
                    half, row, others, scratch, slopes, slope + prior_slope,
                    measures.curvatures[row], effort.cg_steps,
                )  # fmt: skip
                for size in _SIZES:
                    moved, shifted = factors + size * step, np.float32(offset + size * offset_step)
                    score(half.other.factors, others, moved, scratch.products)
                    slope = measure(half, row, n, shifted, scratch, measures)
                    cost = prior_terms(half.prior, row, moved, shifted)[0]
                    gain = before - (measures.losses[row] + cost)
                    if gain >= 0:
                        break
                factors, offset = moved, shifted

                if half.by_user and half.pull.personal:
                    was = measures.losses[row] + pull_cost(half, row)
                    aim_cuts(half, row, scratch, measures)
                    for size in _SIZES:
                        move_cuts(half, row, scratch, size)
                        slope = measure(half, row, n, offset, scratch, measures)
                        saved = was - (measures.losses[row] + pull_cost(half, row))
                        if saved >= 0:
                            gain += saved
                            break
                if gain <= effort.tolerance * before:
                    break
            store(half.own.factors, row, factors)
            half.own.offsets[row] = offset

    return improve


@cache
def make_differentiate(terms: Callable[..., Any], width: int) -> Callable[..., None]:
    measure = make_measure(terms)

    @kernel
    def differentiate(
        half: Half,
        starts: np.ndarray,
        all_others: np.ndarray,
        codes: np.ndarray,
        block: tuple[int, int],
        scratch: Scratch,
        measures: Measures,
        gradient: Embedding,
    ) -> None:
        for row in range(block[0], block[1]):
            others = all_others[starts[row] : starts[row + 1]]
            gather(half, row, others, codes[starts[row] : starts[row + 1]], scratch)
            factors, offset = load(half.own.factors, row, width), half.own.offsets[row]
            score(half.other.factors, others, factors, scratch.products)
            slope = measure(half, row, len(others), offset, scratch, measures)
            _, slopes, prior_slope = prior_terms(half.prior, row, factors, offset)
            slopes += combine(half.other.factors, others, scratch, factors)[0]
            store(gradient.factors, row, slopes)
            gradient.offsets[row] = slope + prior_slope

    return differentiate


@cache
def make_power_step(width: int) -> Callable[..., None]:
    @kernel
    def power_step(
        targets: np.ndarray,
        half: Half,
        starts: np.ndarray,
        others: np.ndarray,
        codes: np.ndarray,
        block: tuple[int, int],
    ) -> None:
        """Ridge regression on a target for each level, taking the other side's factors to be
        uncorrelated."""
        prior, spread = half.prior, load(half.spread, 0, width)
        for row in range(block[0], block[1]):
            moments = sums = full(spread, 0)
            residuals, n = np.float32(0), starts[row + 1] - starts[row]
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                other = np.uint32(others[entry])
                residual = targets[codes[entry]] - half.other.offsets[other]
                v = load(half.other.factors, other, width)
                moments += residual * v
                sums += v
                residuals += residual
            offset = residuals / (n + prior.offset_precision) if prior.offset_precision else 0.0
            factors = (moments - offset * sums) / (n * spread + prior.precisions[row])
            store(half.own.factors, row, factors)
            half.own.offsets[row] = offset

    return power_step
