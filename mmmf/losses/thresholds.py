"""The threshold constructions, from section 3 of Rennie and Srebro (2005). The cuts are θ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, Vector, full, load, where
from mmmf.losses.loss import Limits, Loss, add_to_cut
from mmmf.losses.odds import logit, softmax
from mmmf.losses.penalties import PENALTIES, Terms

# With no pull toward shared thresholds, someone who never gave the lowest level has no finite best
# logistic threshold. At this bound the level's odds are about a million to one.
_BOUND = 14.0


@cache
def construction(penalty: Callable[[Vector], Terms], immediate: bool) -> Callable[..., Terms]:
    """Return the formula that sums `penalty` over all thresholds, or the two `immediate` ones."""

    @formula
    def terms(z: Vector, y: Vector, weight: Vector, cuts: np.ndarray, sums: np.ndarray) -> Terms:
        value = slope = curvature = full(z, 0)
        for cut in range(len(cuts)):
            sign = where(y > cut, full(z, -1), 1)
            f, df, ddf = penalty(sign * (load(cuts, cut, LANES) - z))
            if immediate:
                counts = where((y == cut) | (y == cut + 1), full(z, 1), 0)
                f, df, ddf = counts * f, counts * df, counts * ddf
            value += f
            slope -= sign * df
            curvature += ddf
            add_to_cut(sums, cut, weight * (sign * df), weight * ddf)
        return value, slope, curvature

    return terms


@dataclass(frozen=True)
class AllThreshold(Loss):
    """loss(z; y) = Σ_l f(s(l; y) (θ_l - z)), where s is -1 for thresholds below y, else +1."""

    penalty: str = "logistic"

    @property
    def terms(self) -> Callable[..., Terms]:
        return construction(PENALTIES[self.penalty].terms, False)

    @property
    def is_smooth(self) -> bool:
        return self.penalty == "logistic"

    @property
    def cuts_are_thresholds(self) -> bool:
        return True

    @property
    def is_likelihood(self) -> bool:
        return self.penalty == "logistic"

    def start(self, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        # Thresholds spread by about a third once the scores explain their part of the ratings.
        return 1.3 * PENALTIES[self.penalty].unit * logit(np.cumsum(shares)[:-1])

    def limits(self, n_cuts: int) -> Limits:
        return Limits(n_cuts, _BOUND)

    def thresholds(self, cuts: np.ndarray) -> np.ndarray:
        return cuts


@dataclass(frozen=True)
class ImmediateThreshold(AllThreshold):
    """loss(z; y) = f(z - θ_{y-1}) + f(θ_y - z): only the two thresholds around level y count."""

    @property
    def terms(self) -> Callable[..., Terms]:
        return construction(PENALTIES[self.penalty].terms, True)

    @property
    def is_likelihood(self) -> bool:
        return False

    @property
    def median_is_interval(self) -> bool:
        return False

    def start(self, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        return super().start(shares, values) / 2

    def probabilities(self, z: np.ndarray, cuts: np.ndarray, sharpness: float = 1.0) -> np.ndarray:
        """Return each level's probability, taking z - θ_l as the log odds of level l+1 over l."""
        log_odds = np.cumsum(sharpness * (z[:, None] - cuts), axis=1)
        return softmax(np.pad(log_odds, ((0, 0), (1, 0))))
