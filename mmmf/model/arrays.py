"""Check and grow the arrays of a model."""

import numpy as np


def require_array(
    array: np.ndarray | None,
    shape: tuple[int, ...],
    dtype: type = np.float32,
    below: int | None = None,
) -> None:
    """Raise ValueError unless `array` has this shape and dtype.

    If `below` is given, the array holds indices, and each must be from 0 to `below` - 1.
    """
    if not isinstance(array, np.ndarray) or array.shape != shape or array.dtype != dtype:
        raise ValueError(f"an array is not {np.dtype(dtype)} of shape {shape}")
    if below is not None and array.size and not 0 <= array.min() <= array.max() < below:
        raise ValueError(f"an index lies outside 0 to {below - 1}")


def overlay(old: np.ndarray, new: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return a copy of `old` with the rows of `new` at `positions`, grown to hold them."""
    result = padded(old, int(positions.max(initial=-1)) + 1)
    result[positions] = new
    return result


def padded(array: np.ndarray, n_rows: int) -> np.ndarray:
    """Return a copy of the array, with rows of zeros added if it has fewer than `n_rows`."""
    return np.pad(array, [(0, max(0, n_rows - len(array)))] + [(0, 0)] * (array.ndim - 1))
