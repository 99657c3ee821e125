"""Which items are liked by the same people, and which people like the same items."""

import numpy as np


def most_similar(factors: np.ndarray, position: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `n` other rows nearest in direction to one row, and their cosines with it.

    A rarely rated row has short factors, whose direction says little. So a short row has its
    cosine reduced in proportion: one shorter than the row asked about or, where that is a long
    one, than the geometric mean of its length and the typical length.
    """
    centred = factors - factors.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=1) + 1e-12
    length, typical = lengths[position], np.sqrt(np.mean(lengths**2))
    shortest = min(length, np.sqrt(length * typical))
    cosines = centred @ (centred[position] / length) / np.maximum(lengths, shortest)
    order = np.argsort(-cosines, kind="stable")
    nearest = order[order != position][:n]
    return nearest, cosines[nearest].clip(-1, 1)
