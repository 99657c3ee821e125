"""Which classes a model file may hold, and the check that their arrays get when it is read."""

from typing import TypeVar

import numpy as np

Class = TypeVar("Class", bound=type)

STORABLE: dict[str, type] = {}


def storable(cls: Class) -> Class:
    """Let model files hold this dataclass. Its name and its fields' names become the format.

    Loading checks each field against its annotation, which must be a class or a union of classes.
    """
    STORABLE[cls.__name__] = cls
    return cls


def require_array(
    array: np.ndarray | None,
    shape: tuple[int, ...],
    dtype: type = np.float32,
    below: int | None = None,
) -> None:
    """Raise ValueError unless the shape and type are these and, for indices, 0 ≤ all < `below`."""
    if not isinstance(array, np.ndarray) or array.shape != shape or array.dtype != dtype:
        raise ValueError(f"an array is not {np.dtype(dtype)} of shape {shape}")
    if below is not None and array.size and not 0 <= array.min() <= array.max() < below:
        raise ValueError(f"an index lies outside 0 to {below - 1}")
