"""Condense all the kept sweeps into a `Posterior`.

The scores fix the factors only up to a rotation, and the chain drifts through rotations, so a plain
average would shrink them. Each batch of sweeps is first turned to face the average so far.
"""

import numpy as np
from scipy.linalg import block_diag

from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.model.posterior import Marginals, Posterior, score_moments
from mmmf.solvers.gibbs.chain import Chain, SideState

_BATCH = 4
_PROBES = 4096


class _Average:
    """One side's running sums, in the common basis."""

    def __init__(self, half: SideState) -> None:
        self.half = half
        counts = half.rated.counts
        self.importance = (np.sqrt(counts) / np.sqrt(counts).sum()).astype(np.float32)[:, None]
        self.means, self.squares = np.zeros_like(half.vectors), np.zeros_like(half.vectors)
        self.weights = np.zeros_like(half.prior.weights)
        self.prior_variances = np.zeros_like(half.prior.precisions)
        self.noise = np.zeros_like(half.noise)

    def add(self, basis: np.ndarray, offsets: np.ndarray | float, batches: int) -> None:
        half = self.half
        self.means += half.sums @ (basis / _BATCH)
        deviations = half.vectors @ basis - self.means / batches
        deviations[:, -1] += offsets
        self.squares += np.square(deviations, out=deviations)
        self.weights += half.prior.weights @ basis
        self.prior_variances += (1 / half.prior.precisions) @ basis**2

    def marginals(self, batches: int, sweeps: int) -> Marginals:
        weights, variances = self.weights / batches, self.squares / batches
        precisions = batches / self.prior_variances
        unrated = self.half.rated.counts == 0
        variances[unrated] = 1 / np.outer(self.half.tightness[unrated], precisions)
        variances[unrated] += self.half.side.doubt @ weights**2
        shrinkage = self.half.prior.shrinkage.astype(np.float32)
        means, noise = self.means / batches, self.noise / sweeps
        return Marginals(means, variances, noise, self.half.side, weights, precisions, shrinkage)


