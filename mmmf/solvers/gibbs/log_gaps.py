"""Each user's log gaps, or log stretches: normal about a learned mean, and drawn by Metropolis."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.model.normal import standard_normals
from mmmf.solvers.gibbs.priors import Priors

# A step's variance times the information in a user's ratings, summed over the gaps. About a third
# of such steps are accepted.
_REACH = 3.0


class GapStep(NamedTuple):
    """Axes on which the prior is standard and the information about diagonal."""

    mean: np.ndarray
    to_standard: np.ndarray  # axes × gaps
    from_standard: np.ndarray  # axes × gaps
    reach: np.ndarray  # on each axis, the variance of a step by a user with one rating


_NO_STEP = GapStep(np.empty(0), np.empty((0, 0)), np.empty((0, 0)), np.empty(0))


class GapBlock(NamedTuple):
    """Some consecutive users' log gaps, their random numbers, and room for one proposal."""

    step: GapStep
    log_gaps: np.ndarray
    normals: np.ndarray
    bars: np.ndarray  # the gain in log-likelihood above which the proposal is accepted
    proposed: np.ndarray
    gaps: np.ndarray  # current | proposed, with three spare places

    @classmethod
    def of(
        cls, step: GapStep, log_gaps: np.ndarray, normals: np.ndarray, bars: np.ndarray
    ) -> "GapBlock":
        room = np.empty(log_gaps.shape[1]), np.empty((2, log_gaps.shape[1] + 3), np.float32)
        return cls(step, log_gaps, normals, bars, *room)


def gap_step(usage: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> GapStep:
    """`usage` is the share of ratings that fall in each gap, and stands for their information."""
    root = np.sqrt(usage)
    information, axes = np.linalg.eigh(covariance * root * root[:, None])
    lengths, axes = np.sqrt(information)[:, None], np.ascontiguousarray(axes.T)
    reach = _REACH / (len(root) * information)
    return GapStep(mean, axes * root / lengths, axes / root * lengths, reach)


@dataclass(eq=False)
class LogGaps:
    values: np.ndarray  # users × gaps
    usage: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    def step(self) -> GapStep:
        return gap_step(self.usage, self.mean, self.covariance)

    def block(self, rows: slice, step: GapStep | None, random: np.random.Generator) -> GapBlock:
        """Without a `step`, the block has no `bars`, and its gaps stay as they are."""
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
        scatter += priors.gap_scatter * np.eye(n_gaps)
        # Bartlett's factor of a Wishart matrix.
        freedom = n_users + n_gaps + priors.gap_freedom - np.arange(n_gaps)
        factor = np.tril(random.standard_normal(scatter.shape), -1)
        factor += np.diag(np.sqrt(random.chisquare(freedom)))
        root = np.linalg.cholesky(scatter) @ np.linalg.inv(factor).T
        self.covariance = root @ root.T
        self.mean = centre + root @ random.standard_normal(n_gaps) / np.sqrt(weight)


@formula
def propose(block: GapBlock, row: int, count: int) -> None:
    """Fill `proposed` and `gaps` by a step that keeps the prior, so the likelihood alone judges it.

    On each axis the step is as long as the user's ratings allow, up to a fresh draw from the prior.
    """
    step, current, proposed = block.step, block.log_gaps[row], block.proposed
    for gap in range(len(current)):
        block.gaps[0, gap] = block.gaps[1, gap] = np.exp(np.float32(current[gap]))
    if not len(step.mean):
        return
    for gap in range(len(current)):
        proposed[gap] = step.mean[gap]
    for axis in range(len(current)):
        standard = 0.0
        for gap in range(len(current)):
            standard += step.to_standard[axis, gap] * (current[gap] - step.mean[gap])
        fresh = min(1.0, step.reach[axis] / max(count, 1))
        standard = np.sqrt(1 - fresh) * standard + np.sqrt(fresh) * block.normals[row, axis]
        for gap in range(len(current)):
            proposed[gap] += standard * step.from_standard[axis, gap]
    for gap in range(len(current)):
        block.gaps[1, gap] = np.exp(np.float32(proposed[gap]))


@formula
def move(block: GapBlock, row: int, share: float) -> None:
    """Go this share of the way to the proposal."""
    for gap in range(len(block.proposed)):
        block.log_gaps[row, gap] += share * (block.proposed[gap] - block.log_gaps[row, gap])
