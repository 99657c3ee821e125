"""The sampler's state as named arrays, for a checkpoint.

Each part of the state names in `CHANGING` those of its attributes that sweeps change. Such an
attribute is an array, a count, a list that grows, another such part, or a tuple of any of these.
"""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any

import numpy as np


def arrays_of(state: Any) -> dict[str, Any]:
    """Return every array and count that sweeps change, under a unique name."""
    return {key: value for key, value, _, _ in _leaves(state)}


def restore(state: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Overwrite a newly started state, in place, with the arrays that `arrays_of` returned."""
    for key, value, owner, name in _leaves(state):
        if isinstance(value, int):
            setattr(owner, name, int(arrays[key]))
        else:
            value[:] = arrays[key]


def _leaves(owner: Any, path: str = "") -> Iterator[tuple[str, Any, Any, str]]:
    """Yield the key, value, owner and attribute name of each changing part, recursively."""
    for name in owner.CHANGING:
        value = attrgetter(name)(owner)
        for place, part in enumerate(value if isinstance(value, tuple) else [value]):
            key = f"{path}/{name}.{place}"
            if hasattr(part, "CHANGING"):
                yield from _leaves(part, key)
            elif part is not None:
                yield key.lstrip("/"), part, owner, name
