"""Who picks what: how likely a user is to rate an item at all, whatever they would think of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from mmmf.lists.next_items import NextItems
from mmmf.lists.top_n import ItemIndex
from mmmf.model.axes import Axes
from mmmf.model.fitted import Model, Recommender

WIDTH = 64
# Estimated picks can be zero or negative. At this floor, the rating alone orders such items.
_LEAST_PICK = 1e-6


@dataclass(frozen=True, eq=False)
class ImplicitFactors(Recommender):
    """A one-class factorization: p·q + the item's offset grows with the chance of a pick."""

    user_factors: Annotated[np.ndarray, Axes("users implicit")]
    item_factors: Annotated[np.ndarray, Axes("items implicit")]
    item_offsets: Annotated[np.ndarray, Axes("items")]
    regularization: float
    next_items: NextItems | None = None  # where the ratings have times
    # For each item, whether it is here by its features alone.
    guessed: Annotated[np.ndarray | None, Axes("items", np.bool_)] = None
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

    def axis_sizes(self) -> dict[str, int]:
        return {"implicit": WIDTH}

    def check_values(self) -> None:
        if not self.regularization > 0:
            raise ValueError("a regularization is not positive")


def implicit_of(model: Model) -> ImplicitFactors:
    """Return the recommender of a model that has learned one."""
    assert isinstance(model.recommender, ImplicitFactors)
    return model.recommender
