"""A linear regression for each user, all on the same item features.

This is the factorization's pass over the users, with the features in place of the item factors, no
pull between users, and enough steps to converge.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.threads import Pool
from mmmf.data.csr import CSR
from mmmf.errors import FitError
from mmmf.losses.squared import Squared
from mmmf.model.point import width_of
from mmmf.solvers.cg.parameters import Effort, Embedding, Half, Prior, Pull
from mmmf.solvers.cg.passes import improve
from mmmf.solvers.regression.goal import Goal
from mmmf.solvers.regression.hinge import approaches

_EFFORT = Effort(newton_steps=200, cg_steps=3, tolerance=1e-4)
_HINGE_WIDTHS = (0.1,)
# Intercepts are meant to be unpenalised. This keeps one finite for a level that was never given.
_INTERCEPT_PRECISION = 1e-4


@dataclass(frozen=True)
class UserRegressions:
    """Every user's fitted linear regression.

    z = weights[score, user] · (features[item] - origin) + intercepts[score, user]
    """

    goal: Goal
    weights: np.ndarray
    intercepts: np.ndarray
    cuts: np.ndarray  # a row for each user
    origin: np.ndarray

    @classmethod
    def start(cls, goal: Goal, rows: CSR, n_features: int) -> Self:
        """Return regressions with zero weights and the initial cuts, for the users of `rows`."""
        targets = goal.targets(rows.codes)
        weights = np.zeros((targets.shape[1], len(rows), n_features))
        # Squared error targets the levels' values as they are, since there may be no intercept.
        squared = isinstance(goal.loss, Squared)
        cuts = goal.values if squared else goal.start(targets, np.ones(len(targets)))
        cuts = np.tile(cuts, (len(rows), 1))
        return cls(goal, weights, np.zeros(weights.shape[:2]), cuts, np.zeros(n_features))

    def fitted(
        self, rows: CSR, features: np.ndarray, regularization: float, intercept: bool, pool: Pool
    ) -> Self:
        """Return the regressions that minimise each user's objective, starting from these."""
        goal, cuts = self.goal, self.cuts.astype(np.float32)
        shares = np.bincount(rows.others, minlength=len(features)) / len(rows.others)
        origin = intercept * (shares @ features)
        # Turning the features to their principal axes leaves |weights| as it is, and leaves little
        # for the kernel's diagonal preconditioner to miss.
        centred = features - origin
        axes = np.linalg.eigh(centred.T * shares @ centred).eigenvectors
        items = _embedding(centred @ axes, np.zeros(len(features)))
        spread = (shares @ items.factors**2).astype(np.float32)

        prior = Prior(
            design=aligned_zeros((len(rows), 0)),  # so every prior mean is zero
            factor_weights=aligned_zeros((0, len(spread))),
            offset_weights=aligned_zeros((0,)),
            precisions=np.full(len(rows), regularization, np.float32),
            offset_precision=_INTERCEPT_PRECISION * intercept,
        )
        personal = goal.loss.learns_cuts and not goal.per_level
        pull = Pull.of(goal.loss, np.zeros_like(cuts[0]), 0.0, personal)

        weights, intercepts = np.empty_like(self.weights), np.empty_like(self.intercepts)
        for score, targets in enumerate(goal.targets(rows.codes).T):
            users = _embedding(self.weights[score] @ axes, intercept * self.intercepts[score])
            half = Half(users, items, True, cuts, prior, pull, spread)
            target_rows = replace(rows, codes=np.ascontiguousarray(targets))
            for loss in approaches(goal.loss, _HINGE_WIDTHS):
                if not np.isfinite(improve(loss, half, target_rows, pool, _EFFORT).losses).all():
                    raise FitError("The objective is not finite. Scale the features down.")
            weights[score] = users.factors[:, : len(axes)] @ axes.T
            intercepts[score] = users.offsets
        return replace(self, weights=weights, intercepts=intercepts, cuts=cuts, origin=origin)

    def scores(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return the score that user `rows[i]` gives to the item with `features[i]`, for each i."""
        centred = features - self.origin
        products = [np.vecdot(weights[rows], centred) for weights in self.weights]
        z = products + self.intercepts[:, rows]
        return z.T if self.goal.per_level else z[0]


def _embedding(vectors: np.ndarray, offsets: np.ndarray) -> Embedding:
    """Copy vectors into the padded, aligned single-precision arrays that the kernels take."""
    factors = aligned_zeros((len(vectors), width_of(vectors.shape[1])))
    factors[:, : vectors.shape[1]] = vectors
    return Embedding(factors, offsets.astype(np.float32))
