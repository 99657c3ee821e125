"""The model that the CG solvers fit: one value for each factor, offset and cut."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Annotated, Any, Self

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import FEW, formula, kernel
from mmmf.compute.simd import Vector, load, total
from mmmf.data import Ids
from mmmf.data.pairs import Cells
from mmmf.losses import Loss
from mmmf.model.arrays import overlay
from mmmf.model.axes import Axes
from mmmf.model.fitted import Factors, Model
from mmmf.model.side_features import SideFeatures


@dataclass(frozen=True)
class Regularization:
    """The weights of the regularization terms in the objective."""

    factors: float  # λ
    count_power: float  # a row's λ is scaled by (its count / the mean count) to this power
    offsets: float  # 0: no offsets
    pull: float  # of each user's cuts toward the shared ones
    prior_means: bool  # whether rows are drawn toward a `PriorMean`, or toward zero


@dataclass(frozen=True, eq=False)
class PriorMean:
    """A regression that predicts the users' or the items' parameters from their features."""

    side: SideFeatures
    # The first feature is the constant.
    factor_weights: Annotated[np.ndarray, Axes("features width")]
    offset_weights: Annotated[np.ndarray, Axes("features")]
    mean_count: float

    def unrated(self, ids: Ids, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return factors and offsets for `n_rows` unrated rows: `ids` first, then unseen ids."""
        weights = np.column_stack([self.factor_weights, self.offset_weights])
        means = self.side.unrated(ids, n_rows, weights)
        return means[:, :-1], means[:, -1]

    def extend(
        self, factors: np.ndarray, offsets: np.ndarray, ids: Ids
    ) -> tuple[np.ndarray, np.ndarray]:
        """Append rows for `ids`, which have no ratings, and then the row for an unseen id."""
        added_factors, added_offsets = self.unrated(ids, len(ids) + 1)
        extended = aligned_zeros((len(factors) + len(added_factors), factors.shape[1]))
        np.concatenate([factors, added_factors], out=extended)
        return extended, np.concatenate([offsets, added_offsets])

    def axis_sizes(self) -> dict[str, int]:
        return {"features": self.side.n_features}


