"""Dictionary-encode a long column: its distinct values, and a code for each row (-1 for null).

Parsing and checking can then be done once for each distinct value, not once for each row.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

BLOCK = 1 << 18  # rows handled at once, wherever a whole column would need a large temporary


def dictionary_encode(column: pd.Series, is_text: bool) -> tuple[np.ndarray, pd.Index]:
    """Return an int32 code for each row of a column, and the column's distinct values.

    If `is_text` is true and every cell is plain digits, the values may be returned as integers.
    """
    values: Any = column.astype(np.float32) if column.dtype == np.float16 else column
    if isinstance(column.array, pd.arrays.ArrowExtensionArray) and column.dtype.kind in "OU":
        text = pa.array(column.array)
        values = _plain_integers(text) if is_text else None
        if values is None:
            return _hash_text(text)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu" and len(values):
        values = np.asarray(values)
        low, high = int(values.min()), int(values.max())
        if low >= 0 and high < min(4 * len(values) + 1000, 2**31):
            return _look_up(values, low, high)
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, pa.ArrowNotImplementedError):  # lists, which cannot be hashed
        codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories[distinct.codes]
    return codes.astype(np.int32), pd.Index(distinct, tupleize_cols=False)


def _plain_integers(text: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """Return the text as integers if it is all digits with no leading zeros, or else None."""
    if not len(text) or text.null_count or not pc.all(pc.ascii_is_decimal(text[:100])).as_py():
        return None
    if len(text) > BLOCK:
        pieces = [text[start : start + BLOCK] for start in range(0, len(text), BLOCK)]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:  # as many threads as parsed the file
            parts = [part for part in pool.map(_plain_integers, pieces) if part is not None]
        return np.concatenate(parts) if len(parts) == len(pieces) else None
    if not pc.all(pc.ascii_is_decimal(text)).as_py():
        return None
    lengths = pc.binary_length(text)
    if (longest := pc.max(lengths).as_py()) > 18:
        return None
    values = np.asarray(text.cast(pa.int32() if longest < 10 else pa.int64()))
    digits = len(values) + sum(np.count_nonzero(values >= 10**power) for power in range(1, longest))
    return values if digits == pc.sum(lengths).as_py() else None


def recode(codes: np.ndarray, new_codes: np.ndarray, dtype: Any) -> np.ndarray:
    """Return `new_codes[codes]` in the given dtype, leaving -1 as -1."""
    if np.array_equal(new_codes, np.arange(len(new_codes))):
        return codes.astype(dtype, copy=False)
    table, result = np.append(new_codes, -1).astype(dtype), np.empty(len(codes), dtype)
    for start in range(0, len(codes), BLOCK):
        block = slice(start, start + BLOCK)
        table.take(codes[block], out=result[block], mode="wrap")
    return result


def squeeze(array: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return `array[kept]` without allocating it, by overwriting the start of `array`."""
    stop = 0
    for start in range(0, len(array), BLOCK):
        block = array[start : start + BLOCK][kept[start : start + BLOCK]]
        array[stop : stop + len(block)] = block
        stop += len(block)
    return array[:stop]


def tally(codes: np.ndarray, size: int) -> np.ndarray:
    """Return how often each code from 0 to `size` - 1 occurs. The code -1 is not counted."""
    counts = np.zeros(size + 1, np.int64)
    step = max(BLOCK, size)  # each block costs a pass over the counts too
    for start in range(0, len(codes), step):
        block = codes[start : start + step]
        if size <= 12:  # comparing is vectorised, and counting into bins is not
            counts[1:] += np.array([np.count_nonzero(block == code) for code in range(size)], int)
        else:
            counts += np.bincount(np.add(block, 1, dtype=np.intp), minlength=size + 1)
    return counts[1:]


def _look_up(values: np.ndarray, low: int, high: int) -> tuple[np.ndarray, pd.Index]:
    """Dictionary-encode small whole numbers with a lookup table, which is faster than hashing."""
    used = np.zeros(high + 1, bool)
    for start in range(0, len(values), BLOCK):
        used[values[start : start + BLOCK].astype(np.intp, copy=False)] = True
        if used[low:].all():
            codes = np.subtract(values, low, dtype=np.int32, casting="unsafe")
            return codes, pd.Index(np.arange(low, high + 1))
    return recode(values, used.cumsum() - 1, np.int32), pd.Index(np.flatnonzero(used))


def _hash_text(text: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pd.Index]:
    """Dictionary-encode Arrow text, and return the codes and the distinct strings."""
    encoded = pc.dictionary_encode(text)
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    codes = encoded.indices.fill_null(-1).to_numpy(zero_copy_only=False, writable=True)
    return codes, pd.Index(encoded.dictionary.to_numpy(zero_copy_only=False), dtype=object)
