"""Thresholds for each user, on one scale that all items share."""

from dataclasses import replace

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.data.csr import CSR
from mmmf.data.shares import histograms, smoothed
from mmmf.model.normal import FAR
from mmmf.model.posterior_thresholds import UserThresholds, centres_of
from mmmf.solvers.gibbs.conditionals import RowBuffers
from mmmf.solvers.gibbs.log_gaps import LogGaps

# Scores and noise together have about this standard deviation.
_SPREAD = 1.35
# At the start a row's histogram is blended with everyone's, as if by this many ratings.
BORROWED = 8


@formula
def set_user_bounds(
    centres: np.ndarray, gaps: np.ndarray, length: int, scratch: RowBuffers
) -> None:
    """Write each rating's bounds into `scratch.bounds`, for the current and proposed `gaps`.

    `gaps` is overwritten with the thresholds that they imply.
    """
    n_gaps = len(centres)
    for which in range(2):
        edges, edge = gaps[which], np.float32(0)
        for gap in range(n_gaps):
            edge += np.float32(1 - centres[gap]) * edges[gap]
        edges[n_gaps + 2], edges[n_gaps + 1] = FAR, edge
        for gap in range(n_gaps - 1, -1, -1):
            edge -= edges[gap]
            edges[gap + 1] = edge
        edges[0] = -FAR
        for i in range(length):
            scratch.bounds[which, 0, i] = edges[scratch.codes[i]]
            scratch.bounds[which, 1, i] = edges[scratch.codes[i] + np.uint32(1)]


class UserThresholdState:
    """The sampler's state for user thresholds: each user's log gaps."""

    CHANGING = ("log_gaps",)
    set_bounds = staticmethod(set_user_bounds)

    def __init__(self, start: UserThresholds, log_gaps: np.ndarray) -> None:
        self._start, self.log_gaps = start, LogGaps(log_gaps, start.usage, *start.prior)

    def levels(self) -> np.ndarray:
        """Return the gaps' centres, which `set_bounds` combines with a user's gaps."""
        return self._start.centres

    def state(self) -> tuple[np.ndarray, ...]:
        """Return the arrays that change from sweep to sweep, in the order `fitted` takes."""
        return self.log_gaps.values, self.log_gaps.mean, self.log_gaps.covariance

    def fitted(
        self, log_gaps: np.ndarray, mean: np.ndarray, covariance: np.ndarray
    ) -> UserThresholds:
        """Return the thresholds for one `state`, or for an average of several."""
        return replace(self._start, gap_mean=mean, gap_covariance=covariance).with_log_gaps(
            log_gaps
        )


def from_histograms(
    by_user: CSR, shares: np.ndarray, widening: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return log gaps and offsets with which each user would give each level as often as they did.

    Both are for a latent scale that is `widening` times as wide as the usual one.
    """
    users = np.arange(len(by_user), dtype=np.int32).repeat(by_user.counts)
    counts = histograms(users, by_user.codes, (len(by_user), len(shares)))
    gaps, offsets = gaps_for_shares(smoothed(counts, BORROWED * shares), centres_of(shares))
    return np.log(widening * gaps), widening * offsets


def gaps_for_shares(shares: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the gaps and the offset that reproduce each row of the levels' `shares`."""
    from scipy.special import ndtri

    thresholds = _SPREAD * ndtri(shares.cumsum(axis=1)[:, :-1])
    gaps = np.diff(thresholds)
    return gaps, -thresholds[:, 0] - (centres * gaps).sum(axis=1)
