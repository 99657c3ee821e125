"""Prepare new users' ratings for folding in, and merge the folded-in users into a model."""

from dataclasses import replace

import numpy as np

from mmmf.data import Ratings
from mmmf.data.events import Events
from mmmf.errors import InputError, warn_about
from mmmf.model.arrays import overlay
from mmmf.model.fitted import Model

UNKNOWN_ITEMS = "Left out, as the model does not know these items"


def over_known_items(model: Model, ratings: Ratings) -> Ratings:
    """Keep the ratings of items that the model knows, and number those items as it does."""
    columns = model.items.locate(ratings.items.index)[ratings.columns]
    known = columns >= 0
    if not known.any():
        raise InputError(
            "The model knows none of the rated items. If they are named by title, add `titles=`."
        )
    if not known.all():
        warn_about(ratings.items.index[np.unique(ratings.columns[~known])], UNKNOWN_ITEMS)
    located = replace(ratings, items=model.items, columns=columns).take(known)
    present, rows = np.unique(located.rows, return_inverse=True)
    users = ratings.users if len(present) == len(ratings.users) else ratings.users.take(present)
    return replace(located, users=users, rows=rows.astype(np.int32))


def with_earlier_ratings(model: Model, ratings: Ratings) -> Ratings:
    """Add to `ratings`, which are over the model's items, the same users' training ratings."""
    rows = model.users.locate(ratings.users.index)
    known = np.flatnonzero(rows >= 0).astype(np.int32)
    if model.ratings is None or not len(known):
        remark = "Fitted afresh, as the model does not carry these users' earlier ratings"
        warn_about(ratings.users.index[known] if len(known) else (), remark)
        return ratings
    model.require_weights("Folding in a known user")
    known = known[np.argsort(rows[known])]
    earlier = model.ratings_of(rows[known])
    earlier_rows = known[np.searchsorted(rows[known], earlier.rows)]
    return replace(earlier, users=ratings.users, rows=earlier_rows).merge(ratings)


def join(model: Model, folded: Model) -> Model:
    """Merge a model and its folded-in users into one model, which has no recommender."""
    both, added = model.with_users(folded), folded.training("Merging folded-in users")
    both = both.with_sides(model.sides[0].joined(folded.sides[0]), model.sides[1])
    if folded.events and (model.ratings is not None or model.events):
        rows = both.users.locate(folded.users.index)[folded.events.rows]
        parts = model.events, replace(folded.events, rows=rows)
        both = replace(both, events=Events.latest(*filter(None, parts)))
    if model.ratings is not None:
        both = both.with_ratings(replace(model.ratings.merge(added), users=both.users))
    if model.left_out is None:
        return both
    counts = overlay(model.left_out, folded.user_counts, both.users.locate(folded.users.index))
    return replace(both, left_out=counts, recommender=None)
