"""Condense the kept sweeps of all the chains into a `Posterior`.

The scores fix the factors only up to a rotation, and the chain drifts through rotations, so a plain
average would shrink them. Each batch of sweeps is first rotated to align with the average so far.
"""

from collections.abc import Sequence

import numpy as np

from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.columns import is_table
from mmmf.data.csr import CSR
from mmmf.model.arrays import padded
from mmmf.model.posterior import Marginals, Posterior, score_moments
from mmmf.model.posterior_thresholds import ItemThresholds, UserThresholds
from mmmf.model.temporal_bias import TemporalBias
from mmmf.solvers.gibbs.chain import Chain, SideState
from mmmf.solvers.gibbs.item_thresholds import ItemThresholdState

_BATCH = 4
_PROBES, _FEWEST_GAPS = 4096, 50


class _Average:
    """One side's running sums over batches, in the common basis."""

    CHANGING = "means", "squares", "weights", "prior_variances", "noise"

    def __init__(self, state: SideState) -> None:
        counts = state.rated.counts
        self.importance = (np.sqrt(counts) / np.sqrt(counts).sum()).astype(np.float32)[:, None]
        self.means, self.squares = np.zeros_like(state.vectors), np.zeros_like(state.vectors)
        self.weights = np.zeros_like(state.prior.weights)
        self.prior_variances = np.zeros_like(state.prior.precisions)
        self.noise = np.zeros_like(state.noise)

    def add(
        self, state: SideState, basis: np.ndarray, offsets: np.ndarray | float, batches: int
    ) -> None:
        """Add a batch of sweeps to the sums, after mapping its vectors to the common `basis`."""
        self.means += state.sums @ (basis / _BATCH)
        deviations = state.vectors @ basis
        deviations -= self.means / batches
        deviations[:, -1] += offsets
        self.squares += np.square(deviations, out=deviations)
        self.weights += state.prior.weights @ basis
        self.prior_variances += (1 / state.prior.precisions) @ basis**2

    def marginals(self, state: SideState, batches: int, sweeps: int) -> Marginals:
        """Return the averages as `Marginals`. Rows without ratings get the prior's variance."""
        weights, variances = self.weights / batches, self.squares / batches
        precisions = batches / self.prior_variances
        unrated = state.rated.counts == 0
        variances[unrated] = 1 / np.outer(state.tightness[unrated], precisions)
        variances[unrated] += state.side.doubt[: len(weights)] @ weights**2
        means, noise = self.means / batches, self.noise / sweeps
        return _marginals(state, means, variances, noise, weights, precisions)


class Summary:
    """The running average of the chains. Call `keep` after each kept sweep, then `posterior`."""

    CHANGING = "_users", "_items", "_thresholds", "sweeps", "_batches", "probe_scores"

    def __init__(self, chains: Sequence[Chain], ratings: Ratings) -> None:
        self._chains, self._ratings = chains, ratings
        self._users, self._items = _Average(chains[0].users), _Average(chains[0].items)
        self._thresholds = tuple(np.zeros(part.shape) for part in chains[0].thresholds.state())
        self.sweeps = self._batches = 0
        is_by_item = isinstance(chains[0].thresholds, ItemThresholdState)
        gaps = _probe_missing_cells(ratings) if is_by_item else None
        self._probes, self._are_rated = gaps or _probe_ratings(chains[0].users.rated), gaps is None
        self.probe_scores: list[np.ndarray] = []  # after each batch

    def keep(self, pool: Pool) -> None:
        """Add the chains' current state to the running sums."""
        self.sweeps += 1
        for chain in self._chains:
            for average, state in (self._users, chain.users), (self._items, chain.items):
                if self.sweeps == 1:  # the conditional means so far are the burn-in's
                    state.sums[:] = state.vectors
                average.noise += state.noise
            for sums, part in zip(self._thresholds, chain.thresholds.state(), strict=True):
                sums += part
            if chain.temporal_bias is not None:
                chain.temporal_bias.keep(chain.sweeps - 1)
            if self.sweeps % _BATCH == 0:
                self._add_batch(chain, pool)

    def posterior(self) -> Posterior:
        """Return the average of the kept sweeps, or the current state if there are too few."""
        first, sweeps = self._chains[0], self.sweeps * len(self._chains)
        if not self._batches:
            return present_draw(first, self._ratings)
        user = self._users.marginals(first.users, self._batches, sweeps)
        item = self._items.marginals(first.items, self._batches, sweeps)
        share = self._calibration(user, item)
        states: list[SideState] = [first.users, first.items]
        for marginals, state, probed in zip((user, item), states, self._probes, strict=True):
            # The fewer ratings a row has, the less there is to correct.
            measured = np.log1p(state.rated.counts)
            marginals.variances[:] *= share ** (measured / measured[probed].mean())[:, None]
        thresholds = first.thresholds.fitted(*(sums / sweeps for sums in self._thresholds))
        biases = [each.temporal_bias.summary(True) for each in self._chains if each.temporal_bias]
        return _posterior(self._ratings, user, item, thresholds, biases)

    def _add_batch(self, chain: Chain, pool: Pool) -> None:
        """Rotate a chain's latest batch of sweeps to the common basis, and add it to the sums."""
        self._batches += 1
        # An offset and a slow temporal bias can trade places; only their sum's variance is wanted.
        unusual = (
            np.zeros(len(chain.users.noise))
            if chain.temporal_bias is None
            else chain.temporal_bias.unusual()
        )
        user_basis, item_basis = self._bases(chain, pool)
        jobs = (
            (self._users, chain.users, user_basis, unusual),
            (self._items, chain.items, item_basis, 0.0),
        )
        pool.map(lambda job: job[0].add(job[1], job[2], job[3], self._batches), jobs)
        chain.users.sums[:] = chain.items.sums[:] = 0
        self.probe_scores.append(chain.scores(*self._probes) + unusual[self._probes[0]])

    def _bases(self, chain: Chain, pool: Pool) -> list[np.ndarray]:
        """Return the matrices that map each side's vectors to the common basis, keeping scores.

        Each factor is scaled to be as large on both sides. The first batch is then turned to its
        principal axes, and a later one by Procrustes' rotation towards the average.
        """

        def compare(job: tuple[_Average, SideState]) -> tuple[np.ndarray, np.ndarray]:
            average, state = job
            reference = average.means if self._batches > 1 else state.sums
            sizes = average.importance[:, 0] @ np.square(state.vectors)
            return sizes[:-1], ((state.sums * average.importance).T @ reference)[:-1, :-1]

        (user_sizes, user_overlap), (item_sizes, item_overlap) = pool.map(
            compare, [(self._users, chain.users), (self._items, chain.items)]
        )
        scales = (item_sizes / user_sizes)[:, None] ** 0.25
        if self._batches > 1:
            left, _, right = np.linalg.svd(scales * user_overlap + item_overlap / scales)
            rotation = left @ right
        else:
            outer = scales * scales.T
            rotation = np.linalg.svd(outer * user_overlap + item_overlap / outer)[0]
        bases = [np.eye(len(rotation) + 1, dtype=np.float32) for _ in range(2)]
        bases[0][:-1, :-1], bases[1][:-1, :-1] = scales * rotation, rotation / scales
        return bases

    def _calibration(self, user: Marginals, item: Marginals) -> float:
        """Return the factor, at most 1, by which to scale the posterior variances.

        The variances ignore that a vector's errors cancel along the directions in which it was
        measured. So they are scaled to match how much the scores of some probe pairs really varied,
        or would have varied with their ratings left out.
        """
        rows, columns = self._probes
        if len(self.probe_scores) < 2:
            return 1.0
        varied = np.var(self.probe_scores, axis=0, ddof=1)
        # An observed level carries about this share of the information in its latent.
        information = 0.8 * self._are_rated / (user.noise[rows] * item.noise[columns])
        left_out = varied / np.maximum(1 - varied * information, 0.25)
        return min(1.0, left_out.mean() / score_moments(user, item, rows, columns)[1].mean())


