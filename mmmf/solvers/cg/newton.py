"""The Newton step of each row in a batch: in its factors, its offset and, for a user, their cuts.

The offset and the thresholds are far stiffer than the factors, and all of them move the scores
alike. So they are eliminated exactly, and CG is left with a well-conditioned system.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, Vector, full, load, load_like, maximum, store, total
from mmmf.losses.loss import Limits
from mmmf.losses.order import put_in_order
from mmmf.solvers.cg.batches import Batch, CSRArrays, has_personal_cuts, span
from mmmf.solvers.cg.parameters import Effort, Half, Measures
from mmmf.solvers.cg.row_formulas import scatter

START, STEP, _CURVATURE = range(3)
# The rows of `Steps.notes`, through which the steps in the cuts and in the factors exchange values.
_RELIEF, _SLACK, _CUT_DECREMENT, _SHIFT, _DISORDER = range(5)
_ONE = np.float32(1)


class Steps(NamedTuple):
    """The steps that the rows of a batch are taking. Each array has an axis of lanes."""

    factors: np.ndarray  # (start, step) × lanes × width
    offsets: np.ndarray  # (start, step) × lanes
    cuts: np.ndarray  # (start, step, curvature) × cuts × lanes
    notes: np.ndarray
    sizes: np.ndarray  # the share of its step that each row is trying
    decrements: np.ndarray  # twice the gain that the whole step is expected to bring
    values: np.ndarray  # the row's objective at the start of the step
    are_trusted: np.ndarray

    @classmethod
    def zeros(cls, width: int, n_cuts: int) -> Self:
        """Allocate the arrays for the steps of any batch."""
        shapes = (2, LANES, width), (2, LANES), (3, n_cuts, LANES), (5, LANES), (LANES,), (LANES,)
        return cls._make([*map(aligned_zeros, shapes), np.zeros(LANES), np.zeros(LANES, bool)])


@formula
def measure_priors(half: Half, batch: Batch, lanes: np.ndarray, like: Vector) -> None:
    """Write the penalty of each row's prior and pull, and its derivatives, into `batch`.

    The penalty goes into `costs`, its gradient in the factors into `gradients`, and its slope in
    the offset into `slopes`. `like` gives only the width of the factors.
    """
    prior, pulled = half.prior, full(load(batch.costs, 0, LANES), 0)
    for cut in range(len(batch.cuts) if has_personal_cuts(half) else 0):
        away = load(batch.cuts, cut, LANES) - half.pull.shared[cut]
        pulled += half.pull.strength * away * away
    store(batch.costs, 0, 0.5 * pulled)
    for lane in lanes:
        row = batch.rows[lane]
        apart, offset_apart = load_like(half.free.factors, row, like), half.free.offsets[row]
        for feature in range(prior.design.shape[1]):
            apart -= prior.design[row, feature] * load_like(prior.factor_weights, feature, like)
            offset_apart -= prior.design[row, feature] * prior.offset_weights[feature]
        gradient = prior.precisions[row] * apart
        slope = np.float32(prior.offset_precision) * offset_apart
        store(batch.gradients, lane, gradient)
        batch.slopes[lane] = slope
        batch.costs[lane] += np.float32(0.5) * (total(gradient * apart) + slope * offset_apart)


@formula
def _order_lanes(cuts: np.ndarray, lanes: np.ndarray, steps: Steps, limits: Limits) -> None:
    """Put `cuts` (cuts × lanes) in order, in place, in the few `lanes` that are out of order."""
    last = full(load(steps.notes, _DISORDER, LANES), -limits.bound)
    disorder = full(last, 0)
    for cut in range(limits.ordered):
        this = load(cuts, cut, LANES)
        disorder, last = maximum(disorder, maximum(last - this, this - limits.bound)), this
    store(steps.notes, _DISORDER, disorder)
    for lane in lanes:
        if steps.notes[_DISORDER, lane] > 0:
            put_in_order(cuts[:, lane], steps.cuts[_CURVATURE, :, lane], limits)


@formula
def aim_cuts(half: Half, batch: Batch, lanes: np.ndarray, steps: Steps) -> None:
    """Write into `steps.cuts` each user's diagonal Newton step, which keeps their cuts in order.

    Thresholds also follow a shift of all the user's scores. The amounts by which that lowers the
    slope (`_RELIEF`) and the curvature (`_SLACK`) in such a shift are written into `steps.notes`.
    """
    pull, n_cuts = half.pull, len(batch.cuts) if has_personal_cuts(half) else 0
    for cut in range(n_cuts):
        old = load(batch.cuts, cut, LANES)
        slope = load(batch.cut_sums, (0, cut), LANES) + pull.strength * (old - pull.shared[cut])
        curvature = load(batch.cut_sums, (1, cut), LANES) + (pull.strength + pull.floor)
        store(steps.cuts, (START, cut), old)
        store(steps.cuts, (STEP, cut), old - slope / curvature)
        store(steps.cuts, (_CURVATURE, cut), curvature)
    if n_cuts:
        _order_lanes(steps.cuts[STEP], lanes, steps, pull.limits)
    relief = slack = decrement = full(load(steps.sizes, 0, LANES), 0)
    for cut in range(n_cuts):
        step = load(steps.cuts, (STEP, cut), LANES) - load(batch.cuts, cut, LANES)
        curvature = load(steps.cuts, (_CURVATURE, cut), LANES)
        store(steps.cuts, (STEP, cut), step)
        decrement += curvature * step * step
        if pull.are_thresholds:
            share = load(batch.cut_sums, (1, cut), LANES)
            relief, slack = relief + share * step, slack + share * share / curvature
    store(steps.notes, _RELIEF, relief)
    store(steps.notes, _SLACK, slack)
    store(steps.notes, _CUT_DECREMENT, decrement)


@formula
def follow_shifts(half: Half, batch: Batch, steps: Steps) -> None:
    """Add to each threshold's step in `steps.cuts` its share of the shift in the user's scores."""
    shift = load(steps.notes, _SHIFT, LANES)
    n_cuts = len(batch.cuts) if has_personal_cuts(half) and half.pull.are_thresholds else 0
    for cut in range(n_cuts):
        share = load(batch.cut_sums, (1, cut), LANES) / load(steps.cuts, (_CURVATURE, cut), LANES)
        store(steps.cuts, (STEP, cut), load(steps.cuts, (STEP, cut), LANES) + shift * share)


@formula
def aim_row(
    half: Half, rows: CSRArrays, batch: Batch, lane: Any, steps: Steps, measures: Measures,
    effort: Effort, like: Vector,
) -> None:  # fmt: skip
    """Write into `steps` one row's Newton step in its factors and offset, found by linear CG.

    The step is marked as trusted if it is small enough to take without checking the loss.
    """
    row, prior = batch.rows[lane], half.prior
    first, count = span(rows, row)
    others, curvatures = rows.others[first : first + count], batch.curvatures[lane:]
    skip = 1 + (count - 1) // effort.sample if count > effort.sample else 1
    sample = effort.turn % skip if skip > 1 else 0, skip
    curvature, relief = measures.curvatures[row], steps.notes[_RELIEF, lane]
    # The mean of the other side's factors, weighted by curvature.
    centre = load_like(batch.couplings, lane, like) * (_ONE / (curvature + np.float32(1e-30)))

    stiffness = max(curvature - steps.notes[_SLACK, lane], np.float32(0))
    offset_slope, offset_precision = batch.slopes[lane] - relief, np.float32(prior.offset_precision)
    offset_variance = _ONE / (stiffness + offset_precision) if offset_precision else np.float32(0)
    # The curvature that remains once the offset has followed the factors.
    curvature_left = stiffness * (_ONE - offset_variance * stiffness)
    descent = (relief + offset_variance * stiffness * offset_slope) * centre
    descent -= load_like(batch.gradients, lane, like)

    precision = prior.precisions[row]
    preconditioner = 1 / (curvature * load_like(half.spread, 0, like) + precision)
    residual, step, direction, previous = descent, full(like, 0), full(like, 0), _ONE
    for _ in range(effort.cg_steps if count > effort.few else 1):
        remaining = total(residual * residual * preconditioner)
        if remaining < 1e-9 * half.pull.floor:
            break
        direction = residual * preconditioner + remaining / previous * direction
        image = scatter(half.other.factors, others, curvatures, sample, centre, direction)
        image = curvature * image + precision * direction
        image += curvature_left * total(centre * direction) * centre
        size = remaining / total(direction * image)
        step += size * direction
        residual -= size * image
        previous = remaining

    at_centre = total(centre * step)
    offset_step = -offset_variance * (offset_slope + stiffness * at_centre)
    store(steps.factors, (START, lane), load_like(half.free.factors, row, like))
    store(steps.factors, (STEP, lane), step)
    steps.offsets[START, lane], steps.offsets[STEP, lane] = half.free.offsets[row], offset_step
    steps.notes[_SHIFT, lane] = offset_step + at_centre
    decrement = offset_variance * offset_slope * offset_slope + total(descent * step)
    steps.decrements[lane] = decrement = steps.notes[_CUT_DECREMENT, lane] + decrement
    if count <= effort.few:  # most of the decrement is then the priors', whose model is exact
        decrement -= precision * total(step * step) + offset_precision * offset_step * offset_step
    steps.are_trusted[lane] = is_trusted = max(decrement, np.float32(0)) < effort.trust * curvature
    steps.sizes[lane] = effort.relaxation if is_trusted else 1.0


@formula
def move(half: Half, batch: Batch, lanes: np.ndarray, steps: Steps, like: Vector) -> None:
    """Write each row's start plus `steps.sizes` times its step into `half` and `batch.cuts`."""
    n_cuts, sizes = len(batch.cuts) if has_personal_cuts(half) else 0, load(steps.sizes, 0, LANES)
    for cut in range(n_cuts):
        start, step = load(steps.cuts, (START, cut), LANES), load(steps.cuts, (STEP, cut), LANES)
        store(batch.cuts, cut, start + sizes * step)
    if n_cuts:
        _order_lanes(batch.cuts, lanes, steps, half.pull.limits)
    for lane in lanes:
        row, size = batch.rows[lane], steps.sizes[lane]
        factors = size * load_like(steps.factors, (STEP, lane), like)
        store(half.free.factors, row, load_like(steps.factors, (START, lane), like) + factors)
        half.free.offsets[row] = steps.offsets[START, lane] + size * steps.offsets[STEP, lane]
        for cut in range(n_cuts):
            half.cuts[row, cut] = batch.cuts[cut, lane]
