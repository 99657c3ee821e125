"""Fit the sharpness of a loss's probabilities, and any other single number, to held-out data."""

from collections.abc import Callable

import numpy as np

from mmmf.losses.loss import Loss

# The sharpness is sought from e^-2 to e^3, by steps of this size in its logarithm.
_STEP, _STEPS = 0.125, range(-16, 25)


def fit_sharpness(
    loss: Loss,
    z: np.ndarray,
    codes: np.ndarray,
    cuts: np.ndarray,
    weights: np.ndarray | None = None,
) -> float:
    """Return the sharpness that minimises the log-loss of `loss.probabilities` on these ratings."""

    def log_loss(step: int) -> float:
        chances = loss.probabilities(z, cuts, float(np.exp(_STEP * step)))
        return np.average(-np.log(chances[np.arange(len(z)), codes] + 1e-12), weights=weights)

    return float(np.exp(_STEP * walk_downhill(log_loss, _STEPS)))


def walk_downhill(cost: Callable[[int], float], steps: range, negligible: float = 0.0) -> float:
    """Return the point, among the integers `steps` or between them, where `cost` is least.

    The search goes up from 0 while the cost falls, or else down. It stops after a step up that
    gains under a `negligible` share of the cost. The answer is the vertex of a parabola through the
    best step and its neighbours.
    """
    costs, best = {0: cost(0)}, 0
    for direction in 1, -1:
        while (step := best + direction) in steps and step not in costs:
            costs[step] = cost(step)
            gain = costs[best] - costs[step]
            best = step if gain > 0 else best
            if direction == 1 and gain < negligible * costs[step]:
                break
    below, above = (costs.get(best + side, np.nan) - costs[best] for side in (-1, 1))
    return best + ((below - above) / (2 * (below + above)) if below + above > 0 else 0.0)
