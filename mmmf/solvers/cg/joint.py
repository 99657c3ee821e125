"""Joint nonlinear CG over all the parameters at once, as in Rennie and Srebro's Fast MMMF."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mmmf.losses.order import put_rows_in_order
from mmmf.solvers.cg.conjugate import conjugate_gradient
from mmmf.solvers.cg.objective import Objective
from mmmf.solvers.cg.parameters import Parameters

# A further term of the objective: (x, gradient to add to) -> value
Term = Callable[[Parameters, Parameters], float]


def descend(objective: Objective, x: Parameters, extra: Term | None = None) -> Iterator[float]:
    """Improve `x` in place, a line search at a time, and yield the objective after each."""
    limits = objective.loss.limits(x.cuts.shape[1])

    def project(point: np.ndarray, weights: np.ndarray) -> None:
        put_rows_in_order(x.like(point).cuts, x.like(weights).cuts, limits)

    for point, value in conjugate_gradient(partial(evaluate, objective, x, extra), x.flat, project):
        x.flat[:] = point
        yield value


def evaluate(
    objective: Objective, layout: Parameters, extra: Term | None, point: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the objective at `point`, its gradient and an estimated Hessian diagonal."""
    x = layout.like()
    x.flat[:] = point
    gradient, curvature = layout.like(np.empty_like(point)), layout.like(np.empty_like(point))
    users, items, value = objective.halves(x)
    sides = (items, gradient.items, curvature.items), (users, gradient.users, curvature.users)
    for half, slopes, curvatures in sides:
        half = objective.preconditioned(half)
        measures = objective.passes.differentiate(objective.loss, half, slopes)
        np.outer(measures.curvatures, half.spread, out=curvatures.factors)
        curvatures.factors[:] += half.prior.precisions[:, None]
        curvatures.offsets[:] = measures.curvatures + half.prior.offset_precision + half.pull.floor

    # The last pass was by user, so its measures are the users'.
    cut_terms, pull = measures.cut_terms, users.pull
    if not objective.personal:
        cut_terms = cut_terms.sum(axis=0, keepdims=True, dtype=float)
    gradient.cuts[:] = cut_terms[:, 0] + pull.strength * (x.cuts - pull.shared)
    curvature.cuts[:] = cut_terms[:, 1] + pull.strength + pull.floor
    value += measures.losses.sum() + (extra(x, gradient) if extra else 0)
    if not objective.regularization.offsets:
        gradient.users.offsets[:] = gradient.items.offsets[:] = 0
    return value, gradient.flat, curvature.flat
