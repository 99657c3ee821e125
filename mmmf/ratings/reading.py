"""Read ratings and pairs."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmmf.ratings.ids import Ids
from mmmf.ratings.scale import Scale
from mmmf.ratings.table import Ratings


class Pairs(NamedTuple):
    users: Any
    items: Any
    times: np.ndarray | None = None


def _frame(source: Any) -> pd.DataFrame:
    if not isinstance(source, str | Path):
        return pd.DataFrame(source)
    with Path(source).open() as file:
        line = file.readline()
    separator = next(s for s in ("::", "\t", ",", " ") if s in line)
    header = None if line[0].isdigit() else 0
    engine = "python" if separator == "::" else "c"
    return pd.read_csv(source, sep=separator, header=header, engine=engine)


def read_ratings(source: Any, *, levels: Any = None, **options: Any) -> Ratings:
    if isinstance(source, Ratings):
        return source
    frame = _frame(source)
    frame = frame.drop_duplicates(list(frame.columns[:2]), keep="last")
    rows, users = pd.factorize(frame.iloc[:, 0], sort=True)
    columns, items = pd.factorize(frame.iloc[:, 1], sort=True)
    values = frame.iloc[:, 2].to_numpy()
    scale = Scale.of(np.unique(values) if levels is None else levels)
    times = (
        pd.to_numeric(frame.iloc[:, 3], errors="coerce").to_numpy(float)
        if frame.shape[1] > 3
        else None
    )
    rows, columns = rows.astype(np.int32), columns.astype(np.int32)
    return Ratings(Ids(users), Ids(items), scale, rows, columns, scale.encode(values), times)


def as_ratings(X: Any, y: Any = None, levels: Any = None) -> Ratings:
    if y is not None:
        X = pd.DataFrame(X).iloc[:, :2].assign(rating=np.asarray(y))
    return read_ratings(X, levels=levels)


def read_pairs(source: Any, **options: Any) -> Pairs:
    if isinstance(source, Ratings):
        users, items = source.users.index.to_numpy(), source.items.index.to_numpy()
        return Pairs(users[source.rows], items[source.columns], source.times)
    frame = _frame(source)
    return Pairs(frame.iloc[:, 0].to_numpy(), frame.iloc[:, 1].to_numpy())
