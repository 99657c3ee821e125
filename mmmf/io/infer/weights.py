"""Read weights, which say how many times each rating counts."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, numbers, quote
from mmmf.data.coding import dictionary_encode
from mmmf.data.weights import HEAVIEST
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer.layout import find_column
from mmmf.io.keywords import Options

_DECIMAL_COMMA = re.compile(r"0,\d+|[\d.]+,(\d\d?|\d{4,})")
_THOUSANDS = re.compile(r"(?<!^0)[.\s](?=\d{3}\b)")


def read_weights(sheet: Sheet, options: Options) -> np.ndarray | None:
    """Return each row's weight as float32 (NaN if not a number), or None if there are none."""
    if options.weight is None:
        return None
    if "weight" not in options.named:
        return _from_sequence(options.weight, len(sheet), sheet.source)
    column = find_column(sheet, options.weight, "weight")
    return np.concatenate([_as_numbers(part) for part in sheet.parts(column)])


def _from_sequence(given: Any, size: int, source: str) -> np.ndarray:
    """Return the weights in a sequence. Raise InputError unless it has one for each row."""
    given = np.asarray(given)
    if given.shape not in ((size,), (size, 1)):
        raise InputError(
            f"`sample_weight=` must hold a number for each of the {counted(size, 'row')} of"
            f" {source}, but its shape is {given.shape}."
        )
    return _as_numbers(pd.Series(given.ravel()))


def check_weights(sheet: Sheet, options: Options, weights: np.ndarray, rated: Any) -> None:
    """Refuse a rated row whose weight is blank, negative or too large."""
    if (unusable := ~((weights >= 0) & (weights <= HEAVIEST)) & rated).any():
        row = int(unusable.argmax())
        if "weight" in options.named:
            cell = sheet.whole(find_column(sheet, options.weight, "weight")).iloc[row]
        else:
            cell = np.ravel(options.weight)[row]
        raise InputError(
            f"{sheet.where(row)}: a weight must be a number from 0 to {HEAVIEST:g}, not"
            f" {quote(cell)}."
        )


def _as_numbers(cells: pd.Series) -> np.ndarray:
    """Return a column of weights as float32, allowing for decimal commas."""
    if cells.dtype.kind in "biuf":
        values = numbers(pd.Index(cells))
    else:
        which, distinct = dictionary_encode(cells, is_text=True)
        texts = [str(cell).strip() for cell in distinct.tolist()]
        if any(map(_DECIMAL_COMMA.fullmatch, texts)):  # which settles 1,200 and 1.200
            texts = [_THOUSANDS.sub("", text).replace(",", ".") for text in texts]
        values = np.append(numbers(pd.Index(texts, object)), np.nan)[which]
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
