"""Item factors quantized to a byte each, which rule out most items for a single user.

Scoring a large catalogue for one user is bound by memory. Bytes are a quarter as much to read, and
their rounding error has a limit, so no item that belongs in the list is lost.
"""

from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import kernel

STRIDE = 256


class QuantizedItems(NamedTuple):
    """An item's affinity is at most max(0, p·q) + its offset, where q ≈ its step × its codes."""

    codes: np.ndarray  # strides × width × STRIDE
    steps: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(
        cls,
        factors: np.ndarray,
        columns: np.ndarray,
        scales: np.ndarray | float,
        offsets: np.ndarray,
    ) -> "QuantizedItems":
        """Quantize the factors of `columns`, in that order, which `scales` and `offsets` follow."""
        codes = np.zeros((-(-len(columns) // STRIDE), factors.shape[1], STRIDE), np.int8)
        steps = np.empty(len(columns), np.float32)
        for start in range(0, len(columns), STRIDE):
            Q = factors[columns[start : start + STRIDE]].T
            step = steps[start : start + STRIDE] = np.abs(Q).max(axis=0, initial=1e-30) / 127
            codes[start // STRIDE, :, : len(step)] = np.rint(Q / step)
        return cls(codes, steps * scales, offsets)

    def reaching(self, p: np.ndarray, start: int, stop: int, least: float) -> np.ndarray:
        """Return the positions from `start` to `stop` whose affinity may reach `least`.

        `start` and `stop` must be multiples of `STRIDE`.
        """
        places, sums = np.empty(stop - start, np.intp), np.empty(STRIDE, np.float32)
        return places[: _reaching(*self, p, start, stop, least, sums, places)]


@kernel
def _reaching(
    codes: np.ndarray,
    steps: np.ndarray,
    offsets: np.ndarray,
    p: np.ndarray,
    start: int,
    stop: int,
    least: float,
    sums: np.ndarray,
    places: np.ndarray,
) -> int:
    """Write into `places` the positions whose upper bound reaches `least`. Return how many."""
    error, count = np.float32(0), 0
    for weight in p:
        error += np.float32(0.501) * abs(weight)
    for first in range(start, stop, STRIDE):
        block = codes[first // STRIDE]
        sums[:] = error
        for k in range(0, len(p), 4):  # every width is a multiple of 8
            a, b, c, d = p[k], p[k + 1], p[k + 2], p[k + 3]
            for i in range(STRIDE):
                sums[i] += (
                    a * block[k, i]
                    + b * block[k + 1, i]
                    + c * block[k + 2, i]
                    + d * block[k + 3, i]
                )
        for i in range(min(STRIDE, len(steps) - first)):
            if steps[first + i] * max(sums[i], 0) + offsets[first + i] >= least:
                places[count] = first + i
                count += 1
    return count
