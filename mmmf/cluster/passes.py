"""The solvers' passes over shards. Each runs the function of its name from `solvers.passes`."""

from functools import cached_property
from typing import Any

import numpy as np

from mmmf.cluster.exchange import Arrays, Exchange, Piece, Work
from mmmf.cluster.sharded import Sharded
from mmmf.cluster.shards import NO_ENTRIES
from mmmf.kernels import Pool
from mmmf.losses import Loss
from mmmf.model.picks import Picks
from mmmf.ratings import Ratings
from mmmf.ratings.index import Rows
from mmmf.solvers import passes, picks
from mmmf.solvers.parameters import Embedding, Half, Measures
from mmmf.solvers.rows import Effort


class ClusterPasses:
    def __init__(self, sharded: Sharded) -> None:
        self._sharded, self._exchange = sharded, Exchange(sharded)
        self.ratings = sharded.with_entries(NO_ENTRIES)

    @cached_property
    def level_counts(self) -> np.ndarray:
        return self._sharded.item_levels.sum(axis=0)

    def rows(self, by_user: bool) -> Rows:
        """Only the counts are here: the entries are on the workers."""
        counts = self._sharded.user_counts if by_user else self._sharded.item_levels.sum(axis=1)
        return Rows(np.r_[0, np.cumsum(counts)], NO_ENTRIES.others, NO_ENTRIES.codes)

    def hold_out(self, count: int, seed: int) -> tuple["ClusterPasses", Ratings]:
        rest, held_out = self._sharded.split(count, seed)
        return ClusterPasses(rest), held_out

    def sketch(self, half: Half) -> None:
        self._run(_sketch, half)

    def improve(self, loss: Loss, half: Half, effort: Effort) -> Measures:
        return Measures(*self._run(_improve, half, loss, effort))

    def differentiate(self, loss: Loss, half: Half, gradient: Embedding) -> Measures:
        gradient.factors[:], gradient.offsets[:], *measures = self._run(_differentiate, half, loss)
        return Measures(*measures)

    def _run(self, work: Work, half: Half, *arguments: Any) -> Arrays:
        own, other = list(half.own), list(half.other)
        cuts: Any = half.cuts
        if len(half.cuts) == len(self.ratings.users):  # each user's cuts travel with their factors
            (own if half.by_user else other).append(half.cuts)
            cuts = None

        def constants(rows: slice) -> tuple:
            prior = half.prior
            prior = prior._replace(design=prior.design[rows], precisions=prior.precisions[rows])
            return half._replace(own=None, other=None, cuts=cuts, prior=prior), *arguments

        return self._exchange.run(half.by_user, work, own, other, constants)


def _whole(half: Half, own: Arrays, other: Arrays) -> Half:
    """On a worker, a shard's half with the arrays that travelled apart from it."""
    cuts = [*own[2:], *other[2:], half.cuts][0]
    return half._replace(own=Embedding(*own[:2]), other=Embedding(*other[:2]), cuts=cuts)


def _sketch(rows: Rows, pool: Pool, own: Arrays, other: Arrays, half: Half) -> Piece:
    passes.sketch(_whole(half, own, other), rows, pool)
    return Piece(own, [])


def _improve(
    rows: Rows, pool: Pool, own: Arrays, other: Arrays, half: Half, loss: Loss, effort: Effort
) -> Piece:
    return Piece(own, list(passes.improve(loss, _whole(half, own, other), rows, pool, effort)))


def _differentiate(
    rows: Rows, pool: Pool, own: Arrays, other: Arrays, half: Half, loss: Loss
) -> Piece:
    gradient = Embedding(*map(np.empty_like, own[:2]))
    measures = passes.differentiate(loss, _whole(half, own, other), rows, pool, gradient)
    return Piece([], [*gradient, *measures])


def fit_picks(ratings: Sharded) -> Picks:
    """Who picks what, as `solvers.picks.fit_picks` finds it."""
    exchange = Exchange(ratings)

    def solve(by_user: bool, solved: np.ndarray, fixed: np.ndarray, *system: Any) -> None:
        exchange.run(by_user, _solve_picks, [solved], [fixed], lambda rows: system)

    return picks.alternate_picks(len(ratings.users), ratings.item_levels.sum(axis=1), solve)


def _solve_picks(rows: Rows, pool: Pool, own: Arrays, other: Arrays, *system: Any) -> Piece:
    picks.solve_rows(pool, rows, own[0], other[0], *system)
    return Piece(own, [])
