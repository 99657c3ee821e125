"""The state of the Markov chain, and one sweep of it.

Each side has one more row than it has ids: an unseen one, without ratings. Rows without ratings are
drawn from the prior and take no part in learning it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from mmmf.compute.simd import LANES
from mmmf.compute.threads import Pool
from mmmf.data.csr import CSR, Sparsity, Transposed
from mmmf.model.normal import standard_normals
from mmmf.model.side_features import SideFeatures
from mmmf.solvers.gibbs.conditionals import RowBlock, RowBuffers
from mmmf.solvers.gibbs.item_thresholds import ItemThresholdState
from mmmf.solvers.gibbs.log_gaps import GapStep
from mmmf.solvers.gibbs.priors import Gamma, PriorRegression, Priors
from mmmf.solvers.gibbs.sweep_kernels import draw_items, draw_items_and_gaps, make_draw_users
from mmmf.solvers.gibbs.temporal import TemporalBiasState
from mmmf.solvers.gibbs.user_thresholds import UserThresholdState

Rated = TypeVar("Rated", bound=Sparsity)
# On fewer ratings, setting up blocks would cost more than threads gain.
_FEWEST_TO_SHARE = 1 << 16
NO_TEMPORAL_BIAS = np.zeros(0, np.float32)


@dataclass(eq=False)
class SideState(Generic[Rated]):
    """The users' or the items' part of the state."""

    rated: Rated
    side: SideFeatures
    features: np.ndarray
    prior: PriorRegression
    vectors: np.ndarray
    noise: np.ndarray
    tightness: np.ndarray
    noise_prior: Gamma
    sums: np.ndarray = field(init=False)  # of the vectors' conditional means

    def __post_init__(self) -> None:
        self.sums = np.zeros_like(self.vectors)
        self._counted = self.tightness * (self.rated.counts > 0)
        self._gram = (self.features.T * self._counted) @ self.features

    def draw_rows(
        self,
        run: Callable[[slice, RowBlock, RowBuffers, np.random.Generator], None],
        n_gaps: int,
        random: np.random.Generator,
        pool: Pool,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """`run` each block with a stream of its own; return the sums that `draw_prior` takes."""

        def draw_block(job: tuple[tuple[int, int], np.random.Generator]) -> tuple:
            (start, stop), stream = job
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
            scratch = RowBuffers.of(self.rated.counts[rows].max(), vectors.shape[1], n_gaps)
            run(rows, block, scratch, stream)
            counted = self._counted[rows]
            apart = np.subtract(vectors, block.prior_means, out=block.prior_means)
            squares = counted @ np.square(apart, out=apart)
            return features.T @ np.multiply(counted[:, None], vectors, out=apart), squares

        if len(self.rated.others) < _FEWEST_TO_SHARE:
            return [draw_block(((0, len(self.rated)), random))]
        blocks = self.rated.blocks
        return pool.map(draw_block, zip(blocks, random.spawn(len(blocks)), strict=True))

    def draw_prior(
        self, parts: list[tuple[np.ndarray, np.ndarray]], slack: float, random: np.random.Generator
    ) -> None:
        moments, squares = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))
        n_rows = int(np.count_nonzero(self._counted))
        self.prior.draw(n_rows, self._gram, moments, squares + slack * n_rows, random)


@dataclass(eq=False)
class Chain:
    users: SideState[CSR]
    items: SideState[Transposed]
    thresholds: UserThresholdState | ItemThresholdState
    temporal_bias: TemporalBiasState | None
    priors: Priors
    random: np.random.Generator

    def __post_init__(self) -> None:
        # Each rating's residual and its user's precision, side by side for the items' kernel.
        self._latents = np.zeros((len(self.users.rated.others), 2), np.float32)
        # A latent that is a share f of the way up level k, which is gap k − 1, is at k − 1 + f.
        self.positions = self.users.rated.codes - np.float32(0.5)
        self._step: GapStep | None = None
        self._streams = self.random.spawn(2)  # for the two sides' priors

    def sweep(self, pool: Pool, slack: float = 0.0) -> float:
        """Draw everything once, and return the log-loss of the ratings under the state before.

        `slack` is added to the rows' prior variance, which keeps a young chain from collapsing.
        """
        users, items, thresholds, random = self.users, self.items, self.thresholds, self.random
        log_gaps, latents, temporal_bias = thresholds.log_gaps, self._latents, self.temporal_bias
        draw_users, levels = make_draw_users(thresholds.set_bounds), thresholds.levels()
        likelihoods = np.empty(len(users.rated))
        # Stretches move in every other sweep, which saves a fifth of a questionnaire's time.
        rests = self._step and isinstance(thresholds, ItemThresholdState)
        step = self._step = None if rests else log_gaps.step()

        def run_users(
            rows: slice, block: RowBlock, scratch: RowBuffers, stream: np.random.Generator
        ) -> None:
            draw_users(
                block,
                log_gaps.block(rows, step, stream),
                levels,
                users.rated.others,
                users.rated.codes,
                NO_TEMPORAL_BIAS if temporal_bias is None else temporal_bias.temporal_bias,
                items.vectors,
                items.noise,
                stream.random(block.starts[-1] - block.starts[0] + LANES, np.float32),
                latents,
                self.positions,
                likelihoods[rows],
                scratch,
            )

        user_sums = users.draw_rows(run_users, len(log_gaps.mean), random, pool)
        if temporal_bias is not None:
            temporal_bias.draw(
                latents, 1 / items.noise, self.priors.temporal_deviation, random, pool
            )
        item_sums = self._draw_items(pool)

        jobs = zip((users, items), (user_sums, item_sums), self._streams, strict=True)
        pool.map(lambda job: job[0].draw_prior(job[1], slack, job[2]), jobs)
        if step:
            log_gaps.draw_prior(users.rated.counts > 0, self.priors, random)
        return float(-likelihoods.sum() / len(latents))

    def scores(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """u·v + both offsets."""
        u, v = self.users.vectors.take(rows, 0), self.items.vectors.take(columns, 0)
        return np.einsum("ij,ij->i", u[:, :-1], v[:, :-1]) + u[:, -1] + v[:, -1]

    def _draw_items(self, pool: Pool) -> list[tuple[np.ndarray, np.ndarray]]:
        rated, thresholds = self.items.rated, self.thresholds
        given = rated.others, rated.places, self._latents, self.users.vectors
        if isinstance(thresholds, UserThresholdState):
            return self.items.draw_rows(
                lambda _, block, scratch, __: draw_items(block, *given, scratch),
                0,
                self.random,
                pool,
            )
        stretches, rates = thresholds.stretches(), thresholds.draw_rates(self.priors, self.random)

        def run(
            rows: slice, block: RowBlock, scratch: RowBuffers, stream: np.random.Generator
        ) -> None:
            gaps = thresholds.block(rows, rates, self.priors, stream)
            draw_items_and_gaps(block, gaps, stretches, self.positions, *given, scratch)

        return self.items.draw_rows(run, stretches.shape[1], self.random, pool)
