"""Which items are liked by the same people, and which people like the same items."""

import numpy as np

# A rarely rated row has short factors, whose direction says little. Adding this share of the mean
# squared length to each row's own keeps such rows from the top of every list.
_DAMPING = 0.25


def most_similar(factors: np.ndarray, position: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The `n` other rows nearest in direction to one, and their damped cosines."""
    centred = factors - factors.mean(axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    lengths = np.sqrt(squares + _DAMPING * squares.mean() + np.finfo(np.float32).tiny)
    cosines = centred @ centred[position] / lengths / lengths[position]
    order = np.argsort(-cosines, kind="stable")
    nearest = order[order != position][:n]
    return nearest, cosines[nearest]
