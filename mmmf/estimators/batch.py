"""Predictions and recommendations made on the workers, and streamed to the driver.

These take a fitted estimator, and call the very methods that serve one machine.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.cluster.sharded import Sharded, spans
from mmmf.cluster.shards import Shard
from mmmf.cluster.workers import Cluster, alone, repeat_warnings, worker_threads
from mmmf.data import Ratings
from mmmf.estimators.state import model_of, with_model
from mmmf.io import Interpretation, Pairs, open_pairs
from mmmf.places import Address

# A task makes about this many rows of recommendations.
_TASK_ROWS = 1 << 18

_Read = tuple[tuple[Pairs, Interpretation], list[str]]  # what `open_pairs` gave, and its warnings


def predictions(
    cluster: Cluster,
    estimator: Any,
    files: list[Path | Address],
    reading: dict,
    options: dict,
    tell: Callable[[str], None],
) -> Iterator[pd.DataFrame]:
    """Yield `predict_frame`'s table for each file. `tell` is told how the files were read.

    Each worker gets a copy of the estimator, and reads and predicts its share of the files.
    """
    shared = cluster.share(estimator)
    hosts = [cluster.submit(at, _host, shared) for at in range(len(cluster))]
    homes = [number % len(cluster) for number in range(len(files))]
    read = [
        cluster.submit(at, alone, partial(open_pairs, file, **reading))
        for at, file in zip(homes, files, strict=True)
    ]
    kinds, interpretations, warned = zip(
        *cluster.gather(cluster.client.map(_describe_file, read)), strict=True
    )
    for interpretation in {str(one.columns): one for one in interpretations[::-1]}.values():
        tell(interpretation.summary())
    repeat_warnings(chain(*warned))
    # One file's ids may all happen to be integers, but the output has one type for each column.
    found = {role: {one[role] for one in kinds if role in one} for role in ("user", "item")}
    mixed = {role: object for role, seen in found.items() if seen not in ({"i"}, {"f"})}
    tasks = (
        (at, _predict, hosts[at], one, mixed, options) for at, one in zip(homes, read, strict=True)
    )
    with progress.task("Predicting", len(files)) as advance:
        for table in cluster.stream(tasks):
            yield table
            advance()


def recommendations(
    cluster: Cluster, estimator: Any, ratings: Sharded | None, options: dict
) -> Iterator[pd.DataFrame]:
    """Yield all users' lists in parts. `ratings` serves a model that does not carry its own."""
    shared, n_users = cluster.share(estimator), len(model_of(estimator).users)
    shards = ratings.user_shards if ratings else [None] * len(cluster)
    bounds = (
        ratings.user_bounds if ratings else np.linspace(0, n_users, len(cluster) + 1, dtype=int)
    )
    hosts = [cluster.submit(at, _host, shared, shard) for at, shard in enumerate(shards)]
    step = max(1, _TASK_ROWS // options["n"])
    # Each shard's first users, then each shard's next ones, so that every worker has a task.
    tasks = [
        (at, _recommend, hosts[at], slice(first + skip, min(first + skip + step, stop)), options)
        for skip in range(0, np.diff(bounds).max(), step)
        for at, (first, stop) in enumerate(spans(bounds))
        if first + skip < stop
    ]
    with progress.task("Recommending", len(tasks)) as advance:
        for table in cluster.stream(tasks):
            yield table
            advance()


def _host(estimator: Any, shard: Shard | None = None) -> Any:
    """Return a worker's copy of the estimator, carrying just the ratings in its shard."""
    host, model = copy(estimator).set_params(n_jobs=worker_threads()), model_of(estimator)
    if shard is None:
        return host
    ratings = Ratings(model.users, model.items, model.scale, *shard.entries)
    return with_model(host, replace(model, ratings=ratings))


def _describe_file(read: _Read) -> tuple[dict[str, str], Interpretation, list[str]]:
    """Return the dtype kind of each column of ids, how the file was read, and any warnings."""
    (pairs, interpretation), messages = read
    ids = {"user": pairs.users, "item": pairs.items}
    return (
        {role: column.dtype.kind for role, column in ids.items() if len(column)},
        interpretation,
        messages,
    )


def _predict(host: Any, read: _Read, types: dict, options: dict) -> pd.DataFrame:
    (pairs, _), _ = read
    return host.predict_frame(pairs, **options).astype(types)


def _recommend(host: Any, users: slice, options: dict) -> pd.DataFrame:
    return host.recommend(model_of(host).users.index[users], **options)
