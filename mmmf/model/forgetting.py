"""Remove users, items or single pairs from a model, with every row that belongs to them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mmmf.data import Ids
from mmmf.data.cells import shown
from mmmf.data.events import among
from mmmf.data.ids import one_or_many, spelling
from mmmf.data.pairs import Cells, Pairs
from mmmf.data.scale import MixedScale
from mmmf.errors import InputError, warn_about
from mmmf.model.axes import select
from mmmf.model.fitted import Model
from mmmf.model.posterior import Posterior
from mmmf.model.side_features import SideFeatures
from mmmf.model.table_encoding import CategoryEncoding, NumberEncoding

_HOUR = 3600


def without(model: Model, users: Any, items: Any) -> Model:
    """Return the model without these ids, or the model itself if it knows none of them.

    The other users' and items' parameters stay as they are.
    """
    asked = _as_ids("user", users), _as_ids("item", items)
    known = model.users, model.items
    if axes := model.axes:  # the frame's axes also list ids that have no ratings
        known = model.users.extend(axes.users), model.items.extend(axes.items)
    found = [ids.locate(named) for ids, named in zip(known, asked, strict=True)]
    unknown = [one for named, at in zip(asked, found, strict=True) for one in named[at < 0]]
    sizes = len(model.users), len(model.items)
    stays = [~np.isin(np.arange(size), at) for size, at in zip(sizes, found, strict=True)]
    if not all(map(np.any, stays)):
        raise InputError("That would leave the model with no users, or with no items.")
    warn_about(unknown, "Not forgotten, as the model does not know these ids")
    if len(unknown) == sum(map(len, asked)):
        return model
    scale = levels_without(model.scale, items, model.items.take(stays[1]))
    return _keeping(replace(model, scale=scale, axes=axes and axes.without(*asked)), *stays)


def without_pairs(model: Model, pairs: Pairs) -> tuple[Model, Ids]:
    """Return the model without these pairs' ratings and events, and the users who lost a rating.

    Those users' parameters are still as they were.
    """
    ratings, events = model.ratings, model.events
    if ratings is None:
        raise InputError(
            "This model does not carry its ratings or events, so no pair can be removed from it."
            " Remove the pairs from your table, and fit again."
        )
    asked = Cells.of_pairs(pairs, model, 1)
    held = [Cells(ratings.rows, ratings.columns), *filter(None, [events])]
    is_held = np.any([among(asked, cells) for cells in held], axis=0)
    strays = zip(pairs.users[~is_held].tolist(), pairs.items[~is_held].tolist(), strict=True)
    unknown = [f"({shown(user)}, {shown(item)})" for user, item in strays]
    if (goes := among(held[0], asked)).all():
        raise InputError("That would leave the model with no ratings.")
    warn_about(unknown, "Not forgotten, as the model has no rating or event for these pairs")
    if not is_held.any():
        return model, Ids([])
    smaller = replace(
        model,
        ratings=ratings.take(~goes),
        events=events and events.take(~among(events, asked)),
        left_out=_counts_left(model, goes),
        recommender=None,
    )
    return smaller, model.users.take(np.unique(ratings.rows[goes]))


def levels_without(levels: Any, items: Any, remaining: Ids | None = None) -> Any:
    """Return a scale, or any other value of `levels=`, without the entries for these items."""
    asked = _as_ids("item", items)
    if isinstance(levels, MixedScale):
        return _scale_without(levels, asked, remaining)
    if isinstance(levels, Mapping):
        gone = set(map(spelling, asked))
        return {name: scale for name, scale in levels.items() if spelling(name) not in gone}
    return levels


def _scale_without(scale: MixedScale, items: np.ndarray, remaining: Ids | None) -> MixedScale:
    """Drop these items' scales, and blank the words that only they offered as answers.

    The levels keep their places, since the model's arrays and its probabilities run along them.
    """
    kept = np.setdiff1d(np.arange(len(scale.items)), scale.items.locate(items))
    used, kinds = np.unique(scale.kinds[kept], return_inverse=True)
    labels = scale.labels.copy()
    # An item that came after the fit offers every level.
    if scale.in_words and (remaining is None or (scale.items.locate(remaining.index) >= 0).all()):
        for code in np.flatnonzero((scale.places[used] < 0).all(axis=0)):
            labels[code] = f"(forgotten level {code + 1})"
    own_scales = tuple(scale.own_scales[kind] for kind in used)
    return MixedScale(labels, scale.items.take(kept), kinds.astype(np.int32), own_scales)


def _as_ids(role: str, ids: Any) -> np.ndarray:
    return np.asarray(one_or_many([] if ids is None else ids, f"{role}s to forget"), object)


def _keeping(model: Model, user_stays: np.ndarray, item_stays: np.ndarray) -> Model:
    """Return the model with only the users and items that these two masks keep."""
    rows, columns = np.flatnonzero(user_stays), np.flatnonzero(item_stays)
    users, items = _kept(model.users, rows), _kept(model.items, columns)
    user_side, item_side = model.sides
    if (ratings := model.ratings) is not None:
        model = replace(model, left_out=_counts_left(model, ~item_stays[ratings.columns]))
    smaller = replace(select(model, users=rows, items=columns), users=users, items=items)
    smaller = smaller.with_sides(_side(user_side, users, columns), _side(item_side, items, rows))
    new_rows, new_columns = (stays.cumsum(dtype=np.int32) - 1 for stays in (user_stays, item_stays))

    def renumbered(table: Any) -> Any:
        table = table.take(user_stays[table.rows] & item_stays[table.columns])
        return replace(table, rows=new_rows[table.rows], columns=new_columns[table.columns])

    if ratings is not None:
        ratings = renumbered(ratings)
        ratings = replace(ratings, users=users, items=items, scale=model.scale, covariates=None)
    events = model.events and renumbered(model.events)
    if recommender := smaller.recommender:
        smaller = replace(
            smaller, recommender=recommender.scrubbed(item_stays, not user_stays.all())
        )
    return without_stray_times(replace(smaller, ratings=ratings, events=events))


def _counts_left(model: Model, goes: np.ndarray) -> np.ndarray | None:
    """Return `model.left_out` less the ratings under the mask `goes`.

    A model has those counts beside its ratings if the ratings were left out once, and given back.
    """
    if model.left_out is None or model.ratings is None:
        return None
    lost = np.bincount(model.ratings.rows[goes], minlength=len(model.users))
    return np.maximum(model.left_out - lost, 0)


def without_stray_times(model: Model) -> Model:
    """Remove from the model's parameters the times of ratings that it no longer has."""
    ratings = model.ratings
    if (drift := model.drift) is not None:
        # `drift.end` is the last rating's time. Without the ratings, round it up to the hour.
        end = np.ceil(drift.end / _HOUR) * _HOUR
        if np.isfinite(model.latest_time):
            end = model.latest_time
        model = replace(model, drift=replace(drift, end=float(end)))
    if isinstance(model, Posterior) and model.temporal_bias is not None:
        model = replace(model, temporal_bias=model.temporal_bias.pruned(ratings))
    return model


