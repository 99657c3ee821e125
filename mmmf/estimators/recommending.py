"""A request for lists: its arguments checked, and its users dealt out to threads."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mmmf import progress
from mmmf.compute.threads import Pool
from mmmf.data import Ids
from mmmf.data.ids import as_array
from mmmf.errors import InputError, warn_about
from mmmf.estimators.checks import check_integer
from mmmf.estimators.fitted_state import Fitted
from mmmf.model.recommendation import Ranker, high_code

# A task for one thread makes about this many rows, and a table is made of this many tasks.
_TASK_ROWS, _TABLE_TASKS = 4096, 32


def recommendations(
    fitted: Fitted,
    users: Any,
    n: int,
    candidates: Any,
    exclude: Any,
    by: str,
    high: Any,
    include_rated: bool,
    *,
    n_jobs: int | None,
    verbose: bool,
) -> Iterator[pd.DataFrame]:
    """`recommend`'s table in parts, for a caller that writes each and lets it go."""
    n = check_integer("The length of a list", n, 1)
    if by not in ("picks", "rating"):
        raise InputError(f"Items are ranked by 'picks' or by 'rating', not by {by!r}.")
    if users is None:
        ids = fitted.model.users.index.to_numpy()
        rows = np.arange(len(ids), dtype=np.int32)
    else:
        ids = np.asarray(_listed(users))
        fitted = fitted.serving(ids)
        rows = fitted.model.users.locate(ids)
        warn_about(ids[rows < 0], "These users are new, and get the average user's list")
    model = fitted.model
    include_rated = include_rated or not (rows >= 0).any()  # strangers have rated nothing
    barred = _barred(model.items, candidates, exclude)
    ranker = Ranker(model, n, by == "picks", high_code(model.scale, high), barred, include_rated)
    if not include_rated:
        model.training("Leaving rated items out of the lists")
    if ranker.by_implicit:
        with progress.shown(verbose):
            ranker = replace(ranker, model=fitted.recommending(n_jobs))

    task = max(1, _TASK_ROWS // min(n, len(model.items)))
    starts = range(0, max(1, len(rows)), task)
    with Pool(n_jobs) as pool, progress.task("Recommending", len(starts)) as advance:
        for first in range(0, len(starts), _TABLE_TASKS):
            tasks = [slice(at, at + task) for at in starts[first : first + _TABLE_TASKS]]
            parts = pool.map(lambda who: _columns(ranker, ids[who], rows[who]), tasks)
            columns = {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
            yield pd.DataFrame(columns, copy=False)
            advance(len(tasks))


def _listed(ids: Any) -> Any:
    if getattr(ids, "ndim", 1) > 1:
        raise InputError("Give the ids as a list or a single column, not as a table.")
    return as_array(ids if is_list_like(ids) else [ids])


def _barred(items: Ids, candidates: Any, exclude: Any) -> np.ndarray | None:
    if candidates is None and exclude is None:
        return None
    barred = np.full(len(items) + 1, candidates is not None)  # the extra place takes unknown ids
    if candidates is not None:
        candidates = _listed(candidates)
        columns = items.locate(candidates)
        warn_about(candidates[columns < 0], "Left out, as the model does not know these candidates")
        barred[columns] = False
    if exclude is not None:
        exclude = _listed(exclude)
        columns = items.locate(exclude)
        if (columns < 0).all():  # a few unknown ones are no news, and could not be chosen anyway
            warn_about(exclude, "Nothing is excluded, as the model knows none of these items")
        barred[columns] = True
    return barred[:-1]


def _columns(ranker: Ranker, ids: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    model, lists = ranker.model, ranker.lists(rows)
    pairs = rows[lists.owners], lists.columns
    return {
        "user": ids[lists.owners],
        "item": np.asarray(model.items.index.array.take(lists.columns)),
        "rank": lists.ranks,
        "score": lists.scores,
        "rating": model.scale.labels[model.levels(*pairs)],
        "p_high": model.probabilities(*pairs)[:, ranker.high :].sum(axis=1),
        "known": pairs[0] >= 0,
    }
