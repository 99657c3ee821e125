"""Passes over the ratings: the only way in which the CG solvers touch them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from threading import get_ident
from typing import Protocol

import numpy as np

from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings, Scale
from mmmf.data.coding import BLOCK, tally
from mmmf.data.csr import CSR, Incidence, group
from mmmf.data.ratings import pair_keys
from mmmf.data.weights import capped_weights
from mmmf.losses import Loss
from mmmf.solvers.cg.batches import Batch, CSRArrays
from mmmf.solvers.cg.hold_out import is_held_out
from mmmf.solvers.cg.newton import Steps
from mmmf.solvers.cg.parameters import Effort, Embedding, Half, Measures
from mmmf.solvers.cg.row_formulas import Chunk
from mmmf.solvers.cg.row_kernels import make_differentiate, make_improve, make_power_step


class Axes(Protocol):
    """What the solvers know of the ratings without a pass over them."""

    @property
    def users(self) -> Ids: ...

    @property
    def items(self) -> Ids: ...

    @property
    def scale(self) -> Scale: ...

    @property
    def shape(self) -> tuple[int, int]: ...


class Passes(Protocol):
    """The operations that CG needs on ratings, whether in this process or on a cluster."""

    @property
    def ratings(self) -> Axes: ...

    @property
    def level_counts(self) -> np.ndarray: ...

    @property
    def weight_sums(self) -> np.ndarray:
        """The sums of each level's capped weights and of their squares: 2 × K."""

    def rows(self, by_user: bool) -> Incidence: ...

    def hold_out(self, share: float, seed: int) -> tuple["Passes", Ratings]:
        """Return passes over all but a random `share` of the ratings, and that share.

        The held-out ratings are in order of pair. Both parts have capped weights.
        """

    def power_step(self, targets: np.ndarray, half: Half) -> None:
        """Overwrite `half.free` with a rough least-squares fit to a target for each level."""

    def improve(self, loss: Loss, half: Half, effort: Effort) -> Measures:
        """Lower the objective by changing `half.free` and the users' cuts in place."""

    def differentiate(self, loss: Loss, half: Half, gradient: Embedding) -> Measures:
        """Write into `gradient` the gradient of the loss and the prior in `half.free`."""


@dataclass(frozen=True)
class LocalPasses:
    """The passes over ratings that are in this process's memory."""

    ratings: Ratings
    pool: Pool
    held_out: np.ndarray | None = None  # the positions of any ratings that the passes leave out

    @cached_property
    def level_counts(self) -> np.ndarray:
        return tally(self._levels.codes, len(self.ratings.scale))

    @cached_property
    def weight_sums(self) -> np.ndarray:
        return weight_sums(self._levels.codes, self._levels.weights, len(self.ratings.scale))

    def rows(self, by_user: bool) -> CSR:
        return self._grouped[by_user]

    def hold_out(self, share: float, seed: int) -> tuple["LocalPasses", Ratings]:
        weights = None if self.ratings.weights is None else capped_weights(self.ratings.weights)
        ratings = replace(self.ratings, times=None, weights=weights)
        positions = np.flatnonzero(is_held_out(ratings.rows, ratings.columns, share, seed))
        held_out = ratings.take(positions)
        order = np.argsort(pair_keys(held_out.rows, held_out.columns, ratings.shape), kind="stable")
        return LocalPasses(ratings, self.pool, positions), held_out.take(order)

    def power_step(self, targets: np.ndarray, half: Half) -> None:
        power_step(targets, half, self.rows(half.by_user), self.pool)

    def improve(self, loss: Loss, half: Half, effort: Effort) -> Measures:
        return improve(loss, half, self.rows(half.by_user), self.pool, effort)

    def differentiate(self, loss: Loss, half: Half, gradient: Embedding) -> Measures:
        return differentiate(loss, half, self.rows(half.by_user), self.pool, gradient)

    @property
    def _levels(self) -> Ratings | CSR:
        return self.ratings if self.held_out is None else self.rows(by_user=True)

    @cached_property
    def _grouped(self) -> tuple[CSR, CSR]:
        """The ratings as CSR by item and by user. They are made on first use, to save memory.

        Each row is sorted, so that no sum or sample depends on the order of a file's lines.
        """
        n_users, n_items = self.ratings.shape
        r = self.ratings if self.held_out is None else _without(self.ratings, self.held_out)
        by_user = group(r.rows, r.columns, r.codes, n_users, r.weights)
        del r
        by_item = by_user.transposed(n_items)
        if not by_user.is_in_order:
            del by_user
            by_user = by_item.transposed(n_users)
        return by_item, by_user


def _without(ratings: Ratings, positions: np.ndarray) -> Ratings:
    kept = np.ones(len(ratings), bool)
    kept[positions] = False
    return ratings.take(kept)


def weight_sums(codes: np.ndarray, weights: np.ndarray | None, n_levels: int) -> np.ndarray:
    """Return the sum of each level's capped weights, and the sum of their squares: 2 × K."""
    if weights is None:
        return np.tile(tally(codes, n_levels).astype(float), (2, 1))
    sums, weights = np.zeros((2, n_levels)), capped_weights(weights)
    for start in range(0, len(codes), BLOCK):
        levels, block = codes[start : start + BLOCK], weights[start : start + BLOCK].astype(float)
        sums += [np.bincount(levels, each, n_levels) for each in (block, block * block)]
    return sums


def mean_weight(passes: Passes) -> float:
    return float(passes.weight_sums[0].sum() / passes.level_counts.sum())


def power_step(targets: np.ndarray, half: Half, rows: CSR, pool: Pool) -> None:
    pool.map(partial(make_power_step(len(half.spread)), targets, half, _arrays(rows)), rows.blocks)


def improve(loss: Loss, half: Half, rows: CSR, pool: Pool, effort: Effort) -> Measures:
    width, n_cuts = len(half.spread), half.cuts.shape[1]
    kernel = make_improve(loss.terms, width)
    return _run(kernel, half, rows, pool, lambda: (Steps.zeros(width, n_cuts), effort))


def differentiate(loss: Loss, half: Half, rows: CSR, pool: Pool, gradient: Embedding) -> Measures:
    kernel = make_differentiate(loss.terms, len(half.spread))
    return _run(kernel, half, rows, pool, lambda: (gradient,))


def _run(
    kernel: Callable[..., None], half: Half, rows: CSR, pool: Pool, rest: Callable[[], tuple]
) -> Measures:
    """Run `kernel` on each block of rows, and return the `Measures` that it fills in.

    Each thread has its own buffers, and calls `rest()` once for the kernel's last arguments.
    """
    n_cuts, arrays, longest = half.cuts.shape[1], _arrays(rows), rows.counts.max(initial=0)
    measures = Measures.empty(len(rows), n_cuts)

    def new_buffers() -> tuple:
        batch = Batch.zeros(len(half.spread), n_cuts, longest)
        return batch, Chunk.zeros(n_cuts), measures, *rest()

    buffers, blocks = defaultdict[int, tuple](new_buffers), rows.blocks_by_length
    pool.map(lambda block: kernel(half, arrays, block, *buffers[get_ident()]), blocks)
    return measures


def _arrays(rows: CSR) -> CSRArrays:
    return CSRArrays(rows.starts, rows.others, rows.codes, rows.weights)
