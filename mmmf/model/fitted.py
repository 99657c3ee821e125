"""What every fitted model holds, and the little that each kind has to supply.

A model speaks in positions: a row is a position in `users`, a column one in `items`, a code one in
the scale, and -1 stands for a user or item that the model has not seen. So an array over users
or items has one more row, the last, for an unseen one. Models are immutable, so one can be shared
between threads and between estimators.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mmmf.data import Ids, Ratings, Scale
from mmmf.data.csr import CSR, group, grouping, spanned
from mmmf.data.scale import MixedScale
from mmmf.errors import InputError
from mmmf.model.arrays import require_array
from mmmf.model.corrections import Drift, Selection
from mmmf.model.frame_axes import FrameAxes
from mmmf.model.implicit import ImplicitFactors
from mmmf.model.side_features import SideFeatures
from mmmf.model.top_n import ItemIndex


@dataclass(frozen=True, eq=False)
class Factors:
    """Scores z = u·v + user offset + item offset, and the thresholds that cut them into levels."""

    user_factors: np.ndarray  # float32, users × width: the rank, padded with columns of zeros
    item_factors: np.ndarray
    user_offsets: np.ndarray
    item_offsets: np.ndarray
    thresholds: np.ndarray  # users × (K − 1), on the scores' scale
    rank: int

    @cached_property
    def index(self) -> ItemIndex:
        return ItemIndex(self.item_factors, self.item_offsets, self.user_factors)


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(ABC):
    """A fitted model. A subclass adds its parameters as fields, which file/schema.py lists."""

    users: Ids
    items: Ids
    scale: Scale
    ratings: Ratings | None  # what it was fitted on, over the same ids
    recommender: ImplicitFactors | None = None
    left_out: np.ndarray | None = None  # once `ratings` are left out, how many each user had
    drift: Drift | None = None
    selection: Selection | None = None
    axes: FrameAxes | None = None
    timeless: bool = False  # lists are by picks, even with times: so they were in version 1

    @property
    @abstractmethod
    def factors(self) -> Factors:
        """The parameters as one point: what ranking, similarity and the frames work from."""

    @property
    @abstractmethod
    def sides(self) -> tuple[SideFeatures, SideFeatures]:
        """The recipes for the users' features and for the items'."""

    @abstractmethod
    def with_sides(self, user_side: SideFeatures, item_side: SideFeatures) -> Self: ...

    @abstractmethod
    def likelihood(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The chance of each level as fitted, pairs × K. Callers want `probabilities`."""

    @abstractmethod
    def probabilities_at(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The chance of each level, pairs × K, for a typical item on which the user scores z."""

    @abstractmethod
    def with_users(self, other: Self) -> Self:
        """This model with `other`'s users too: new ones appended, known ones replaced.

        Sets `users` and the users' parameters; `folded.join` sees to the rest.
        """

    @abstractmethod
    def take(self, users: np.ndarray, items: np.ndarray) -> Self:
        """The parameters of just these rows and columns, each list ending in the unseen one's -1.

        `forgetting` sees to the fields of this class and to the sides.
        """

    @abstractmethod
    def with_unrated(self, rows: np.ndarray, columns: np.ndarray) -> Self:
        """This model with these users and items, which have no ratings, at their prior means."""

    @property
    def rises_with_score(self) -> bool:
        """Whether a user's expected rating of an item follows from `factors`' score alone."""
        return False

    def probabilities(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The chance of each level, pairs × K. Serial: the caller cuts blocks and runs threads."""
        chances = self.likelihood(rows, columns, times)
        if self.drift is not None and times is not None and self.drift.covers(times):
            self.drift.correct(chances, self._counts_by_row[rows], columns, times)
        if self.selection is not None:
            self.selection.correct(chances, columns)
        if self.scale.is_mixed:
            offered = self.scale.places[self.item_kinds[columns]] >= 0
            chances = np.where(offered, np.maximum(chances, 1e-9), 0)
            chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def alters_likelihood(self, times: np.ndarray | None) -> bool:
        """Whether `probabilities` differ from `likelihood` for pairs at these times."""
        is_later = self.drift is not None and self.drift.covers(times)
        return is_later or self.selection is not None or self.scale.is_mixed

    def expected(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The mean rating of each pair, in the units of its item's scale."""
        return self.mean_of(self.probabilities(rows, columns, times), columns)

    def mean_of(self, chances: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self.scale.is_mixed:
            return (chances * self.scale.values_by_kind[self.item_kinds[columns]]).sum(axis=1)
        return chances @ self.scale.values

    def values_of(self, codes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Levels as numbers on the scales of these items."""
        return self.scale.values_by_kind[self.item_kinds[columns], codes]

    @cached_property
    def item_kinds(self) -> np.ndarray:
        """Each item's position in `scale.scales`."""
        return self.scale.kinds_of(self.items)

    def levels(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The predicted level of each pair, as codes."""
        return quantile(self.probabilities(rows, columns, times), 0.5)

    def levels_given(
        self, rows: np.ndarray, columns: np.ndarray, chances: np.ndarray
    ) -> np.ndarray:
        """`levels`, for a caller that has the pairs' `probabilities` already."""
        return quantile(chances, 0.5)

    def check(self) -> None:
        """Raise ValueError unless the arrays fit together. Runs on whatever a model file held.

        Kernels do not check bounds, so a subclass extends this to every array that it indexes.
        """
        if self.ratings is not None:
            count = (len(self.ratings),)
            require_array(self.ratings.rows, count, np.int32, below=len(self.users))
            require_array(self.ratings.columns, count, np.int32, below=len(self.items))
            require_array(self.ratings.codes, count, np.uint8, below=len(self.scale))
            if self.ratings.times is not None:
                require_array(self.ratings.times, count, np.float64)
                if np.isinf(self.ratings.times).any():
                    raise ValueError("a time is infinite")
            if (weights := self.ratings.weights) is not None:
                require_array(weights, count)
                if not 0 < weights.min(initial=1) <= weights.max(initial=1) < np.inf:
                    raise ValueError("a weight is not a positive number")
        if len(self.scale) < 2:
            raise ValueError("its scale has one level")
        if isinstance(self.scale, MixedScale):
            self._check_scales(self.scale)
        if self.ratings is None or self.left_out is not None:
            require_array(self.left_out, (len(self.users),), np.int64)
        if self.recommender is not None:
            self.recommender.check(len(self.users), len(self.items))
        if self.drift is not None:
            self.drift.check(len(self.scale), len(self.items))
        if self.selection is not None:
            self.selection.check(len(self.scale), len(self.items))

    def _check_sides(self, rank: int) -> None:
        if rank < 1:
            raise ValueError("there are no factors")
        for side, others in zip(self.sides, (self.items, self.users), strict=True):
            side.check(rank, len(others))

    def _check_scales(self, scale: MixedScale) -> None:
        require_array(scale.kinds, (len(scale.items),), np.int32, below=len(scale.own_scales))
        if Scale.of(scale.labels) != scale or any(
            own.is_mixed or list(places[places >= 0]) != list(range(len(own)))
            for own, places in zip(scale.scales, scale.places, strict=True)
        ):
            raise ValueError("an item's scale is not a part of the whole one")
        ratings = self.ratings
        if ratings and (scale.places[self.item_kinds[ratings.columns], ratings.codes] < 0).any():
            raise ValueError("a rating is not on its item's scale")

    def training(self, purpose: str) -> Ratings:
        """The training ratings, or a refusal that names what needed them."""
        if self.ratings is None:
            raise InputError(
                f"{purpose} needs the training ratings, and this model does not carry them. "
                "Supply them with `ratings=` when you load it."
            )
        return self.ratings

    def with_ratings(self, ratings: Ratings) -> Self:
        """This model as fitted on `ratings`. What followed from earlier ones is dropped."""
        return replace(self, ratings=ratings, left_out=None, recommender=None)

    def without_ratings(self, counts: np.ndarray | None = None) -> Self:
        """This model, knowing only how many ratings each user had."""
        return replace(self, ratings=None, left_out=self.user_counts if counts is None else counts)

    def ratings_of(self, rows: np.ndarray) -> Ratings:
        """These users' training ratings, in time that does not grow with the others'."""
        ratings = self._sorted_ratings
        starts, stops = np.searchsorted(ratings.rows, np.array([rows, rows + 1], np.int32))
        return ratings.take(spanned(starts, stops)[1])

    @cached_property
    def _sorted_ratings(self) -> Ratings:
        return sorted_by_user(self.training("This"))

    @property
    def user_counts(self) -> np.ndarray:
        """How many training ratings each user has, whether or not the model carries them."""
        if self.left_out is not None:
            return self.left_out
        return np.bincount(self.training("This").rows, minlength=len(self.users)).astype(np.int64)

    @cached_property
    def _counts_by_row(self) -> np.ndarray:
        return np.append(self.user_counts, 0)

    @cached_property
    def by_user(self) -> CSR:
        """The training ratings, grouped by user."""
        ratings = self.training("This")
        return group(ratings.rows, ratings.columns, ratings.codes, len(self.users), ratings.weights)


def sorted_by_user(ratings: Ratings) -> Ratings:
    """The same ratings, each user's together and in their order. No copy, if they are already."""
    grouped = grouping(ratings.rows, len(ratings.users))[1]
    arrays = {name: v for name, v in vars(ratings).items() if isinstance(v, np.ndarray)}
    return replace(ratings, **{name: grouped(array) for name, array in arrays.items()})


def quantile(probabilities: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """The lowest level at which the cumulative probability reaches `share`, as codes."""
    codes = np.zeros(len(probabilities), np.uint8)
    below = np.zeros(len(probabilities), probabilities.dtype)
    for level in probabilities.T[:-1]:
        below += level
        codes += below < share
    return codes