def _probe_missing_cells(ratings: Ratings) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the rows and columns of a sample of a questionnaire's missing cells, as probes.

    Return None if hardly any cells are missing, or if the ratings are too sparse to be a table.
    """
    if not is_table(*ratings.shape, len(ratings)):
        return None
    answered = np.zeros(ratings.shape, bool)
    answered[ratings.rows, ratings.columns] = True
    gaps = np.flatnonzero(~answered & answered.any(axis=0) & answered.any(axis=1, keepdims=True))
    if len(gaps) < _FEWEST_GAPS:
        return None
    return np.divmod(gaps[:: 1 + len(gaps) // _PROBES], ratings.shape[1])


def _probe_ratings(rated: CSR) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of evenly spaced ratings, to use as probes."""
    entries = np.linspace(0, rated.starts[-1] - 1, _PROBES).astype(int)
    return rated.rows_of(entries), rated.others[entries]


def present_draw(chain: Chain, ratings: Ratings) -> Posterior:
    """Return the chain's current state as a `Posterior` with no variance."""
    user, item = (
        _marginals(
            state,
            state.vectors.copy(),
            np.zeros_like(state.vectors),
            state.noise.copy(),
            state.prior.weights,
            state.prior.precisions,
        )
        for state in (chain.users, chain.items)
    )
    thresholds = chain.thresholds.fitted(*chain.thresholds.state())
    biases = [chain.temporal_bias.summary(False)] if chain.temporal_bias else []
    return _posterior(ratings, user, item, thresholds, biases)


def _marginals(
    state: SideState,
    means: np.ndarray,
    variances: np.ndarray,
    noise: np.ndarray,
    weights: np.ndarray,
    precisions: np.ndarray,
) -> Marginals:
    """Return one side's `Marginals`, with weights of 0 for features that the chain left out."""
    side, shrinkage = state.side, state.prior.shrinkage.astype(np.float32)
    weights, shrinkage = padded(weights, side.n_features), padded(shrinkage, side.n_features)
    return Marginals(means, variances, noise, side, weights, precisions, shrinkage)


def _posterior(
    ratings: Ratings,
    user: Marginals,
    item: Marginals,
    thresholds: UserThresholds | ItemThresholds,
    biases: list[TemporalBias],
) -> Posterior:
    """Assemble a `Posterior`. Each user's average temporal bias is added to their offset."""
    if biases:
        user.means[:, -1] += np.mean([bias.usual for bias in biases], axis=0)
    return Posterior(
        users=ratings.users,
        items=ratings.items,
        scale=ratings.scale,
        ratings=ratings,
        user=user,
        item=item,
        thresholds=thresholds,
        temporal_bias=biases[0] if biases else None,
    )
