"""The driver's handle on sharded ratings. The driver holds only their ids and counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import getitem
from typing import Any

import numpy as np
from distributed import Future

from mmmf.cluster import shards
from mmmf.cluster.workers import Cluster
from mmmf.data import Ids, Ratings, Scale
from mmmf.data.cells import counted
from mmmf.data.ratings import draw

_SAMPLE = 4_000_000


@dataclass(frozen=True, eq=False)
class Sharded:
    """Ratings that are spread over a cluster's workers, in shards of consecutive users.

    Every shard is the result of pure tasks, so Dask can rebuild it from the source.
    """

    cluster: Cluster
    users: Ids
    items: Ids
    scale: Scale
    user_bounds: np.ndarray
    item_bounds: np.ndarray
    user_shards: list[Future]
    layout: str  # which columns of the source were read, and what was skipped

    def __len__(self) -> int:
        return int(self.user_counts.sum())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    def summary(self) -> str:
        counts = {"rating": len(self), "user": len(self.users), "item": len(self.items)}
        contents = ", ".join(counted(count, what) for what, count in counts.items())
        workers = counted(len(self.cluster), "worker")
        return f"{contents}; levels {self.scale}; columns: {self.layout}; on {workers}"

    @cached_property
    def user_counts(self) -> np.ndarray:
        return np.concatenate(self.cluster.gather(self.each(shards.user_counts)))

    @cached_property
    def item_levels(self) -> np.ndarray:
        """How often each item got each level."""
        shape = len(self.items), len(self.scale)
        return self.cluster.reduce(shards.add, self.each(shards.item_levels, shape))

    @cached_property
    def weight_sums(self) -> np.ndarray:
        return self.cluster.reduce(shards.add, self.each(shards.level_weights, len(self.scale)))

    @property
    def checksum(self) -> int:
        """A checksum of the encoded ratings, which does not depend on how they are sharded."""
        return sum(self.cluster.gather(self.each(shards.checksum))) % 2**64

    @cached_property
    def item_shards(self) -> list[Future]:
        """The ratings sharded by item. They are made on first use, since only a fit needs them."""
        dealt = self.each(shards.deal_items, self.item_bounds)
        return shuffle(self.cluster, dealt, shards.item_shard, self.item_bounds, self.user_bounds)

    @cached_property
    def is_dated(self) -> bool:
        return any(self.cluster.gather(self.each(shards.is_dated)))

    def of_users(self, rows: np.ndarray) -> Ratings:
        """Fetch the ratings of the users at these positions, which must be ascending."""
        runs = np.split(rows, np.searchsorted(rows, self.user_bounds[1:]))
        taken = [
            self.cluster.submit(at, shards.of_users, shard, self.cluster.share(runs[at], at))
            for at, shard in enumerate(self.user_shards)
        ]
        return self._fetch(taken)

    def sample(self) -> Ratings:
        """Fetch the ratings of random users: about as many as this process can easily hold."""
        is_drawn = np.random.default_rng(0).random(len(self.users)) * len(self) < _SAMPLE
        return self.of_users(np.flatnonzero(is_drawn))

    def split(self, test_size: float, seed: int) -> tuple["Sharded", Ratings]:
        """Return the training shards, and the test ratings in local memory.

        The split is the one that `Ratings.split` makes of the ratings sorted by user and item.
        """
        drawn = np.sort(draw(len(self), test_size, seed))
        firsts = np.r_[0, np.cumsum(self.user_counts)][self.user_bounds]
        runs = enumerate(pairwise(np.searchsorted(drawn, firsts)))
        positions = [self.cluster.share(drawn[a:b] - firsts[at], at) for at, (a, b) in runs]
        return self._split_off(positions)

    def hold_out(self, share: float, seed: int) -> tuple["Sharded", Ratings]:
        """Return the shards to tune on, with capped weights, and the held-out ratings."""

        def thinned(side: list[Future], by_user: bool) -> list[Future]:
            """Submit the removal of the held-out ratings from each shard of one side."""
            arguments = by_user, share, seed
            return [
                self.cluster.submit(at, shards.for_tuning, one, *arguments)
                for at, one in enumerate(side)
            ]

        rest = replace(self, user_shards=thinned(self.user_shards, True))
        # Filtering the existing item shards saves shuffling the ratings a second time.
        vars(rest)["item_shards"] = thinned(self.item_shards, False)
        return rest, self._fetch(self.each(shards.held_out, share, seed))

    def _split_off(self, positions: list[Future]) -> tuple["Sharded", Ratings]:
        """Return the shards without the ratings at each one's `positions`, and those ratings."""
        rest, taken = [], []
        for at, (shard, chosen) in enumerate(zip(self.user_shards, positions, strict=True)):
            rest.append(self.cluster.submit(at, shards.without, shard, chosen, self.item_bounds))
            taken.append(self.cluster.submit(at, shards.entries_at, shard, chosen))
        return replace(self, user_shards=rest), self._fetch(taken)

    def _fetch(self, entries: list[Future]) -> Ratings:
        """Fetch these entries from the workers, and join them into one local `Ratings`."""
        return Ratings(
            self.users, self.items, self.scale, *shards.join(self.cluster.gather(entries))
        )

    def compact(self) -> "Sharded":
        """Return these ratings without the users and items that have none."""
        users, items = self.user_counts > 0, self.item_levels.any(axis=1)
        if users.all() and items.all():
            return self
        user_bounds = np.r_[0, np.cumsum(users)][self.user_bounds]
        places = np.r_[0, np.cumsum(items)].astype(np.int32)
        item_bounds, shared = places[self.item_bounds], self.cluster.share(places)
        user_shards = [
            self.cluster.submit(
                at, shards.compacted, self.user_shards[at], span, shared, item_bounds
            )
            for at, span in enumerate(spans(user_bounds))
        ]
        ids = self.users.take(users), self.items.take(items)
        return Sharded(
            self.cluster, *ids, self.scale, user_bounds, item_bounds, user_shards, self.layout
        )

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Future]:
        """Submit `function(shard, *arguments)` for each shard of users."""
        submit = self.cluster.submit
        return [submit(at, function, one, *arguments) for at, one in enumerate(self.user_shards)]


def shuffle(
    cluster: Cluster,
    dealt: list[Future],
    collect: Callable[..., shards.Shard],
    bounds: np.ndarray,
    other_bounds: np.ndarray,
) -> list[Future]:
    """Exchange pieces between all the workers, and return the shards that `collect` builds.

    `dealt` has a list for each worker, which holds a piece for every new shard.
    """
    n = len(cluster)
    pieces = [cluster.map(at, getitem, [one] * n, range(n)) for at, one in enumerate(dealt)]
    return [
        cluster.submit(at, collect, span, other_bounds, *(sent[at] for sent in pieces))
        for at, span in enumerate(spans(bounds))
    ]


def spans(bounds: np.ndarray) -> list[tuple[int, int]]:
    """Return the (start, stop) of each shard's rows."""
    return list(pairwise(bounds.tolist()))