class Summary:
    """Call `keep` after each sweep that counts; `posterior` may be asked at any time."""

    def __init__(self, chain: Chain, ratings: Ratings) -> None:
        self._chain, self._ratings = chain, ratings
        self._users, self._items = _Average(chain.users), _Average(chain.items)
        self._log_gaps = np.zeros_like(chain.thresholds.log_gaps)
        self.sweeps = self._batches = 0
        probed = np.linspace(0, len(ratings) - 1, _PROBES).astype(int)
        self._probes = ratings.rows[probed], ratings.columns[probed]
        self.probe_scores: list[np.ndarray] = []  # of some rated pairs, after each batch

    def keep(self, pool: Pool) -> None:
        chain = self._chain
        if not self.sweeps:  # the conditional means so far are the burn-in's
            for half in (chain.users, chain.items):
                half.sums[:] = half.vectors
        self.sweeps += 1
        self._log_gaps += chain.thresholds.log_gaps
        for average in (self._users, self._items):
            average.noise += 1 / average.half.noise
        if chain.temporal_bias is not None:
            chain.temporal_bias.keep()
        if self.sweeps % _BATCH == 0:
            self._add_batch(pool)

    def posterior(self) -> Posterior:
        """The average of the kept sweeps, or the present state if there are too few."""
        if not self._batches:
            return self.state()
        user, item = (a.marginals(self._batches, self.sweeps) for a in (self._users, self._items))
        share = self._calibration(user, item)
        halves: list[SideState] = [self._chain.users, self._chain.items]
        for marginals, half, probed in zip((user, item), halves, self._probes, strict=True):
            # The fewer ratings a row has, the less there is to correct.
            measured = np.log1p(half.rated.counts)
            marginals.variances[:] *= share ** (measured / measured[probed].mean())[:, None]
        return self._model(user, item, self._log_gaps / self.sweeps, averaged=True)

    def state(self) -> Posterior:
        """The present draw, as a posterior that is sure of it."""
        user, item = (
            Marginals(
                means=half.vectors.copy(),
                variances=np.zeros_like(half.vectors),
                noise=1 / half.noise,
                side=half.side,
                weights=half.prior.weights.copy(),
                precisions=half.prior.precisions,
                shrinkage=half.prior.shrinkage.astype(np.float32),
            )
            for half in (self._chain.users, self._chain.items)
        )
        return self._model(user, item, self._chain.thresholds.log_gaps, averaged=False)

    def _model(
        self, user: Marginals, item: Marginals, log_gaps: np.ndarray, averaged: bool
    ) -> Posterior:
        ratings, thresholds = self._ratings, self._chain.thresholds
        temporal_bias = (
            None
            if self._chain.temporal_bias is None
            else self._chain.temporal_bias.summary(averaged)
        )
        if temporal_bias is not None:
            user.means[:, -1] += temporal_bias.usual
        return Posterior(
            users=ratings.users,
            items=ratings.items,
            scale=ratings.scale,
            ratings=ratings,
            user=user,
            item=item,
            thresholds=thresholds.values(log_gaps).astype(np.float32),
            shares=thresholds.shares,
            gap_mean=thresholds.mean,
            gap_covariance=thresholds.covariance,
            temporal_bias=temporal_bias,
        )

    def _add_batch(self, pool: Pool) -> None:
        chain = self._chain
        self._batches += 1
        # An offset and a slow mood can trade places; only their sum's variance is wanted.
        unusual = (
            np.zeros(len(chain.users.noise))
            if chain.temporal_bias is None
            else chain.temporal_bias.unusual()
        )
        jobs = zip((self._users, self._items), self._bases(pool), (unusual, 0.0), strict=True)
        pool.map(lambda job: job[0].add(job[1], job[2], self._batches), jobs)
        chain.users.sums[:] = chain.items.sums[:] = 0
        u, v = chain.users.vectors[self._probes[0]], chain.items.vectors[self._probes[1]]
        scores = np.einsum("ij,ij->i", u[:, :-1], v[:, :-1]) + u[:, -1] + v[:, -1]
        self.probe_scores.append(scores + unusual[self._probes[0]])

    def _bases(self, pool: Pool) -> list[np.ndarray]:
        """The maps of each side's vectors to the common basis. They leave every score as it is.

        Each factor is scaled to be as large on both sides. The first batch is then turned to its
        principal axes, and a later one by Procrustes' rotation towards the average.
        """

        def compare(average: _Average) -> tuple[np.ndarray, np.ndarray]:
            half = average.half
            reference = average.means if self._batches > 1 else half.sums
            sizes = average.importance[:, 0] @ np.square(half.vectors)
            return sizes[:-1], ((half.sums * average.importance).T @ reference)[:-1, :-1]

        (user_sizes, user_overlap), (item_sizes, item_overlap) = pool.map(
            compare, (self._users, self._items)
        )
        scales = (item_sizes / user_sizes)[:, None] ** 0.25
        if self._batches > 1:
            left, _, right = np.linalg.svd(scales * user_overlap + item_overlap / scales)
            rotation = left @ right
        else:
            outer = scales * scales.T
            rotation = np.linalg.svd(outer * user_overlap + item_overlap / outer)[0]
        return [block_diag(each * rotation, 1).astype(np.float32) for each in (scales, 1 / scales)]

    def _calibration(self, user: Marginals, item: Marginals) -> float:
        """The share of the variances that is real.

        They ignore that a vector's errors cancel along the directions in which it was measured.
        So they are scaled to match how much the scores of some rated pairs really varied, had
        their own ratings been left out.
        """
        rows, columns = self._probes
        if len(self.probe_scores) < 2:
            return 1.0
        varied = np.var(self.probe_scores, axis=0, ddof=1)
        # A level tells about this share of what its latent would.
        information = 0.8 / (user.noise[rows] * item.noise[columns])
        left_out = varied / np.maximum(1 - varied * information, 0.25)
        return min(1.0, left_out.mean() / score_moments(user, item, rows, columns)[1].mean())
