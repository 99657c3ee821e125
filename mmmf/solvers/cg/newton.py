"""One row's Newton step: in its factors, its offset and, for a user, their cuts.

The offset and the thresholds are far stiffer than the factors, and all of them move the scores
alike. So they are eliminated exactly, and CG is left with a well-conditioned system.
"""

from typing import Any

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.compute.simd import Vector, full, load_like, total
from mmmf.losses.order import put_in_order
from mmmf.solvers.cg.parameters import Half, Measures
from mmmf.solvers.cg.row_formulas import Scratch, scatter

_START, _STEP, _CURVATURE = range(3)  # the rows of `Scratch.cut_step`


@formula
def prior_terms(half: Half, row: int, factors: Vector, offset: Any) -> tuple[float, Vector, float]:
    """What a row's prior and a user's pull cost, and the slopes in the factors and the offset."""
    prior, apart, offset_apart = half.prior, factors, offset
    for feature in range(prior.design.shape[1]):
        apart -= prior.design[row, feature] * load_like(prior.factor_weights, feature, factors)
        offset_apart -= prior.design[row, feature] * prior.offset_weights[feature]
    slopes, offset_slope = prior.precisions[row] * apart, prior.offset_precision * offset_apart
    cost = total(slopes * apart) + offset_slope * offset_apart
    for cut in range(n_own_cuts(half)):
        away = half.cuts[row, cut] - half.pull.shared[cut]
        cost += half.pull.strength * away * away
    return 0.5 * cost, slopes, offset_slope


@formula
def n_own_cuts(half: Half) -> int:
    return half.cuts.shape[1] if half.by_user and half.pull.personal else 0


@formula
def aim_cuts(half: Half, row: int, measures: Measures, cut_step: np.ndarray) -> float:
    """Note a user's diagonal Newton step that keeps their cuts in order. Gives its decrement."""
    pull, decrement = half.pull, 0.0
    for cut in range(len(pull.shared)):
        old = half.cuts[row, cut]
        slope = measures.cut_terms[row, 0, cut] + pull.strength * (old - pull.shared[cut])
        curvature = measures.cut_terms[row, 1, cut] + pull.strength + pull.floor
        cut_step[_START, cut], cut_step[_STEP, cut] = old, old - slope / curvature
        cut_step[_CURVATURE, cut] = curvature
    put_in_order(cut_step[_STEP], cut_step[_CURVATURE], pull.limits)
    for cut in range(len(pull.shared)):
        cut_step[_STEP, cut] -= cut_step[_START, cut]
        decrement += cut_step[_CURVATURE, cut] * cut_step[_STEP, cut] * cut_step[_STEP, cut]
    return decrement


@formula
def move_cuts(half: Half, row: int, cut_step: np.ndarray, size: float) -> None:
    for cut in range(half.cuts.shape[1]):
        half.cuts[row, cut] = cut_step[_START, cut] + size * cut_step[_STEP, cut]
    put_in_order(half.cuts[row], cut_step[_CURVATURE], half.pull.limits)


@formula
def newton_step(
    half: Half,
    row: int,
    scratch: Scratch,
    n_sampled: int,
    measures: Measures,
    gradient: Vector,
    offset_slope: float,
    coupling: Vector,
    cg_steps: int,
) -> tuple[Vector, float, float]:
    """The steps in the factors and the offset, and the decrement: twice the gain to be expected.

    The step in the cuts is left in the scratch.
    """
    factors, prior, cut_step = half.other.factors, half.prior, scratch.cut_step
    curvature = measures.curvatures[row]
    centre = coupling * (1 / (curvature + 1e-30))  # of the others' factors, weighted by curvature

    # Thresholds follow a shift of all the row's scores, which changes its slope and curvature.
    decrement = aim_cuts(half, row, measures, cut_step) if n_own_cuts(half) else 0.0
    n_following = n_own_cuts(half) if half.pull.are_thresholds else 0
    relief, stiffness = 0.0, 1.0 * curvature
    for cut in range(n_following):
        share = measures.cut_terms[row, 1, cut]
        relief += share * cut_step[_STEP, cut]
        stiffness -= share * share / cut_step[_CURVATURE, cut]
    stiffness, offset_slope = max(stiffness, 0.0), offset_slope - relief
    give = 1 / (stiffness + prior.offset_precision) if prior.offset_precision else 0.0
    left = stiffness * (1 - give * stiffness)  # of the curvature, once the offset has followed too
    descent = (relief + give * stiffness * offset_slope) * centre - gradient

    precision = prior.precisions[row]
    preconditioner = 1 / (curvature * load_like(half.spread, 0, gradient) + precision)
    residual, step, direction, previous = descent, full(gradient, 0), full(gradient, 0), 1.0
    for _ in range(cg_steps):
        remaining = total(residual * residual * preconditioner)
        if remaining < 1e-9 * half.pull.floor:
            break
        direction = residual * preconditioner + remaining / previous * direction
        image = curvature * scatter(factors, scratch, n_sampled, centre, direction)
        image += precision * direction + left * total(centre * direction) * centre
        size = remaining / total(direction * image)
        step += size * direction
        residual -= size * image
        previous = remaining

    offset_step = -give * (offset_slope + stiffness * total(centre * step))
    shift = offset_step + total(centre * step)
    for cut in range(n_following):
        cut_step[_STEP, cut] += shift * measures.cut_terms[row, 1, cut] / cut_step[_CURVATURE, cut]
    return step, offset_step, decrement + give * offset_slope * offset_slope + total(descent * step)
