"""The Bayesian model's thresholds: a set for each user, or for each item, stretched by each user.

Thresholds are sums of the gaps between them, less a centre. Gap m is the width of level m + 1, and
its `centres` entry is the share of it that lies below 0. A user's log gaps, or log stretches, are
normal with `gap_mean` and `gap_covariance`. In every array the last row is an unseen user or item.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from mmmf.model.arrays import require_array
from mmmf.model.axes import Axes
from mmmf.model.normal import FAR


def centres_of(shares: np.ndarray) -> np.ndarray:
    """Return the share of each gap between thresholds that lies below 0, from the levels' shares.

    This centres the thresholds on their mean weighted by use, so that the threshold of a rare level
    can move without moving the others.
    """
    use = shares[..., :-1] + shares[..., 1:]
    return 1 - use.cumsum(axis=-1)[..., :-1] / use.sum(axis=-1, keepdims=True)


def summed(gaps: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the thresholds that have these gaps between them, along the last axis.

    `centres` is the share of each gap that lies below 0.
    """
    lowest = -(gaps * centres).sum(axis=-1, keepdims=True)
    return np.concatenate([lowest, gaps], axis=-1).cumsum(axis=-1)


@dataclass(frozen=True, eq=False)
class Thresholds(ABC):
    """The thresholds of a Bayesian model, with the normal prior on each user's log gaps."""

    values: np.ndarray
    gap_mean: Annotated[np.ndarray, Axes("gaps", np.float64)]
    gap_covariance: Annotated[np.ndarray, Axes("gaps gaps", np.float64)]

    @property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of a user's log gaps."""
        return self.gap_mean, self.gap_covariance

    @property
    @abstractmethod
    def log_gaps(self) -> np.ndarray:
        """Each user's `values` as the log gaps, or log stretches, that the prior is on."""

    @abstractmethod
    def with_log_gaps(self, log_gaps: np.ndarray) -> Self:
        """Return thresholds with the same prior, for users who have these log gaps."""

    @abstractmethod
    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return pairs × (K − 1) thresholds on each item's scale. Unused ones are very large."""

    def place_of(self, latents: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return how many of its pair's thresholds each latent lies above."""
        passed = self.at(rows, columns) < latents[:, None]
        return np.einsum("pk->p", passed.view(np.uint8))


@dataclass(frozen=True, eq=False)
class UserThresholds(Thresholds):
    """Thresholds that belong to the users: `values` holds a row of them for each user."""

    values: Annotated[np.ndarray, Axes("users+1 levels-1")]
    shares: Annotated[np.ndarray, Axes("levels", np.float64)]

    @property
    def usage(self) -> np.ndarray:
        """The share of the ratings at each inner level, which is the level that a gap spans."""
        return self.shares[1:-1]

    @property
    def centres(self) -> np.ndarray:
        """The share of each gap that lies below 0."""
        return centres_of(self.shares)

    @property
    def log_gaps(self) -> np.ndarray:
        return np.log(np.maximum(np.diff(self.values), 1e-6), dtype=np.float64)

    def with_log_gaps(self, log_gaps: np.ndarray) -> Self:
        return replace(self, values=summed(np.exp(log_gaps), self.centres).astype(np.float32))

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.values[rows]

    def axis_sizes(self) -> dict[str, int]:
        return {"gaps": len(self.shares) - 2}


@dataclass(frozen=True, eq=False)
class ItemThresholds(Thresholds):
    """Thresholds that belong to the items, and that each user stretches.

    `values` holds each user's stretches, one for each style of gap, which multiply the items' gaps.
    """

    values: Annotated[np.ndarray, Axes("users+1 gaps")]
    # These three run along the item's own scale. Past its end they hold 0, 0 and -1.
    gaps: Annotated[np.ndarray, Axes("items+1 levels-2")]
    centres: Annotated[np.ndarray, Axes("items+1 levels-2")]
    styles: Annotated[np.ndarray, Axes("items+1 levels-2", np.int32)]
    # The share of ratings that fell in each style's gaps.
    usage: Annotated[np.ndarray, Axes("gaps", np.float64)]

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        edges, stretches = self.edges.take(columns, 0), self.values.take(rows, 0)
        return np.einsum("pks,ps->pk", edges[:, 1:-1], stretches)

    @cached_property
    def edges(self) -> np.ndarray:
        """The levels' bounds as weights on a user's stretches. See `edges_of`."""
        return edges_of(self)

    @property
    def log_gaps(self) -> np.ndarray:
        return np.log(self.values, dtype=np.float64)

    def with_log_gaps(self, log_gaps: np.ndarray) -> Self:
        return replace(self, values=np.exp(log_gaps).astype(np.float32))

    def check_values(self) -> None:
        n_styles = len(self.gap_mean)
        require_array(self.styles + 1, self.styles.shape, np.int32, below=n_styles + 1)
        if not n_styles or self.values.min() <= 0:
            raise ValueError("there are no stretches, or one is not positive")


def edges_of(items: ItemThresholds) -> np.ndarray:
    """Return the levels' bounds as weights on a user's stretches: items × (K + 1) × styles."""
    styles = np.arange(len(items.gap_mean))[:, None]
    by_style = items.gaps[:, None] * (items.styles[:, None] == styles)
    edges = np.full((len(items.gaps), items.gaps.shape[1] + 3, len(styles)), -FAR, np.float32)
    edges[:, 1:-1] = summed(by_style, items.centres[:, None]).swapaxes(1, 2)
    edges[np.arange(edges.shape[1]) > (items.styles >= 0).sum(axis=1)[:, None] + 1] = FAR
    return edges