def _kept(ids: Ids, positions: np.ndarray) -> Ids:
    return ids if len(positions) == len(ids) else ids.take(positions)


def _side(side: SideFeatures, ids: Ids, others: np.ndarray) -> SideFeatures:
    """Return the side features of just these `ids`, and of the rows `others` of the other side.

    The encoding quotes numbers and categories from the table, so those of the removed ids go too.
    """
    stays, encoding = ids.locate(side.described.index) >= 0, side.encoding
    if encoding is None or stays.all():
        return side.take(ids, others)
    columns, start = [], 0
    for column in encoding.columns:
        here = (start <= encoding.kept) & (encoding.kept < start + column.width)
        features = np.zeros((len(stays), column.width), np.float32)
        features[:, encoding.kept[here] - start] = side.table[:, here] + encoding.centre[here]
        start += column.width
        if isinstance(column, NumberEncoding):
            column = _numbers(column, features, stays)
        elif isinstance(column, CategoryEncoding):
            column = _categories(column, features[stays])
        columns.append(column)
    return replace(side.take(ids, others), encoding=replace(encoding, columns=columns))


def _numbers(column: NumberEncoding, features: np.ndarray, stays: np.ndarray) -> NumberEncoding:
    """Remove from a column's encoding the knots and edges that only the removed rows had."""
    ranks, has_number = features[:, 0] / 12**0.5 + 0.5, features[:, 1] < 0.5
    going, staying = np.sort(ranks[has_number & ~stays]), np.sort(ranks[has_number & stays])

    def holds(held: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        sought = np.interp(numbers, column.knots, column.ranks)
        return np.searchsorted(held, sought - 1e-6) < np.searchsorted(held, sought + 1e-6)

    knots_go, edges_go = (
        holds(going, numbers) & ~holds(staying, numbers) for numbers in (column.knots, column.edges)
    )
    if not (knots_go.any() or edges_go.any()):
        return column
    knots, ranks = column.knots[~knots_go], column.ranks[~knots_go]
    if not len(knots):
        knots, ranks = np.zeros(1), np.full(1, 0.5)
    # An edge may lie halfway to one of their numbers. The knot below it makes the same bands.
    edges = knots[np.maximum(np.searchsorted(knots, column.edges, side="right") - 1, 0)]
    return replace(column, knots=knots, ranks=ranks, edges=edges)


def _categories(column: CategoryEncoding, indicators: np.ndarray) -> CategoryEncoding:
    """Rename each category that no row has any more, to a name that no cell can hold."""
    in_use = indicators.max(axis=0, initial=0) > 0.5
    names = [name if in_use[k] else f"|{k}" for k, name in enumerate(column.categories)]
    return replace(column, categories=names)
