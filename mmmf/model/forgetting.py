"""Removing users and items from a model, with every row that is theirs."""

from dataclasses import replace
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from mmmf.data import Ids
from mmmf.data.cells import listed
from mmmf.data.ids import as_array
from mmmf.data.scale import MixedScale
from mmmf.errors import InputError, warn_about
from mmmf.model.fitted import Model


def without(model: Model, users: Any, items: Any) -> Model:
    """The model without these ids. The others' parameters stay as they are."""
    asked = _as_ids("user", users), _as_ids("item", items)
    known = model.users, model.items
    if axes := model.axes:  # it also names those who have no ratings
        known = model.users.extend(axes.users), model.items.extend(axes.items)
        model = replace(model, axes=axes.without(*asked))
    found = [ids.locate(own) for ids, own in zip(known, asked, strict=True)]
    unknown = [one for own, at in zip(asked, found, strict=True) for one in own[at < 0]]
    if len(unknown) == sum(map(len, asked)):
        raise InputError(
            f"The model knows none of these ids, so nothing was forgotten: {listed(unknown, 10)}."
            if unknown
            else "Nothing to forget: give some ids as `users=` or `items=`."
        )
    sizes = len(model.users), len(model.items)
    stays = [~np.isin(np.arange(size), at) for size, at in zip(sizes, found, strict=True)]
    if not all(map(np.any, stays)):
        raise InputError("That would leave the model with no users, or with no items.")
    warn_about(unknown, "Not forgotten, as the model does not know these ids")
    return _keeping(model, *stays)


def _as_ids(role: str, ids: Any) -> np.ndarray:
    if getattr(ids, "ndim", 1) > 1:
        raise InputError(f"Give the {role}s to forget as a list or one column, not as a table.")
    return np.asarray(as_array([] if ids is None else ids if is_list_like(ids) else [ids]), object)


def _keeping(model: Model, user_stays: np.ndarray, item_stays: np.ndarray) -> Model:
    rows, columns = np.flatnonzero(user_stays), np.flatnonzero(item_stays)
    users, items = _kept(model.users, rows), _kept(model.items, columns)
    with_unseen = np.append(rows, -1), np.append(columns, -1)

    if (ratings := model.ratings) is not None:
        ratings = ratings.take(user_stays[ratings.rows] & item_stays[ratings.columns])
    user_side, item_side = model.sides
    smaller = replace(model, ratings=ratings).take(*with_unseen)
    smaller = smaller.with_sides(user_side.take(users, columns), item_side.take(items, rows))

    scale = model.scale
    if isinstance(scale, MixedScale):
        scale = replace(scale, items=items, kinds=model.item_kinds[columns])
    if ratings is not None:
        new_rows, new_columns = (
            stays.cumsum(dtype=np.int32) - 1 for stays in (user_stays, item_stays)
        )
        ratings = replace(
            ratings, rows=new_rows[ratings.rows], columns=new_columns[ratings.columns]
        )
        ratings = replace(ratings, users=users, items=items, scale=scale)
    return replace(
        smaller,
        users=users,
        items=items,
        scale=scale,
        ratings=ratings,
        left_out=None if model.left_out is None else model.left_out[rows],
        drift=model.drift and model.drift.take(with_unseen[1], ratings),
        selection=model.selection and model.selection.take(with_unseen[1]),
        recommender=model.recommender and model.recommender.take(*with_unseen),
    )


def _kept(ids: Ids, positions: np.ndarray) -> Ids:
    return ids if len(positions) == len(ids) else ids.take(positions)
