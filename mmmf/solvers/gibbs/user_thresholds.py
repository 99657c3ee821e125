"""Each user's thresholds: centred, with log gaps that are normal about a learned mean."""

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri

from mmmf.data.csr import CSR
from mmmf.data.shares import histograms, smoothed
from mmmf.model.normal import FAR
from mmmf.solvers.gibbs.conditionals import Proposal
from mmmf.solvers.gibbs.priors import Priors

# A step's variance times the information in a user's ratings, summed over the gaps. About a third
# of such steps are accepted.
_REACH = 3.0
# Scores and noise together have about this standard deviation.
_SPREAD = 1.35
# At the start a user's histogram is blended with everyone's, as if by this many ratings.
_BORROWED = 8


class Thresholds:
    """The log gaps of every user, and their prior."""

    def __init__(
        self, log_gaps: np.ndarray, shares: np.ndarray, mean: np.ndarray, covariance: np.ndarray
    ) -> None:
        self.log_gaps, self.shares = log_gaps, shares
        self.mean, self.covariance = mean, covariance

    def values(self, log_gaps: np.ndarray) -> np.ndarray:
        """Users × (K − 1) thresholds."""
        # Column k of `upto` adds the gaps below threshold k.
        upto = np.triu(np.ones((len(self.shares) - 2, len(self.shares) - 1)), 1)
        return np.exp(log_gaps) @ (upto - _centre(upto, self.shares)[:, None])

    def propose(
        self, counts: np.ndarray, normals: np.ndarray, bars: np.ndarray
    ) -> tuple[np.ndarray, Proposal]:
        """New log gaps, by a step that keeps their prior, so that the likelihood alone judges it.

        The step runs along axes on which the prior is standard and the information about diagonal.
        On each it is as long as the user's ratings allow, up to a fresh draw from the prior.
        """
        proposed = self.log_gaps
        if n_gaps := len(self.mean):
            information, axes = eigh(self.covariance, np.diag(1 / self.shares[1:-1]))
            to_standard = axes / np.sqrt(information)
            fresh = np.minimum(1, _REACH / n_gaps / np.outer(np.maximum(counts, 1), information))
            standard = (self.log_gaps - self.mean) @ to_standard
            standard = np.sqrt(1 - fresh) * standard + np.sqrt(fresh) * normals
            proposed = self.mean + standard @ np.linalg.inv(to_standard)
        edges = np.empty((len(counts), 2, len(self.shares) + 1), np.float32)
        edges[:, :, 0], edges[:, :, -1] = -FAR, FAR
        edges[:, 0, 1:-1], edges[:, 1, 1:-1] = self.values(self.log_gaps), self.values(proposed)
        return proposed, Proposal(edges, bars, np.empty((len(counts), 2)))

    def draw_prior(self, rated: np.ndarray, priors: Priors, random: np.random.Generator) -> None:
        """Draw the mean and covariance from their normal-Wishart conditional."""
        log_gaps = self.log_gaps[rated]
        n_users, n_gaps = log_gaps.shape
        weight = n_users + priors.gap_weight
        centre = log_gaps.sum(axis=0) / weight
        scatter = log_gaps.T @ log_gaps - weight * np.outer(centre, centre)
        scatter += priors.gap_scatter * np.eye(n_gaps)
        # Bartlett's factor of a Wishart matrix.
        freedom = n_users + n_gaps + priors.gap_freedom - np.arange(n_gaps)
        factor = np.tril(random.standard_normal(scatter.shape), -1)
        factor += np.diag(np.sqrt(random.chisquare(freedom)))
        root = np.linalg.cholesky(scatter) @ np.linalg.inv(factor).T
        self.covariance = root @ root.T
        self.mean = centre + root @ random.standard_normal(n_gaps) / np.sqrt(weight)


def from_histograms(by_user: CSR, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log gaps and offsets with which each user would give the levels as often as they did."""
    users = np.arange(len(by_user)).repeat(by_user.counts)
    counts = histograms(users, by_user.codes, (len(by_user), len(shares)))
    thresholds = _SPREAD * ndtri(smoothed(counts, _BORROWED * shares).cumsum(axis=1)[:, :-1])
    return np.log(np.diff(thresholds)), -_centre(thresholds, shares)


def _centre(thresholds: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The mean, weighted by use, so that a gap between rare levels can move on its own."""
    return np.average(thresholds, axis=1, weights=shares[:-1] + shares[1:])
