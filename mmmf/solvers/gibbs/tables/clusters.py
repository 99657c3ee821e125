"""The effects of clusters, such as schools, and the memberships that are missing.

A cluster adds its effect to each latent of its people. The effects are normal, with a learned
covariance for each column of clusters, so a small cluster borrows from the rest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmmf.data.columns import Column
from mmmf.solvers.gibbs.log_gaps import inverse_wishart_root

_USUAL_VARIANCE = 0.05  # of an effect, under the prior


class ClusterBlock(NamedTuple):
    """The clusters' effects, their prior, their random numbers, and a buffer for sums."""

    effects: np.ndarray  # latents × the clusters of all the columns
    starts: np.ndarray  # where each column's clusters start
    precisions: np.ndarray  # columns × latents × latents
    normals: np.ndarray
    sums: np.ndarray  # 2 × clusters


class ClusterEffects:
    """The sampler's state for the clusters' effects and their covariances."""

    def __init__(self, columns: Sequence[Column], n_latents: int) -> None:
        self.starts = np.cumsum([0, *(len(column.values) for column in columns)])
        self.effects = np.zeros((n_latents, self.starts[-1]), np.float32)
        self._precisions = np.tile(np.eye(n_latents) / _USUAL_VARIANCE, (len(columns), 1, 1))

    def block(self, random: np.random.Generator) -> ClusterBlock:
        normals = random.standard_normal((len(self.effects), self.starts[-1]))
        sums = np.empty((2, self.starts[-1]))
        return ClusterBlock(self.effects, self.starts, self._precisions, normals, sums)

    def draw_prior(self, random: np.random.Generator) -> None:
        """Draw the effects' covariances. The prior is stronger when there are more latents."""
        n_latents = len(self.effects)
        for column, precision in enumerate(self._precisions):
            effects = self.effects[:, self.starts[column] : self.starts[column + 1]].astype(float)
            scatter = effects @ effects.T + _USUAL_VARIANCE * (1 + n_latents / 2) * np.eye(
                n_latents
            )
            root = inverse_wishart_root(scatter, effects.shape[1] + n_latents + 1, random)
            precision[:] = np.linalg.inv(root @ root.T)


def draw_memberships(
    column: Column, variables: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw the group or cluster of each person who has none, by linear discriminant analysis.

    `variables` has a column for each person. The centres of small clusters are shrunk.
    """
    known, sizes = column.codes >= 0, column.counts + 1e-9
    variables = variables - variables.mean(axis=1, keepdims=True)
    given, codes = variables[:, known], column.codes[known]
    means = np.array([np.bincount(codes, row, len(sizes)) for row in given]) / sizes
    within = given - means[:, codes]
    scatter = (within @ within.T + len(given) * np.eye(len(given))) / (len(codes) + len(given))
    whitener = np.linalg.inv(np.linalg.cholesky(scatter))
    # On these axes, both the variance within clusters and that between them are diagonal.
    spreads, axes = np.linalg.eigh((white := whitener @ means) * sizes @ white.T)
    between = np.maximum(spreads - len(sizes), 1) / len(codes)
    precisions = sizes + 1 / between[:, None]
    noise = random.standard_normal(means.shape) * np.sqrt(precisions)
    centres = (axes.T @ white * sizes + noise) / precisions
    scores = centres.T @ (axes.T @ whitener) @ variables[:, ~known]
    scores += (np.log(random.standard_gamma(sizes) + 1e-300) - (centres**2).sum(axis=0) / 2)[
        :, None
    ]
    totals = np.exp(scores - scores.max(axis=0)).cumsum(axis=0)
    return (totals[:-1] < random.random(totals.shape[1]) * totals[-1]).sum(axis=0)
