"""The Bayesian model once fitted: a mean and a variance for each coordinate of each vector.

A pair's score is then about normal, and so is its latent rating: the score plus noise.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import LANES, full, load, log, sqrt, store, where
from mmmf.model.arrays import overlay_seen, require_array
from mmmf.model.fitted import Factors, Model
from mmmf.model.normal import cdf
from mmmf.model.side_features import SideFeatures
from mmmf.model.temporal_bias import TemporalBias

# The noise's variance is itself uncertain, which gives the latent the tails of a Student's t.
_FREEDOM = 20.0
_NODES = 11


@dataclass(frozen=True, eq=False)
class Marginals:
    """What is believed of the users, or of the items. The last row, −1, is a stranger's."""

    means: np.ndarray  # the factors, then the offset
    variances: np.ndarray
    noise: np.ndarray  # the row's factor in the variance of its ratings' noise
    # The prior, from which new rows start.
    side: SideFeatures
    weights: np.ndarray
    precisions: np.ndarray
    shrinkage: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self, means=self.means[rows], variances=self.variances[rows], noise=self.noise[rows]
        )

    def check(self, n_rows: int, width: int) -> None:
        require_array(self.means, (n_rows, width))
        require_array(self.variances, (n_rows, width))
        require_array(self.noise, (n_rows,))
        require_array(self.weights, (self.side.n_features, width))
        require_array(self.precisions, (width,))
        require_array(self.shrinkage, (self.side.n_features,))
        if width < 2 or self.variances.min() < 0 or min(self.noise.min(), *self.precisions) <= 0:
            raise ValueError("there are no factors, or a variance is negative")


