"""The Bayesian model once fitted: a mean and a variance for each coordinate of each vector.

A pair's score is then about normal, and so is its latent rating: the score plus noise.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from mmmf.compute.kernels import FEW, formula, kernel
from mmmf.compute.simd import LANES, Vector, full, load, log, sqrt, store, where
from mmmf.data import Ids
from mmmf.data.pairs import Cells
from mmmf.model.arrays import overlay
from mmmf.model.axes import Axes, Where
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

    means: Annotated[np.ndarray, Axes("rows+1 width")]  # the factors, then the offset
    variances: Annotated[np.ndarray, Axes("rows+1 width")]
    # The row's factor in the variance of its ratings' noise.
    noise: Annotated[np.ndarray, Axes("rows+1")]
    # The prior, from which new rows start.
    side: SideFeatures
    weights: Annotated[np.ndarray, Axes("features width")]
    precisions: Annotated[np.ndarray, Axes("width")]
    shrinkage: Annotated[np.ndarray, Axes("features")]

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
        """Place these rows, which have no ratings, at the means that their features predict."""
        means = self.side.unrated(ids.take(rows), len(rows), self.weights)
        return replace(self, means=overlay(self.means, means, rows))

    def axis_sizes(self) -> dict[str, int]:
        return {"features": self.side.n_features}

    def check_values(self) -> None:
        if self.variances.min() < 0 or min(self.noise.min(), *self.precisions) <= 0:
            raise ValueError("a variance is negative")


@dataclass(frozen=True, kw_only=True, eq=False)
class Posterior(Model):
    """The Bayesian model, summarised by the posterior means and variances of its parameters."""

    user: Annotated[Marginals, Where(rows="users")]
    item: Annotated[Marginals, Where(rows="items")]
    thresholds: UserThresholds | ItemThresholds
    temporal_bias: TemporalBias | None
    # Each item's R-hat and effective sample size; 0 is unknown.
    convergence: Annotated[np.ndarray | None, Axes("items+1 2")] = None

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

    def scores(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and variance of each pair's score."""
        means, variances = score_moments(self.user, self.item, cells.rows, cells.columns)
        if self.temporal_bias is not None:
            shifts, bias_variances = self.temporal_bias.at(cells.rows, cells.times)
            means += shifts
            variances += bias_variances
        return means, variances

    def likelihood(self, cells: Cells) -> np.ndarray:
        means, variances = self.scores(cells)
        return self._chances(cells, means, variances + self._noise(cells))

    def probabilities_at(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        cells = Cells(rows, np.full_like(rows, -1))
        return self._chances(cells, scores, self._typical_variance[rows])

    def simulate(self, cells: Cells, normals: np.ndarray) -> np.ndarray:
        """Return the levels of latents that lie `normals` standard deviations from their means."""
        means, variances = self.scores(cells)
        latents = means + np.sqrt(variances + self._noise(cells)) * normals
        places = self.thresholds.place_of(latents, cells.rows, cells.columns)
        offered = self.scale.places[self.item_kinds[cells.columns]]
        # The highest level that is offered and reached: a scale of one level has a threshold too.
        return np.where(offered <= places[:, None], offered, -1).argmax(axis=1).astype(np.uint8)

    def spread(self, cells: Cells) -> np.ndarray:
        """Return the posterior standard deviation of each expected rating, by quadrature.

        A temporal bias is transient, so more ratings would not reduce it: it counts as noise.
        """
        means, variances = self.scores(cells)
        uncertainty = score_moments(self.user, self.item, cells.rows, cells.columns)[1]
        noise = self._noise(cells) + np.maximum(variances - uncertainty, 0)
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        chances = (self._chances(cells, means + z * np.sqrt(uncertainty), noise) for z in nodes)
        expected = np.array([self.mean_of(each, cells.columns) for each in chances])
        mean = np.average(expected, axis=0, weights=weights)
        return np.sqrt(np.average(np.square(expected - mean), axis=0, weights=weights))

    def with_unrated(self, rows: np.ndarray, columns: np.ndarray) -> Self:
        user = self.user.with_unrated(self.users, rows)
        return replace(self, user=user, item=self.item.with_unrated(self.items, columns))

    def axis_sizes(self) -> dict[str, int]:
        return {"width": self.user.means.shape[-1]}

    def check_values(self) -> None:
        self._check_sides(self.user.means.shape[-1] - 1)

    @cached_property
    def _typical_variance(self) -> np.ndarray:
        """For each user, the latent's variance on an item of median noise and uncertainty."""
        squares, variances, noise = self.item.typical
        squares, offset = np.append((squares + variances)[:-1], 1), variances[-1]
        of_user = self.user.variances @ squares + self.user.means[:, :-1] ** 2 @ variances[:-1]
        return of_user + offset + self.user.noise * noise

    def _noise(self, cells: Cells) -> np.ndarray:
        return self.user.noise[cells.rows] * self.item.noise[cells.columns]

    def _chances(self, cells: Cells, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return each level's chance, pairs × K, for latents with these means and variances."""
        thresholds = self.thresholds.at(cells.rows, cells.columns)
        distances = ((thresholds - means[:, None]) / np.sqrt(variances)[:, None]).astype(np.float32)
        freedom = _FREEDOM_BY_ITEM if self.by_item else _FREEDOM
        below = np.zeros((len(cells), len(self.scale) + 1))
        below[:, 1:-1], below[:, -1] = _below(distances, freedom), 1
        # Rounding can leave a level that is all but impossible at 0, or a hair under.
        chances = np.maximum(below[:, 1:] - below[:, :-1], 1e-9)
        if not self.scale.is_mixed:
            return chances
        places = self.scale.places[self.item_kinds[cells.columns]]
        return np.take_along_axis(chances, places, axis=1) * (places >= 0)


def score_moments(
    user: Marginals, item: Marginals, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of each pair's u·v plus both offsets."""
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
    """Return the mean and the variance of the product of two independent numbers."""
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
    """Write the mean and the variance of each pair's score into `means` and `variances`."""
    for pair in range(len(rows)):
        u, u_variance = user_means[rows[pair]], user_variances[rows[pair]]
        v, v_variance = item_means[columns[pair]], item_variances[columns[pair]]
        mean, variance = u[-1] + v[-1], u_variance[-1] + v_variance[-1]
        for d in range(len(u) - 1):
            moments = _product(u[d], u_variance[d], v[d], v_variance[d])
            mean, variance = mean + moments[0], variance + moments[1]
        means[pair], variances[pair] = mean, variance


def _below(distances: np.ndarray, freedom: float) -> np.ndarray:
    """Return the chance that a standardised latent lies below each of these distances."""
    if len(distances) <= FEW:
        return _student_cdf(distances, freedom)
    values = np.append(distances, np.zeros(LANES, np.float32))
    _apply_student_cdf(values, freedom)
    return values[:-LANES].reshape(distances.shape)


@formula
def _student_cdf(t: Vector, freedom: float) -> Vector:
    """Return the CDF of a Student's t of variance 1, by Wallace's map to a normal."""
    z = sqrt((freedom - 0.5) * log(1 + t * t / (freedom - 2)))
    return cdf(where(t > 0, z, -z), full(t, 0))


@kernel
def _apply_student_cdf(values: np.ndarray, freedom: float) -> None:
    """Replace the values by their `_student_cdf`. The last `LANES` values are padding."""
    for i in range(0, len(values) - LANES, LANES):
        store(values, i, _student_cdf(load(values, i, LANES), freedom))
