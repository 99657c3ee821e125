"""The state of the Markov chain, and one sweep of it.

Each side has one more row than it has ids: an unseen one, without ratings. Rows without ratings are
drawn from the prior and take no part in learning it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

import numpy as np

from mmmf.compute.simd import LANES
from mmmf.compute.threads import Pool
from mmmf.data.csr import CSR, Sparsity, Transposed
from mmmf.model.normal import standard_normals
from mmmf.model.side_features import SideFeatures
from mmmf.solvers.gibbs.blocks import map_blocks
from mmmf.solvers.gibbs.conditionals import RowBlock, RowBuffers
from mmmf.solvers.gibbs.item_thresholds import ItemThresholdState
from mmmf.solvers.gibbs.priors import Gamma, PriorRegression, Priors
from mmmf.solvers.gibbs.sweep_kernels import (
    Raters,
    draw_items,
    draw_items_and_gaps,
    make_draw_users,
)
from mmmf.solvers.gibbs.temporal import TemporalBiasState
from mmmf.solvers.gibbs.user_thresholds import UserThresholdState

Rated = TypeVar("Rated", bound=Sparsity)
_NO_PROCESSES = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)


@dataclass(eq=False)
class SideState(Generic[Rated]):
    """The users' or the items' part of a chain's state: their vectors, noise and prior."""

    rated: Rated
    side: SideFeatures
    features: np.ndarray
    prior: PriorRegression
    vectors: np.ndarray
    noise: np.ndarray
    tightness: np.ndarray
    noise_prior: Gamma
    sums: np.ndarray = field(init=False)  # of the vectors' conditional means

    CHANGING = "prior", "vectors", "noise", "sums"

    def __post_init__(self) -> None:
        self.sums = np.zeros_like(self.vectors)
        self._spare: SimpleQueue[RowBuffers] = SimpleQueue()
        self._counted = self.tightness * (self.rated.counts > 0)
        blocks = (slice(*block) for block in self.rated.blocks)
        self._gram: Any = sum(
            (self.features[at].T * self._counted[at]) @ self.features[at] for at in blocks
        )

    def draw_rows(
        self,
        run: Callable[[slice, RowBlock, RowBuffers, np.random.Generator], None],
        n_gaps: int,
        random: np.random.Generator,
        pool: Pool,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Call `run` on each block of rows, and return the sums that `draw_prior` takes."""

        def draw_block(start: int, stop: int, stream: np.random.Generator) -> tuple:
            rows = slice(start, stop)
            features, vectors = self.features[rows], self.vectors[rows]
            shapes = self.noise_prior.shape + self.rated.counts[rows] / 2
            block = RowBlock(
                starts=self.rated.starts[start : stop + 1],
                vectors=vectors,
                noise=self.noise[rows],
                sums=self.sums[rows],
                prior_means=features.dot(self.prior.weights),
                prior_precisions=self.prior.precisions,
                tightness=self.tightness[rows],
                normals=standard_normals(stream, vectors.shape),
                gammas=stream.standard_gamma(shapes),
                noise_rate=float(self.noise_prior.rate),
            )
            try:
                scratch = self._spare.get_nowait()
            except Empty:
                scratch = RowBuffers.of(self.rated.counts.max(), vectors.shape[1], n_gaps)
            run(rows, block, scratch, stream)
            self._spare.put(scratch)
            counted = self._counted[rows]
            apart = np.subtract(vectors, block.prior_means, out=block.prior_means)
            squares = counted @ np.square(apart, out=apart)
            return features.T @ np.multiply(counted[:, None], vectors, out=apart), squares

        return map_blocks(draw_block, self.rated, random, pool)

    def draw_prior(
        self, parts: list[tuple[np.ndarray, np.ndarray]], slack: float, random: np.random.Generator
    ) -> None:
        """Draw this side's prior from the blocks' sums. `slack` is added to its variance."""
        moments, squares = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))
        n_rows = int(np.count_nonzero(self._counted))
        self.prior.draw(n_rows, self._gram, moments, squares + slack * n_rows, random)


@dataclass(eq=False)
class Chain:
    """One Markov chain: the users, the items, the thresholds and any temporal bias."""

    users: SideState[CSR]
    items: SideState[Transposed]
    thresholds: UserThresholdState | ItemThresholdState
    temporal_bias: TemporalBiasState | None
    priors: Priors
    seed: int

    CHANGING = "sweeps", "users", "items", "thresholds", "temporal_bias", "positions"

    def __post_init__(self) -> None:
        # Each latent's distance from its score.
        self._residuals = np.zeros(len(self.users.rated.others), np.float32)
        # A latent that is a share f of the way up level k, which is gap k − 1, is at k − 1 + f.
        self.positions = self.users.rated.codes - np.float32(0.5)
        self.sweeps, self.random = 0, np.random.default_rng(self.seed)

    def sweep(self, pool: Pool, slack: float = 0.0) -> float:
        """Draw every parameter once, and return the ratings' log-loss before the sweep.

        `slack` is added to the rows' prior variance, which keeps a young chain from collapsing.
        """
        # Each sweep has a stream of its own, so that a checkpoint need hold no generator.
        random = self.random = np.random.default_rng([self.seed, self.sweeps])
        users, items, thresholds, bias = self.users, self.items, self.thresholds, self.temporal_bias
        draw_users, levels = make_draw_users(thresholds.set_bounds), thresholds.levels()
        log_gaps, likelihoods = thresholds.log_gaps, np.empty(len(users.rated))
        # With item thresholds, users' stretches are drawn only in every other sweep, which saves a
        # fifth of a questionnaire's time.
        skips_stretches = self.sweeps % 2 and isinstance(thresholds, ItemThresholdState)
        step = None if skips_stretches else log_gaps.step()

        def run_users(
            rows: slice, block: RowBlock, scratch: RowBuffers, stream: np.random.Generator
        ) -> None:
            draw_users(
                block,
                log_gaps.block(rows, step, stream),
                levels,
                users.rated.others,
                users.rated.codes,
                *(_NO_PROCESSES if bias is None else (bias.amplitudes, bias.processes)),
                items.vectors,
                items.noise,
                stream.random(block.starts[-1] - block.starts[0] + LANES, np.float32),
                self._residuals,
                self.positions,
                likelihoods[rows],
                scratch,
            )

        user_sums = users.draw_rows(run_users, len(log_gaps.mean), random, pool)
        if bias is not None:
            noise, deviation = (users.noise, items.noise), self.priors.temporal_deviation
            bias.draw(self.sweeps, self._residuals, noise, deviation, random, pool)
        item_sums = self._draw_items(random, pool)

        jobs: list[Callable[[np.random.Generator], None]] = [
            partial(users.draw_prior, user_sums, slack),
            partial(items.draw_prior, item_sums, slack),
        ]
        if step:
            jobs.insert(0, partial(log_gaps.draw_prior, users.rated.counts > 0, self.priors))
        pool.map(lambda job: job[0](job[1]), zip(jobs, random.spawn(len(jobs)), strict=True))
        self.sweeps += 1
        return float(-likelihoods.sum() / len(self._residuals))

    def scores(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return u·v plus both offsets for each pair, in the current state."""
        u, v = self.users.vectors.take(rows, 0), self.items.vectors.take(columns, 0)
        return np.einsum("ij,ij->i", u[:, :-1], v[:, :-1]) + u[:, -1] + v[:, -1]

    def _draw_items(
        self, random: np.random.Generator, pool: Pool
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Draw the items, with their gaps if they have any, and return the sums for the prior."""
        users, items, thresholds = self.users, self.items, self.thresholds
        rated = items.rated
        raters = Raters(rated.others, rated.places, self._residuals, users.vectors, users.noise)
        if isinstance(thresholds, UserThresholdState):
            return items.draw_rows(
                lambda _, block, scratch, __: draw_items(block, raters, scratch), 0, random, pool
            )
        stretches, rates = thresholds.stretches(), thresholds.draw_rates(self.priors, random)

        def run(
            rows: slice, block: RowBlock, scratch: RowBuffers, stream: np.random.Generator
        ) -> None:
            gaps = thresholds.block(rows, rates, self.priors, stream)
            draw_items_and_gaps(block, gaps, stretches, self.positions, raters, scratch)

        return items.draw_rows(run, stretches.shape[1], random, pool)
