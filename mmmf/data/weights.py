"""Summaries of the ratings' weights that a few extreme ones cannot sway."""

import numpy as np

# Kernels work in single precision, where the square of a weight beyond these would be lost.
LIGHTEST, HEAVIEST = 1e-12, 1e12
_SAMPLE = 100_000


def usual_weight(weights: np.ndarray | None) -> float | None:
    """Return the median weight, or None if every rating counts once."""
    return None if weights is None or (weights == 1).all() else _quantile(weights, 0.5)


def capped_weights(weights: np.ndarray) -> np.ndarray:
    """Cap the weights at ten times their 99th percentile.

    A fit's objective takes the weights as they are. Whatever is estimated once for the whole model,
    such as its regularization, takes these, since one heavy rating would otherwise decide it.
    """
    return np.minimum(weights, 10 * _quantile(weights, 0.99)) if len(weights) else weights


def _quantile(weights: np.ndarray, share: float) -> float:
    """Return a quantile of the weights, estimated from an evenly spaced sample of them."""
    return float(np.quantile(weights[:: 1 + len(weights) // _SAMPLE], share, method="lower"))
