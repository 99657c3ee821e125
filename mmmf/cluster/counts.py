"""Read one source on a worker, and count its ids and values for the driver."""

import zlib
from collections import ChainMap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_array

from mmmf.cluster.shards import Triples
from mmmf.cluster.workers import alone
from mmmf.data.ids import tidy
from mmmf.errors import InputError
from mmmf.io import read_columns
from mmmf.io.infer.levels import absences
from mmmf.io.keywords import Options
from mmmf.places import Address


class Counts(NamedTuple):
    """A summary of some sources. The three series count the ratings of each id and raw value."""

    users: pd.Series
    items: pd.Series
    values: pd.Series
    found_in: dict[Any, str]  # for each value, a source that holds it
    layouts: dict[str, str]  # each choice of columns, and a source that was read that way
    day_orders: dict[str, str]  # each order of day and month, and a source that has it
    levels: Any  # the scale that the column's own type declares, if any
    warnings: list[str]
    skipped: int  # rows whose rating is blank, missing or of weight 0
    checksums: dict[str, int]  # of each source that has ratings


class Part(NamedTuple):
    """One source's ratings. Rows, others and codes are positions in the series of `counts`."""

    counts: Counts
    entries: Triples


def read_part(
    source: Path | Address | pd.DataFrame, name: str, keywords: dict[str, Any]
) -> Part | None:
    """Read one file or partition on a worker. Return None if it holds no ratings."""
    if isinstance(source, pd.DataFrame) and source.index.names == [None]:
        source = source.reset_index(drop=True)  # row numbers, although they do not start at 0
    try:
        frame, messages = alone(lambda: read_columns(source, **keywords))
    except InputError as error:
        if isinstance(source, Path | Address) and "=" in Path(source).parent.name:
            raise InputError(f"{error} A cluster takes no column from a folder's name.") from error
        raise
    layout = ", ".join(f"{role} {column!r}" for role, column in frame.attrs["columns"].items())
    options, raw = Options(**keywords), frame["rating"].array
    # A row of weight 0 has the code -1.
    is_rating = np.append(absences(raw.categories, options.scale, options.non_answers) == 0, False)
    levels, day_order, n_rows = frame.attrs["levels"], frame.attrs["day_order"], len(frame)
    if not (kept := is_rating[raw.codes]).all():
        frame = frame[kept]
    if frame.empty:
        return None
    (rows, users), (others, items), (codes, values) = (
        _counted(frame[role]) for role in ("user", "item", "rating")
    )
    further = (frame[role].to_numpy() if role in frame else None for role in ("time", "weight"))
    entries = Triples(rows, others, codes.astype(np.min_scalar_type(len(values))), *further)
    checksum = 0  # the order counts too, since it decides between repeated pairs
    for array in *entries, *(hash_array(each.index.to_numpy()) for each in (users, items, values)):
        checksum = zlib.crc32(b"" if array is None else array.tobytes(), checksum)
    counts = Counts(
        users,
        items,
        values,
        found_in=dict.fromkeys(values.index, name),
        layouts={layout: name},
        day_orders={day_order: name} if day_order else {},
        levels=levels,
        warnings=messages,
        skipped=n_rows - len(frame),
        checksums={name: checksum},
    )
    return Part(counts, entries)


def _counted(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return each cell's position among the distinct values, and each value's count."""
    positions, distinct = pd.factorize(column)
    return positions.astype(np.int32), pd.Series(np.bincount(positions), np.asarray(distinct))


def counts_of(*parts: Part | None) -> Counts | None:
    return merge(*(part and part.counts for part in parts))


def merge(*maybe: Counts | None) -> Counts | None:
    """Add up the counts of several sources. Return None if none of them has ratings."""
    if not (several := [one for one in maybe if one]):
        return None
    return Counts(
        users=_merge_ids([one.users for one in several]),
        items=_merge_ids([one.items for one in several]),
        values=pd.concat(one.values for one in several).groupby(level=0, sort=False).sum(),
        found_in=dict(ChainMap(*(one.found_in for one in several))),
        layouts=dict(ChainMap(*(one.layouts for one in several))),
        day_orders=dict(ChainMap(*(one.day_orders for one in several))),
        levels=several[0].levels,
        warnings=[message for one in several for message in one.warnings][:10],
        skipped=sum(one.skipped for one in several),
        checksums={name: checksum for one in several for name, checksum in one.checksums.items()},
    )


def _merge_ids(counts: list[pd.Series]) -> pd.Series:
    """Add up counts by id, sorted as on one machine. If any source has text ids, all are text."""
    together = pd.concat(counts)
    is_text = len({one.index.dtype.kind in "iuf" for one in counts}) > 1
    ids, places = tidy(together.index, is_text)
    return pd.Series(np.bincount(places, together).astype(np.int64), ids.index)
