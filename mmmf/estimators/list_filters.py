"""What `recommend` takes as `candidates` and `exclude`, located in a model."""

from collections.abc import Mapping
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mmmf.data import Ids, Ratings
from mmmf.data.cells import quote
from mmmf.data.csr import Sparsity
from mmmf.data.ids import as_array, one_or_many, spelling
from mmmf.errors import InputError, warn_about
from mmmf.io import Pairs, read_pairs
from mmmf.lists.ranker import Filter


def read_filter(name: str, given: Any, items: Ids, users: np.ndarray, everyone: bool) -> Filter:
    """Read the argument `name`, "candidates" or "exclude", for the `users` of one request."""
    if given is None:
        return Filter()
    pairs = _as_pairs(name, given, items)
    ids = one_or_many(given) if pairs is None else pairs.items
    columns = items.locate(ids)
    known = columns >= 0
    if name == "candidates" and not known.all():
        warn_about(pd.unique(ids[~known]), "Left out, as the model does not know these candidates")
    elif not known.any():  # a few unknown ones are no news, and could not be chosen anyway
        warn_about(pd.unique(ids), "Nothing is excluded, as the model knows none of these items")
    if pairs is None:
        return Filter(common=np.unique(columns[known]))

    owners, rows = _distinct(pairs.users)
    lines = owners.locate(users)
    if len(owners) and len(users) and (lines < 0).all():
        result = "There are no lists" if name == "candidates" else "Nothing is excluded"
        warn_about(owners.index, f"{result}, as `{name}=` names only other users")
    elif name == "candidates" and everyone:
        unknown = ~np.isin(np.arange(len(owners)), lines)
        warn_about(owners.index[unknown], "These users are new, and get a list only if asked for")
    elif name == "candidates":
        warn_about(users[lines < 0], "These users have no candidates, and so no list")
    order = np.argsort(rows[known], kind="stable")
    starts = np.searchsorted(rows[known][order], np.arange(len(owners) + 1))
    return Filter(per_user=Sparsity(starts, columns[known][order]), lines=lines)


def _as_pairs(name: str, given: Any, items: Ids) -> Pairs | None:
    """Read a filter that differs between users as pairs. Return None for one list of items."""
    if isinstance(given, pd.Series) and len(given) and _is_list(given.iloc[0], items):
        given = given.to_dict()  # as from groupby("user").agg(list)
    if isinstance(given, Mapping):
        for user, user_items in given.items():
            if not is_list_like(user_items):
                raise InputError(
                    f"A dict for `{name}=` gives each user a list of items, but {quote(user)} has"
                    f" {quote(user_items)}. For the same items for everyone, give a list."
                )
        lists = [
            user_items.tolist() if hasattr(user_items, "tolist") else list(user_items)
            for user_items in given.values()
        ]
        users = as_array(given).repeat([len(user_items) for user_items in lists])
        return Pairs(users, as_array(chain.from_iterable(lists)))
    is_rows = isinstance(given, list | tuple) and len(given) and _is_list(given[0], items)
    is_table = getattr(given, "ndim", 1) > 1 or hasattr(given, "columns")
    if is_rows or is_table or isinstance(given, Pairs | Ratings | PathLike):
        return read_pairs(given)
    return None


def _is_list(cell: Any, items: Ids) -> bool:
    """Tell whether a cell is a list of ids. A tuple that is an item's id is not."""
    return is_list_like(cell) and not (isinstance(cell, tuple) and items.locate([cell])[0] >= 0)


def _distinct(ids: np.ndarray) -> tuple[Ids, np.ndarray]:
    """Return the distinct ids, and the position of each given id among them."""
    rows, distinct = pd.factorize(ids)
    if distinct.dtype.kind != "i":  # 7 and "7" are one user
        merged, distinct = pd.factorize(np.array([spelling(one) for one in distinct], object))
        rows = merged[rows]
    return Ids(distinct), rows
