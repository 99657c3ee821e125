"""Which items are liked by the same people, and which people like the same items."""

import numpy as np


def most_similar(factors: np.ndarray, position: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The `n` other rows nearest in direction to one, and their cosines.

    A rarely rated row has short factors, whose direction says little. So a row that is shorter
    than both the typical row and the one asked about has its cosine reduced in proportion.
    """
    centred = factors - factors.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=1) + 1e-12
    shortest = min(lengths[position], np.sqrt(np.mean(lengths**2)))
    cosines = centred @ (centred[position] / lengths[position]) / np.maximum(lengths, shortest)
    order = np.argsort(-cosines, kind="stable")
    nearest = order[order != position][:n]
    return nearest, cosines[nearest].clip(-1, 1)
