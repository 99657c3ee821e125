"""Squared error: the baseline that treats levels as numbers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, Vector, full, load, where
from mmmf.losses.loss import Limits, Loss
from mmmf.losses.penalties import Terms


@formula
def _terms(z: Vector, y: Vector, weight: Vector, cuts: np.ndarray, sums: np.ndarray) -> Terms:
    error = z
    for level in range(len(cuts)):
        error -= where(y == level, load(cuts, level, LANES), 0)
    return 0.5 * error * error, error, full(z, 1)


@dataclass(frozen=True)
class Squared(Loss):
    """loss(z; y) = (z - t_y)²/2. The cuts are the targets t: the levels' values, standardised."""

    @property
    def terms(self) -> Callable[..., Terms]:
        return _terms

    @property
    def learns_cuts(self) -> bool:
        return False

    @property
    def is_smooth(self) -> bool:
        return True

    def start(self, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        centred = values - shares @ values
        return centred / np.sqrt(shares @ centred**2)

    def limits(self, n_cuts: int) -> Limits:
        return Limits(0, 0.0)

    def thresholds(self, cuts: np.ndarray) -> np.ndarray:
        return (cuts[..., :-1] + cuts[..., 1:]) / 2