@dataclass(frozen=True, eq=False)
class Link:
    """The calibration that turns a loss's scores and cuts into probabilities of the levels."""

    sharpness: float = 1.0
    # Each level's chance whatever the score. Tied thresholds would otherwise rule a level out.
    floor: Annotated[np.ndarray | None, Axes("levels")] = None

    def probabilities(self, loss: Loss, scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Return the calibrated chance of each level, for each score and its row of cuts."""
        chances = loss.probabilities(scores, cuts, self.sharpness)
        return chances if self.floor is None else (1 - self.floor.sum()) * chances + self.floor


@dataclass(frozen=True, kw_only=True, eq=False)
class PointModel(Model):
    """A model with one value for each parameter.

    An unseen user or item has the last row, which is that of someone without ratings or features,
    and the shared cuts.
    """

    loss: Loss
    rank: int
    user_factors: Annotated[np.ndarray, Axes("users+1 width")]
    item_factors: Annotated[np.ndarray, Axes("items+1 width")]
    user_offsets: Annotated[np.ndarray, Axes("users+1")]
    item_offsets: Annotated[np.ndarray, Axes("items+1")]
    cuts: Annotated[np.ndarray, Axes("users+1 cuts")]
    user_prior_mean: PriorMean
    item_prior_mean: PriorMean
    regularization: Regularization
    link: Link
    by_interval: bool  # predict the threshold interval that holds the score, not the median

    @cached_property
    def factors(self) -> Factors:
        arrays = self.user_factors, self.item_factors, self.user_offsets, self.item_offsets
        U, V, user_offsets, item_offsets = (array[:-1] for array in arrays)
        thresholds = self.loss.thresholds(self.cuts[:-1])
        return Factors(U, V, user_offsets, item_offsets, thresholds, self.rank)

    @property
    def rises_with_score(self) -> bool:
        return not (self.scale.is_mixed or self.selection)

    @property
    def shared_cuts(self) -> np.ndarray:
        """The cuts that each user's are drawn toward, and that an unseen user gets."""
        return self.cuts[-1]

    @property
    def sides(self) -> tuple[SideFeatures, SideFeatures]:
        return self.user_prior_mean.side, self.item_prior_mean.side

    def with_sides(self, user_side: SideFeatures, item_side: SideFeatures) -> Self:
        return replace(
            self,
            user_prior_mean=replace(self.user_prior_mean, side=user_side),
            item_prior_mean=replace(self.item_prior_mean, side=item_side),
        )

    def scores(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return u·v plus both offsets for each (row, column) pair."""
        users, items = (
            (self.user_factors, self.user_offsets),
            (self.item_factors, self.item_offsets),
        )
        return score_pairs(users, items, rows, columns)

    def likelihood(self, cells: Cells) -> np.ndarray:
        return self.probabilities_at(cells.rows, self.scores(cells.rows, cells.columns))

    def probabilities_at(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self.link.probabilities(self.loss, scores, self.cuts.take(rows, axis=0))

    def levels(self, cells: Cells) -> np.ndarray:
        is_median = self.loss.median_is_interval and self.link.floor is None
        if (self.by_interval or is_median) and not self.alters_likelihood(cells.times):
            scores = self.scores(cells.rows, cells.columns)
            return self.loss.interval(scores, self.cuts.take(cells.rows, axis=0))
        return super().levels(cells)

    def levels_given(self, cells: Cells, chances: np.ndarray) -> np.ndarray:
        return self.levels(cells)

    def with_unrated(self, rows: np.ndarray, columns: np.ndarray) -> Self:
        U, user_offsets = self.user_prior_mean.unrated(self.users.take(rows), len(rows))
        V, item_offsets = self.item_prior_mean.unrated(self.items.take(columns), len(columns))
        return replace(
            self,
            user_factors=overlay(self.user_factors, U, rows),
            user_offsets=overlay(self.user_offsets, user_offsets, rows),
            item_factors=overlay(self.item_factors, V, columns),
            item_offsets=overlay(self.item_offsets, item_offsets, columns),
        )

    def axis_sizes(self) -> dict[str, int]:
        even_shares = np.full(len(self.scale), 1 / len(self.scale))
        n_cuts = len(self.loss.start(even_shares, self.scale.values))
        return {"width": width_of(self.rank), "cuts": n_cuts}

    def check_values(self) -> None:
        self._check_sides(self.rank)


def width_of(rank: int) -> int:
    """Return the columns that factors are padded to: a power of two, which compiles well."""
    return max(8, 1 << (rank - 1).bit_length())


def score_pairs(users: tuple, items: tuple, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the score of each pair. `users` and `items` each hold factors and offsets."""
    if len(rows) <= FEW:
        u, v = users[0].take(rows, axis=0), items[0].take(columns, axis=0)
        return _score(u, v, users[1][rows], items[1][columns])
    scores = np.empty(len(rows), np.float32)
    pairs = np.ascontiguousarray(rows, np.int32), np.ascontiguousarray(columns, np.int32)
    _scoring(users[0].shape[1])(*users, *items, *pairs, scores)
    return scores


@formula
def _score(u: Vector, v: Vector, user_offset: Any, item_offset: Any) -> Any:
    return total(u * v) + (user_offset + item_offset)


@cache
def _scoring(width: int) -> Any:
    """Return the kernel that scores pairs whose factors have `width` columns."""

    @kernel
    def score_all(
        U: np.ndarray,
        user_offsets: np.ndarray,
        V: np.ndarray,
        item_offsets: np.ndarray,
        rows: np.ndarray,
        columns: np.ndarray,
        scores: np.ndarray,
    ) -> None:
        """Write the score of each (row, column) pair into `scores`."""
        for pair in range(len(rows)):
            row, column = rows[pair], columns[pair]
            u, v = load(U[row], 0, width), load(V[column], 0, width)
            scores[pair] = _score(u, v, user_offsets[row], item_offsets[column])

    return score_all
