"""Read files or a Dask frame into shards. Workers read; the driver sees only ids and counts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask import delayed
from distributed import Future

from mmmf import progress
from mmmf.cluster.counts import Counts, Part, counts_of, merge, read_part
from mmmf.cluster.sharded import Sharded, shuffle
from mmmf.cluster.shards import NO_TRIPLES, Triples, deal, user_shard
from mmmf.cluster.workers import Cluster, plain_failures, repeat_warnings
from mmmf.data import Ids, Scale
from mmmf.data.cells import counted, listed
from mmmf.errors import InputError, warn
from mmmf.io import data_files, infer_scale
from mmmf.io.guesses import Guess, reporting_guesses
from mmmf.io.keywords import Options
from mmmf.model.fitted import Model
from mmmf.places import Address

# Solving a row and moving it cost about as much as this many of its ratings.
_ROW_COST = 32


def files_at(path: Path | Address) -> list[Path | Address]:
    """Return the absolute paths of the files to read, since workers run in other folders."""
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"A cluster reads a file or a folder, and {path} is neither.")
    return [file.absolute() for file in (data_files(path) if path.is_dir() else [path])]


@plain_failures()
def shard_frame(cluster: Cluster, frame: Any, **keywords: Any) -> Sharded:
    """Read the ratings in a Dask DataFrame into shards."""
    return read_shards(cluster, frame.to_delayed(), keywords)


def read_shards(
    cluster: Cluster,
    sources: Sequence[Any],
    keywords: dict[str, Any],
    model: Model | None = None,
) -> Sharded:
    """Read files or delayed frames into shards. With a `model`, use its ids and its scale."""
    options = Options(**keywords)
    if options.item_scales:
        raise InputError("A scale for each item works on one machine only, not on a cluster.")
    with progress.task("Reading on the workers"):
        parts = _read_parts(cluster, sources, keywords)
        taken = [
            cluster.submit(at, counts_of, *held.values()) for at, held in enumerate(parts) if held
        ]
        counts = cluster.reduce(merge, taken)
        if counts is None:
            raise InputError("There are no ratings: the table is empty, or all are blank.")
        scale, codes = _scale_of(counts, options, model)
        users = model.users if model else Ids(counts.users.index)
        items = model.items if model else Ids(counts.items.index)
        user_bounds = _bounds(users, counts.users, len(cluster))
        item_bounds = _bounds(items, counts.items, len(cluster))

        tables = cluster.share([users, items])
        checksums = [{name: counts.checksums.get(name) for name in held} for held in parts]
        dealt = [
            cluster.submit(at, _deal, tables, codes, user_bounds, checksums[at], *held.values())
            for at, held in enumerate(parts)
        ]
        user_shards = shuffle(cluster, dealt, user_shard, user_bounds, item_bounds)
        del parts, dealt  # so that the workers may drop them as soon as they have been used
        bounds, (layout,) = (user_bounds, item_bounds), counts.layouts
        if counts.skipped:
            layout += f"; skipped {counted(counts.skipped, 'blank or missing rating')}"
        ratings = Sharded(cluster, users, items, scale, *bounds, user_shards, layout)
        if repeats := int(counts.values.sum()) - len(ratings):
            warn(
                f"Dropped {counted(repeats, 'repeated rating')}. Where a user rated an item more"
                " than once, the latest counts."
            )
    return ratings


def _read_parts(
    cluster: Cluster, sources: Sequence[Any], keywords: dict
) -> list[dict[str, Future]]:
    """Read the sources, and return each worker's parts by name.

    The parts stay in the sources' order, which decides between repeated pairs.
    """
    if isinstance(sources[0], Path | Address):
        names = list(map(str, sources))
        parts = [
            cluster.submit(at, read_part, sources[n], names[n], keywords)
            for at, run in enumerate(_runs(len(sources), cluster))
            for n in run
        ]
    else:  # a frame's own graph may join or shuffle, so Dask chooses where it runs
        names = [f"partition {n}" for n in range(len(sources))]
        named = zip(sources, names, strict=True)
        parts = cluster.client.compute([delayed(read_part)(*one, keywords) for one in named])
    cluster.gather(cluster.client.map(bool, parts))
    cluster.recruit()  # an adaptive cluster has grown to suit the reading
    return [{names[n]: parts[n] for n in run} for run in _runs(len(sources), cluster)]


def _runs(n_sources: int, cluster: Cluster) -> list[list[int]]:
    """Divide the sources' numbers into one consecutive run for each worker."""
    return [run.tolist() for run in np.array_split(np.arange(n_sources), len(cluster))]


def _scale_of(counts: Counts, options: Options, model: Model | None) -> tuple[Scale, pd.Series]:
    """Return the scale and each raw value's code. Raise InputError if the sources disagree."""
    repeat_warnings(counts.warnings)
    if len(counts.layouts) > 1:
        ways = "; ".join(f"{source} has {layout}" for layout, source in counts.layouts.items())
        raise InputError(
            f"The files differ: {ways}. They need the same columns. If the wrong ones were taken,"
            " name them with `user=`, `item=` and `rating=`."
        )
    if len(counts.day_orders) > 1:
        ways = "; ".join(f"in {source} {order}" for order, source in counts.day_orders.items())
        raise InputError(f"The files differ: {ways}. `time_format=` spells out one form for all.")
    values = counts.values.index
    guesses: list[Guess] = []
    with reporting_guesses("the ratings", guesses):
        scale, codes = infer_scale(
            values,
            counts.values.to_numpy(),
            levels=model.scale if model else options.scale or counts.levels,
            bins=options.bins,
            where=lambda at: f"In {counts.found_in[values[at]]}",
            guesses=guesses,
        )
    return scale, pd.Series(codes, values)


def _bounds(ids: Ids, counts: pd.Series, n_shards: int) -> np.ndarray:
    """Return the bounds that cut the rows into `n_shards` runs of about equal work."""
    places = ids.locate(counts.index)
    if (places < 0).any():
        raise InputError(
            "These are not the model's training ratings: it does not know the ids"
            f" {listed(counts.index[places < 0][:10])}. To add ratings, use update."
        )
    work = np.r_[0, np.cumsum(np.bincount(places, counts, len(ids)) + _ROW_COST)]
    return np.searchsorted(work, np.linspace(0, work[-1], n_shards + 1))


def _deal(
    tables: list[Ids],
    codes: pd.Series,
    bounds: np.ndarray,
    checksums: dict[str, int | None],
    *parts: Part | None,
) -> list[list[Triples]]:
    """Encode these parts with the users and items in `tables`, and split them by user shard."""
    # After a worker's death its sources are read again. If they had changed, they would not match
    # the other shards, and kernels check no bounds.
    for (name, checksum), part in zip(checksums.items(), parts, strict=True):
        if checksum != (part and part.counts.checksums[name]):
            raise InputError(f"{name} has changed since it was first read.")
    dealt = [[NO_TRIPLES] for _ in bounds[1:]]
    for counts, entries in filter(None, parts):
        users, items = tables[0].locate(counts.users.index), tables[1].locate(counts.items.index)
        levels = codes.reindex(counts.values.index).to_numpy()
        encoded = users[entries.rows], items[entries.others], levels.astype(np.uint8)[entries.codes]
        for pieces, piece in zip(dealt, deal(Triples(*encoded, *entries[3:]), bounds), strict=True):
            pieces.append(piece)
    return dealt
