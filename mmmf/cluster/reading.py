"""From files or a Dask frame to shards. Workers read; the driver sees only ids and counts."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask import delayed
from distributed import Future

from mmmf import progress
from mmmf.cluster.sharded import Sharded, shuffle
from mmmf.cluster.shards import NO_ENTRIES, Entries, deal, user_shard
from mmmf.cluster.workers import Cluster, alone, plain_failures, repeat_warnings
from mmmf.errors import InputError, MMMFWarning
from mmmf.model.base import Model
from mmmf.ratings import Ids, Scale, data_files, infer_scale, read_columns
from mmmf.ratings.cells import counted, listed
from mmmf.ratings.ids import tidy
from mmmf.ratings.levels import absences
from mmmf.ratings.options import Options

# Solving a row and moving it cost about as much as this many of its ratings.
_ROW_COST = 32


class Census(NamedTuple):
    """What some of the sources hold. The series count the ratings of each id and each raw value."""

    users: pd.Series
    items: pd.Series
    values: pd.Series
    found_in: dict[Any, str]  # for each value, a source that holds it
    layouts: dict[str, str]  # each way in which a source was understood, and such a source
    levels: Any  # the scale that the column's own type declares, if any
    warnings: list[str]


class Part(NamedTuple):
    """One source's ratings. Rows, others and codes are positions in its census."""

    census: Census
    entries: Entries


def files_at(path: Path) -> list[Path]:
    """The files to read, by names that do not depend on a worker's working folder."""
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"A cluster reads a file or a folder, and {path} is neither.")
    return [file.absolute() for file in (data_files(path) if path.is_dir() else [path])]


@plain_failures()
def shard_frame(cluster: Cluster, frame: Any, levels: Any) -> Sharded:
    """Shards of the ratings in a Dask DataFrame."""
    return read_shards(cluster, frame.to_delayed(), {"levels": levels})


def read_shards(
    cluster: Cluster,
    sources: Sequence[Any],
    keywords: dict[str, Any],
    model: Model | None = None,
) -> Sharded:
    """Shards of the ratings in files or delayed frames: over their own ids, or over a model's."""
    options = Options(**keywords)
    with progress.task("Reading on the workers"):
        parts = _start_reading(cluster, sources, keywords)
        taken = [cluster.submit(at, _census_of, *own) for at, own in enumerate(parts) if own]
        census = cluster.reduce(_merge, taken)
        if census is None:
            raise InputError("There are no ratings: the table is empty, or all are blank.")
        scale, codes = _scale_of(census, options, model)
        users = model.users if model else Ids(census.users.index)
        items = model.items if model else Ids(census.items.index)
        user_bounds = _bounds(users, census.users, len(cluster))
        item_bounds = _bounds(items, census.items, len(cluster))

        tables = cluster.share([users, items])
        dealt = [
            cluster.submit(at, _deal, tables, codes, user_bounds, *own)
            for at, own in enumerate(parts)
        ]
        user_shards = shuffle(cluster, dealt, user_shard, user_bounds, item_bounds)
        del parts, dealt  # so that the workers may drop them as soon as they have been used
        bounds, (layout,) = (user_bounds, item_bounds), census.layouts
        ratings = Sharded(cluster, users, items, scale, *bounds, user_shards, layout)
        if repeats := int(census.values.sum()) - len(ratings):
            warnings.warn(
                f"Dropped {counted(repeats, 'repeated rating')}. Where a user rated an item more"
                " than once, the latest counts.",
                MMMFWarning,
                stacklevel=2,
            )
    return ratings


def _start_reading(cluster: Cluster, sources: Sequence[Any], keywords: dict) -> list[list[Future]]:
    """For each worker, a run of the sources as parts. Their order settles repeated pairs."""
    runs = [run.tolist() for run in np.array_split(np.arange(len(sources)), len(cluster))]
    if isinstance(sources[0], Path):
        return [
            [cluster.submit(at, _read, sources[n], n, keywords) for n in run]
            for at, run in enumerate(runs)
        ]
    # A frame's own graph may join or shuffle, so Dask chooses where it runs.
    parts = cluster.client.compute(
        [delayed(_read)(one, n, keywords) for n, one in enumerate(sources)]
    )
    return [[parts[n] for n in run] for run in runs]


