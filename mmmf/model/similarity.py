"""Find the items that the same people like, and the people who like the same items."""

import numpy as np


def most_similar(factors: np.ndarray, position: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `n` other rows nearest in direction to one row, and their cosines with it.

    A rarely rated row has short factors, whose direction says little. So a row's cosine is reduced
    in proportion if it is shorter than a cut-off. That is the length of the row at `position` or,
    if smaller, the geometric mean of that length and the typical length.
    """
    centred = factors - factors.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=1) + 1e-12
    length, typical = lengths[position], np.sqrt(np.mean(lengths**2))
    shortest = min(length, np.sqrt(length * typical))
    cosines = centred @ (centred[position] / length) / np.maximum(lengths, shortest)
    order = np.argsort(-cosines, kind="stable")
    nearest = order[order != position][:n]
    return nearest, cosines[nearest].clip(-1, 1)
