"""Who picks what: how likely a user is to rate an item at all, whatever they would think of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mmmf.model.arrays import require_array

WIDTH = 64


@dataclass(frozen=True, eq=False)
class ImplicitFactors:
    """A one-class factorization: p·q + the item's offset grows with the chance of a pick."""

    user_factors: np.ndarray
    item_factors: np.ndarray
    item_offsets: np.ndarray
    regularization: float

    @cached_property
    def item_gram(self) -> np.ndarray:
        """Q'Q, which is all that folding in needs of the items that a user did not pick."""
        return self.item_factors.T @ self.item_factors

    def take(self, users: np.ndarray, items: np.ndarray) -> Self:
        """As `Model.take`, though these arrays have no unseen row."""
        return replace(
            self,
            user_factors=self.user_factors[users[:-1]],
            item_factors=self.item_factors[items[:-1]],
            item_offsets=self.item_offsets[items[:-1]],
        )

    def check(self, n_users: int, n_items: int) -> None:
        require_array(self.user_factors, (n_users, WIDTH))
        require_array(self.item_factors, (n_items, WIDTH))
        require_array(self.item_offsets, (n_items,))
        if not self.regularization > 0:
            raise ValueError("a regularization is not positive")
