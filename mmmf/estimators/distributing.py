"""Where estimators meet a cluster. Dask is optional and slow to load, so it is imported late."""

import sys
from typing import TYPE_CHECKING, Any

from mmmf.data import Ratings
from mmmf.errors import InputError, warn
from mmmf.io import read_ratings

if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded

ONE_MACHINE = "works on one machine only, not on a cluster."


def is_distributed(X: Any) -> bool:
    """Tell whether X is a Dask DataFrame or is already in shards, without importing Dask."""
    kinds = ("dask.dataframe", "DataFrame"), ("mmmf.cluster.sharded", "Sharded")
    return any(isinstance(X, getattr(sys.modules.get(home), name, ())) for home, name in kinds)


def refuse_on_cluster(**options: Any) -> None:
    """Refuse any of these options that is not None."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"`{name}=` {ONE_MACHINE}")


def distribute(X: Any, y: Any, levels: Any, sample_weight: Any = None) -> "Sharded | Ratings":
    """Shard a Dask DataFrame on the current client's cluster, or read it here if there is none."""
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
    warn(message)
    return read_ratings(X.compute().reset_index(drop=X.index.name is None), **keywords).compact()
