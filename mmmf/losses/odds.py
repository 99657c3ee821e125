"""Between chances and log odds. Importing SciPy's takes longer than most predictions do."""

import numpy as np


def expit(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-log_odds, 80)))


def logit(chance: np.ndarray) -> np.ndarray:
    return np.log(chance / (1 - chance))


def softmax(logits: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
