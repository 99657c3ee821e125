"""The part of a model that makes lists, learned from shards."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mmmf.cluster.exchange import Exchange, Given, Piece
from mmmf.cluster.sharded import Sharded
from mmmf.cluster.shards import Shard
from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings, Scale
from mmmf.data.csr import CSR
from mmmf.model.arrays import padded
from mmmf.model.implicit import ImplicitFactors
from mmmf.model.next_items import NextItems
from mmmf.solvers import implicit_als, next_fit


def implicit_from_shards(ratings: Sharded, shape: tuple[int, int]) -> ImplicitFactors:
    """As `fit_implicit` finds them, for a model that may have further users and items."""
    exchange = Exchange(ratings)

    def solve(by_user: bool, solved: np.ndarray, other: np.ndarray, *system: Any) -> None:
        solved[ratings.shape[not by_user] :] = 0  # they are in no shard, and have no ratings
        exchange.run(by_user, partial(_solve, system), Given([solved], [other], []))

    counts = padded(ratings.item_levels.sum(axis=1), shape[1])
    return implicit_als.alternate_implicit(shape[0], counts, solve)


def next_from_shards(
    ratings: Sharded, implicit: ImplicitFactors, items: Ids, n_jobs: int | None
) -> NextItems:
    """A sample of the users shows what is popular, and what a history counts for. The workers then
    find everyone's taste."""
    sample, cluster = ratings.sample(), ratings.cluster
    present, rows = np.unique(sample.rows, return_inverse=True)
    sample = replace(
        sample, users=sample.users.take(present), items=items, rows=rows.astype(np.int32)
    )
    now = next_fit.fit_next(sample, implicit, n_jobs, None)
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
