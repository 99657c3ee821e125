"""The methods and attributes that show what a model has learned."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ids
from mmmf.errors import InputError
from mmmf.estimators.checks import check_integer
from mmmf.estimators.holder import Fitted
from mmmf.model.explain import effects
from mmmf.model.similarity import most_similar


class Understanding(Fitted):
    def similar_items(self, item: Any, n: int = 10) -> pd.DataFrame:
        """The items that the same people like and dislike: item, rank and similarity (−1 to 1)."""
        return _similar("item", self._model.items, self._model.factors.item_factors, item, n)

    def similar_users(self, user: Any, n: int = 10) -> pd.DataFrame:
        """The users who like and dislike the same items: user, rank and similarity (−1 to 1)."""
        return _similar("user", self._model.users, self._model.factors.user_factors, user, n)

    def explain(self, user: Any, item: Any, n: int = 10) -> pd.DataFrame:
        """The user's own ratings that move this prediction most: item, rating and effect.

        The effect is the expected rating less what it would be without that rating, with the user
        fitted afresh both times and the items fixed.
        """
        n = check_integer("The length of a list", n, 1)
        model = self._model
        row, column = _position("user", model.users, user), _position("item", model.items, item)
        ratings, changes = effects(model, row, column, n, self._as_fitted()._fold_in)
        return ratings.to_frame()[["item", "rating"]].assign(effect=changes)

    @property
    def user_factors_(self) -> pd.DataFrame:
        """U, indexed by user. A pair's score is u·v plus both offsets."""
        factors = self._model.factors
        return self._by_user(factors.user_factors[:, : factors.rank])

    @property
    def item_factors_(self) -> pd.DataFrame:
        """V, indexed by item."""
        factors = self._model.factors
        return self._by_item(factors.item_factors[:, : factors.rank])

    @property
    def user_offsets_(self) -> pd.DataFrame:
        """What each user adds to the score of every item."""
        return self._by_user(self._model.factors.user_offsets, ["offset"])

    @property
    def item_offsets_(self) -> pd.DataFrame:
        """What each item adds to every user's score."""
        return self._by_item(self._model.factors.item_offsets, ["offset"])

    @property
    def thresholds_(self) -> pd.DataFrame:
        """The scores at which each user passes from a level to the next: "1|2", "2|3" and so on."""
        names = [f"{lower}|{upper}" for lower, upper in pairwise(self._model.scale.names)]
        return self._by_user(self._model.factors.thresholds, names)

    def _by_user(self, array: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.DataFrame(array, self._model.users.index.rename("user"), columns, copy=True)

    def _by_item(self, array: np.ndarray, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.DataFrame(array, self._model.items.index.rename("item"), columns, copy=True)


def _position(kind: str, ids: Ids, one: Any) -> int:
    position = int(ids.locate([one])[0])
    if position < 0:
        raise InputError(f"The model does not know the {kind} {one}.")
    return position


def _similar(kind: str, ids: Ids, factors: np.ndarray, one: Any, n: int) -> pd.DataFrame:
    n = check_integer("The length of a list", n, 1)
    nearest, cosines = most_similar(factors, _position(kind, ids, one), n)
    ranks = np.arange(1, len(nearest) + 1)
    return pd.DataFrame({kind: ids.index[nearest], "rank": ranks, "similarity": cosines})
