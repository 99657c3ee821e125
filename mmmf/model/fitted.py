"""What every fitted model holds, and the little that each kind has to supply.

A model speaks in positions: a row is a position in `users`, a column one in `items`, a code one in
the scale, and -1 stands for a user or item that the model has not seen. Models are immutable, so
one can be shared between threads and between estimators.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mmmf.data import Ids, Ratings, Scale
from mmmf.data.csr import CSR, group
from mmmf.errors import InputError
from mmmf.model.implicit import ImplicitFactors
from mmmf.model.storable import require_array


@dataclass(frozen=True, eq=False)
class Factors:
    """Scores z = u·v + user offset + item offset, and the thresholds that cut them into levels."""

    user_factors: np.ndarray  # float32, users × width: the rank, padded with columns of zeros
    item_factors: np.ndarray
    user_offsets: np.ndarray
    item_offsets: np.ndarray
    thresholds: np.ndarray  # users × (K − 1), on the scores' scale
    rank: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(ABC):
    """A fitted model. A subclass is marked `@storable`, and adds its parameters as fields."""

    users: Ids
    items: Ids
    scale: Scale
    ratings: Ratings | None  # what it was fitted on, over the same ids
    recommender: ImplicitFactors | None = None
    left_out: np.ndarray | None = None  # once `ratings` are left out, how many each user had

    @property
    @abstractmethod
    def factors(self) -> Factors:
        """The parameters as one point: what ranking, similarity and the frames work from."""

    @abstractmethod
    def probabilities(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The chance of each level, pairs × K. Serial: the caller cuts blocks and runs threads."""

    @abstractmethod
    def probabilities_at(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The chance of each level, pairs × K, for a typical item on which the user scores z."""

    @abstractmethod
    def with_users(self, other: Self) -> Self:
        """This model with `other`'s users too: new ones appended, known ones replaced.

        Sets `users` and the users' parameters (see `overlay`); the caller sees to the rest.
        """

    def levels(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The predicted level of each pair, as codes."""
        return quantile(self.probabilities(rows, columns, times), 0.5)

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
        if self.ratings is None or self.left_out is not None:
            require_array(self.left_out, (len(self.users),), np.int64)
        if self.recommender is not None:
            self.recommender.check(len(self.users), len(self.items))

    def training(self, purpose: str) -> Ratings:
        """The training ratings, or a refusal that names what needed them."""
        if self.ratings is None:
            raise InputError(
                f"{purpose} needs the training ratings, and this model does not carry them. "
                "Supply them with --ratings FILE, or with mmmf.load(path, ratings=...)."
            )
        return self.ratings

    @property
    def user_counts(self) -> np.ndarray:
        """How many training ratings each user has, whether or not the model carries them."""
        if self.left_out is not None:
            return self.left_out
        return np.bincount(self.training("This").rows, minlength=len(self.users)).astype(np.int64)

    @cached_property
    def by_user(self) -> CSR:
        """The training ratings, grouped by user."""
        ratings = self.training("This")
        return group(ratings.rows, ratings.columns, ratings.codes, len(self.users))


def quantile(probabilities: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """The lowest level at which the cumulative probability reaches `share`, as codes."""
    codes = np.zeros(len(probabilities), np.uint8)
    below = np.zeros(len(probabilities), probabilities.dtype)
    for level in probabilities.T[:-1]:
        below += level
        codes += below < share
    return codes


def overlay(old: np.ndarray, new: np.ndarray, positions: np.ndarray, axis: int = 0) -> np.ndarray:
    """A copy of `old` with `new` written at `positions` along `axis`, grown to hold them."""
    growth = [(0, 0)] * old.ndim
    growth[axis] = (0, max(0, int(positions.max(initial=-1)) + 1 - old.shape[axis]))
    result = np.pad(old, growth)
    np.moveaxis(result, axis, 0)[positions] = np.moveaxis(new, axis, 0)
    return result
