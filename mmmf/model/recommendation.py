"""Each user's best items.

The highest predicted ratings make a poor list, being mostly obscure items. So by default an item's
score is (how likely the user is to pick it) × √(the chance that they rate it highly).
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmmf.data import Scale
from mmmf.errors import InputError
from mmmf.losses.odds import logit
from mmmf.model.fitted import Model
from mmmf.model.top_n import NOTHING, keep_best, strike_rated

# A block's users × items scores stay in the cache, unless that leaves BLAS too few rows.
_BLOCK_CELLS = 1 << 18
_FEWEST_USERS = 16


def high_code(scale: Scale, high: Any = None) -> int:
    """The lowest level that counts as high: `high`, or the first in the scale's top quarter."""
    if high is None:
        return math.ceil(0.75 * (len(scale) - 1))
    code = int(scale.locate(pd.Index([high], dtype=object))[0])
    if code < 1:
        raise InputError(
            f"A high rating (--high) starts at one of {', '.join(scale.names[1:])}, not at {high}."
        )
    return code


class Lists(NamedTuple):
    """The users' lists one after another, each best first."""

    owners: np.ndarray  # positions among the users that were asked for
    columns: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Ranker:
    """One request for lists. A user at row -1 gets those of the average user."""

    model: Model
    n: int
    by_implicit: bool
    high: int
    barred: np.ndarray | None  # for each item, whether it is left out of every list
    include_rated: bool

    @property
    def block_size(self) -> int:
        return max(_FEWEST_USERS, _BLOCK_CELLS // len(self.model.items))

    def lists(self, rows: np.ndarray) -> Lists:
        """Serial. Memory grows with `len(rows)` × n, and not with the number of items."""
        factors = self.model.factors
        U, offsets = _of_users(factors.user_factors, rows), _of_users(factors.user_offsets, rows)
        n = min(self.n, len(self.model.items))
        columns = np.full((len(rows), n), -1, np.int32)
        scores = np.full((len(rows), n), NOTHING, np.float32)
        first = (
            self.model.recommender if self.by_implicit else factors
        )  # what is scored for every item
        assert first is not None
        P, odds = _of_users(first.user_factors, rows), self._log_odds_of_high(rows, offsets)
        for start in range(0, len(rows), self.block_size):
            block = slice(start, start + self.block_size)
            bounds = P[block] @ first.item_factors.T
            bounds += first.item_offsets
            self._strike_out(bounds, rows[block])
            rating_model = U[block], factors.item_factors, factors.item_offsets, odds[block]
            keep_best(bounds, self.by_implicit, *rating_model, columns[block], scores[block])

        order = np.lexsort((columns, -scores))
        columns = np.take_along_axis(columns, order, axis=1)
        scores = np.take_along_axis(scores, order, axis=1)
        owners, places = np.nonzero(columns >= 0)
        columns, scores = columns[owners, places], scores[owners, places]
        if not self.by_implicit:  # say it in the scale's units
            chances = self.model.probabilities_at(rows[owners], scores + offsets[owners])
            scores = chances @ self.model.scale.values
        return Lists(owners, columns, places + 1, scores)

    def _log_odds_of_high(self, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """For each user, the slope and intercept of those log-odds in u·v + the item's offset.

        The line runs through the model's own log-odds on either side of the user's threshold. It
        is exact for the default loss, and lets one kernel serve every other.
        """
        threshold = _of_users(self.model.factors.thresholds[:, self.high - 1], rows)
        scores = np.concatenate([threshold - 1, threshold + 1])
        chances = self.model.probabilities_at(np.tile(rows, 2), scores)[:, self.high :].sum(axis=1)
        below, above = logit(chances.clip(1e-6, 1 - 1e-6)).reshape(2, -1)
        slope = (above - below) / 2
        intercept = (above + below) / 2 + slope * (offsets - threshold)
        return np.stack([slope, intercept], axis=1, dtype=np.float32)

    def _strike_out(self, bounds: np.ndarray, rows: np.ndarray) -> None:
        if self.barred is not None:
            np.copyto(bounds, NOTHING, where=self.barred)
        if not self.include_rated:
            strike_rated(bounds, rows, self.model.by_user.starts, self.model.by_user.others)


def _of_users(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = array[rows]
    if (rows < 0).any():
        taken[rows < 0] = array.mean(axis=0)
    return taken
