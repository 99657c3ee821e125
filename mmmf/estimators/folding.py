"""Folding in: fitting new users with the items fixed."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pandas.api.types import is_list_like

from mmmf.data import Ids, Ratings
from mmmf.errors import InputError
from mmmf.estimators.holder import Fitted, warn_about
from mmmf.io import read_person
from mmmf.model.folded import Visit, join, with_earlier_ratings

_UNKNOWN_ITEMS = "Left out, as the model does not know these items"
_NO_EARLIER_RATINGS = "Fitted afresh, as the model does not carry these users' earlier ratings"


class Folding(Fitted):
    def fold_in(self, X: Any, y: Any = None, *, user: Any = None, titles: Any = None) -> Self:
        """A model that knows these users too. The items stay fixed, and this model is unchanged.

        `X` holds ratings in any form that `fit` takes. With `user`, it holds that one person's: a
        dict or Series from item to rating, or a table with no user column. `titles` (a file, or a
        Series from item to title) lets them name items by title and year.

        Items that the model lacks are left out, with a warning. For a user whom it knows already,
        the earlier ratings still count.
        """
        host = self._host()
        if user is not None:
            if y is not None or is_list_like(user):
                raise InputError("user= is one id, and X then holds both the items and ratings.")
            ratings = self._read_person(X, user, titles)
        elif isinstance(X, Mapping) and not any(map(is_list_like, X.values())):
            raise InputError("These look like one person's ratings: name them with user=.")
        elif titles is None:
            ratings = self._over_known_items(self._read(X, y))
        else:
            raise InputError("Titles are matched for one person at a time: pass user= too.")
        if host.ratings is None:
            known = ratings.users.index[host.users.locate(ratings.users.index) >= 0]
            warn_about(known, _NO_EARLIER_RATINGS)
        if self._visit is not None:
            ratings = with_earlier_ratings(self._visit.guests, ratings)
        ratings = with_earlier_ratings(host, ratings)
        guests = self._as_fitted()._fold_in(host, ratings)
        guests = replace(guests, ratings=ratings, recommender=None, left_out=None)
        if self._visit is not None:
            guests = join(self._visit.guests, guests)

        folded = copy(self)
        folded._visit = Visit(host, guests)
        folded.__dict__.pop("_model", None)
        return folded

    def _read_person(self, X: Any, user: Any, titles: Any) -> Ratings:
        host = self._host()
        person = read_person(X, host.items, host.scale, titles)
        warn_about(person.unknown, _UNKNOWN_ITEMS)
        return replace(person.ratings, users=Ids([user]))

    def _over_known_items(self, ratings: Ratings) -> Ratings:
        """The ratings of the model's own items, with the columns as the model numbers them."""
        items = self._host().items
        columns = items.locate(ratings.items.index)[ratings.columns]
        known = columns >= 0
        if not known.any():
            raise InputError(
                "The model knows none of the rated items. If they are named by title, add --titles."
            )
        if not known.all():
            unknown = ratings.items.index[np.unique(ratings.columns[~known])]
            warn_about(unknown, _UNKNOWN_ITEMS)
        located = replace(ratings, items=items, columns=columns).take(known)
        present, rows = np.unique(located.rows, return_inverse=True)
        users = ratings.users if len(present) == len(ratings.users) else ratings.users.take(present)
        return replace(located, users=users, rows=rows.astype(np.int32))
