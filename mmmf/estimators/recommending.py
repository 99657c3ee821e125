"""The method that recommends items."""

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
from mmmf.errors import InputError
from mmmf.estimators.checks import check_integer
from mmmf.estimators.holder import Fitted, warn_about
from mmmf.model.fitted import Model, overlay
from mmmf.model.recommendation import Ranker, high_code
from mmmf.solvers.implicit_als import fit_implicit, fold_in_implicit

# A task for one thread makes about this many rows, and a table is made of this many tasks.
_TASK_ROWS, _TABLE_TASKS = 4096, 32


class Recommending(Fitted):
    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        by: str = "picks",
        high: Any = None,
        include_rated: bool = False,
    ) -> pd.DataFrame:
        """The best `n` unrated items for one user, a list of users or, by default, everyone.

        The columns are user, item, rank, score, rating (the predicted level), p_high (the chance
        of a high rating) and known. A user whom the model has not seen gets the average user's
        list, with `known` false.

        candidates, exclude: choose only among these items; never choose these.
        by: "picks" scores an item by how likely the user is to pick it, times the root of the
            chance of a high rating; "rating" scores it by the expected rating alone.
        high: the lowest level that counts as high. By default 4 on a scale of 1 to 5.
        include_rated: let the user's own rated items be chosen too.
        """
        tables = list(self._recommendations(users, n, candidates, exclude, by, high, include_rated))
        return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)

    def _recommendations(
        self,
        users: Any,
        n: int,
        candidates: Any,
        exclude: Any,
        by: str,
        high: Any,
        include_rated: bool,
    ) -> Iterator[pd.DataFrame]:
        """`recommend`'s table in parts, for a caller that writes each and lets it go."""
        n = check_integer("The length of a list", n, 1)
        if by not in ("picks", "rating"):
            raise InputError(f"Items are ranked by 'picks' or by 'rating', not by {by!r}.")
        model, ids, rows = self._find_users(users)
        include_rated = include_rated or not (rows >= 0).any()  # strangers have rated nothing
        barred = _barred(model.items, candidates, exclude)
        ranker = Ranker(
            model, n, by == "picks", high_code(model.scale, high), barred, include_rated
        )
        if not include_rated:
            model.training("Leaving rated items out of the lists")
        if ranker.by_implicit:
            self._add_implicit(model)

        task = max(1, _TASK_ROWS // min(n, len(model.items)))
        starts = range(0, max(1, len(rows)), task)
        with Pool(self.n_jobs) as pool, progress.task("Recommending", len(starts)) as advance:
            for first in range(0, len(starts), _TABLE_TASKS):
                tasks = [slice(at, at + task) for at in starts[first : first + _TABLE_TASKS]]
                parts = pool.map(lambda who: _columns(ranker, ids[who], rows[who]), tasks)
                columns = {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
                yield pd.DataFrame(columns, copy=False)
                advance(len(tasks))

    def _find_users(self, users: Any) -> tuple[Model, np.ndarray, np.ndarray]:
        """The smallest model that serves these users, their ids, and their rows in it."""
        if users is None:
            model = self._model
            return model, model.users.index.to_numpy(), np.arange(len(model.users), dtype=np.int32)
        ids = np.asarray(_listed(users))
        if self._visit and ((rows := self._visit.guests.users.locate(ids)) >= 0).all():
            return self._visit.guests, ids, rows
        rows = self._model.users.locate(ids)
        warn_about(ids[rows < 0], "These users are new, and get the average user's list")
        return self._model, ids, rows

    def _add_implicit(self, model: Model) -> None:
        """Work out `model.picks` if need be. Like a cached property, it follows from the rest."""
        if model.recommender is not None:
            return
        if self._visit is None or model is self._visit.host:
            ratings = model.training("Learning who picks what")
            with progress.shown(self.verbose):
                implicit = fit_implicit(ratings, self.n_jobs, self._earlier_implicit)
        else:
            host, guests = self._visit
            self._add_implicit(host)
            assert host.recommender is not None
            implicit = fold_in_implicit(host.recommender, guests.by_user, self.n_jobs)
            if model is not guests:
                rows = model.users.locate(guests.users.index)
                everyone = overlay(host.recommender.user_factors, implicit.user_factors, rows)
                implicit = replace(implicit, user_factors=everyone)
        object.__setattr__(model, "recommender", implicit)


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
