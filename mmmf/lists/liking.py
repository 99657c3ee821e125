"""What the model of ratings adds to a list: the chance of a high rating, or the expected one."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mmmf.compute.kernels import FEW
from mmmf.data.pairs import Cells
from mmmf.lists.top_n import Index, ItemIndex, Route, products
from mmmf.losses.odds import logit
from mmmf.model.fitted import Factors, Model

_LONGEST_LOG_ODDS = 30
_MANY_USERS = 64
_INDEXES: WeakKeyDictionary[Factors, ItemIndex] = WeakKeyDictionary()


class ChanceOfHigh(NamedTuple):
    """A power of the probability of a high rating, with log-odds that are linear in the score.

    The line runs through the model's own log-odds on either side of the user's threshold. It is
    exact for the default loss, and lets one formula serve every other.
    """

    U: np.ndarray
    V: np.ndarray
    item_offsets: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    power: float

    @classmethod
    def of(cls, model: Model, rows: np.ndarray, high: int, power: float) -> "ChanceOfHigh":
        """Fit the line for each user in `rows`. `high` is the lowest code of a high rating."""
        factors = model.factors
        threshold = of_users(factors.thresholds[:, high - 1], rows)
        scores = np.concatenate([threshold - 1, threshold + 1])
        chances = model.probabilities_at(np.concatenate([rows, rows]), scores)[:, high:].sum(axis=1)
        below, above = logit(chances.clip(1e-6, 1 - 1e-6)).astype(np.float32).reshape(2, -1)
        slopes = (above - below) / 2
        offsets = of_users(factors.user_offsets, rows)
        intercepts = (above + below) / 2 + slopes * (offsets - threshold)
        U = of_users(factors.user_factors, rows)
        return cls(U, factors.item_factors, factors.item_offsets, slopes, intercepts, power)

    def __call__(self, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return each pair's weight. If `owners` is a column vector, return users × items."""
        z = products(self.U, self.V, owners, columns)
        z += self.item_offsets[columns]
        z *= -self.slopes[owners]
        z -= self.intercepts[owners]
        np.exp(np.minimum(z, _LONGEST_LOG_ODDS, out=z), out=z)
        z += 1
        np.log(z, out=z)  # NumPy's log and exp together are quicker than its power
        z *= -self.power
        return np.exp(z, out=z)


class ExpectedRatings(Index):
    """An index whose affinity is the expected rating. It has no bound, so every item is scored."""

    def __init__(self, model: Model, rows: np.ndarray) -> None:
        self._model, self._rows = model, rows

    def __len__(self) -> int:
        return len(self._model.items)

    def affinities(self, P: np.ndarray, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        rows, columns = np.broadcast_arrays(self._rows[owners], columns)
        shape, rows, columns = rows.shape, rows.ravel(), columns.ravel()
        # Loading a kernel pays off only for many users, so for a few the blocks stay small.
        step = FEW if len(self._rows) < _MANY_USERS else 4 * FEW
        blocks = [slice(start, start + step) for start in range(0, max(1, len(rows)), step)]
        expected = [self._model.expected(Cells(rows[block], columns[block])) for block in blocks]
        return np.concatenate(expected, dtype=np.float32).reshape(shape)

    def route(self, columns: np.ndarray) -> Route:
        unbounded = np.full(len(columns), np.inf, np.float32)
        return Route.of(columns, len(self), np.zeros_like(unbounded), unbounded)


def index_of_scores(model: Model) -> ItemIndex:
    """Return the index whose affinity is u·v + the item's offset. It is kept for later requests."""
    factors = model.factors
    index = ItemIndex(factors.item_factors, factors.item_offsets, factors.user_factors)
    return _INDEXES.setdefault(factors, index)


def of_users(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return these users' rows of an array. A new user, at row -1, gets the average row."""
    taken = array[rows]
    if np.count_nonzero(rows < 0):
        taken[rows < 0] = array.mean(axis=0)
    return taken
