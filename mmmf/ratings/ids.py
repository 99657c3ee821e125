"""The user's own ids, and their positions in our arrays."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

# At most 18 digits, which always fit in int64. "007" does not match: it is not the number 7.
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
_FEW = 8


class Ids:
    """Distinct ids in a fixed order. 7, "7" and 7.0 are one id; "007" is another."""

    def __init__(self, index: Any) -> None:
        self.index: pd.Index = pd.Index(index, tupleize_cols=False)

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"<{len(self):,} ids>"

    def __reduce__(self) -> tuple:
        return Ids, (self.index,)

    def locate(self, ids: Any) -> np.ndarray:
        """The position of each id as int32, or -1 where it is unknown."""
        if len(ids) <= _FEW:
            return np.array([self._position(one) for one in ids], np.int32)
        ids = as_array(ids)
        if self._are_integers and ids.dtype.kind == "i":
            return self.index.get_indexer(ids).astype(np.int32)
        which, distinct = pd.factorize(ids)
        found = self._spellings.get_indexer([spelling(one) for one in distinct])
        return np.append(found, -1).astype(np.int32)[which]

    def take(self, positions: Any) -> "Ids":
        return Ids(self.index[positions])

    def extend(self, other: "Ids") -> "Ids":
        """These ids in their places, then those of `other` that are new."""
        new = other.index[self.locate(other.index) < 0]
        if not len(new):
            return self
        if new.dtype == self.index.dtype:
            return Ids(self.index.append(new))
        if self._are_integers and (integers := as_integers(new)) is not None:
            return Ids(self.index.append(pd.Index(integers)))
        return Ids([*self.index, *new])

    @property
    def _are_integers(self) -> bool:
        return self.index.dtype.kind == "i"

    @cached_property
    def _spellings(self) -> pd.Index:
        return pd.Index([spelling(one) for one in self.index], dtype=object)

    def _position(self, one: Any) -> int:
        try:
            if self._are_integers and isinstance(one, int | np.integer):
                return self.index.get_loc(int(one))
            return self._spellings.get_loc(spelling(one))
        except (KeyError, OverflowError):
            return -1


def spelling(one: Any) -> str:
    """The text by which ids of different types are compared."""
    text = str(one)
    return text.partition(".")[0] if "." in text and _INTEGER.fullmatch(text) else text


def as_integers(ids: Any) -> np.ndarray | None:
    """The ids as int64, if each is an integer or is written as one."""
    if all(_INTEGER.fullmatch(str(one)) for one in ids):
        return np.array([int(spelling(one)) for one in ids], np.int64)
    return None


def as_array(ids: Any) -> Any:
    """One id per element, without numpy's habit of turning [7, "a"] into text."""
    if isinstance(ids, pd.Series | pd.Index):
        return ids.to_numpy() if isinstance(ids.dtype, np.dtype) else ids.array
    if isinstance(ids, np.ndarray | pd.api.extensions.ExtensionArray):
        return ids
    return pd.Index(list(ids), tupleize_cols=False).to_numpy()
