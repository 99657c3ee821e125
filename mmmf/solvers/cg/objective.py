"""What both CG solvers minimise:

    Σ weight · loss(u·v + offsets; level, the user's cuts)
      + Σ_rows (λ_row |factors - mean|² + λ_offsets (offset - mean)²) / 2
      + Σ_users pull |cuts - shared cuts|² / 2

The means and the shared cuts always take their best values for the parameters at hand.
"""

from dataclasses import dataclass

import numpy as np

from mmmf.losses import Loss
from mmmf.model.point import Regularization
from mmmf.solvers.cg.parameters import Half, Parameters, Pull
from mmmf.solvers.cg.passes import Passes, mean_weight
from mmmf.solvers.cg.regularizer import Regularizer, prior_from


@dataclass(frozen=True)
class Objective:
    """The objective of a fit: its ratings, its loss and its penalties."""

    passes: Passes
    loss: Loss
    regularization: Regularization
    users: Regularizer
    items: Regularizer
    personal: bool  # whether each user has cuts of their own

    def halves(self, x: Parameters) -> tuple[Half, Half, float]:
        """Return the users' and the items' `Half` at `x`, and the objective without the loss."""
        pull, cost = self.pull(x.cuts)
        halves = []
        for by_user, free, other in (True, x.users, x.items), (False, x.items, x.users):
            regularizer = self.users if by_user else self.items
            prior_mean, side_cost = regularizer.fit(free, self.regularization)
            prior = prior_from(
                prior_mean, regularizer.design, regularizer.weights, self.regularization
            )
            unset = np.zeros(free.factors.shape[1], np.float32)
            halves.append(Half(free, other, by_user, x.cuts, prior, pull, unset))
            cost += side_cost
        return halves[0], halves[1], cost

    def preconditioned(self, half: Half) -> Half:
        """Return the half with its preconditioner set from the other side's current factors."""
        counts = (self.items if half.by_user else self.users).counts
        return half._replace(spread=second_moments(half.other.factors, counts).diagonal().copy())

    def pull(self, cuts: np.ndarray) -> tuple[Pull, float]:
        """Return the pull of the users' cuts toward their mean, and its term in the objective."""
        shared, squares = _mean_and_squares(cuts)
        strength = self.regularization.pull
        cost = strength / 2 * squares
        return Pull.of(self.loss, shared, strength, self.personal, mean_weight(self.passes)), cost


def _mean_and_squares(table: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mean of a table's rows, and the sum of their squared distances from it.

    Single precision is quick, and is exact enough for the distances from a rough mean.
    """
    rough = table[:: 1 + len(table) // 64].mean(axis=0)
    apart = table - rough
    rest = np.full(len(table), 1 / len(table), np.float32) @ apart
    return rough + rest, float(np.square(apart, out=apart).sum()) - len(table) * float(rest @ rest)


def second_moments(factors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Estimate the mean of v vᵀ over the ratings, from a sample of about 1,000 rows."""
    step = 1 + len(counts) // 1024
    weights, sample = counts[::step].astype(np.float32) + 1, factors[::step]
    return (sample.T * (weights / weights.sum())) @ sample
