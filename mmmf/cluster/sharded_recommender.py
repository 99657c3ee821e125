"""Supply the ratings that the lists need from shards on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from mmmf.cluster.exchange import Exchange, Given, Piece
from mmmf.cluster.sharded import Sharded
from mmmf.cluster.shards import Shard
from mmmf.cluster.workers import plain_failures
from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings
from mmmf.data.csr import CSR, Sparsity
from mmmf.errors import InputError
from mmmf.lists import implicit_als, sources
from mmmf.lists.history import is_pick
from mmmf.lists.implicit_als import Implicit
from mmmf.lists.ranking import Ranking
from mmmf.model.arrays import padded


@dataclass(frozen=True)
class ShardedSource(sources.Source):
    """The sharded ratings of a model, which are available while the Dask client is open.

    A sample of the users is fetched to this process, as on one machine. If that is not all of them,
    the workers fit the factors, from the ratings alone, and compute every user's taste.
    """

    shards: Sharded

    @property
    def is_available(self) -> bool:
        return self.shards.cluster.client.status == "running"

    @property
    def is_dated(self) -> bool:
        events = self.model.events
        have_times = events is not None and events.times is not None
        return self.is_available and (have_times or self.shards.is_dated)

    def implicit(self, start: Implicit | None, pool: Pool) -> Implicit:
        """Fit the implicit factors: in this process for few ratings, or else on the workers."""
        if len(self.shards) <= sources.SAMPLE:
            return super().implicit(start, pool)
        with self._open(sources.LEARNING) as shards:
            exchange, picks = Exchange(shards), is_pick(len(shards.scale))

            def solve(by_user: bool, solved: np.ndarray, fixed: np.ndarray) -> None:
                solved[shards.shape[not by_user] :] = 0  # they are in no shard, and have no ratings
                exchange.run(by_user, partial(_solve, picks), Given([solved], [fixed], []))

            counts = padded(shards.item_levels[:, picks].sum(axis=1), len(self.model.items))
            return implicit_als.alternate_implicit(self.model.user_counts, counts, solve, start)

    def tastes(self, ranking: Ranking, pool: Pool) -> np.ndarray:
        """Return every user's taste vector, computed on the workers."""
        with self._open(sources.LEARNING) as shards:
            cluster, others = shards.cluster, np.arange(len(shards.users), len(self.model.users))
            shared = cluster.share([ranking, shards.scale, self.model.events])
            tastes = cluster.gather(shards.each(_tastes, shared))
        return np.vstack([*tastes, ranking.tastes_of(*ranking.weighed(self.entries(others)))])

    def _ratings(self, rows: np.ndarray, purpose: str) -> Ratings:
        with self._open(purpose) as shards:
            return shards.of_users(np.unique(rows[(rows >= 0) & (rows < len(shards.users))]))

    def _rating_counts(self) -> np.ndarray:
        with self._open(sources.LEARNING) as shards:
            return padded(shards.item_levels.sum(axis=1), len(self.model.items))

    @contextmanager
    def _open(self, purpose: str) -> Iterator[Sharded]:
        """Yield the shards. Raise InputError, naming the `purpose`, if their client is closed."""
        if not self.is_available:
            raise InputError(
                f"{purpose} needs the training ratings, which were on a cluster whose client is now"
                " closed. Call `recommend` or `save` while it is open, or save the model and supply"
                " them with `ratings=` when you load it."
            )
        with plain_failures():
            yield self.shards


def _solve(picks: np.ndarray, rows: CSR, pool: Pool, given: Given) -> Piece:
    """Improve a shard's factors. `picks` is True for each level that is not a dislike."""
    kept = np.flatnonzero(picks[rows.codes])
    picked = Sparsity(kept.searchsorted(rows.starts), rows.others[kept])
    implicit_als.solve_whitened(pool, picked, given.free[0], given.other[0])
    return Piece(given.free, [])


def _tastes(shard: Shard, shared: list) -> np.ndarray:
    """Return the tastes of a shard's users. `shared` holds the ranking, scale and events."""
    (ranking, scale, events), nobody = shared, Ids(np.arange(0))
    ratings = Ratings(nobody, nobody, scale, *shard.entries)
    rows = shard.first + np.arange(len(shard.rows))
    return sources.tastes_of(rows, ranking, ratings, events, Pool(1))
