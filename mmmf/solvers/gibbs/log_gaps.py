"""Each user's log gaps or log stretches, which have a normal prior and take Metropolis steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.compute.simd import LANES, exp, full, load, store
from mmmf.model.normal import standard_normals
from mmmf.solvers.gibbs.conditionals import padded_length
from mmmf.solvers.gibbs.priors import Priors

# A step's variance times the information in a user's ratings, summed over the gaps. About a third
# of such steps are accepted.
_REACH = 3.0


class GapStep(NamedTuple):
    """The axes of a proposal, on which the prior is standard and the information diagonal."""

    mean: np.ndarray
    to_standard: np.ndarray  # gaps × axes
    from_standard: np.ndarray  # axes × gaps
    reach: np.ndarray  # on each axis, the variance of a step by a user with one rating


_NO_STEP = GapStep(np.empty(0), *(np.empty(n * (0,), np.float32) for n in (2, 2, 1)))


class GapBlock(NamedTuple):
    """A block of users' log gaps, their random numbers, and buffers for one proposal."""

    step: GapStep
    log_gaps: np.ndarray
    normals: np.ndarray
    bars: np.ndarray  # the gain in log-likelihood above which the proposal is accepted
    steps: np.ndarray  # the proposal's, on the axes | in the log gaps
    gaps: np.ndarray  # current | proposed, with three spare places or more

    @classmethod
    def of(
        cls, step: GapStep, log_gaps: np.ndarray, normals: np.ndarray, bars: np.ndarray
    ) -> "GapBlock":
        buffers = np.zeros((2, 2, padded_length(log_gaps.shape[1] + 3)), np.float32)
        return cls(step, log_gaps, normals, bars, buffers[0], buffers[1])


def gap_step(usage: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> GapStep:
    """Return the proposal's axes. `usage`, each gap's share of ratings, is its information."""
    root = np.sqrt(usage)
    information, axes = np.linalg.eigh(covariance * root * root[:, None])
    lengths, axes = np.sqrt(information)[:, None], np.ascontiguousarray(axes.T)
    reach = (_REACH / (len(root) * information)).astype(np.float32)
    maps = np.zeros((2, len(root), padded_length(len(root))), np.float32)  # rows of whole vectors
    maps[:, :, : len(root)] = (axes * root / lengths).T, axes / root * lengths
    return GapStep(mean, maps[0], maps[1], reach)


@dataclass(eq=False)
class LogGaps:
    """The sampler's state for every user's log gaps, and their normal prior."""

    values: np.ndarray  # users × gaps
    usage: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    CHANGING = "values", "mean", "covariance"

    def step(self) -> GapStep:
        return gap_step(self.usage, self.mean, self.covariance)

    def block(self, rows: slice, step: GapStep | None, random: np.random.Generator) -> GapBlock:
        """Return these users' block and random numbers. With no `step`, gaps stay fixed."""
        values = self.values[rows]
        if step is None:
            return GapBlock.of(_NO_STEP, values, np.empty((0, 0), np.float32), np.empty(0))
        normals, bars = (
            standard_normals(random, values.shape),
            -random.exponential(size=len(values)),
        )
        return GapBlock.of(step, values, normals, bars)

    def draw_prior(self, rated: np.ndarray, priors: Priors, random: np.random.Generator) -> None:
        """Draw the mean and covariance from their normal-Wishart conditional."""
        log_gaps = self.values.compress(rated, axis=0)
        n_users, n_gaps = log_gaps.shape
        weight = n_users + priors.gap_weight
        centre = np.ones(n_users) @ log_gaps / weight
        scatter = log_gaps.T @ log_gaps - weight * np.outer(centre, centre)
        scatter += np.dot(priors.gap_scatter, np.eye(n_gaps))
        root = inverse_wishart_root(scatter, n_users + n_gaps + priors.gap_freedom, random)
        self.covariance = root @ root.T
        self.mean = centre + root @ random.standard_normal(n_gaps) / np.sqrt(weight)


def inverse_wishart_root(
    scatter: np.ndarray, freedom: float, random: np.random.Generator
) -> np.ndarray:
    """Return R such that R Rᵀ is an inverse-Wishart draw, by Bartlett's decomposition."""
    factor = np.tril(random.standard_normal(scatter.shape), -1)
    factor += np.diag(np.sqrt(random.chisquare(freedom - np.arange(len(scatter)))))
    return np.linalg.cholesky(scatter) @ np.linalg.inv(factor).T


@formula
def _multiply(vector: np.ndarray, matrix: np.ndarray, result: np.ndarray) -> None:
    """Write vector @ matrix into `result`."""
    for at in range(0, matrix.shape[1], LANES):
        product = full(load(result, at, LANES), 0)
        for row in range(len(matrix)):
            product += vector[row] * load(matrix, (row, at), LANES)
        store(result, at, product)


@formula
def propose(block: GapBlock, row: int, count: int) -> None:
    """Propose new log gaps for one user, and write them to `steps` and `gaps`.

    The proposal preserves the prior, so the likelihood alone decides whether it is accepted.

    On each axis the step is as long as the user's ratings allow, up to a fresh draw from the prior.
    """
    step, current, one = block.step, block.log_gaps[row], np.float32(1)
    on_axes, in_gaps = block.steps[0], block.steps[1]
    for gap in range(len(step.mean)):
        in_gaps[gap] = current[gap] - step.mean[gap]
    _multiply(in_gaps, step.to_standard, on_axes)
    for axis in range(len(step.reach)):
        fresh = min(one, step.reach[axis] / np.float32(max(count, 1)))
        shrunk = (np.sqrt(one - fresh) - one) * on_axes[axis]
        on_axes[axis] = shrunk + np.sqrt(fresh) * block.normals[row, axis]
    _multiply(on_axes, step.from_standard, in_gaps)
    for at in range(0, len(current), LANES):
        store(block.gaps, (0, at), full(load(in_gaps, at, LANES), 0))
    for gap in range(len(current)):
        block.gaps[0, gap] = current[gap]
    for at in range(0, len(current), LANES):
        logs = load(block.gaps, (0, at), LANES)
        store(block.gaps, (0, at), exp(logs))
        store(block.gaps, (1, at), exp(logs + load(in_gaps, at, LANES)))


@formula
def move(block: GapBlock, row: int, share: float) -> None:
    """Move one user's log gaps this share of the way to the proposal."""
    for gap in range(block.log_gaps.shape[1]):
        block.log_gaps[row, gap] += share * block.steps[1, gap]
