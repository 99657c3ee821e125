"""Users who were folded in, kept beside the model that they did not change.

Copying a model costs time in proportion to its size. Keeping its guests apart lets a new person
be folded in and given a list without that copy.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmmf.data import Ratings
from mmmf.model.fitted import Model, overlay


class Visit(NamedTuple):
    host: Model
    guests: Model  # the folded-in users alone, over the host's items

    def joined(self) -> Model:
        return join(self.host, self.guests)


def join(model: Model, guests: Model) -> Model:
    """One model of both sets of users, its picks left to be worked out."""
    both = model.with_users(guests)
    ratings = left_out = None
    if model.ratings is not None and guests.ratings is not None:
        ratings = replace(model.ratings.merge(guests.ratings), users=both.users)
    if model.left_out is not None:
        rows = both.users.locate(guests.users.index)
        left_out = overlay(model.left_out, guests.user_counts, rows)
    return replace(both, ratings=ratings, recommender=None, left_out=left_out)


def with_earlier_ratings(model: Model, ratings: Ratings) -> Ratings:
    """`ratings`, which are over the model's items, and what the model has from the same users."""
    rows = model.users.locate(ratings.users.index)
    if model.ratings is None or (rows < 0).all():
        return ratings
    position = np.full(len(model.users), -1, np.int32)
    position[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    earlier = model.ratings.take(position[model.ratings.rows] >= 0)
    return replace(earlier, users=ratings.users, rows=position[earlier.rows]).merge(ratings)
