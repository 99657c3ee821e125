"""Alternating CG. With the items fixed, each user is a small convex problem, and vice versa.

A careful sweep checks every step, which takes a second walk over the ratings. A quick one takes
small steps on trust, estimates the Hessians of long rows from samples, and overshoots on purpose
(successive over-relaxation). Its objective is the Newton model's, which is off by a small share of
the sweep's gain. So fits turn careful once the gains are slight.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from mmmf.data.csr import ROW_OVERHEAD
from mmmf.losses.order import put_rows_in_order
from mmmf.solvers.cg.objective import Objective
from mmmf.solvers.cg.parameters import Effort, Half, Measures, Parameters
from mmmf.solvers.cg.passes import Passes

_CAREFUL = Effort(newton_steps=1, cg_steps=2)
_QUICK = _CAREFUL._replace(relaxation=1.3, trust=0.04, few=16)
_MEASURE_ONLY = Effort(newton_steps=0, cg_steps=0, sample=1)
_SAMPLE_A_FACTOR = 2
_SLIGHT_GAIN = 3e-5
_LONGEST_SHIFT = 0.5  # of an unchecked step in the thresholds
# With fewer ratings, a careful sweep takes a millisecond or two.
_FEWEST_FOR_QUICK = 1 << 15
_COSTLY_WORK = 1 << 17


def is_costly(passes: Passes) -> bool:
    """Return whether a sweep over these ratings is costly: more than a few milliseconds."""
    return passes.level_counts.sum() + ROW_OVERHEAD * sum(passes.ratings.shape) >= _COSTLY_WORK


def alternate(objective: Objective, x: Parameters) -> Iterator[float]:
    """Improve the parameters `x` in place, and yield the objective after each sweep.

    A sweep takes a Newton step for every user and then for every item. It then moves the cuts: the
    numbers that the loss compares scores with, which for the default loss are thresholds. The
    caller stops when the objective settles, so the last quick sweep yields nothing.
    """
    loss, passes, value = objective.loss, objective.passes, np.inf
    is_large = passes.level_counts.sum() >= _FEWEST_FOR_QUICK or is_costly(passes)
    is_quick = loss.is_smooth and is_large
    quick = _QUICK._replace(sample=_SAMPLE_A_FACTOR * max(x.users.factors.shape[1], 32))
    users, items, _ = objective.halves(x)
    for sweep in count():
        effort = quick._replace(turn=sweep) if is_quick else _CAREFUL
        for half in users, items:
            measures = passes.improve(loss, objective.preconditioned(half), effort)
        # Where each user has thresholds of their own, they can be moved together without a pass.
        respaces = is_quick and objective.personal and loss.cuts_are_thresholds
        gain = _respace_cuts(x, users, measures) if respaces else 0.0
        users, items, penalty = objective.halves(x)
        before, value = value, measures.losses.sum() - gain + penalty

        # Otherwise a step in the shared cuts costs a pass, so it is taken only if it should gain.
        slight = _SLIGHT_GAIN * value if is_quick else 0.0
        worthwhile = 0.05 * max(before - value, slight) if objective.personal else -1.0
        if loss.learns_cuts and not respaces and _shared_step(users, measures)[1] > worthwhile:
            shorter = min(users, items, key=lambda half: len(half.free.offsets))  # so the quicker
            if is_quick:
                measures = passes.improve(loss, shorter, _MEASURE_ONLY)
            value = measures.losses.sum() + penalty - _shift_cuts(objective, x, shorter, measures)
            users = users._replace(pull=objective.pull(x.cuts)[0])
        if is_quick and before - value <= slight:
            is_quick = False  # a quick sweep may gain little by chance, so it must not end the fit
        else:
            yield value


def _shared_step(half: Half, measures: Measures) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the Newton step that moves all users' cuts alike, its gain and its curvatures."""
    terms = measures.cut_terms
    slopes, curvatures = np.tensordot(np.ones(len(terms), np.float32), terms, 1).astype(float)
    curvatures += half.pull.floor
    return -slopes / curvatures, float(slopes @ (slopes / curvatures)) / 2, curvatures


def _respace_cuts(x: Parameters, half: Half, measures: Measures) -> float:
    """Change the spacing of all users' thresholds alike, unchecked, and return the expected gain.

    `measures` are from before the items moved. That changed mostly the slope in a shift of all the
    thresholds together, so this step leaves such a shift out.
    """
    step, _, curvatures = _shared_step(half, measures)
    step = np.clip(step - np.average(step, weights=curvatures), -_LONGEST_SHIFT, _LONGEST_SHIFT)
    _move_cuts(x, half, step, curvatures)
    return float(curvatures @ step**2) / 2


def _move_cuts(x: Parameters, half: Half, step: np.ndarray, curvatures: np.ndarray) -> None:
    """Add `step` to every user's cuts in `x`, and put the cuts back in order."""
    x.cuts[:] += step.astype(np.float32)
    weights = np.tile(curvatures.astype(np.float32), (len(x.cuts), 1))
    put_rows_in_order(x.cuts, weights, half.pull.limits)


def _shift_cuts(objective: Objective, x: Parameters, half: Half, measures: Measures) -> float:
    """Move all users' cuts by the same step, and return how much the objective fell.

    The pull toward the shared cuts would let each user make this move only a little at a time.
    """
    step, _, curvatures = _shared_step(half, measures)
    old = x.cuts.copy()
    before = measures.losses.sum() + objective.pull(old)[1]
    for size in 1.0, 0.3:
        _move_cuts(x, half, size * step, curvatures)
        losses = objective.passes.improve(objective.loss, half, _MEASURE_ONLY).losses
        if (gain := before - (losses.sum() + objective.pull(x.cuts)[1])) > 0:
            return gain
        x.cuts[:] = old
    return 0.0
