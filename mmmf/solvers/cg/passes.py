"""Passes over the ratings: the only way in which the CG solvers touch them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from threading import get_ident
from typing import Any, Protocol

import numpy as np

from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings, Scale
from mmmf.data.csr import CSR, Incidence, group
from mmmf.losses import Loss
from mmmf.solvers.cg.parameters import Embedding, Half, Measures
from mmmf.solvers.cg.row_formulas import Scratch
from mmmf.solvers.cg.row_kernels import Effort, make_differentiate, make_improve, make_power_step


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
    """Ratings held somewhere: in this process, or in shards on a cluster."""

    @property
    def ratings(self) -> Axes: ...

    @property
    def level_counts(self) -> np.ndarray: ...

    def rows(self, by_user: bool) -> Incidence: ...

    def hold_out(self, count: int, seed: int) -> tuple["Passes", Ratings]:
        """Passes over all but `count` random ratings, and those ratings, over the same ids."""

    def power_step(self, targets: np.ndarray, half: Half) -> None:
        """Overwrite `half.own` with a rough fit to a target for each level."""

    def improve(self, loss: Loss, half: Half, effort: Effort) -> Measures:
        """Lower the objective by changing `half.own` and the users' cuts in place."""

    def differentiate(self, loss: Loss, half: Half, gradient: Embedding) -> Measures:
        """Write the gradient of the loss and the prior, in `half.own`."""


@dataclass(frozen=True)
class LocalPasses:
    ratings: Ratings
    pool: Pool

    @cached_property
    def level_counts(self) -> np.ndarray:
        return self.ratings.level_counts

    def rows(self, by_user: bool) -> CSR:
        return self._grouped[by_user]

    def hold_out(self, count: int, seed: int) -> tuple["LocalPasses", Ratings]:
        rest, held_out = replace(self.ratings, times=None).split(count, seed)
        return LocalPasses(rest, self.pool), held_out

    def power_step(self, targets: np.ndarray, half: Half) -> None:
        power_step(targets, half, self.rows(half.by_user), self.pool)

    def improve(self, loss: Loss, half: Half, effort: Effort) -> Measures:
        return improve(loss, half, self.rows(half.by_user), self.pool, effort)

    def differentiate(self, loss: Loss, half: Half, gradient: Embedding) -> Measures:
        return differentiate(loss, half, self.rows(half.by_user), self.pool, gradient)

    @cached_property
    def _grouped(self) -> list[CSR]:
        """By item, then by user. Made on first use, so as not to coexist with a hold-out's."""
        r = self.ratings
        sides = (
            (r.columns, r.rows, r.codes, len(r.items)),
            (r.rows, r.columns, r.codes, len(r.users)),
        )
        return self.pool.map(lambda side: group(*side), sides)


def power_step(targets: np.ndarray, half: Half, rows: CSR, pool: Pool) -> None:
    kernel = make_power_step(len(half.spread))
    pool.map(partial(kernel, targets, half, rows.starts, rows.others, rows.codes), rows.blocks)


def improve(loss: Loss, half: Half, rows: CSR, pool: Pool, effort: Effort) -> Measures:
    return _run(make_improve(loss.terms, len(half.spread)), half, rows, pool, effort)


def differentiate(loss: Loss, half: Half, rows: CSR, pool: Pool, gradient: Embedding) -> Measures:
    return _run(make_differentiate(loss.terms, len(half.spread)), half, rows, pool, gradient)


def _run(kernel: Callable[..., None], half: Half, rows: CSR, pool: Pool, last: Any) -> Measures:
    measures = Measures.empty(len(rows), half.cuts.shape[1])
    rooms: dict[int, Scratch] = {}

    def run(block: tuple[int, int]) -> None:
        # A thread's scratch grows as it meets longer rows, so a huge row costs its memory once.
        longest, thread = int(rows.counts[block[0] : block[1]].max()), get_ident()
        if thread not in rooms or len(rooms[thread].levels) <= longest:
            rooms[thread] = Scratch.for_rows(half, longest)
        scratch = rooms[thread]
        kernel(half, rows.starts, rows.others, rows.codes, block, scratch, measures, last)

    pool.map(run, rows.blocks)
    return measures