@dataclass(frozen=True, kw_only=True, eq=False)
class Posterior(Model):
    user: Marginals
    item: Marginals
    thresholds: np.ndarray  # (users + the stranger) × (K − 1)
    shares: np.ndarray  # of the levels, by which thresholds are centred
    gap_mean: np.ndarray
    gap_covariance: np.ndarray
    temporal_bias: TemporalBias | None

    @cached_property
    def factors(self) -> Factors:
        rank = self.user.means.shape[1] - 1
        users, items = self.user.means[:-1], self.item.means[:-1]
        padding = [(0, 0), (0, -rank % 8)]
        return Factors(
            user_factors=np.pad(users[:, :-1], padding),
            item_factors=np.pad(items[:, :-1], padding),
            user_offsets=users[:, -1].copy(),
            item_offsets=items[:, -1].copy(),
            thresholds=self.thresholds[:-1],
            rank=rank,
        )

    @property
    def sides(self) -> tuple[SideFeatures, SideFeatures]:
        return self.user.side, self.item.side

    def with_sides(self, user_side: SideFeatures, item_side: SideFeatures) -> Self:
        user, item = replace(self.user, side=user_side), replace(self.item, side=item_side)
        return replace(self, user=user, item=item)

    def scores(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of each pair's score."""
        means, variances = score_moments(self.user, self.item, rows, columns)
        if self.temporal_bias is not None:
            shifts, unsteadiness = self.temporal_bias.at(rows, times)
            means += shifts
            variances += unsteadiness
        return means, variances

    def likelihood(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        means, variances = self.scores(rows, columns, times)
        noise = self.user.noise[rows] * self.item.noise[columns]
        return self._chances(rows, means, variances + noise)

    def probabilities_at(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self._chances(rows, scores, self._typical_variance[rows])

    def spread(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The standard deviation of the expected rating, by Gauss-Hermite quadrature.

        A mood passes, so more ratings would not settle it: it counts as noise.
        """
        means, variances = self.scores(rows, columns, times)
        doubt = score_moments(self.user, self.item, rows, columns)[1]
        noise = self.user.noise[rows] * self.item.noise[columns] + np.maximum(variances - doubt, 0)
        nodes, weights = hermegauss(_NODES)
        expected = np.array(
            [
                self._chances(rows, means + z * np.sqrt(doubt), noise) @ self.scale.values
                for z in nodes
            ]
        )
        mean = np.average(expected, axis=0, weights=weights)
        return np.sqrt(np.average(np.square(expected - mean), axis=0, weights=weights))

    def with_users(self, other: Self) -> Self:
        users = self.users.extend(other.users)
        positions = users.locate(other.users.index)

        def merged(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            return overlay_seen(old, new, positions)

        mine, theirs, temporal_bias = self.user, other.user, self.temporal_bias
        if temporal_bias is not None and other.temporal_bias is not None:
            spans = merged(temporal_bias.spans, other.temporal_bias.spans)
            temporal_bias = replace(
                temporal_bias,
                spans=spans,
                usual=merged(temporal_bias.usual, other.temporal_bias.usual),
            )
        user = replace(
            mine,
            means=merged(mine.means, theirs.means),
            variances=merged(mine.variances, theirs.variances),
            noise=merged(mine.noise, theirs.noise),
        )
        thresholds = merged(self.thresholds, other.thresholds)
        return replace(
            self, users=users, user=user, thresholds=thresholds, temporal_bias=temporal_bias
        )

    def take(self, users: np.ndarray, items: np.ndarray) -> Self:
        return replace(
            self,
            user=self.user.take(users),
            item=self.item.take(items),
            thresholds=self.thresholds[users],
            temporal_bias=self.temporal_bias and self.temporal_bias.take(users, self.ratings),
        )

    def check(self) -> None:
        super().check()
        n_rows, n_gaps, width = len(self.users) + 1, len(self.scale) - 2, self.user.means.shape[-1]
        self.user.check(n_rows, width)
        self.item.check(len(self.items) + 1, width)
        require_array(self.thresholds, (n_rows, n_gaps + 1))
        require_array(self.shares, (n_gaps + 2,), np.float64)
        require_array(self.gap_mean, (n_gaps,), np.float64)
        require_array(self.gap_covariance, (n_gaps, n_gaps), np.float64)
        if self.temporal_bias is not None:
            self.temporal_bias.check(n_rows)

    @cached_property
    def _typical_variance(self) -> np.ndarray:
        """For each user, the latent's variance on an item of median noise and uncertainty."""
        item = self.item
        squares, variances = np.median(item.means**2, axis=0), np.median(item.variances, axis=0)
        squares, offset = np.append((squares + variances)[:-1], 1), variances[-1]
        own = self.user.variances @ squares + self.user.means[:, :-1] ** 2 @ variances[:-1]
        return own + offset + self.user.noise * np.median(item.noise)

    def _chances(self, rows: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        distances = (self.thresholds[rows] - means[:, None]) / np.sqrt(variances)[:, None]
        below = np.zeros(distances.size + LANES, np.float32)
        below[: distances.size] = distances.ravel()
        _student_cdf(below)
        below = below[: distances.size].reshape(distances.shape).astype(np.float64)
        # Rounding can leave a level that is all but impossible at 0, or a hair under.
        return np.maximum(np.diff(below, prepend=0, append=1), 1e-9)


def score_moments(
    user: Marginals, item: Marginals, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of u·v + both offsets."""
    means, variances = np.empty((2, len(rows)), np.float32)
    marginals = user.means, user.variances, item.means, item.variances
    _moments(*marginals, rows.astype(np.int32), columns.astype(np.int32), means, variances)
    return means, variances


@kernel
def _moments(
    user_means: np.ndarray,
    user_variances: np.ndarray,
    item_means: np.ndarray,
    item_variances: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> None:
    for pair in range(len(rows)):
        u, u_variance = user_means[rows[pair]], user_variances[rows[pair]]
        v, v_variance = item_means[columns[pair]], item_variances[columns[pair]]
        mean, variance = u[-1] + v[-1], u_variance[-1] + v_variance[-1]
        for d in range(len(u) - 1):
            mean += u[d] * v[d]
            variance += u_variance[d] * (v[d] * v[d] + v_variance[d]) + u[d] * u[d] * v_variance[d]
        means[pair], variances[pair] = mean, variance


@kernel
def _student_cdf(values: np.ndarray) -> None:
    """Student's t of variance 1, by Wallace's map to a normal. The last lanes are padding."""
    for i in range(0, len(values) - LANES, LANES):
        t = load(values, i, LANES)
        z = sqrt((_FREEDOM - 0.5) * log(1 + t * t / (_FREEDOM - 2)))
        store(values, i, cdf(where(t > 0, z, -z), full(t, 0)))
