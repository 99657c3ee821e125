"""The interface that every loss implements. Levels are coded 0 to K-1 throughout.

A loss compares a score z with a level y through P parameters of its own, its *cuts*: thresholds,
or the ordistic means and priors. Its formula works on LANES entries at a time:

    terms(z, y, weight, cuts, sums) -> value, slope, curvature

`cuts[p]` holds cut p for each entry. The results are per entry, unweighted, with derivatives in z.
The weighted slope and curvature in cut p are added to `sums[0, p]` and `sums[1, p]`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, Vector, load, store
from mmmf.losses.odds import expit
from mmmf.losses.penalties import Terms


class Limits(NamedTuple):
    """The first `ordered` cuts must not decrease, and must lie within ±`bound`."""

    ordered: int
    bound: float


@dataclass(frozen=True)
class Loss(ABC):
    """An ordinal loss: its formula, its cuts, and how it turns a score into probabilities."""

    @property
    @abstractmethod
    def terms(self) -> Callable[..., Terms]:
        """The loss's formula. Equal losses return one function, so kernels are compiled once."""

    @abstractmethod
    def start(self, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the initial cuts, given each level's share of the data (never 0) and value."""

    @abstractmethod
    def limits(self, n_cuts: int) -> Limits:
        """Return the constraints on a row of `n_cuts` cuts."""

    @abstractmethod
    def thresholds(self, cuts: np.ndarray) -> np.ndarray:
        """Return the K-1 scores that separate neighbouring levels, along the last axis."""

    @property
    def learns_cuts(self) -> bool:
        return True

    @property
    def cuts_are_thresholds(self) -> bool:
        """Whether the loss is a sum of terms in θ_l - z, one for each cut θ_l."""
        return False

    @property
    def is_smooth(self) -> bool:
        """Whether the curvatures of `terms` are the true ones, and change slowly."""
        return False

    @property
    def is_likelihood(self) -> bool:
        """Whether `probabilities` is right at sharpness 1. If not, the sharpness must be fitted."""
        return False

    @property
    def median_is_interval(self) -> bool:
        """Whether the median level is the one whose threshold interval holds the score."""
        return True

    def probabilities(self, z: np.ndarray, cuts: np.ndarray, sharpness: float = 1.0) -> np.ndarray:
        """Return each level's probability, n × K. `cuts` is one row, or a row for each score.

        Unless a loss implies another model, P(y ≤ l) = σ(sharpness · (θ_l - z)).
        """
        at_most = expit(sharpness * (self.thresholds(cuts) - z[:, None]))
        chances = np.concatenate([at_most, np.ones((len(z), 1), np.float32)], axis=1)
        chances[:, 1:] -= at_most
        return chances

    def interval(self, z: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Return the code of the level whose thresholds enclose each score, as in the paper."""
        return sum(z > threshold for threshold in self.thresholds(cuts).T).astype(np.uint8)  # type: ignore[union-attr]


@formula
def add_to_cut(sums: np.ndarray, cut: int, slope: Vector, curvature: Vector) -> None:
    """Add a slope and a curvature to the running sums for one cut."""
    store(sums, (0, cut), load(sums, (0, cut), LANES) + slope)
    store(sums, (1, cut), load(sums, (1, cut), LANES) + curvature)
