"""The model that the CG solvers fit: one value for each factor, offset and cut."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import load, total
from mmmf.data import Ids
from mmmf.data.csr import CSR
from mmmf.losses import Loss
from mmmf.losses.ordistic import Ordistic
from mmmf.losses.squared import Squared
from mmmf.losses.thresholds import AllThreshold, ImmediateThreshold
from mmmf.model.fitted import Factors, Model, overlay
from mmmf.model.side_features import SideFeatures
from mmmf.model.storable import require_array, storable

for _loss in AllThreshold, ImmediateThreshold, Ordistic, Squared:
    storable(_loss)


@storable
@dataclass(frozen=True)
class Regularization:
    """The weights of the objective's terms, apart from the loss."""

    factors: float  # λ
    count_power: float  # a row's λ is scaled by (its count / the mean count) to this power
    offsets: float  # 0: no offsets
    pull: float  # of each user's cuts toward the shared ones
    prior_means: bool  # whether rows are drawn toward a `PriorMean`, or toward zero


@storable
@dataclass(frozen=True, eq=False)
class PriorMean:
    """Where one side's rows are expected to lie, before their ratings are seen."""

    side: SideFeatures
    factor_weights: np.ndarray  # features × width; the first feature is the constant
    offset_weights: np.ndarray
    mean_count: float

    def unrated(self, ids: Ids, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The factors and offsets of `count` rows without ratings, the first of which are `ids`."""
        empty = CSR(np.zeros(count + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.uint8))
        design = self.side.design(ids, empty)
        return design @ self.factor_weights, design @ self.offset_weights

    @cached_property
    def unseen(self) -> tuple[np.ndarray, np.ndarray]:
        return self.unrated(Ids([]), 1)

    def check(self, width: int) -> None:
        self.side.check()
        require_array(self.factor_weights, (self.side.n_features, width))
        require_array(self.offset_weights, (self.side.n_features,))


@storable
@dataclass(frozen=True, eq=False)
class Link:
    """What calibrates a loss's probabilities."""

    sharpness: float = 1.0
    # Each level's chance whatever the score. Tied thresholds would otherwise rule a level out.
    floor: np.ndarray | None = None


@storable
@dataclass(frozen=True, kw_only=True, eq=False)
class PointModel(Model):
    """A stranger, at position -1, is a row without ratings or features, with the shared cuts."""

    loss: Loss
    rank: int
    user_factors: np.ndarray
    item_factors: np.ndarray
    user_offsets: np.ndarray
    item_offsets: np.ndarray
    cuts: np.ndarray  # a row for each user
    shared_cuts: np.ndarray
    user_prior_mean: PriorMean
    item_prior_mean: PriorMean
    regularization: Regularization
    link: Link
    by_interval: bool  # predict the threshold interval that holds the score, not the median

    @cached_property
    def factors(self) -> Factors:
        arrays = self.user_factors, self.item_factors, self.user_offsets, self.item_offsets
        return Factors(*arrays, self.loss.thresholds(self.cuts), self.rank)

    def scores(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        scores = np.empty(len(rows), np.float32)
        score_pairs(
            (self.user_factors, self.user_offsets, *self.user_prior_mean.unseen),
            (self.item_factors, self.item_offsets, *self.item_prior_mean.unseen),
            np.ascontiguousarray(rows, np.int32),
            np.ascontiguousarray(columns, np.int32),
            scores,
        )
        return scores

    def cuts_of(self, rows: np.ndarray) -> np.ndarray:
        cuts = self.cuts.take(rows, axis=0)
        cuts[rows < 0] = self.shared_cuts
        return cuts

    def probabilities(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        return self.probabilities_at(rows, self.scores(rows, columns))

    def probabilities_at(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        chances = self.loss.probabilities(scores, self.cuts_of(rows), self.link.sharpness)
        if self.link.floor is None:
            return chances
        return (1 - self.link.floor.sum()) * chances + self.link.floor

    def levels(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        if self.by_interval or (self.loss.median_is_interval and self.link.floor is None):
            return self.loss.interval(self.scores(rows, columns), self.cuts_of(rows))
        return super().levels(rows, columns)

    def with_users(self, other: Self) -> Self:
        users = self.users.extend(other.users)
        positions = users.locate(other.users.index)
        return replace(
            self,
            users=users,
            user_factors=overlay(self.user_factors, other.user_factors, positions),
            user_offsets=overlay(self.user_offsets, other.user_offsets, positions),
            cuts=overlay(self.cuts, other.cuts, positions),
        )

    def check(self) -> None:
        super().check()
        width = width_of(self.rank)
        n_cuts = len(self.loss.start(np.full(K := len(self.scale), 1 / K), self.scale.values))
        require_array(self.user_factors, (len(self.users), width))
        require_array(self.item_factors, (len(self.items), width))
        require_array(self.user_offsets, (len(self.users),))
        require_array(self.item_offsets, (len(self.items),))
        require_array(self.cuts, (len(self.users), n_cuts))
        require_array(self.shared_cuts, (n_cuts,))
        if self.link.floor is not None:
            require_array(self.link.floor, (K,))
        self.user_prior_mean.check(width)
        self.item_prior_mean.check(width)


def width_of(rank: int) -> int:
    """Factors are stored with columns of zeros up to a power of two, which compiles well."""
    return max(8, 1 << (rank - 1).bit_length())


@kernel
def score_pairs(
    users: tuple, items: tuple, rows: np.ndarray, columns: np.ndarray, scores: np.ndarray
) -> None:
    """Each side is (factors, offsets, then the same again with a stranger's in row 0)."""
    for pair in range(len(rows)):
        row, column = rows[pair], columns[pair]
        u = users[0][row] if row >= 0 else users[2][0]
        v = items[0][column] if column >= 0 else items[2][0]
        products = load(u, 0, 8) * load(v, 0, 8)
        for at in range(8, len(u), 8):
            products += load(u, at, 8) * load(v, at, 8)
        user_offset = users[1][row] if row >= 0 else users[3][0]
        item_offset = items[1][column] if column >= 0 else items[3][0]
        scores[pair] = total(products) + (user_offset + item_offset)
