"""`Model`: the fields and methods that every fitted model has, and those left to its subclass.

A model works on positions: a row is a position in `users`, a column one in `items`, a code one in
the scale, and -1 stands for a user or item that the model has not seen. So an array over users
or items has one more row, the last, for an unseen one. Models are immutable, so one can be shared
between threads and between estimators.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from mmmf.data import Ids, Ratings, Scale
from mmmf.data.csr import CSR, expand_ranges, group
from mmmf.data.events import Events
from mmmf.data.pairs import Cells
from mmmf.data.ratings import COLUMNS, arrays_of, sorted_by_user
from mmmf.data.scale import MixedScale
from mmmf.data.times import latest_time
from mmmf.errors import InputError
from mmmf.model.arrays import require_array
from mmmf.model.axes import Axes, check_shapes, overlaid, select
from mmmf.model.corrections import Drift, Selection
from mmmf.model.frame_axes import FrameAxes
from mmmf.model.side_features import SideFeatures


@dataclass(frozen=True, eq=False)
class Factors:
    """Scores z = u·v + user offset + item offset, and the thresholds that cut them into levels."""

    user_factors: np.ndarray  # float32, users × width: the rank, padded with columns of zeros
    item_factors: np.ndarray
    user_offsets: np.ndarray
    item_offsets: np.ndarray
    thresholds: np.ndarray  # users × (K − 1), on the scores' scale
    rank: int


class Recommender:
    """The base class of what `mmmf.lists` learns in order to rank items. A model stores it."""

    def scrubbed(self, item_stays: np.ndarray, have_people_left: bool) -> Self:
        """Return a copy from which any remaining trace of forgotten users and items is removed.

        Their own rows are gone already. `item_stays` is a mask over the earlier items, and
        `have_people_left` says whether any user was forgotten.
        """
        return self


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(ABC):
    """A fitted model. A subclass adds its parameters as fields, listed in model_file/schema.py."""

    users: Ids
    items: Ids
    scale: Scale
    ratings: Ratings | None  # what it was fitted on, over the same ids
    events: Events | None = None  # over those ids too; empty once they have been left out
    recommender: Recommender | None = None
    # Each user's number of ratings, which is kept when `ratings` are left out.
    left_out: Annotated[np.ndarray | None, Axes("users", np.int64)] = None
    usual_weight: float | None = None  # the median weight, if the ratings had weights
    drift: Drift | None = None
    selection: Selection | None = None
    axes: FrameAxes | None = None
    timeless: bool = False  # rank by "picks" even with times, as version 1 did

    @property
    @abstractmethod
    def factors(self) -> Factors:
        """A point estimate of the parameters, for ranking, similarity and the fitted frames."""

    @property
    @abstractmethod
    def sides(self) -> tuple[SideFeatures, SideFeatures]:
        """The side features of the users, and those of the items."""

    @abstractmethod
    def with_sides(self, user_side: SideFeatures, item_side: SideFeatures) -> Self:
        """Return the model with these side features in place of its `sides`."""

    @abstractmethod
    def likelihood(self, cells: Cells) -> np.ndarray:
        """Return each level's chance before any correction, pairs × K. See `probabilities`."""

    @abstractmethod
    def probabilities_at(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return each level's chance, pairs × K, for a typical item that has each score."""

    @abstractmethod
    def with_unrated(self, rows: np.ndarray, columns: np.ndarray) -> Self:
        """Return the model with these unrated users and items placed at their prior means."""

    @property
    def rises_with_score(self) -> bool:
        """Whether a user's expected rating of an item depends only on its score in `factors`."""
        return False

    def with_ids(self, users: Ids, items: Ids) -> Self:
        """Return the model extended to these ids. A new id gets the parameters of an unseen one.

        The recommender, which does not know them, is dropped.
        """
        rows = np.r_[: len(self.users), np.full(len(users) - len(self.users), -1)]
        columns = np.r_[: len(self.items), np.full(len(items) - len(self.items), -1)]
        grown = select(replace(self, recommender=None), users=rows, items=columns)
        ratings = None if self.ratings is None else replace(self.ratings, users=users, items=items)
        return replace(grown, users=users, items=items, ratings=ratings)

    def with_users(self, other: Self) -> Self:
        """Return the model with the users of `other`: new ones appended, known ones overwritten.

        The ratings and the side tables are left for `folded.join` to merge.
        """
        users = self.users.extend(other.users)
        both = overlaid(
            replace(self, recommender=None), other, users=users.locate(other.users.index)
        )
        return replace(both, users=users)

    def probabilities(self, cells: Cells) -> np.ndarray:
        """Return the chance of each level, pairs × K. `Cells.map` runs this on threads."""
        chances = self.likelihood(cells)
        if self.drift is not None and self.drift.covers(cells.times):
            self.drift.correct(chances, self._counts_by_row[cells.rows], cells)
        if self.selection is not None:
            self.selection.correct(chances, cells.columns)
        if self.scale.is_mixed:
            offered = self.scale.places[self.item_kinds[cells.columns]] >= 0
            chances = np.where(offered, np.maximum(chances, 1e-9), 0)
            chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def alters_likelihood(self, times: np.ndarray | None) -> bool:
        """Return whether `probabilities` applies any correction to pairs at these times."""
        is_later = self.drift is not None and self.drift.covers(times)
        return is_later or self.selection is not None or self.scale.is_mixed

    def expected(self, cells: Cells) -> np.ndarray:
        """Return the mean rating of each pair, in the units of its item's scale."""
        return self.mean_of(self.probabilities(cells), cells.columns)

    def mean_of(self, chances: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the mean rating that each row of chances gives, on the scale of its item."""
        if self.scale.is_mixed:
            return (chances * self.scale.values_by_kind[self.item_kinds[columns]]).sum(axis=1)
        return chances @ self.scale.values

    def values_of(self, codes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the value of each level code, on the scale of its item."""
        return self.scale.values_by_kind[self.item_kinds[columns], codes]

    @cached_property
    def item_kinds(self) -> np.ndarray:
        """Each item's position in `scale.scales`."""
        return self.scale.kinds_of(self.items)

    def levels(self, cells: Cells) -> np.ndarray:
        """Return the code of the predicted level of each pair, which is its median."""
        return quantile(self.probabilities(cells), 0.5)

    def levels_given(self, cells: Cells, chances: np.ndarray) -> np.ndarray:
        """Return the same as `levels`, reusing the `probabilities` that the caller already has."""
        return quantile(chances, 0.5)

    def check(self) -> None:
        """Raise ValueError unless the arrays fit together. This runs on whatever a file held.

        Kernels do not check bounds, so every array that one indexes must declare its `Axes`.
        """
        if len(self.scale) < 2:
            raise ValueError("its scale has one level")
        if self.usual_weight is not None and not self.usual_weight > 0:
            raise ValueError("its usual weight is not positive")
        if self.ratings is not None:
            self._check_ratings(self.ratings)
        elif self.left_out is None:
            raise ValueError("it has neither the ratings nor their counts")
        if self.events is not None:
            self._check_events(self.events)
        if isinstance(self.scale, MixedScale):
            self._check_scales(self.scale)
        sizes = {"users": len(self.users), "items": len(self.items), "levels": len(self.scale)}
        check_shapes(self, sizes)

    def _check_ratings(self, ratings: Ratings) -> None:
        """Raise ValueError unless every rating's user, item, level, time and weight is valid."""
        bounds = {"rows": len(self.users), "columns": len(self.items), "codes": len(self.scale)}
        for (name, column), array in zip(COLUMNS.items(), arrays_of(ratings), strict=True):
            if array is not None or column.default is None:
                require_array(array, (len(ratings),), column.dtype, below=bounds.get(name))
        if ratings.times is not None and np.isinf(ratings.times).any():
            raise ValueError("a time is infinite")
        weights = ratings.weights
        if (
            weights is not None
            and not 0 < weights.min(initial=1) <= weights.max(initial=1) < np.inf
        ):
            raise ValueError("a weight is not a positive number")

    def _check_events(self, events: Events) -> None:
        """Raise ValueError unless the events are of known ids, and sorted by user."""
        require_array(events.rows, (len(events),), np.int32, below=len(self.users))
        require_array(events.columns, (len(events),), np.int32, below=len(self.items))
        if events.times is not None:
            require_array(events.times, (len(events),), np.float64)
        if (np.diff(events.rows) < 0).any():
            raise ValueError("its events are not in order of user")
        if events.times is not None and np.isinf(events.times).any():
            raise ValueError("a time is infinite")

    def _check_sides(self, rank: int) -> None:
        """Raise ValueError unless both sides' features fit this rank and the model's ids."""
        if rank < 1:
            raise ValueError("there are no factors")
        for side, others in zip(self.sides, (self.items, self.users), strict=True):
            side.check(rank, len(others))

    def _check_scales(self, scale: MixedScale) -> None:
        """Raise ValueError unless each item's scale lies in the whole one and holds its ratings."""
        require_array(scale.kinds, (len(scale.items),), np.int32, below=len(scale.own_scales))
        if Scale.of(scale.labels) != scale or any(
            part.is_mixed or list(places[places >= 0]) != list(range(len(part)))
            for part, places in zip(scale.scales, scale.places, strict=True)
        ):
            raise ValueError("an item's scale is not a part of the whole one")
        ratings = self.ratings
        if ratings and (scale.places[self.item_kinds[ratings.columns], ratings.codes] < 0).any():
            raise ValueError("a rating is not on its item's scale")

    def training(self, purpose: str) -> Ratings:
        """Return the training ratings sorted by user. Raise InputError if the model lacks them.

        `purpose` starts that error's message, as in "A report needs the training ratings".

        A model file keeps this order, so whatever is learned from them later is the same
        for a model and for its saved copy.
        """
        if self.ratings is None:
            raise InputError(
                f"{purpose} needs the training ratings, and this model does not carry them. "
                "Supply them with `ratings=` when you load it."
            )
        return self._sorted_ratings

    def require_weights(self, purpose: str) -> None:
        """Raise InputError if the model was fitted with weights, but its ratings now have none.

        That happens if the ratings were supplied again on loading. `purpose` starts the message.
        """
        ratings = self.ratings
        if self.usual_weight is not None and ratings is not None and ratings.weights is None:
            raise InputError(
                f"{purpose} needs the weights that the model was fitted with, and the ratings that"
                " were given back have none. Read those with `weight=`, naming their column."
            )

    @cached_property
    def latest_time(self) -> float:
        """The time of the last training rating, or NaN if that is not known."""
        times = None if self.ratings is None else self.ratings.times
        return np.nan if times is None else latest_time(times)

    def with_ratings(self, ratings: Ratings) -> Self:
        """Return the model with these training ratings, and without its now stale recommender."""
        return replace(self, ratings=ratings, left_out=None, recommender=None)

    def without_ratings(self, counts: np.ndarray | None = None) -> Self:
        """Return the model without its ratings or events. It keeps each user's count of ratings."""
        counts = self.user_counts if counts is None else counts
        return replace(self, ratings=None, events=self.events and Events.latest(), left_out=counts)

    def ratings_of(self, rows: np.ndarray) -> Ratings:
        """Return the training ratings of the users at `rows`, found by binary search."""
        ratings = self.training("Looking up a user's ratings")
        starts, stops = np.searchsorted(ratings.rows, np.array([rows, rows + 1], np.int32))
        return ratings.take(expand_ranges(starts, stops)[1])

    def events_of(self, rows: np.ndarray) -> Events:
        """Return any events of the users at `rows`, found by binary search."""
        return self.events.of_rows(rows) if self.events else Events.latest()

    @cached_property
    def _sorted_ratings(self) -> Ratings:
        assert self.ratings is not None
        return sorted_by_user(self.ratings)

    @property
    def user_counts(self) -> np.ndarray:
        """How many training ratings each user has, whether or not the model carries them."""
        if self.left_out is not None:
            return self.left_out
        assert self.ratings is not None
        return np.bincount(self.ratings.rows, minlength=len(self.users)).astype(np.int64)

    @cached_property
    def _counts_by_row(self) -> np.ndarray:
        """Each user's number of training ratings, and then 0 for an unseen user."""
        return np.append(self.user_counts, 0)

    @cached_property
    def by_user(self) -> CSR:
        """The training ratings, grouped by user."""
        ratings = self.training("Grouping the ratings by user")
        return group(ratings.rows, ratings.columns, ratings.codes, len(self.users), ratings.weights)


def quantile(probabilities: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Return, for each row of probabilities, the code of the level at the quantile `share`."""
    codes = np.zeros(len(probabilities), np.uint8)
    below = np.zeros(len(probabilities), probabilities.dtype)
    for level in probabilities.T[:-1]:
        below += level
        codes += below < share
    return codes
