"""A model's predictions and parameters as tables, in the user's own ids and levels."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ids
from mmmf.data.pairs import Cells, Pairs
from mmmf.errors import InputError
from mmmf.model.fitted import Model, quantile
from mmmf.model.prediction import labelled, level_rule
from mmmf.model.similarity import most_similar


def check_interval(interval: float) -> None:
    """Raise InputError unless `interval` is a probability strictly between 0 and 1."""
    if not (isinstance(interval, Real) and 0 < interval < 1):
        raise InputError(f"`interval=` must be between 0 and 1, not {interval}. For 80%, pass 0.8.")


def prediction_table(
    model: Model,
    pairs: Pairs,
    rule: str,
    probabilities: bool,
    interval: float | None,
    n_jobs: int | None,
) -> pd.DataFrame:
    """Return the table of `predict_frame`, with a row for each pair."""
    if interval is not None:
        check_interval(interval)
    cells = Cells.of_pairs(pairs, model, n_jobs)
    chances = cells.map(model.probabilities, n_jobs)
    columns = {
        "user": pairs.users,
        "item": pairs.items,
        "rating": labelled(model, cells.map(level_rule(model, rule), n_jobs)),
        "expected": model.mean_of(chances, cells.columns),
        "known": cells.known,
    }
    if interval is not None:
        shares = {"low": (1 - interval) / 2, "high": (1 + interval) / 2}
        columns |= {end: labelled(model, quantile(chances, at)) for end, at in shares.items()}
    if probabilities:
        columns |= {f"p_{name}": chances[:, k] for k, name in enumerate(model.scale.names)}
    return pd.DataFrame(columns)


def similarity_table(role: str, ids: Ids, factors: np.ndarray, one: Any, n: int) -> pd.DataFrame:
    """Return a table of the `n` users or items whose factors are nearest to those of `one`."""
    nearest, cosines = most_similar(factors, position_of(role, ids, one), n)
    ranks = np.arange(1, len(nearest) + 1)
    return pd.DataFrame({role: ids.index[nearest], "rank": ranks, "similarity": cosines})


def indexed(role: str, ids: Ids, array: np.ndarray, columns: Any = None) -> pd.DataFrame:
    """Return a copy of the array as a frame indexed by id. `role` is the name of the index."""
    return pd.DataFrame(array, ids.index.rename(role), columns, copy=True)


def position_of(role: str, ids: Ids, one: Any) -> int:
    """Return the position of one user or item among `ids`. Raise InputError if it is unknown."""
    position = int(ids.locate([one])[0])
    if position < 0:
        raise InputError(f"The model does not know the {role} {one}.")
    return position
