"""Fit an exponential tilt to observed levels: a multinomial regression, by Newton's method."""

import numpy as np

from mmmf.data import Scale
from mmmf.model.corrections import Tilt

# The prior's variances: of a level's weight about a line through all of them, and of a slope.
_LEVEL_VARIANCE = 0.3
_SLOPE_VARIANCE = 0.25
_MOST_STEPS = 30


def positions_of(scale: Scale) -> np.ndarray:
    """Return the levels' values, standardised to a mean of 0 and a variance of 1."""
    values = scale.values.astype(float)
    return (values - values.mean()) / values.std()


def fit_tilt(
    chances: np.ndarray, counts: np.ndarray, features: np.ndarray, positions: np.ndarray
) -> Tilt:
    """Return the tilt of `chances` that best explains `counts`. Both are cases × levels.

    The tilt is the posterior mode, multiplied by the probability that there is any tilt at all (by
    Laplace's approximation, from even odds). Counts that already agree with the probabilities
    therefore leave them unchanged.
    """
    K, totals = len(positions), counts.sum(axis=1)
    prior = np.diag(np.repeat([_LEVEL_VARIANCE, _SLOPE_VARIANCE], [K, features.shape[1]]))
    prior[:K, :K] += np.outer(positions, positions)
    precision = np.linalg.inv(prior)

    def tilt(x: np.ndarray) -> Tilt:
        return Tilt(positions, x[:K], x[K:])

    x = np.zeros(len(prior))
    for _ in range(_MOST_STEPS):
        tilted = tilt(x)(chances, features)
        expected = totals[:, None] * tilted
        surplus, distances = counts - expected, positions - (tilted @ positions)[:, None]
        gradient = np.append(surplus.sum(axis=0), surplus @ positions @ features) - precision @ x
        spread = expected * distances
        between = spread.T @ features
        hessian = precision + np.block(
            [
                [np.diag(expected.sum(axis=0)) - expected.T @ tilted, between],
                [between.T, (features.T * (spread @ positions)) @ features],
            ]
        )
        step = np.linalg.solve(hessian, gradient)
        if (size := np.abs(step).max()) < 1e-3:
            break
        x += step / max(size, 1)
    seen = (counts > 0) & (chances > 0)
    gain = counts[seen] @ np.log(tilted[seen] / chances[seen])
    log_odds = gain - (x @ precision @ x + np.linalg.slogdet(hessian @ prior)[1]) / 2
    return tilt(x * (1 + np.tanh(log_odds / 2)) / 2)
