"""The Bayesian model's thresholds: each user's own, or each item's as each user stretches them.

Thresholds are sums of the gaps between them, less a centre. Gap m is the width of level m + 1, and
its `centres` entry is the share of it that lies below 0. A user's log gaps, or log stretches, are
normal with `gap_mean` and `gap_covariance`. In every array the last row is an unseen user or item.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mmmf.model.arrays import require_array
from mmmf.model.normal import FAR


def centres_of(shares: np.ndarray) -> np.ndarray:
    """Centre thresholds on their mean weighted by use, so that rare levels move on their own."""
    use = shares[..., :-1] + shares[..., 1:]
    return 1 - use.cumsum(axis=-1)[..., :-1] / use.sum(axis=-1, keepdims=True)


def summed(gaps: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The thresholds that have these gaps, along the last axis."""
    lowest = -(gaps * centres).sum(axis=-1, keepdims=True)
    return np.concatenate([lowest, gaps], axis=-1).cumsum(axis=-1)


@dataclass(frozen=True, eq=False)
class Thresholds(ABC):
    values: np.ndarray  # a row for each user
    gap_mean: np.ndarray
    gap_covariance: np.ndarray

    @property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        return self.gap_mean, self.gap_covariance

    @property
    @abstractmethod
    def log_gaps(self) -> np.ndarray:
        """`values` in the terms of the prior."""

    @abstractmethod
    def with_log_gaps(self, log_gaps: np.ndarray) -> Self:
        """The same for other users."""

    @abstractmethod
    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Pairs × (K − 1) thresholds along each item's own scale. Any spare ones are far above."""

    def place_of(self, latents: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """How many of its pair's thresholds each latent lies above."""
        passed = self.at(rows, columns) < latents[:, None]
        return np.einsum("pk->p", passed.view(np.uint8))

    def take(self, users: np.ndarray, items: np.ndarray) -> Self:
        return replace(self, values=self.values[users])

    def check(self, n_users: int, n_items: int, n_levels: int) -> None:
        require_array(self.gap_mean, (len(self.gap_mean),), np.float64)
        require_array(self.gap_covariance, 2 * self.gap_mean.shape, np.float64)


@dataclass(frozen=True, eq=False)
class UserThresholds(Thresholds):
    """`values` are each user's thresholds."""

    shares: np.ndarray  # of the levels

    @property
    def usage(self) -> np.ndarray:
        return self.shares[1:-1]

    @property
    def centres(self) -> np.ndarray:
        return centres_of(self.shares)

    @property
    def log_gaps(self) -> np.ndarray:
        return np.log(np.maximum(np.diff(self.values), 1e-6), dtype=np.float64)

    def with_log_gaps(self, log_gaps: np.ndarray) -> Self:
        return replace(self, values=summed(np.exp(log_gaps), self.centres).astype(np.float32))

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.values[rows]

    def check(self, n_users: int, n_items: int, n_levels: int) -> None:
        super().check(n_users, n_items, n_levels)
        require_array(self.values, (n_users, n_levels - 1))
        require_array(self.shares, (n_levels,), np.float64)
        require_array(self.gap_mean, (n_levels - 2,), np.float64)


@dataclass(frozen=True, eq=False)
class ItemThresholds(Thresholds):
    """`values` are each user's stretches, one for each style. They multiply the items' gaps."""

    gaps: np.ndarray  # items × (K − 2), along the item's own scale and then 0
    centres: np.ndarray  # likewise
    styles: np.ndarray  # likewise, and then -1
    usage: np.ndarray  # the share of ratings that fell in each style's gaps

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        edges, stretches = self.edges.take(columns, 0), self.values.take(rows, 0)
        return np.einsum("pks,ps->pk", edges[:, 1:-1], stretches)

    @cached_property
    def edges(self) -> np.ndarray:
        return edges_of(self)

    @property
    def log_gaps(self) -> np.ndarray:
        return np.log(self.values, dtype=np.float64)

    def with_log_gaps(self, log_gaps: np.ndarray) -> Self:
        return replace(self, values=np.exp(log_gaps).astype(np.float32))

    def take(self, users: np.ndarray, items: np.ndarray) -> Self:
        own = {name: getattr(self, name)[items] for name in ("gaps", "centres", "styles")}
        return replace(super().take(users, items), **own)

    def check(self, n_users: int, n_items: int, n_levels: int) -> None:
        super().check(n_users, n_items, n_levels)
        n_styles, shape = len(self.gap_mean), (n_items, n_levels - 2)
        require_array(self.values, (n_users, n_styles))
        require_array(self.gaps, shape)
        require_array(self.centres, shape)
        require_array(self.styles + 1, shape, np.int32, below=n_styles + 1)
        require_array(self.usage, (n_styles,), np.float64)
        if not n_styles or self.values.min() <= 0:
            raise ValueError("there are no stretches, or one is not positive")


def edges_of(items: ItemThresholds) -> np.ndarray:
    """Items × (K + 1) × styles: the bounds of the levels, as weights on a user's stretches."""
    styles = np.arange(len(items.gap_mean))[:, None]
    by_style = items.gaps[:, None] * (items.styles[:, None] == styles)
    edges = np.full((len(items.gaps), items.gaps.shape[1] + 3, len(styles)), -FAR, np.float32)
    edges[:, 1:-1] = summed(by_style, items.centres[:, None]).swapaxes(1, 2)
    edges[np.arange(edges.shape[1]) > (items.styles >= 0).sum(axis=1)[:, None] + 1] = FAR
    return edges
