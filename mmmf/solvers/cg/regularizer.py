"""The regularizer of one side: each row is drawn toward a regression on its features.

The regression is not iterated. It is solved whenever the rows change, so the objective is a
function of the rows alone, and its gradient has no term for the regression's weights.
"""

import numpy as np

from mmmf.model.point import PriorMean, Regularization
from mmmf.model.side_features import SideFeatures
from mmmf.solvers.cg.parameters import Embedding, Prior

# The ridge penalty: weights are shrunk as if by this many more rows that show no effect.
_RIDGE_ROWS = 100.0
# For factors, this share of the rows is added too. A weakly penalised prior mean would grow without
# limit, because the other side's factors could shrink to match and so escape the regularizer.
_RIDGE_SHARE = 0.4


def count_weights(
    counts: np.ndarray, mean_count: float, regularization: Regularization
) -> np.ndarray:
    """Return each row's multiple of λ: its count relative to the mean, raised to a power."""
    return (np.maximum(counts, 1, dtype=np.float32) / mean_count) ** regularization.count_power


def prior_from(
    prior_mean: PriorMean, design: np.ndarray, weights: np.ndarray, regularization: Regularization
) -> Prior:
    """Return the prior of the rows that have these features and `count_weights`."""
    precisions = regularization.factors * weights
    return Prior(
        design,
        prior_mean.factor_weights,
        prior_mean.offset_weights,
        precisions,
        regularization.offsets,
    )


class _Regression:
    """Weighted ridge regression on a fixed design."""

    def __init__(self, design: np.ndarray, weights: np.ndarray, ridge: np.ndarray) -> None:
        self._weights, self._weighted = weights.astype(float), design.T * weights
        self._inverse = np.linalg.inv(self._weighted @ design + np.diag(ridge))

    def fit(self, targets: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the coefficients, and half the penalised sum of squares that they leave."""
        moments = self._weighted @ targets
        coefficients = self._inverse @ moments
        squares = self._weights @ np.einsum("ij,ij->i", targets, targets)
        return coefficients.astype(np.float32), (squares - np.vdot(moments, coefficients)) / 2


class Regularizer:
    """One side's regularizer: two ridge regressions, of its factors and of its offsets."""

    def __init__(
        self,
        side: SideFeatures,
        design: np.ndarray,
        counts: np.ndarray,
        regularization: Regularization,
    ) -> None:
        self.side, self.design = side, design
        self.counts, self.mean_count = counts, float(counts.sum() / np.count_nonzero(counts))
        self.weights = count_weights(counts, self.mean_count, regularization)
        design, ridge = design * regularization.prior_means, np.full(design.shape[1], _RIDGE_ROWS)
        self._factors = _Regression(design, self.weights, ridge + _RIDGE_SHARE * self.weights.sum())
        # The mean offset is all but free: some losses have no other intercept.
        self._offsets = _Regression(design, np.ones_like(self.weights), np.r_[1, ridge[1:]])

    def fit(self, rows: Embedding, regularization: Regularization) -> tuple[PriorMean, float]:
        """Return the best prior mean for these rows, and their penalty under it."""
        factor_weights, factor_cost = self._factors.fit(rows.factors)
        offset_weights, offset_cost = self._offsets.fit(rows.offsets[:, None])
        cost = regularization.factors * factor_cost + regularization.offsets * offset_cost
        return PriorMean(self.side, factor_weights, offset_weights.ravel(), self.mean_count), cost
