"""Values as JSON, with their arrays set aside. Nothing but the types named here can come back.

Null, truth values, numbers, text and lists stand for themselves. Anything else is an object with
one key, which names its type.
"""

import dataclasses
import warnings
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, get_type_hints
from uuid import UUID

import numpy as np
import pandas as pd

from mmmf.data import Ids, Ratings, Scale
from mmmf.errors import MMMFWarning
from mmmf.model.storable import STORABLE

Arrays = dict[str, np.ndarray]

# Types that turn up as ids, by their tag: the type, how to write it and how to read it.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime, str, pd.Timestamp),
    "date": (date, str, date.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
}
# The training ratings share the model's ids and scale, which are stored once.
_RATINGS_ARRAYS = ("rows", "columns", "codes", "times")


def encode(value: Any, arrays: Arrays) -> Any:
    """`value` as JSON. Its arrays are added to `arrays`, under the names that the JSON gives."""
    match value:
        case np.generic():
            return encode(value.item(), arrays)
        case None | bool() | int() | float() | str():
            return value
        case list() | range():
            return [encode(each, arrays) for each in value]
        case tuple():
            return {"tuple": encode(list(value), arrays)}
        case dict():
            return {"dict": {name: encode(each, arrays) for name, each in value.items()}}
        case np.ndarray() if value.dtype.kind in "biufMm":
            name = f"{len(arrays)}.npy"
            arrays[name] = value
            return {"array": name}
        case np.ndarray() | pd.Index() | pd.Series():
            return {"objects": encode(value.tolist(), arrays)}
        case Ids():
            return {"Ids": encode(value.index.to_numpy(), arrays)}
        case Scale():
            return {"Scale": encode(value.labels.tolist(), arrays)}
        case Ratings():
            return {"dict": {n: encode(getattr(value, n), arrays) for n in _RATINGS_ARRAYS}}
    kind = type(value).__name__
    if dataclasses.is_dataclass(value) and kind in STORABLE:
        names = [field.name for field in dataclasses.fields(value)]
        return {kind: {name: encode(getattr(value, name), arrays) for name in names}}
    for tag, (text_type, to_text, _) in _AS_TEXT.items():
        if isinstance(value, text_type):
            return {tag: to_text(value)}
    warnings.warn(f"A model file keeps {kind} values as their text.", MMMFWarning, stacklevel=2)
    return str(value)


def decode(node: Any, arrays: Arrays) -> Any:
    """The value that `encode` turned into `node`."""
    if isinstance(node, list):
        return [decode(each, arrays) for each in node]
    if not isinstance(node, dict):
        return node
    [(tag, body)] = node.items()
    match tag:
        case "tuple":
            return tuple(decode(body, arrays))
        case "dict":
            return {name: decode(each, arrays) for name, each in body.items()}
        case "array":
            return arrays[body]
        case "objects":
            return np.fromiter(decode(body, arrays), object)
        case "Ids":
            ids = Ids(decode(body, arrays))
            if not ids.index.is_unique:
                raise ValueError("an id is listed twice")
            return ids
        case "Scale":
            return Scale.of(decode(body, arrays))
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][2](body)
    if tag not in STORABLE:
        raise ValueError(f"it holds an unknown type, {tag!r}")
    return _build(STORABLE[tag], decode({"dict": body}, arrays))


def _build(cls: type, fields: dict[str, Any]) -> Any:
    if fields.get("ratings") is not None:
        shared = fields["users"], fields["items"], fields["scale"]
        fields["ratings"] = Ratings(*shared, **fields["ratings"])
    declared = get_type_hints(cls)
    for name, value in fields.items():
        if (kind := declared.get(name)) is None:
            raise ValueError(f"it has an unknown field, {name!r}")
        if not isinstance(value, int | float if kind is float else kind):
            raise ValueError(f"its {name} has the wrong type")
        is_real = isinstance(value, np.ndarray | float) and np.asarray(value).dtype.kind == "f"
        if is_real and not np.isfinite(value).all():
            raise ValueError(f"a number in its {name} is not finite")
    return cls(**fields)
