"""Nonlinear conjugate gradient: Polak-Ribière, with a diagonal preconditioner and a projection."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

# point -> (value, gradient, a positive estimate of the Hessian's diagonal)
Evaluate = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
# Moves a point, in place, to the nearest allowed one in the metric of the given weights.
Project = Callable[[np.ndarray, np.ndarray], None]

_TRIALS = 12
# A step is good enough once the slope along the line has shrunk to this share (Wolfe's condition).
_FLAT = 0.5


class _Probe(NamedTuple):
    """A point at which the objective has been evaluated, with its derivatives there."""

    point: np.ndarray
    value: float
    curvature: np.ndarray
    newton: np.ndarray  # the diagonal Newton step, bent so that it ends at an allowed point
    gradient: np.ndarray  # the gradient, less what only pushes against a constraint


def conjugate_gradient(
    evaluate: Evaluate, start: np.ndarray, project: Project = lambda point, weights: None
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield points and their ever lower values, from `start` on, until no step lowers the value."""

    def probe(point: np.ndarray) -> _Probe:
        value, gradient, curvature = evaluate(point)
        target = point - gradient / curvature
        project(target, curvature)
        newton = np.subtract(target, point, out=target)
        return _Probe(point, value, curvature, newton, -newton * curvature)

    def advance(size: float) -> _Probe:
        point = here.point + size * direction
        project(point, here.curvature)
        return probe(point)

    here = probe(start.copy())
    yield here.point, here.value
    direction, size = here.newton, 0.5
    while True:
        there, size = _line_search(advance, here, direction, size)
        if there is here:
            if direction is here.newton:
                return
            direction, size = here.newton, 0.5
            continue
        yield there.point, there.value
        progress = float(there.gradient @ there.newton - here.gradient @ there.newton)
        beta = progress / float(here.gradient @ here.newton)
        here = there
        direction = here.newton + beta * direction
        if beta <= 0 or here.gradient @ direction >= 0:
            direction = here.newton


def _line_search(
    advance: Callable[[float], _Probe], here: _Probe, direction: np.ndarray, size: float
) -> tuple[_Probe, float]:
    """Return the lowest point found along the line (or `here`), and the next size to try."""
    first_slope = float(here.gradient @ direction)
    best, low, low_slope, high, high_slope = here, 0.0, first_slope, np.inf, 0.0
    for _ in range(_TRIALS if first_slope < 0 else 0):
        trial = advance(size)
        slope, lower = float(trial.gradient @ direction), trial.value < best.value
        best = trial if lower else best
        if lower and abs(slope) <= -_FLAT * first_slope:
            return best, size * first_slope / (first_slope - slope)
        if lower and slope < 0:
            low, low_slope = size, slope
        else:
            high, high_slope = size, slope
        if high == np.inf:
            size *= first_slope / min(first_slope - slope, first_slope / 4)
        else:
            share = low_slope / (low_slope - high_slope) if high_slope > 0 else 0.3
            size = low + (high - low) * min(max(share, 0.1), 0.9)
    return best, size
