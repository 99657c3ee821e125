"""Map the ids in a user's data to positions in the model's arrays."""

import re
from decimal import Decimal
from functools import cached_property
from itertools import compress
from typing import Any
from unicodedata import normalize
from uuid import UUID

import numpy as np
import pandas as pd

from mmmf.errors import InputError

# At most 18 digits, which always fit in int64. "007" does not match: it is not the number 7.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")
# Integers that went through floats: pandas writes 7.0, and R writes 1e+05.
_FLOATED = re.compile(r"(0|-?[1-9][0-9]{0,17})\.0+|[1-9](\.[0-9]+)?[eE]\+(0?[0-9]|10)")
_MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\d 00:00:00")  # a date that went through a timestamp
_FEW = 8


class Ids:
    """Distinct ids in a fixed order. 7, "7" and 7.0 are one id; "007" is another.

    A date is one id too, whether it is a `date`, a timestamp at midnight or ISO 8601 text.
    """

    def __init__(self, index: Any) -> None:
        self.index: pd.Index = pd.Index(index, tupleize_cols=False)

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"<{len(self):,} ids>"

    def __reduce__(self) -> tuple:
        return Ids, (self.index,)

    def locate(self, ids: Any) -> np.ndarray:
        """Return the position of each id as int32, or -1 where the id is unknown."""
        if len(ids) <= _FEW:
            return np.array([self._position(one) for one in ids], np.int32)
        if not len(self):
            return np.full(len(ids), -1, np.int32)
        ids = as_array(ids)
        if ids.dtype.kind == "O" and pd.api.types.infer_dtype(ids, skipna=False) == "integer":
            ids = pd.Index(ids).infer_objects().to_numpy()
        if self._are_integers and ids.dtype.kind == "i":
            return self.index.get_indexer(ids).astype(np.int32)
        which, distinct = pd.factorize(ids)
        found = self._spellings.get_indexer([spelling(one) for one in distinct])
        return np.append(found, -1).astype(np.int32)[which]

    def take(self, positions: Any) -> "Ids":
        """Return the ids at these positions or under this mask."""
        return Ids(self.index[positions])

    def extend(self, other: "Ids") -> "Ids":
        """Return these ids in their present positions, followed by the new ids of `other`."""
        if other is self:
            return self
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
        """Each id as the text by which ids are compared. See `spelling`."""
        return pd.Index([spelling(one) for one in self.index], dtype=object)

    @cached_property
    def _position_of_spelling(self) -> dict[str, int]:
        """A dict of positions by spelling. For a handful of ids, it is cheaper than an Index."""
        return {spelling(one): position for position, one in enumerate(self.index)}

    def _position(self, one: Any) -> int:
        """Return the position of a single id, or -1 if it is unknown."""
        try:
            if self._are_integers and isinstance(one, int | np.integer):
                return self.index.get_loc(int(one))
            text = spelling(one)
            if self._are_integers:
                return self.index.get_loc(int(text)) if _WHOLE.fullmatch(text) else -1
            return (
                self._position_of_spelling[text]
                if len(self) <= _FEW
                else self._spellings.get_loc(text)
            )
        except (KeyError, OverflowError):
            return -1


def tidy(cells: pd.Index, is_text: bool) -> tuple[Ids, np.ndarray]:
    """Return sorted ids for a column's distinct cells, and each cell's position (-1 if blank).

    Text loses the spaces around it, and becomes integers if every id is written as one.
    """
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(getattr(cells.dtype, "numpy_dtype", cells.dtype))
        if abs(values).max(initial=0) < 2**63 and (
            values.dtype.kind != "f" or (values % 1 == 0).all()
        ):
            values = values.astype(np.int64, copy=False)
        distinct, places = np.unique(values, return_inverse=True)
        return Ids(distinct), places

    labels = [str(cell).strip() for cell in cells.tolist()] if is_text else cells.tolist()
    present = np.array([not isinstance(one, str) or one != "" for one in labels], bool)
    labels = list(compress(labels, present))
    may_be_integers = is_text or not any(isinstance(one, str) for one in labels)
    integers = as_integers(labels) if may_be_integers else None
    keys = pd.Index([spelling(one) for one in labels]) if integers is None else integers
    places = np.full(len(cells), -1)
    places[present], _ = pd.factorize(keys, sort=True)
    _, firsts = np.unique(places[present], return_index=True)
    return Ids(
        [labels[first] for first in firsts] if integers is None else integers[firsts]
    ), places


def spelling(one: Any) -> str:
    """Return an id as canonical text, so that 7, "7" and 7.0 compare equal."""
    if isinstance(one, np.datetime64 | np.timedelta64):
        one = pd.Timestamp(one) if isinstance(one, np.datetime64) else pd.Timedelta(one)
    text = _text_of(one) if isinstance(one, bytes) else str(one)
    if "E" in text and isinstance(one, Decimal):  # a database's 0 may print as 0E-9
        text = f"{one:f}"
    if not text.isascii():  # an accent may be part of its letter, or follow it
        return normalize("NFC", text).replace("\xa0", " ")
    if ("." in text or "+" in text) and _FLOATED.fullmatch(text) and Decimal(text) % 1 == 0:
        return str(int(Decimal(text)))
    return text[:10] if len(text) == 19 and _MIDNIGHT.fullmatch(text) else text


def _text_of(raw: bytes) -> str:
    """Return bytes as text if they are printable UTF-8, or else as a UUID or in hexadecimal."""
    text = raw.decode(errors="surrogateescape")
    if text.replace("\xa0", " ").isprintable():
        return text
    return str(UUID(bytes=raw)) if len(raw) == 16 else raw.hex()


def as_integers(ids: Any) -> np.ndarray | None:
    """Return the ids as int64 if each is an integer or is written as one, or else None."""
    if all(_INTEGER.fullmatch(spelling(one)) for one in ids):
        return np.array([int(spelling(one)) for one in ids], np.int64)
    return None


def as_array(ids: Any) -> Any:
    """Return the ids as an array, without NumPy's conversion of [7, "a"] to text."""
    if isinstance(ids, pd.Series | pd.Index):
        return ids.to_numpy() if isinstance(ids.dtype, np.dtype) else ids.array
    if isinstance(ids, np.ndarray | pd.api.extensions.ExtensionArray):
        return ids
    ids = list(ids)
    if all(type(one) is int and -(2**63) <= one < 2**63 for one in ids):
        return np.array(ids, np.int64)
    return np.fromiter(ids, object, len(ids))


def one_or_many(ids: Any, what: str = "ids") -> Any:
    """Return a single id or a list of ids as an array. `what` names them in the error message."""
    if getattr(ids, "ndim", 1) > 1:
        raise InputError(f"Give the {what} as a list or a single column, not as a table.")
    return as_array(ids if pd.api.types.is_list_like(ids) else [ids])
