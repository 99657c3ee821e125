"""Giving a model its events.

Events never reach a solver. A user or item that has only events joins the model where an unseen
one stands, so the predicted ratings stay as they are.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ids, Ratings
from mmmf.data.cells import listed
from mmmf.data.events import Events
from mmmf.data.ids import as_array, tidy
from mmmf.data.pairs import Cells, Pairs
from mmmf.errors import InputError, warn, warn_about
from mmmf.estimators.checks import unless_empty
from mmmf.estimators.distributing import is_distributed
from mmmf.estimators.odd_rows import warn_of_stray_events
from mmmf.io.pairs import read_events
from mmmf.model.fitted import Model
from mmmf.model.folded import UNKNOWN_ITEMS
from mmmf.model.forgetting import without

# So many users or items, with none that the model knows, are more likely misspelled than new.
_MANY_IDS = 20


def given_events(source: Any) -> Pairs | None:
    """Read any events or pairs that were passed. A Dask DataFrame is brought to this machine."""
    events = unless_empty(read_events, source.compute() if is_distributed(source) else source)
    return events if events is not None and len(events.users) else None


def with_events(model: Model, events: Pairs | None, is_new: bool = True) -> Model:
    """Return the model with these events beside its own, and with their users and items.

    If the events are new to the model, warn of stray dates, and of ids that match no rating.
    """
    if events is None or not len(events.users):
        return model
    users, rows = _extended(model.users, events.users)
    items, columns = _extended(model.items, events.items)
    for role, ids, places, known in (
        ("users", users, rows, len(model.users)),
        ("items", items, columns, len(model.items)),
    ):
        is_first_items = role == "items" and model.events is None
        if is_new and places.min() >= known and (is_first_items or len(ids) - known >= _MANY_IDS):
            warn_about(
                ids.index[known:],
                f"None of the events' {role} has a rating. Check that both tables use the same ids",
            )
    added = Cells(rows, columns, events.times)
    both = Events.latest(*filter(None, [model.events]), added)
    model = replace(model.with_ids(users, items), events=both, timeless=False)
    if is_new:
        warn_of_stray_events(added, model)
    return model


def events_set_aside(model: Model) -> tuple[Model, Pairs | None]:
    """Undo `with_events`, so that a solver sees no user or item that has only events."""
    if not (events := model.events) or (ratings := model.ratings) is None:
        return model, None
    sides = (model.users, events.rows, ratings.rows), (model.items, events.columns, ratings.columns)
    unrated = []
    for (ids, picked, rated), side in zip(sides, model.sides, strict=True):
        own = ids.index[np.setdiff1d(picked, rated)]
        unrated.append(own[side.described.locate(own) < 0])
    users, items = model.users.index.to_numpy(), model.items.index.to_numpy()
    smaller = replace(without(replace(model, events=None), *unrated), axes=model.axes)
    return smaller, Pairs(users[events.rows], items[events.columns], events.times)


def with_events_back(model: Model, source: Any) -> Model:
    """Return a model that was saved without its ratings, with the events that it was fitted on."""
    if source is None:
        if model.events is not None and not model.events:
            warn(
                "This model was fitted with events. Unless you supply them too, with `events=`,"
                " lists may hold items that a user has an event for."
            )
        return model
    if model.left_out is None:
        raise InputError(
            "This model carries all that it was fitted on. To add events, use `mmmf update`."
        )
    cells = Cells.of_pairs(read_events(source), model, 1)
    if strangers := np.count_nonzero(~cells.known):
        raise InputError(
            f"These are not the model's events: {strangers:,} of them have a user or item that it"
            " does not know. To add events, use `mmmf update`."
        )
    return replace(model, events=Events.latest(cells))


def for_folding_events(
    models: list[Model], ratings: Ratings, events: Pairs | None
) -> tuple[Ids, Events | None]:
    """Return the users of `ratings` and then those of `events`, and all of their events.

    `models` hold their earlier events. Items that the first of those lacks are left out.
    """
    users, parts = ratings.users, []
    if events is not None and len(events.users):
        columns = models[0].items.locate(events.items)
        known = columns >= 0
        if not known.any() and not len(ratings):
            raise InputError(
                f"The model knows none of the events' items: {listed(events.items, 5)}."
            )
        warn_about(pd.unique(events.items[~known]), UNKNOWN_ITEMS)
        users, rows = _extended(users, events.users[known])
        times = None if events.times is None else events.times[known]
        parts.append(Cells(rows, columns[known], times))
    for model in reversed(models):
        if model.events:
            rows = model.users.locate(users.index)
            earlier = model.events_of(rows[rows >= 0])
            owners = pd.Index(rows[rows >= 0]).get_indexer(earlier.rows)
            parts.insert(0, replace(earlier, rows=np.flatnonzero(rows >= 0)[owners]))
    return users, Events.latest(*parts) if any(parts) else None


def _extended(ids: Ids, asked: Any) -> tuple[Ids, np.ndarray]:
    """Return `ids` and then those of `asked` that are new, and the position of each of `asked`."""
    which, distinct = pd.factorize(as_array(asked))
    own, places = tidy(pd.Index(distinct), is_text=False)
    ids = ids.extend(own) if len(ids) else own
    return ids, ids.locate(own.index)[places[which]]
