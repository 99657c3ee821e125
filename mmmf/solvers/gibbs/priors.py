"""The priors, and the regression of one side's vectors on its features.

    vector[i, d] ~ N(features[i] · weights[:, d], 1 / (precision[d] · tightness[i]))
    weights[f, d] ~ N(0, 1 / (shrinkage[f] · weight_precision[d]))

Diagonal precisions lose no generality: one change of basis diagonalises those of both sides.
"""

from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.model.posterior_thresholds import ItemThresholds, Thresholds
from mmmf.solvers.gibbs.conditionals import relaxed


class Gamma(NamedTuple):
    shape: float
    rate: float

    def given(self, count: int, squares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Draw precisions from their posterior, given `count` normals with these `squares`."""
        shape, rates = self.shape + count / 2, self.rate + squares / 2
        return random.standard_gamma(shape, len(squares)) / rates


class Priors(NamedTuple):
    """The hyperparameters. One set suits all data, since the noise fixes the scores' scale."""

    user_noise: Gamma = Gamma(10, 10)
    item_noise: Gamma = Gamma(20, 20)
    precision: Gamma = Gamma(1, 0.5)
    weight_precision: Gamma = Gamma(2, 0.1)
    shrinkage: Gamma = Gamma(1, 1e-4)
    # The log gaps' normal-Wishart: its inverse scale, its degrees of freedom beyond the number of
    # gaps, and how many users its mean of 0 counts for.
    gap_scatter: float | np.ndarray = 0.3
    gap_freedom: int = 2
    gap_weight: float = 1.0
    # An item's gaps are gamma, with a mean of 1 / (its number of thresholds × a shared rate).
    item_gap_shape: float = 1.5
    item_gap_rate: Gamma = Gamma(1, 4)
    pivot_deviation: float = 0.4  # of the point that stretching leaves fixed, in spans
    temporal_deviation: float = 1.0
    by_count: bool = True  # whether the log of a row's number of ratings is among its features
    # A user's prior precision grows as this power of their number of ratings, since the more they
    # rated, the better their who-rated-what features describe them.
    tightening: float = 0.2

    def tightness(self, counts: np.ndarray) -> np.ndarray:
        """Return each row's multiple of the prior precision, which grows with its count."""
        return ((np.maximum(counts, 1) / 50) ** self.tightening).astype(np.float32)


# With item thresholds nothing is learned from which answers are missing: that would bias the draws
# where they are missing at random. Stretches that start out more varied are found sooner.
QUESTIONNAIRE = Priors(gap_scatter=2.0, by_count=False, tightening=0.0)


def priors_for(thresholds: Thresholds) -> Priors:
    return QUESTIONNAIRE if isinstance(thresholds, ItemThresholds) else Priors()


class PriorRegression:
    """The state of one side's prior: a Bayesian regression of its vectors on its features."""

    CHANGING = "weights", "precisions", "weight_precisions", "shrinkage"

    def __init__(
        self,
        weights: np.ndarray,
        precisions: np.ndarray,
        shrinkage: np.ndarray,
        priors: Priors,
    ) -> None:
        self.weights = weights.astype(np.float32)
        self.precisions = precisions.astype(np.float32)
        self.weight_precisions = precisions.astype(np.float64)
        self.shrinkage = shrinkage.astype(np.float64)
        self._priors = priors

    def draw(
        self,
        n_rows: int,
        gram: np.ndarray,
        moments: np.ndarray,
        squares: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        """Draw the weights and precisions, from tightness-weighted sums over the rated rows.

        The sums are of features × features, of features × vector, and of the squared distances
        from the prior means.
        """
        n_features, width = self.weights.shape
        priors = self._priors
        self.precisions = priors.precision.given(n_rows, squares, random).astype(np.float32)
        penalties = np.outer(self.shrinkage, self.weight_precisions)
        normals = random.standard_normal(self.weights.shape)
        _draw_weights(self.weights, gram, moments, self.precisions, penalties, normals)
        sizes = np.square(self.weights, dtype=np.float64)
        self.weight_precisions = priors.weight_precision.given(
            n_features, self.shrinkage @ sizes, random
        )
        self.shrinkage = priors.shrinkage.given(width, sizes @ self.weight_precisions, random)


@kernel
def _draw_weights(
    weights: np.ndarray,
    gram: np.ndarray,
    moments: np.ndarray,
    precisions: np.ndarray,
    penalties: np.ndarray,
    normals: np.ndarray,
) -> None:
    """Draw the regression's `weights` in place, a feature at a time, overwriting `moments`.

    This mixes well because most features are orthogonal.
    """
    n_features, width = weights.shape
    for f in range(n_features):
        unexplained = moments[f]
        for other in range(n_features):
            if other != f:
                overlap, given = gram[f, other], weights[other]
                for d in range(width):
                    unexplained[d] -= overlap * given[d]
        for d in range(width):
            precision = precisions[d] * gram[f, f] + penalties[f, d]
            mean = precisions[d] * unexplained[d] / precision
            weights[f, d] += relaxed(mean - weights[f, d], 1 / precision, normals[f, d])
