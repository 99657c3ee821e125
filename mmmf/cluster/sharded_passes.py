"""The CG solvers' passes on a cluster. Each runs its namesake in `cg.passes` on every shard."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from mmmf.cluster.exchange import Arrays, Exchange, Given, Piece
from mmmf.cluster.sharded import Sharded
from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.csr import CSR
from mmmf.losses import Loss
from mmmf.solvers.cg import passes
from mmmf.solvers.cg.parameters import Effort, Embedding, Half, Measures


@dataclass(frozen=True)
class ShardedIncidence:
    """The pattern of who rated what, held in shards on the workers."""

    exchange: Exchange
    by_user: bool
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.counts)

    def sums(self, vectors: np.ndarray, pool: Pool | None) -> np.ndarray:
        if not vectors.size:
            return np.empty((len(self), 0), np.float32)
        return self.exchange.run(self.by_user, _sums, Given([], [vectors], []))[0]


class ClusterPasses:
    """The interface of `cg.passes.Passes`, for ratings that are in shards."""

    def __init__(self, ratings: Sharded) -> None:
        self.ratings, self._exchange = ratings, Exchange(ratings)

    @cached_property
    def level_counts(self) -> np.ndarray:
        return self.ratings.item_levels.sum(axis=0)

    @property
    def weight_sums(self) -> np.ndarray:
        return self.ratings.weight_sums

    def rows(self, by_user: bool) -> ShardedIncidence:
        counts = self.ratings.user_counts if by_user else self.ratings.item_levels.sum(axis=1)
        return ShardedIncidence(self._exchange, by_user, counts)

    def hold_out(self, share: float, seed: int) -> tuple["ClusterPasses", Ratings]:
        rest, held_out = self.ratings.hold_out(share, seed)
        return ClusterPasses(rest), held_out

    def power_step(self, targets: np.ndarray, half: Half) -> None:
        self._run(_power_step, half, targets)

    def improve(self, loss: Loss, half: Half, effort: Effort) -> Measures:
        return Measures(*self._run(_improve, half, loss, effort))

    def differentiate(self, loss: Loss, half: Half, gradient: Embedding) -> Measures:
        gradient.factors[:], gradient.offsets[:], *measures = self._run(_differentiate, half, loss)
        return Measures(*measures)

    def _run(self, work: Callable[..., Piece], half: Half, *arguments: Any) -> Arrays:
        """Run `work` on every shard. Arrays with a value for each row are sent separately."""
        given = Given(list(half.free), list(half.other), [half.prior.design, half.prior.precisions])
        omitted: Any = None
        prior = half.prior._replace(design=omitted, precisions=omitted)
        rest = half._replace(free=omitted, other=omitted, prior=prior)
        if len(half.cuts) == len(self.ratings.users):  # each user's cuts travel with their factors
            (given.free if half.by_user else given.other).append(half.cuts)
            rest = rest._replace(cuts=omitted)
        return self._exchange.run(half.by_user, partial(work, rest, *arguments), given)


def _whole(rest: Half, given: Given) -> Half:
    """On a worker, rebuild a shard's `Half` from `rest` and the arrays sent separately."""
    free, other, (design, precisions) = given
    return rest._replace(
        free=Embedding(*free[:2]),
        other=Embedding(*other[:2]),
        cuts=[*free[2:], *other[2:], rest.cuts][0],
        prior=rest.prior._replace(design=design, precisions=precisions),
    )


def _sums(rows: CSR, pool: Pool, given: Given) -> Piece:
    return Piece([], [rows.sums(given.other[0], pool)])


def _power_step(rest: Half, targets: np.ndarray, rows: CSR, pool: Pool, given: Given) -> Piece:
    passes.power_step(targets, _whole(rest, given), rows, pool)
    return Piece(given.free, [])


def _improve(rest: Half, loss: Loss, effort: Effort, rows: CSR, pool: Pool, given: Given) -> Piece:
    return Piece(given.free, list(passes.improve(loss, _whole(rest, given), rows, pool, effort)))


def _differentiate(rest: Half, loss: Loss, rows: CSR, pool: Pool, given: Given) -> Piece:
    gradient = Embedding(*map(np.empty_like, given.free[:2]))
    measures = passes.differentiate(loss, _whole(rest, given), rows, pool, gradient)
    return Piece([], [*gradient, *measures])
