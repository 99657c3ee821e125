"""Passes over the ratings: the only way in which the CG solvers touch them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from mmmf.kernels import Pool
from mmmf.losses import Loss
from mmmf.ratings import Ratings
from mmmf.ratings.index import Rows, group
from mmmf.solvers.entries import Scratch
from mmmf.solvers.parameters import Half, Measures, Side
from mmmf.solvers.rows import Effort, make_differentiate, make_improve


class Passes(Protocol):
    """Ratings held somewhere: in this process, or in shards on a cluster."""

    def counts(self, by_user: bool) -> np.ndarray:
        """How many ratings each user, or each item, has."""

    def improve(self, loss: Loss, half: Half, effort: Effort) -> Measures:
        """Lower the objective by changing `half.own` and the users' cuts in place."""

    def differentiate(self, loss: Loss, half: Half, gradient: Side) -> Measures:
        """Write the gradient of the loss and the prior, in `half.own`."""


@dataclass(frozen=True)
class LocalPasses:
    by_user: Rows
    by_item: Rows
    pool: Pool

    @classmethod
    def over(cls, ratings: Ratings, pool: Pool) -> Self:
        n_users, n_items = ratings.shape
        sides = (ratings.rows, ratings.columns, n_users), (ratings.columns, ratings.rows, n_items)
        by_user, by_item = pool.map(lambda s: group(s[0], s[1], ratings.codes, s[2]), sides)
        return cls(by_user, by_item, pool)

    def counts(self, by_user: bool) -> np.ndarray:
        return self._rows(by_user).counts

    def improve(self, loss: Loss, half: Half, effort: Effort) -> Measures:
        return improve(loss, half, self._rows(half.by_user), self.pool, effort)

    def differentiate(self, loss: Loss, half: Half, gradient: Side) -> Measures:
        return differentiate(loss, half, self._rows(half.by_user), self.pool, gradient)

    def _rows(self, by_user: bool) -> Rows:
        return self.by_user if by_user else self.by_item


def improve(loss: Loss, half: Half, rows: Rows, pool: Pool, effort: Effort) -> Measures:
    return _run(make_improve(loss.terms, len(half.spread)), half, rows, pool, effort)


def differentiate(loss: Loss, half: Half, rows: Rows, pool: Pool, gradient: Side) -> Measures:
    return _run(make_differentiate(loss.terms, len(half.spread)), half, rows, pool, gradient)


def _run(kernel: Callable[..., None], half: Half, rows: Rows, pool: Pool, last: Any) -> Measures:
    measures = Measures.empty(len(rows), half.cuts.shape[1])

    def run(block: tuple[int, int]) -> None:
        # Scratch belongs to the block, so one huge row costs its memory once, not once a thread.
        scratch = Scratch.for_rows(half, int(rows.counts[block[0] : block[1]].max()))
        kernel(half, rows.starts, rows.others, rows.codes, block, scratch, measures, last)

    pool.map(run, rows.blocks)
    return measures
