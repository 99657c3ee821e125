"""The margin ranking term over each user's own ratings, as a term of the joint objective."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmmf.losses.ranking import rank_groups
from mmmf.model.point import score_pairs
from mmmf.solvers.cg.parameters import Parameters

# The kink of max(0, ·) would stall the line search, so it is rounded off over this width.
_SMOOTHING = 0.2


@dataclass(frozen=True)
class RankingTerm:
    passes: Any  # LocalPasses: the term needs each user's ratings at hand
    weight: float
    margin: float

    def __call__(self, x: Parameters, gradient: Parameters) -> float:
        """Return the term's value at `x`, and add its gradient to `gradient`."""
        from scipy.sparse import csr_array

        rows = self.passes.rows(by_user=True)
        scores, values, slopes = np.empty((3, len(rows.others)), np.float32)

        def rank(block: tuple[int, int]) -> None:
            starts = rows.starts[block[0] : block[1] + 1]
            entries = slice(starts[0], starts[-1])
            users = np.arange(*block, dtype=np.int32).repeat(np.diff(starts))
            scores[entries] = score_pairs(x.users, x.items, users, rows.others[entries])
            rank_groups(
                starts, scores, rows.codes, rows.weights, self.margin, _SMOOTHING, values, slopes
            )

        self.passes.pool.map(rank, rows.blocks)
        shape = len(x.users.offsets), len(x.items.offsets)
        matrix = csr_array((self.weight * slopes, rows.others, rows.starts), shape)
        gradient.users.factors[:] += matrix @ x.items.factors
        gradient.items.factors[:] += matrix.T @ x.users.factors
        gradient.items.offsets[:] += matrix.sum(axis=0)  # a user's own offset cancels in each pair
        return self.weight * float(values.sum(dtype=float))
