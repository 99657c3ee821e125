"""Choose the ratings that tuning holds out: by user and item, whatever the rows' order."""

import numpy as np

from mmmf.data.coding import BLOCK

_ODD = 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35


def is_held_out(rows: np.ndarray, columns: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return True for about `share` of the pairs, chosen by a multiply-and-shift hash."""
    salt = np.random.default_rng(seed).integers(2**32, dtype=np.uint32)
    result = np.empty(len(rows), bool)
    for start in range(0, len(rows), BLOCK):
        block = slice(start, start + BLOCK)
        hashes = (rows[block].astype(np.uint32) + salt) * _ODD[0]
        hashes = (hashes ^ hashes >> 15) + columns[block].astype(np.uint32)
        for odd in _ODD[1:]:
            hashes *= odd
            hashes ^= hashes >> 15
        result[block] = hashes < int(share * 2**32)
    return result