def _scale_of(census: Census, options: Options, model: Model | None) -> tuple[Scale, pd.Series]:
    """The scale, and the code of each raw value."""
    repeat_warnings(census.warnings)
    if len(census.layouts) > 1:
        ways = "; ".join(f"{source} has {layout}" for layout, source in census.layouts.items())
        raise InputError(f"The files differ: {ways}. Name the columns: --user, --item, --rating.")
    values = census.values.index
    scale, codes = infer_scale(
        values,
        census.values.to_numpy(),
        levels=model.scale if model else options.scale or census.levels,
        bins=options.bins,
        where=lambda at: f"In {census.found_in[values[at]]}",
    )
    return scale, pd.Series(codes, values)


def _bounds(ids: Ids, counts: pd.Series, n_shards: int) -> np.ndarray:
    """Runs of rows of about equal work."""
    places = ids.locate(counts.index)
    if (places < 0).any():
        raise InputError(
            "These are not the model's training ratings: it does not know the ids"
            f" {listed(counts.index[places < 0][:10])}. To add ratings, use update."
        )
    work = np.r_[0, np.cumsum(np.bincount(places, counts, len(ids)) + _ROW_COST)]
    return np.searchsorted(work, np.linspace(0, work[-1], n_shards + 1))


def _read(source: Path | pd.DataFrame, number: int, keywords: dict[str, Any]) -> Part | None:
    name = str(source) if isinstance(source, Path) else f"partition {number}"
    if isinstance(source, pd.DataFrame) and source.index.names == [None]:
        source = source.reset_index(drop=True)  # row numbers, although they do not start at 0
    frame, messages = alone(lambda: read_columns(source, **keywords))
    layout = ", ".join(f"{role} {column!r}" for role, column in frame.attrs["columns"].items())
    options, raw = Options(**keywords), frame["rating"].array
    is_rating = absences(raw.categories, options.scale, options.missing) == 0
    levels = frame.attrs["levels"]
    if not is_rating.all():
        frame = frame[is_rating[raw.codes]]
    if frame.empty:
        return None
    (rows, users), (others, items), (codes, values) = (
        _counted(frame[role]) for role in ("user", "item", "rating")
    )
    found_in = dict.fromkeys(values.index, name)
    census = Census(users, items, values, found_in, {layout: name}, levels, messages)
    codes = codes.astype(np.min_scalar_type(len(values)))
    times = frame["time"].to_numpy() if "time" in frame else None
    return Part(census, Entries(rows, others, codes, times))


def _counted(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's position among the distinct ones, and how often each of those occurs."""
    positions, distinct = pd.factorize(column)
    return positions.astype(np.int32), pd.Series(np.bincount(positions), np.asarray(distinct))


def _census_of(*parts: Part | None) -> Census | None:
    return _merge(*(part and part.census for part in parts))


def _merge(*maybe: Census | None) -> Census | None:
    if not (censuses := [census for census in maybe if census]):
        return None
    users, items, values, found_in, layouts, levels, messages = zip(*censuses, strict=True)
    return Census(
        _merge_ids(users),
        _merge_ids(items),
        pd.concat(values).groupby(level=0, sort=False).sum(),
        {value: source for one in found_in[::-1] for value, source in one.items()},
        {layout: source for one in layouts[::-1] for layout, source in one.items()},
        levels[0],
        [message for one in messages for message in one][:10],
    )


def _merge_ids(counts: tuple[pd.Series, ...]) -> pd.Series:
    """In the order of one machine's reader. If some sources have text ids, all ids are text."""
    together = pd.concat(counts)
    is_text = len({one.index.dtype.kind in "iuf" for one in counts}) > 1
    ids, places = tidy(together.index, is_text)
    return pd.Series(np.bincount(places, together).astype(np.int64), ids.index)


def _deal(
    tables: list[Ids], codes: pd.Series, bounds: np.ndarray, *parts: Part | None
) -> list[list[Entries]]:
    """For each shard of users, its ratings from each of these parts, as positions in `tables`."""
    dealt = [[NO_ENTRIES] for _ in bounds[1:]]
    for census, entries in filter(None, parts):
        users, items = tables[0].locate(census.users.index), tables[1].locate(census.items.index)
        levels = codes.reindex(census.values.index, fill_value=-1).to_numpy()
        if min(users.min(), items.min(), levels.min()) < 0:
            raise InputError(f"{min(census.layouts.values())} has changed since it was first read.")
        encoded = users[entries.rows], items[entries.others], levels.astype(np.uint8)[entries.codes]
        for pieces, piece in zip(
            dealt, deal(Entries(*encoded, entries.times), bounds), strict=True
        ):
            pieces.append(piece)
    return dealt
