"""Who picks what: how likely a user is to rate an item at all, whatever they would think of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mmmf.model.arrays import overlay, require_array
from mmmf.model.next_items import NextItems
from mmmf.model.top_n import ItemIndex

WIDTH = 64
# Estimated picks can be zero or negative. At this floor, the rating alone orders such items.
_LEAST_PICK = 1e-6


@dataclass(frozen=True, eq=False)
class ImplicitFactors:
    """A one-class factorization: p·q + the item's offset grows with the chance of a pick."""

    user_factors: np.ndarray
    item_factors: np.ndarray
    item_offsets: np.ndarray
    regularization: float
    next_items: NextItems | None = None  # where the ratings have times
    guessed: np.ndarray | None = None  # for each item, whether it is here by its features alone
    boost: float = 1.0  # of those items' picks

    @cached_property
    def index(self) -> ItemIndex:
        scales = None if self.guessed is None else np.where(self.guessed, np.float32(self.boost), 1)
        offsets = self.item_offsets if scales is None else scales * self.item_offsets
        return ItemIndex(self.item_factors, offsets, self.user_factors, _LEAST_PICK, scales)

    @cached_property
    def next_indexes(self) -> tuple[ItemIndex, ItemIndex]:
        """For users with a history, and for those without."""
        now = self.next_items
        assert now is not None
        nobody, nothing = np.empty((1, 0), np.float32), self.item_factors[:, :0]
        return (
            ItemIndex(self.item_factors, now.popularity, now.tastes, now.popularity, now.scales),
            ItemIndex(nothing, now.popularity_if_new, nobody),
        )

    @cached_property
    def item_gram(self) -> np.ndarray:
        """Q'Q, which is all that folding in needs of the items that a user did not pick."""
        Q = self.item_factors if self.guessed is None else self.item_factors[~self.guessed]
        return Q.T @ Q

    @cached_property
    def inverse_gram(self) -> np.ndarray:
        """(Q'Q + λI)⁻¹"""
        return np.linalg.inv(self.item_gram + self.regularization * np.eye(WIDTH, dtype=np.float32))

    def with_users(self, other: Self, rows: np.ndarray) -> Self:
        """With the users of `other`, who share these items, at `rows`."""
        now = self.next_items
        if now is not None and other.next_items is not None:
            now = replace(now, tastes=overlay(now.tastes, other.next_items.tastes, rows))
        everyone = overlay(self.user_factors, other.user_factors, rows)
        return replace(self, user_factors=everyone, next_items=now)

    def take(self, users: np.ndarray, items: np.ndarray) -> Self:
        """As `Model.take`, though these arrays have no unseen row."""
        return replace(
            self,
            user_factors=self.user_factors[users[:-1]],
            item_factors=self.item_factors[items[:-1]],
            item_offsets=self.item_offsets[items[:-1]],
            next_items=self.next_items and self.next_items.take(users[:-1], items[:-1]),
            guessed=None if self.guessed is None else self.guessed[items[:-1]],
        )

    def check(self, n_users: int, n_items: int) -> None:
        require_array(self.user_factors, (n_users, WIDTH))
        require_array(self.item_factors, (n_items, WIDTH))
        require_array(self.item_offsets, (n_items,))
        if self.next_items is not None:
            self.next_items.check(n_users, n_items, WIDTH)
        if self.guessed is not None:
            require_array(self.guessed, (n_items,), np.bool_)
        if not self.regularization > 0:
            raise ValueError("a regularization is not positive")
