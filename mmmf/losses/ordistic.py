"""The ordistic model, from section 4 of Rennie and Srebro (2005).

    P(y | z) ∝ exp(μ_y z + π_y - μ_y²/2),   loss(z; y) = -log P(y | z)

The outer means are fixed at -1 and 1. The cuts are the K-2 inner means and then, where priors are
learned, the K log priors π. Fixed priors are equal, and drop out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, Vector, exp, full, load, log, maximum, where
from mmmf.losses.loss import Limits, Loss, add_to_cut
from mmmf.losses.odds import softmax
from mmmf.losses.penalties import Terms


@formula
def _logit(z: Vector, mean: Vector, log_prior: Vector) -> Vector:
    return mean * (z - 0.5 * mean) + log_prior


@formula
def _count_levels(n_cuts: int, learn_priors: bool) -> int:
    return n_cuts // 2 + 1 if learn_priors else n_cuts + 2


@cache
def _ordistic(learn_priors: bool) -> Callable[..., Terms]:
    """Return the formula of the ordistic loss, with or without learned priors."""

    @formula
    def component(z: Vector, cuts: np.ndarray, level: int, K: int) -> tuple[Vector, Vector]:
        """Return the mean μ of one level and its logit at score z."""
        inner = 0 < level < K - 1
        mean = load(cuts, level - 1, LANES) if inner else full(z, 1 if level else -1)
        log_prior = load(cuts, K - 2 + level, LANES) if learn_priors else full(z, 0)
        return mean, _logit(z, mean, log_prior)

    @formula
    def terms(z: Vector, y: Vector, weight: Vector, cuts: np.ndarray, sums: np.ndarray) -> Terms:
        K = _count_levels(len(cuts), learn_priors)
        top = full(z, -1e30)
        for level in range(K):
            top = maximum(top, component(z, cuts, level, K)[1])
        mass = full(z, 0)
        for level in range(K):
            mass += exp(component(z, cuts, level, K)[1] - top)
        value, normaliser = log(mass), 1 / mass
        slope = first_moment = second_moment = full(z, 0)
        for level in range(K):
            mean, logit = component(z, cuts, level, K)
            chance, seen = exp(logit - top) * normaliser, where(y == level, full(z, 1), 0)
            value += seen * (top - logit)
            slope += (chance - seen) * mean
            first_moment += chance * mean
            second_moment += chance * mean * mean
            # Equation 16, with the Fisher information as curvature.
            excess, variance = weight * (chance - seen), weight * chance * (1 - chance)
            if 0 < level < K - 1:
                add_to_cut(sums, level - 1, excess * (z - mean), variance * (z - mean) * (z - mean))
            if learn_priors:
                add_to_cut(sums, K - 2 + level, excess, variance)
        return value, slope, maximum(second_moment - first_moment * first_moment, 0)

    return terms


@dataclass(frozen=True)
class Ordistic(Loss):
    """The ordistic loss, -log P(y | z), under the model at the top of this file."""

    learn_priors: bool = True

    @property
    def terms(self) -> Callable[..., Terms]:
        return _ordistic(self.learn_priors)

    @property
    def is_likelihood(self) -> bool:
        return True

    @property
    def median_is_interval(self) -> bool:
        return False

    def start(self, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        means = np.linspace(-1, 1, len(shares))
        log_priors = np.log(shares) + means**2 / 2
        return np.concatenate([means[1:-1], log_priors if self.learn_priors else []])

    def limits(self, n_cuts: int) -> Limits:
        return Limits(_count_levels(n_cuts, self.learn_priors) - 2, 1.0)

    def probabilities(self, z: np.ndarray, cuts: np.ndarray, sharpness: float = 1.0) -> np.ndarray:
        return softmax(sharpness * _logit(z[:, None], *self._unpack(cuts)))

    def thresholds(self, cuts: np.ndarray) -> np.ndarray:
        """Return the scores where the likeliest level changes.

        A level that is never the likeliest gets an interval of zero width.
        """
        means, log_priors = self._unpack(cuts)
        at_zero = _logit(0, means, log_priors)

        def threshold(level: int) -> np.ndarray:
            # The first score at which some level from this one up has overtaken all those below.
            lead = at_zero[..., :level, None] - at_zero[..., None, level:]
            gain = means[..., None, level:] - means[..., :level, None]
            return (lead / np.maximum(gain, 1e-6)).max(axis=-2).min(axis=-1)

        return np.stack([threshold(level) for level in range(1, means.shape[-1])], axis=-1)

    def _unpack(self, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the K means and the K log priors that the cuts stand for."""
        inner, log_priors = np.split(cuts, [self.limits(cuts.shape[-1]).ordered], axis=-1)
        end = np.ones((*cuts.shape[:-1], 1), cuts.dtype)
        means = np.concatenate([-end, inner, end], axis=-1)
        return means, log_priors if self.learn_priors else np.zeros_like(means)
