"""What both CG solvers minimise:

    Σ loss(u·v + offsets; level, the user's cuts)
      + Σ_rows (λ_row |factors - mean|² + λ_offsets (offset - mean)²) / 2
      + Σ_users pull |cuts - shared cuts|² / 2

The means and the shared cuts always take their best values for the parameters at hand.
"""

from dataclasses import dataclass

import numpy as np

from mmmf.losses import Loss
from mmmf.model.point import Strengths
from mmmf.solvers.parameters import Half, Parameters, Pull
from mmmf.solvers.passes import Passes
from mmmf.solvers.priors import Regularizer, prior_from


@dataclass(frozen=True)
class Objective:
    passes: Passes
    loss: Loss
    strengths: Strengths
    users: Regularizer
    items: Regularizer
    personal: bool  # whether each user has cuts of their own

    def half(self, x: Parameters, by_user: bool) -> tuple[Half, float]:
        """One side's problems at `x`, and what that side's regularizer costs there."""
        own, other = (x.users, x.items) if by_user else (x.items, x.users)
        mine, theirs = (self.users, self.items) if by_user else (self.items, self.users)
        trend, cost = mine.fit(own, self.strengths)
        prior = prior_from(trend, mine.design, mine.weights, self.strengths)
        spread = second_moments(other.factors, theirs.counts).diagonal().copy()
        return Half(own, other, by_user, x.cuts, prior, self.pull(x.cuts)[0], spread), cost

    def pull(self, cuts: np.ndarray) -> tuple[Pull, float]:
        """The pull on these cuts, and what it costs."""
        shared = (np.ones(len(cuts)) @ cuts / len(cuts)).astype(np.float32)
        limits, strength = self.loss.limits(len(shared)), self.strengths.pull
        cost = strength / 2 * float(np.square(cuts - shared).sum(dtype=float))
        return Pull(shared, strength, limits, self.personal), cost

    def penalty(self, x: Parameters) -> float:
        """All of the objective but the loss."""
        costs = self.users.fit(x.users, self.strengths), self.items.fit(x.items, self.strengths)
        return costs[0][1] + costs[1][1] + self.pull(x.cuts)[1]


def second_moments(factors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of v v' over the ratings, from a sample of the rows: it only has to be close."""
    step = 1 + len(counts) // 2048
    weights, sample = counts[::step].astype(np.float32) + 1, factors[::step]
    return (sample.T * (weights / weights.sum())) @ sample
