"""The objective of one regression, equation 1 of Rennie and Srebro (2005) with a ranking term:

    Σ weight · loss(z; y)  +  ranking_weight · ranking(z, y)  +  λ/2 · |the layers' weights|²

A point is the network's flat vector followed by the loss's cuts.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mmmf.losses import Loss
from mmmf.losses.derivatives import derivatives
from mmmf.losses.order import put_rows_in_order
from mmmf.losses.ranking import margin_ranking
from mmmf.losses.thresholds import AllThreshold
from mmmf.solvers.regression.goal import Goal
from mmmf.solvers.regression.network import Network, activations

# The ranking term's kinks are rounded off over this width of score.
_RANKING_WIDTH = 0.1
# The least curvature a sample is credited with, which keeps steps finite where the loss is flat.
_FLOOR = 1e-6


@dataclass(frozen=True)
class RegressionObjective:
    """One regression's objective on given samples, in the form `conjugate_gradient` takes."""

    goal: Goal
    loss: Loss  # the goal's loss, or a rounded hinge that approximates it
    network: Network
    codes: np.ndarray
    weights: np.ndarray
    regularization: float
    # For each value that `evaluate` has returned, the loss and the ranking term within it.
    parts: dict[float, dict[str, float]] = field(default_factory=dict)

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The target and the weight of each score. Under ranking alone, the weights are zero."""
        targets, uses_loss = self.goal.targets(self.codes), self.goal.name != "ranking"
        return targets.ravel(), uses_loss * self.weights.repeat(targets.shape[1])

    def evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the objective at `point`, its gradient and an estimated Hessian diagonal."""
        goal, network, (targets, weights) = self.goal, self.network, self._entries
        flat, cuts = np.split(point, [network.size])
        layers = network.layers(flat)
        *inputs, z = activations(layers, network.X)

        terms = derivatives(self.loss, z.ravel(), targets, cuts, weights)
        loss, slopes, curvatures = terms.values.sum(), terms.slopes, terms.curvatures
        ranking = 0.0
        if goal.ranking_weight:
            values, ranking_slopes = margin_ranking(
                z.ravel(), self.codes, goal.ranking_margin, _RANKING_WIDTH, self.weights
            )
            ranking = values.sum()
            slopes = slopes + goal.ranking_weight * ranking_slopes
            # Summed over the pairs, the kinks make a curve about as bent as the logistic.
            curvatures = curvatures + goal.ranking_weight * self.weights / 4

        gradient, diagonal = network.backpropagate(
            layers,
            inputs,
            slopes.reshape(z.shape),
            (curvatures + _FLOOR * weights).reshape(z.shape),
        )
        precisions = self.regularization * network.is_weight
        value = float(loss + goal.ranking_weight * ranking + precisions @ flat**2 / 2)
        self.parts[value] = {"loss": loss, "ranking": ranking}
        gradient = np.concatenate([gradient + precisions * flat, terms.cut_slopes])
        diagonal = np.concatenate([diagonal + precisions, terms.cut_curvatures])
        return value, gradient, np.where(diagonal > 0, diagonal, 1.0)

    def project(self, point: np.ndarray, curvatures: np.ndarray) -> None:
        """Put the cuts of `point` back in order, in place."""
        cuts = slice(self.network.size, None)
        limits = self.loss.limits(len(point[cuts]))
        if isinstance(self.loss, AllThreshold):
            # Strong features can spread the scores, and so the thresholds, without limit.
            limits = limits._replace(bound=1e300)
        put_rows_in_order(point[None, cuts], curvatures[None, cuts], limits)
