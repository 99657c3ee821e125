"""The Bayesian model once fitted: a mean and a variance for each coordinate of each vector.

A pair's score is then about normal, and so is its latent rating: the score plus noise.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mmmf.compute.kernels import FEW, formula, kernel
from mmmf.compute.simd import LANES, Vector, full, load, log, sqrt, store, where
from mmmf.data import Ids
from mmmf.model.arrays import overlay, overlay_seen, require_array
from mmmf.model.fitted import Factors, Model
from mmmf.model.normal import cdf
from mmmf.model.posterior_thresholds import ItemThresholds, UserThresholds
from mmmf.model.side_features import SideFeatures
from mmmf.model.temporal_bias import TemporalBias

# The noise's variance is itself uncertain, which gives the latent the tails of a Student's t.
# In a questionnaire, few answers leave each person's thresholds uncertain too.
_FREEDOM, _FREEDOM_BY_ITEM = 20.0, 8.0
_NODES = 11


@dataclass(frozen=True, eq=False)
class Marginals:
    """The posterior of the users, or of the items. The last row is for an unseen one."""

    means: np.ndarray  # the factors, then the offset
    variances: np.ndarray
    noise: np.ndarray  # the row's factor in the variance of its ratings' noise
    # The prior, from which new rows start.
    side: SideFeatures
    weights: np.ndarray
    precisions: np.ndarray
    shrinkage: np.ndarray

    @cached_property
    def point(self) -> tuple[np.ndarray, np.ndarray]:
        """The seen rows' mean factors, padded to a multiple of 8 columns, and their offsets."""
        means = self.means[:-1]
        factors = np.zeros((len(means), (means.shape[1] + 6) // 8 * 8), np.float32)
        factors[:, : means.shape[1] - 1] = means[:, :-1]
        return factors, means[:, -1].copy()

    @cached_property
    def typical(self) -> tuple[np.ndarray, np.ndarray, np.floating]:
        """The medians of each coordinate's squared mean and variance, and of the noise."""
        return np.median(self.means**2, 0), np.median(self.variances, 0), np.median(self.noise)

    def with_unrated(self, ids: Ids, rows: np.ndarray) -> Self:
        means = self.side.unrated(ids.take(rows), len(rows), self.weights)
        return replace(self, means=overlay(self.means, means, rows))

    def take(self, kept: np.ndarray) -> Self:
        return replace(
            self, means=self.means[kept], variances=self.variances[kept], noise=self.noise[kept]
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
    thresholds: UserThresholds | ItemThresholds
    temporal_bias: TemporalBias | None
    convergence: np.ndarray | None = None  # items × (R-hat, effective sample size); 0 is unknown

    @property
    def by_item(self) -> bool:
        """Whether each item has its own thresholds."""
        return isinstance(self.thresholds, ItemThresholds)

    @cached_property
    def factors(self) -> Factors:
        (user_factors, user_offsets), (item_factors, item_offsets) = (
            self.user.point,
            self.item.point,
        )
        rows = np.arange(len(self.users))
        return Factors(
            user_factors=user_factors,
            item_factors=item_factors,
            user_offsets=user_offsets,
            item_offsets=item_offsets,
            thresholds=self.thresholds.at(rows, np.full_like(rows, -1)),
            rank=self.user.means.shape[1] - 1,
        )

    @property
    def sides(self) -> tuple[SideFeatures, SideFeatures]:
        return self.user.side, self.item.side

    def with_sides(self, user_side: SideFeatures, item_side: SideFeatures) -> Self:
        # Folding in changes only the users' side, and must keep what the items have cached.
        item = self.item if item_side is self.item.side else replace(self.item, side=item_side)
        return replace(self, user=replace(self.user, side=user_side), item=item)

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
        return self._chances(rows, columns, means, variances + noise)

    def probabilities_at(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self._chances(rows, np.full_like(rows, -1), scores, self._typical_variance[rows])

    def simulate(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None, normals: np.ndarray
    ) -> np.ndarray:
        """The levels of latents that lie `normals` standard deviations from their means."""
        means, variances = self.scores(rows, columns, times)
        noise = self.user.noise[rows] * self.item.noise[columns]
        latents = means + np.sqrt(variances + noise) * normals
        places = self.thresholds.place_of(latents, rows, columns)
        offered = self.scale.places[self.item_kinds[columns]]
        # The highest level that is offered and reached: a scale of one level has a threshold too.
        return np.where(offered <= places[:, None], offered, -1).argmax(axis=1).astype(np.uint8)

    def spread(
        self, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The standard deviation of the expected rating, by Gauss-Hermite quadrature.

        A temporal bias passes, so more ratings would not settle it: it counts as noise.
        """
        means, variances = self.scores(rows, columns, times)
        doubt = score_moments(self.user, self.item, rows, columns)[1]
        noise = self.user.noise[rows] * self.item.noise[columns] + np.maximum(variances - doubt, 0)
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        chances = (self._chances(rows, columns, means + z * np.sqrt(doubt), noise) for z in nodes)
        expected = np.array([self.mean_of(each, columns) for each in chances])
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
        thresholds = replace(
            self.thresholds, values=merged(self.thresholds.values, other.thresholds.values)
        )
        return replace(
            self, users=users, user=user, thresholds=thresholds, temporal_bias=temporal_bias
        )

    def with_unrated(self, rows: np.ndarray, columns: np.ndarray) -> Self:
        user = self.user.with_unrated(self.users, rows)
        return replace(self, user=user, item=self.item.with_unrated(self.items, columns))

    def take(self, users: np.ndarray, items: np.ndarray) -> Self:
        return replace(
            self,
            user=self.user.take(users),
            item=self.item.take(items),
            thresholds=self.thresholds.take(users, items),
            temporal_bias=self.temporal_bias and self.temporal_bias.take(users, self.ratings),
            convergence=None if self.convergence is None else self.convergence[items],
        )

    def check(self) -> None:
        super().check()
        n_users, n_items, width = (
            len(self.users) + 1,
            len(self.items) + 1,
            self.user.means.shape[-1],
        )
        self._check_sides(width - 1)
        self.user.check(n_users, width)
        self.item.check(n_items, width)
        self.thresholds.check(n_users, n_items, len(self.scale))
        if self.temporal_bias is not None:
            self.temporal_bias.check(n_users)
        if self.convergence is not None:
            require_array(self.convergence, (n_items, 2))

    @cached_property
    def _typical_variance(self) -> np.ndarray:
        """For each user, the latent's variance on an item of median noise and uncertainty."""
        squares, variances, noise = self.item.typical
        squares, offset = np.append((squares + variances)[:-1], 1), variances[-1]
        own = self.user.variances @ squares + self.user.means[:, :-1] ** 2 @ variances[:-1]
        return own + offset + self.user.noise * noise

    def _chances(
        self, rows: np.ndarray, columns: np.ndarray, means: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        thresholds = self.thresholds.at(rows, columns)
        distances = ((thresholds - means[:, None]) / np.sqrt(variances)[:, None]).astype(np.float32)
        freedom = _FREEDOM_BY_ITEM if self.by_item else _FREEDOM
        below = np.zeros((len(rows), len(self.scale) + 1))
        below[:, 1:-1], below[:, -1] = _below(distances, freedom), 1
        # Rounding can leave a level that is all but impossible at 0, or a hair under.
        chances = np.maximum(below[:, 1:] - below[:, :-1], 1e-9)
        if not self.scale.is_mixed:
            return chances
        places = self.scale.places[self.item_kinds[columns]]
        return np.take_along_axis(chances, places, axis=1) * (places >= 0)


def score_moments(
    user: Marginals, item: Marginals, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of u·v + both offsets."""
    if len(rows) <= FEW:
        u, v = (
            (user.means[rows], user.variances[rows]),
            (item.means[columns], item.variances[columns]),
        )
        products = _product(*(each[:, :-1] for each in (*u, *v)))
        means, variances = (
            p.sum(axis=1) + a[:, -1] + b[:, -1] for p, a, b in zip(products, u, v, strict=True)
        )
        return means, variances
    means, variances = np.empty((2, len(rows)), np.float32)
    marginals = user.means, user.variances, item.means, item.variances
    _moments(*marginals, rows.astype(np.int32), columns.astype(np.int32), means, variances)
    return means, variances


@formula
def _product(u: Vector, u_variance: Vector, v: Vector, v_variance: Vector) -> tuple[Vector, Vector]:
    """The mean and the variance of the product of two independent numbers."""
    return u * v, u_variance * (v * v + v_variance) + u * u * v_variance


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
            moments = _product(u[d], u_variance[d], v[d], v_variance[d])
            mean, variance = mean + moments[0], variance + moments[1]
        means[pair], variances[pair] = mean, variance


def _below(distances: np.ndarray, freedom: float) -> np.ndarray:
    """The chance that a standardised latent lies below each of these."""
    if len(distances) <= FEW:
        return _student_cdf(distances, freedom)
    values = np.append(distances, np.zeros(LANES, np.float32))
    _apply_student_cdf(values, freedom)
    return values[:-LANES].reshape(distances.shape)


@formula
def _student_cdf(t: Vector, freedom: float) -> Vector:
    """Student's t of variance 1, by Wallace's map to a normal."""
    z = sqrt((freedom - 0.5) * log(1 + t * t / (freedom - 2)))
    return cdf(where(t > 0, z, -z), full(t, 0))


@kernel
def _apply_student_cdf(values: np.ndarray, freedom: float) -> None:
    """The last lanes are padding."""
    for i in range(0, len(values) - LANES, LANES):
        store(values, i, _student_cdf(load(values, i, LANES), freedom))
