"""A request for lists or vectors: its arguments checked, and its users dealt out to threads."""

from collections.abc import Iterable, Iterator
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.compute.threads import Pool
from mmmf.data.ids import one_or_many
from mmmf.data.pairs import Cells
from mmmf.data.scale import high_code
from mmmf.errors import InputError, warn, warn_about
from mmmf.estimators.checks import check_length
from mmmf.estimators.list_filters import read_filter
from mmmf.estimators.state import State
from mmmf.lists.lister import ORDERS, Lister
from mmmf.lists.ranker import Ranker
from mmmf.lists.ranking import Ranking
from mmmf.lists.vectors import item_vectors, user_vectors

# A task for one thread makes about this many rows, from at most this many of users' own candidates.
_TASK_ROWS, _TASK_PAIRS = 2560, 1 << 14
# A table is made of this many tasks.
_TABLE_TASKS = 32
_COLUMNS = pd.Index(["user", "item", "rank", "score", "rating", "p_high", "known", "because"])
_MIXED = (
    "This model's items are on different scales, so their ratings cannot be ranked against each"
    " other. For lists, fit one with a single scale in `levels=`."
)


def recommendations(
    state: State,
    users: Any,
    *,
    n: int,
    by: str | None,
    high: Any,
    candidates: Any = None,
    exclude: Any = None,
    include_rated: bool = False,
    novelty: float = 0,
    warn: bool = True,
    n_jobs: int | None,
    verbose: bool,
) -> Iterator[pd.DataFrame]:
    """Yield `recommend`'s table in parts, for a caller that writes each and lets it go.

    Parameters
    ----------
    warn
        Whether to warn of users whom the model has not seen.
    """
    n, by = check_length(n), _order(state, by)
    _check_novelty(novelty, by)
    lister, ids, rows = _located(state, users)
    if warn:
        warn_about(ids[rows < 0], "These users are new, and get a newcomer's list")
    model = lister.model
    high = high_code(model.scale, high)
    only = read_filter("candidates", candidates, model.items, ids, users is None)
    never = read_filter("exclude", exclude, model.items, ids, users is None)
    if not (include_rated or lister.source.is_available) and (rows >= 0).any():
        lister.source.entries(rows, "Leaving rated items out of the lists")  # refuses
    rankings, hosts = _rankings(lister, by, n_jobs, verbose)
    ranker = Ranker(
        model=model,
        source=lister.source,
        host=lister.host.model,
        ranking=hosts,
        tastes=None if rankings is None else rankings.tastes,
        rows=rows,
        n=n,
        high=high,
        candidates=only,
        exclude=never,
        include_rated=include_rated,
        novelty=float(novelty),
        weighed=lister.weighed.get(by) if len(rows) == 1 and rows[0] == 0 else None,
    )

    who, size = np.arange(len(rows)), _TASK_ROWS // min(max(n, 10), len(model.items))
    if only.per_user is not None and only.lines is not None:
        who = who[only.lines >= 0]
        size = min(size, _TASK_PAIRS * len(only.per_user) // max(1, len(only.per_user.others)))
    size = max(1, size)
    if len(who) <= size:
        yield _table(lister.host, _columns(ranker, ids, who))
        return
    tasks = [who[start : start + size] for start in range(0, len(who), size)]
    with Pool(n_jobs) as pool, progress.task("Recommending", len(tasks)) as advance:
        for first in range(0, len(tasks), _TABLE_TASKS):
            parts = pool.map(partial(_columns, ranker, ids), tasks[first : first + _TABLE_TASKS])
            yield _table(lister.host, map(np.concatenate, zip(*parts, strict=True)))
            advance(len(parts))


def vectors(
    state: State, users: Any, by: str | None, n_jobs: int | None, verbose: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the two tables of `Factorization.vectors`: the users' vectors, and the items'."""
    by = _order(state, by)
    lister, ids, rows = _located(state, users)
    warn_about(ids[rows < 0], "These users are new, and get a newcomer's vector")
    rankings, hosts = _rankings(lister, by, n_jobs, verbose)
    model, kept = lister.model, lister.host.cache
    if (items := kept.get(by)) is None:
        items = item_vectors(lister.host.model, hosts)
        if users is not None:  # a server asks again for each visitor
            items.flags.writeable = False
            kept[by] = items
    names = [f"v{k}" for k in range(items.shape[1])]
    return (
        pd.DataFrame(user_vectors(model, rankings, rows), pd.Index(ids, name="user"), names),
        pd.DataFrame(items, model.items.index.rename("item"), names, copy=users is None),
    )


def neighbours(state: State, by: str | None, n_jobs: int | None, verbose: bool) -> pd.DataFrame:
    """Return the table of `Factorization.neighbours`."""
    ranking, items = _rankings(state.host, _order(state, by), n_jobs, verbose)[1], state.base.items
    if ranking is None or (table := ranking.neighbours) is None:
        return pd.DataFrame({"item": items.index[:0], "neighbour": items.index[:0], "weight": []})
    links = pd.DataFrame(
        {"item": table.sources, "neighbour": table.columns, "weight": table.values}
    )
    links = links.groupby(["item", "neighbour"], as_index=False).sum().query("weight > 0")
    links = links.sort_values(["item", "weight"], ascending=[True, False], ignore_index=True)
    return links.assign(item=items.index[links["item"]], neighbour=items.index[links["neighbour"]])


def _check_novelty(novelty: Any, by: str) -> None:
    if not isinstance(novelty, Real) or not 0 <= float(novelty) <= 1:
        raise InputError(f"`novelty=` must be a number between 0 and 1, not {novelty!r}.")
    if novelty and by == "rating":
        raise InputError(
            '`novelty=` does not go with `by="rating"`, which takes no notice of popularity.'
            " Leave one of them out."
        )


def _order(state: State, by: str | None) -> str:
    if state.base.scale.is_mixed:
        warn(_MIXED)
    if by is None:
        return state.host.orders[0]
    if by not in ORDERS:
        raise InputError(f"Items are ranked by 'next', 'picks' or 'rating', not by {by!r}.")
    return by


def _located(state: State, users: Any) -> tuple[Lister, np.ndarray, np.ndarray]:
    """Return the smallest lister for these users, their ids, and their rows in its model."""
    if users is None:
        ids = state.model.users.index.to_numpy()
        return state.lister(), ids, np.arange(len(ids), dtype=np.int32)
    ids = np.asarray(one_or_many(users))
    lister = state.lister(ids)
    return lister, ids, lister.model.users.locate(ids)


def _rankings(
    lister: Lister, by: str, n_jobs: int | None, verbose: bool
) -> tuple[Ranking, Ranking] | tuple[None, None]:
    """Return the lister's ranking and its host's. Ranking by "rating" needs neither."""
    if by == "rating":
        return None, None
    with progress.shown(verbose):
        return lister.ranking(by, n_jobs), lister.host.ranking(by, n_jobs)


def _columns(ranker: Ranker, ids: np.ndarray, who: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the columns that `_COLUMNS` names, for these positions among the request's users."""
    model, (lists, because) = ranker.model, ranker.lists(who)
    owners = who[lists.owners]
    cells = Cells(ranker.rows[owners], lists.columns)
    items = np.asarray(model.items.index.array.take(lists.columns))
    chances = model.probabilities(cells)
    levels = model.scale.labels[model.levels_given(cells, chances)]
    p_high = chances[:, ranker.high :].sum(axis=1)
    return ids[owners], items, lists.ranks, lists.scores, levels, p_high, cells.rows >= 0, because


def _table(host: Lister, columns: Iterable[np.ndarray]) -> pd.DataFrame:
    """Return the lists' columns as the DataFrame that `recommend` returns.

    All results share one Index of column names, since making one takes a tenth of a request.
    """
    if (ids := host.cache.get("ids")) is None:  # of a type that can be blank, as integers cannot
        ids = host.cache["ids"] = pd.array(host.model.items.index.to_numpy())
    *others, because = columns
    table = pd.DataFrame(dict(enumerate([*others, ids.take(because, allow_fill=True)])), copy=False)
    table.columns = _COLUMNS.view()
    return table
