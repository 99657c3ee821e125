"""Convert values to and from JSON, with their arrays kept apart. Only listed types are decoded.

Null, truth values, numbers, text and lists stand for themselves. Anything else is an object with
one key, which names its type.
"""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints
from uuid import UUID

import numpy as np
import pandas as pd

from mmmf.data import Ids, Ratings, Scale
from mmmf.data.events import Events
from mmmf.data.ratings import COLUMNS
from mmmf.errors import warn
from mmmf.model_file.archive import Arrays
from mmmf.model_file.schema import RECORDS, Record

# Types that turn up as ids, by their tag: the type, how to write it and how to read it.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime, str, pd.Timestamp),
    "date": (date, str, date.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
}
_TAGS = {record.cls: tag for tag, record in RECORDS.items()}


def encode(value: Any, arrays: Arrays) -> Any:
    """Return `value` as JSON, and add its arrays to `arrays` under the names in the JSON."""
    if tag := _TAGS.get(type(value)):
        fields = RECORDS[tag].field_of.items()
        return {tag: {key: encode(getattr(value, field), arrays) for key, field in fields}}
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
        case Ratings():  # they share the model's ids and scale, which are stored once
            return encode({key: getattr(value, key) for key in COLUMNS}, arrays)
    for tag, (text_type, to_text, _) in _AS_TEXT.items():
        if isinstance(value, text_type):
            return {tag: to_text(value)}
    kind = type(value).__name__
    warn(f"A model file keeps {kind} values as their text.")
    return str(value)


def decode(node: Any, arrays: Arrays) -> Any:
    """Return the value that `encode` turned into `node`."""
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
    if tag not in RECORDS:
        raise ValueError(f"it holds an unknown type, {tag!r}")
    return _build(RECORDS[tag], decode({"dict": body}, arrays))


def _build(record: Record, values: dict[str, Any]) -> Any:
    """Make a record's dataclass from its decoded values, which are keyed as in the file.

    Raise ValueError for an unknown key, a value of the wrong type or a number that is not finite.
    """
    if values.get("ratings") is not None:
        shared = values["users"], values["items"], values["scale"]
        values["ratings"] = Ratings(*shared, **values["ratings"])
    declared, field_of = get_type_hints(record.cls), record.field_of
    for key, value in values.items():
        if key not in field_of:
            raise ValueError(f"it has an unknown field, {key!r}")
        if not _is_a(value, declared[field_of[key]]):
            raise ValueError(f"its {key} has the wrong type")
        if not _is_finite(value) and record.cls is not Events:  # whose unknown times are NaN
            raise ValueError(f"a number in its {key} is not finite")
    return record.cls(**{field_of[key]: value for key, value in values.items()})


def _is_a(value: Any, kind: Any) -> bool:
    """Return whether a value has the annotated type `kind`, which may be a union or a container."""
    if isinstance(kind, UnionType):
        return any(_is_a(value, each) for each in get_args(kind))
    if container := get_origin(kind):
        return isinstance(value, container) and all(_is_a(v, get_args(kind)[0]) for v in value)
    return isinstance(value, int | float if kind is float else kind)


def _is_finite(value: Any) -> bool:
    """Return False if the value is a float or a float array with an infinity or a NaN."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return bool(np.isfinite([value.min(initial=0), value.max(initial=0)]).all())
    return not isinstance(value, float) or bool(np.isfinite(value))
