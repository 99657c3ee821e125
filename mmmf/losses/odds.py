"""Convert between probabilities and log odds, without SciPy, which is slow to import."""

import numpy as np


def expit(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-log_odds, 80)))


def logit(chance: np.ndarray) -> np.ndarray:
    return np.log(chance / (1 - chance))


def softmax(logits: np.ndarray) -> np.ndarray:
    """Turn logits into probabilities that sum to 1 along the last axis."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
