"""The part of a model that makes lists, learned from shards."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mmmf.cluster.exchange import Exchange, Given, Piece
from mmmf.cluster.sharded import Sharded
from mmmf.cluster.shards import Shard
from mmmf.cluster.workers import plain_failures
from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings, Scale
from mmmf.data.csr import CSR, Sparsity
from mmmf.errors import InputError
from mmmf.lists import implicit_als, next_fit
from mmmf.lists.implicit import ImplicitFactors
from mmmf.lists.next_items import NextItems
from mmmf.model.arrays import padded
from mmmf.model.fitted import Model


class ShardedSource:
    """The `Source` of a model whose ratings are in shards. It serves while the client is open."""

    def __init__(self, model: Model, ratings: Sharded) -> None:
        self._model, self._ratings, self._is_dated = model, ratings, ratings.is_dated

    @property
    def is_available(self) -> bool:
        return self._ratings.cluster.client.status == "running"

    @property
    def is_dated(self) -> bool:
        return self._is_dated and self.is_available

    def rated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        users, lines = np.unique(rows, return_inverse=True)
        with self._shards("Leaving rated items out of the lists") as ratings:
            theirs = ratings.of_users(users[users >= 0])
        starts = np.append(np.searchsorted(theirs.rows, users), len(theirs))
        return Sparsity(starts, theirs.columns).entries(lines)

    def implicit_factors(self, n_jobs: int | None) -> ImplicitFactors:
        with self._shards("Learning who picks what") as ratings:
            return _implicit_from_shards(ratings, (len(self._model.users), len(self._model.items)))

    def next_items(self, implicit: ImplicitFactors, n_jobs: int | None) -> NextItems:
        with self._shards("Learning what comes next") as ratings:
            return _next_from_shards(ratings, implicit, self._model.items, n_jobs)

    @contextmanager
    def _shards(self, purpose: str) -> Iterator[Sharded]:
        if not self.is_available:
            raise InputError(
                f"{purpose} needs the training ratings, which were on a cluster whose client is now"
                " closed. Call `recommend` or `save` while it is open, or save the model and supply"
                " them with `ratings=` when you load it."
            )
        with plain_failures():
            yield self._ratings


def _implicit_from_shards(ratings: Sharded, shape: tuple[int, int]) -> ImplicitFactors:
    """As `fit_implicit` finds them, for a model that may have further users and items."""
    exchange = Exchange(ratings)

    def solve(by_user: bool, solved: np.ndarray, other: np.ndarray, *system: Any) -> None:
        solved[ratings.shape[not by_user] :] = 0  # they are in no shard, and have no ratings
        exchange.run(by_user, partial(_solve, system), Given([solved], [other], []))

    counts = padded(ratings.item_levels.sum(axis=1), shape[1])
    return implicit_als.alternate_implicit(shape[0], counts, solve)


def _next_from_shards(
    ratings: Sharded, implicit: ImplicitFactors, items: Ids, n_jobs: int | None
) -> NextItems:
    """A sample of the users shows what is popular, and what a history counts for. The workers then
    find everyone's taste."""
    sample, cluster = ratings.sample(), ratings.cluster
    present, rows = np.unique(sample.rows, return_inverse=True)
    sample = replace(
        sample, users=sample.users.take(present), items=items, rows=rows.astype(np.int32)
    )
    now = next_fit.fit_next(sample, implicit, n_jobs)
    shared = cluster.share([replace(implicit, user_factors=implicit.user_factors[:0]), items])
    tastes = cluster.gather(ratings.each(_tastes, shared, ratings.scale, now.weights.taste))
    return replace(now, tastes=padded(np.concatenate(tastes), len(implicit.user_factors)))


def _solve(system: tuple, rows: CSR, pool: Pool, given: Given) -> Piece:
    implicit_als.solve_rows(pool, rows, given.own[0], given.other[0], *system)
    return Piece(given.own, [])


def _tastes(shard: Shard, shared: list, scale: Scale, weights: np.ndarray) -> np.ndarray:
    (implicit, items), users = shared, Ids(np.arange(len(shard.rows)))
    entries = shard.entries
    own = Ratings(users, items, scale, *entries._replace(rows=entries.rows - shard.first))
    return next_fit.tastes(own, implicit, weights)
