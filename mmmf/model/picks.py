"""Who picks what: how likely a user is to rate an item at all, whatever they would think of it."""

from dataclasses import dataclass

import numpy as np

from mmmf.model.storable import require_array, storable


@storable
@dataclass(frozen=True, eq=False)
class Picks:
    """A one-class factorization, in which p·q estimates the chance of a pick."""

    user_factors: np.ndarray
    item_factors: np.ndarray

    def check(self, n_users: int, n_items: int) -> None:
        width = self.item_factors.shape[-1]
        require_array(self.user_factors, (n_users, width))
        require_array(self.item_factors, (n_items, width))
