"""The axes of a model's arrays, from which selecting, joining and shape checks all follow.

A model is a tree of frozen dataclasses, called records here. A field that holds an array says what
its dimensions run over:

    cuts: Annotated[np.ndarray, Axes("users+1 cuts")]

"users+1" is a row for each user, and a last one for a user whom the model has not seen. A model
gives the sizes of "users", "items" and "levels". A record may give further sizes in a method
`axis_sizes`, and any other axis takes the size that it has where it first occurs in the record.
A record may also test the values in its arrays, in a method `check_values`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar, get_type_hints

import numpy as np

from mmmf.model.arrays import overlay, require_array

Record = TypeVar("Record")
_AXIS = re.compile(r"([a-z_]*)([+-]?\d*)")


@dataclass(frozen=True)
class Axes:
    """The dimensions and the type of an array. A dimension is a name, a number, or "name+1"."""

    dimensions: str
    dtype: type = np.float32


class Where(dict[str, str]):
    """Maps a nested record's axis names to its parent's, as in `Where(rows="users")`."""


def check_shapes(record: Any, sizes: dict[str, int]) -> None:
    """Raise ValueError unless every array in the record has its declared shape and type."""
    sizes = sizes | (record.axis_sizes() if hasattr(record, "axis_sizes") else {})
    for _, value, declared in _parts(record):
        if isinstance(declared, Axes):
            axes = [_parse(dimension) for dimension in declared.dimensions.split()]
            for (name, extra), size in zip(axes, value.shape, strict=False):
                if name:
                    sizes.setdefault(name, size - extra)
            require_array(
                value, tuple(sizes.get(n, 0) + extra for n, extra in axes), declared.dtype
            )
        else:
            outer = {inner: _parse(dimension) for inner, dimension in declared.items()}
            renamed = {inner: sizes.get(n, 0) + extra for inner, (n, extra) in outer.items()}
            check_shapes(value, sizes | renamed)
    if hasattr(record, "check_values"):
        record.check_values()


def select(record: Record, **positions: np.ndarray) -> Record:
    """Return the record with just these positions along the named axes, such as `users=rows`.

    The last row of a "users+1" axis stays last. A position of -1 makes a copy of that row, or a
    row of zeros in an array that has no such row.
    """
    changes = {}
    for field, value, declared in _parts(record):
        if isinstance(declared, Where):
            changes[field] = select(value, **_renamed(positions, declared))
            continue
        name, has_unseen = _parse(declared.dimensions.split()[0])
        if (kept := positions.get(name)) is None:
            continue
        changes[field] = value[np.append(kept, -1) if has_unseen else kept]
        if not has_unseen:
            changes[field][kept < 0] = 0
    return _changed(record, changes)


def overlaid(record: Record, other: Record, **positions: np.ndarray) -> Record:
    """Return the record with the rows of `other` written at these positions of the named axes.

    The arrays grow to hold the new rows. A field that `other` lacks is left as it is.
    """
    changes = {}
    for field, old, declared in _parts(record):
        if (new := getattr(other, field)) is None:
            continue
        if isinstance(declared, Where):
            changes[field] = overlaid(old, new, **_renamed(positions, declared))
            continue
        name, has_unseen = _parse(declared.dimensions.split()[0])
        if name in positions and has_unseen:
            seen = overlay(old[:-1], new[:-1], positions[name])
            changes[field] = np.concatenate([seen, old[-1:]])
        elif name in positions:
            changes[field] = overlay(old, new, positions[name])
    return _changed(record, changes)


def _parts(record: Any) -> Iterator[tuple[str, Any, Axes | Where]]:
    """Yield (field name, value, declaration) for each array and nested record of a record."""
    declarations = _declarations(record.__class__)
    for field in fields(record):
        value, declared = getattr(record, field.name), declarations.get(field.name)
        if value is not None and declared is not None:
            yield field.name, value, declared
        elif _declarations(value.__class__):
            yield field.name, value, Where()


@cache
def _declarations(cls: Any) -> dict[str, Axes | Where]:
    """Return the `Axes` or `Where` with which each field of a dataclass is annotated."""
    hints = get_type_hints(cls, include_extras=True) if is_dataclass(cls) else {}
    return {
        name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")
    }


@cache
def _parse(dimension: str) -> tuple[str, int]:
    """Split "users+1" into ("users", 1). A plain number has an empty name."""
    name, extra = _AXIS.findall(dimension)[0]
    return name, int(extra or 0)


def _renamed(positions: dict[str, np.ndarray], where: Where) -> dict[str, np.ndarray]:
    """Add to `positions`, keyed by a parent's axis names, the names of a nested record's axes."""
    return positions | {
        inner: positions[name] for inner, name in where.items() if name in positions
    }


def _changed(record: Any, changes: dict[str, Any]) -> Any:
    """Return the record with these fields replaced.

    If no field changes, return the record itself, so that it keeps what it has cached.
    """
    changes = {name: value for name, value in changes.items() if value is not getattr(record, name)}
    return replace(record, **changes) if changes else record
