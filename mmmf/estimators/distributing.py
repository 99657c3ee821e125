"""Where estimators meet a cluster. Dask is optional and slow to load, so it is imported late."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mmmf.data import Ratings
from mmmf.data.csr import Sparsity
from mmmf.errors import InputError, MMMFWarning
from mmmf.estimators.fitted_state import Fitted
from mmmf.io import read_ratings
from mmmf.model.fitted import Model
from mmmf.model.implicit import ImplicitFactors

if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded

ONE_MACHINE = "works on one machine only, not on a cluster."


def is_distributed(X: Any) -> bool:
    """Whether X is a Dask DataFrame, or is in shards already. Either needs its module loaded."""
    kinds = ("dask.dataframe", "DataFrame"), ("mmmf.cluster.sharded", "Sharded")
    return any(isinstance(X, getattr(sys.modules.get(home), name, ())) for home, name in kinds)


def refuse_on_cluster(**options: Any) -> None:
    """Refuse any of these options that is not None."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"`{name}=` {ONE_MACHINE}")


def distribute(X: Any, y: Any, levels: Any, sample_weight: Any = None) -> "Sharded | Ratings":
    """Shards of a Dask DataFrame, on the cluster of the current client."""
    from mmmf.cluster.sharded import Sharded
    from mmmf.cluster.sharding import shard_frame
    from mmmf.cluster.workers import current

    if isinstance(X, Sharded):
        return X
    keywords = {"levels": levels}
    if y is not None:
        if not hasattr(y, "__dask_graph__"):
            raise InputError("With a Dask DataFrame as X, y must be a Dask Series.")
        X, keywords["rating"] = X.assign(rating=y), "rating"
    if hasattr(sample_weight, "__dask_graph__"):
        X, sample_weight = X.assign(sample_weight=sample_weight), "sample_weight"
    if not isinstance(sample_weight, str | None):
        raise InputError("With a Dask DataFrame, `sample_weight=` is a column or a Dask Series.")
    keywords["weight"] = sample_weight
    if (cluster := current()) is not None:
        return shard_frame(cluster, X, **keywords)
    message = "There is no distributed.Client, so the Dask DataFrame is fitted in this process."
    warnings.warn(message, MMMFWarning, stacklevel=4)
    return read_ratings(X.compute().reset_index(drop=X.index.name is None), **keywords).compact()


def fit_on_cluster(
    estimator: Any, ratings: "Sharded", monitor: Any, features: Any, folder: Any
) -> Model:
    """A model without ratings, by the solvers of one machine. `folder` is for a checkpoint."""
    from mmmf.cluster.sharded_passes import ClusterPasses
    from mmmf.cluster.workers import plain_failures

    with plain_failures():
        return estimator._fit(ratings, monitor, *features, folder, ClusterPasses(ratings))


class FittedOnCluster(Fitted):
    """A model whose ratings are in shards. They serve its lists while the client stays open."""

    def __init__(self, model: Model, ratings: "Sharded") -> None:
        super().__init__(model)
        self._ratings, self._is_dated = ratings, ratings.is_dated

    @property
    def has_ratings(self) -> bool:
        return self._ratings.cluster.client.status == "running"

    @property
    def order(self) -> str:
        is_for_now = self._is_dated and self.has_ratings and not self.model.timeless
        return "next" if is_for_now else super().order

    def rated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        users, lines = np.unique(rows, return_inverse=True)
        with self._shards("Leaving rated items out of the lists") as ratings:
            own = ratings.of_users(users[users >= 0])
        starts = np.append(np.searchsorted(own.rows, users), len(own))
        return Sparsity(starts, own.columns).entries(lines)

    def _learn(self, n_jobs: int | None, for_now: bool) -> ImplicitFactors:
        from mmmf.cluster.sharded_recommender import implicit_from_shards, next_from_shards
        from mmmf.solvers.recommender import require_times
        from mmmf.solvers.unrated_items import with_unrated_items

        model = self.model
        require_times(for_now, self._is_dated)
        with self._shards("Learning who picks what") as ratings:
            shape = len(model.users), len(model.items)
            implicit = model.recommender or implicit_from_shards(ratings, shape)
            now = next_from_shards(ratings, implicit, model.items, n_jobs) if for_now else None
        return with_unrated_items(replace(implicit, next_items=now), model, self.rated)

    @contextmanager
    def _shards(self, purpose: str) -> Iterator["Sharded"]:
        from mmmf.cluster.workers import plain_failures

        if not self.has_ratings:
            raise InputError(
                f"{purpose} needs the training ratings, which were on a cluster whose client is now"
                " closed. Call `recommend` or `save` while it is open, or save the model and supply"
                " them with `ratings=` when you load it."
            )
        with plain_failures():
            yield self._ratings
