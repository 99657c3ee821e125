"""Alternating CG. With the items fixed, each user is a small convex problem, and vice versa."""

from collections.abc import Iterator

import numpy as np

from mmmf.losses.order import put_rows_in_order
from mmmf.solvers.cg.objective import Objective
from mmmf.solvers.cg.parameters import Half, Measures, Parameters
from mmmf.solvers.cg.row_kernels import FLOOR, Effort


def alternate(objective: Objective, x: Parameters) -> Iterator[float]:
    """Improve `x` in place, a sweep at a time, and yield the objective after each."""
    value = np.inf
    users, items, _ = objective.halves(x)
    while True:
        for half in users, items:
            measures = objective.passes.improve(
                objective.loss, objective.preconditioned(half), Effort()
            )
        users, items, penalty = objective.halves(x)
        before, value = value, measures.losses.sum() + penalty
        if objective.loss.learns_cuts:
            gain = _shift_cuts(objective, x, users, measures, worthwhile=0.05 * (before - value))
            if gain:
                value -= gain
                users = users._replace(pull=objective.pull(x.cuts)[0])
        yield value


def _shift_cuts(
    objective: Objective, x: Parameters, users: Half, measures: Measures, worthwhile: float
) -> float:
    """Move everyone's cuts by one Newton step, if it promises enough. Gives what it gained.

    Users who are held by the pull could make this move only a little at a time.
    """
    slopes, curvatures = measures.cut_terms.sum(axis=0, dtype=float)
    curvatures += FLOOR
    step = -slopes / curvatures
    if objective.personal and not -slopes @ step / 2 > worthwhile:
        return 0.0
    old, scratch = x.cuts.copy(), x.like().users
    before = measures.losses.sum() + objective.pull(old)[1]
    weights = np.tile(curvatures.astype(np.float32), (len(old), 1))
    for size in 1.0, 0.3:
        x.cuts[:] = old + size * step
        put_rows_in_order(x.cuts, weights, users.pull.limits)
        losses = objective.passes.differentiate(objective.loss, users, scratch).losses
        if (gain := before - (losses.sum() + objective.pull(x.cuts)[1])) > 0:
            return gain
    x.cuts[:] = old
    return 0.0
