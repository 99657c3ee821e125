"""Fit who picks what by weighted one-class least squares (Hu, Koren and Volinsky, 2008).

Minimise  Σ_picked (1 + α) (1 − p·q)²  +  Σ_unpicked (p·q)²  +  λ (‖P‖² + ‖Q‖²).

With Q fixed, a user's p solves  (Q'Q + λI + α Σ qq') p = (1 + α) Σ q,  both sums over the items
that they picked; so the other cells cost nothing. The items' half is the same, transposed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmmf import progress
from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import CACHED, Vector, coming, full, load, prefetch, store, total
from mmmf.compute.threads import Pool
from mmmf.data.csr import Sparsity, grouping

WIDTH = 64
# These two were chosen together on validation parts of five data sets.
ALPHA, _SHRINKAGE = 3.0, 2.2
_SWEEPS, _SWEEPS_FROM_A_START, _STEPS = 5, 2, 2


class Implicit(NamedTuple):
    """The items' factors Q, and Q'Q + λI."""

    factors: np.ndarray
    gram: np.ndarray


def by_item_and_user(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> list[Sparsity]:
    """Return the users who picked each item, and then the items that each user picked."""
    sides = []
    for side, others, size in (columns, rows, shape[1]), (rows, columns, shape[0]):
        starts, grouped = grouping(side, size)
        sides.append(Sparsity(starts, grouped(others)))
    return sides


def fit_implicit(sides: list[Sparsity], pool: Pool, start: Implicit | None) -> Implicit:
    """Fit the items' factors to the picks that `by_item_and_user` gave, from any earlier fit."""

    def solve(by_user: bool, solved: np.ndarray, fixed: np.ndarray) -> None:
        solve_whitened(pool, sides[by_user], solved, fixed)

    return alternate_implicit(sides[1].counts, sides[0].counts, solve, start)


def alternate_implicit(
    user_counts: np.ndarray,
    item_counts: np.ndarray,
    solve: Callable[[bool, np.ndarray, np.ndarray], None],
    start: Implicit | None,
) -> Implicit:
    """Alternate between users and items, and return the items' fitted factors.

    `solve(by_user, solved, fixed)` must apply `solve_whitened` to every row of one side.
    """
    P, Q = aligned_zeros((len(user_counts), WIDTH)), aligned_zeros((len(item_counts), WIDTH))
    Q[:] = start.factors if start else np.random.default_rng(0).normal(0, 0.1, Q.shape)
    Q[item_counts == 0] = 0
    # λ shrinks every singular value of PQ', so it follows the largest that chance makes. For picks
    # scattered at random, that is √(picks per user) + √(picks per item).
    means = (item_counts.sum() / max(np.count_nonzero(c), 1) for c in (user_counts, item_counts))
    ridge = np.eye(WIDTH, dtype=np.float32) * max(
        1, _SHRINKAGE * sum(float(m) ** 0.5 for m in means)
    )

    def half_sweep(by_user: bool, solved: np.ndarray, fixed: np.ndarray) -> None:
        # In these coordinates, the part of the system that all rows share is the identity.
        root = np.linalg.cholesky(fixed.T @ fixed + ridge)
        inverse, whitened = np.linalg.inv(root), aligned_zeros(fixed.shape)
        solved @= root
        solve(by_user, solved, np.matmul(fixed, inverse.T, out=whitened))
        solved @= inverse

    sweeps = _SWEEPS_FROM_A_START if start else _SWEEPS
    with progress.task("Learning who picks what", sweeps) as advance:
        for _ in range(sweeps):
            half_sweep(True, P, Q)
            half_sweep(False, Q, P)
            advance()
    return Implicit(Q, Q.T @ Q + ridge)


def solve_whitened(pool: Pool, rows: Sparsity, solved: np.ndarray, fixed: np.ndarray) -> None:
    """Improve each row of `solved`, in coordinates where Q'Q + λI is the identity."""
    solve_rows(pool, rows, solved, fixed, None, _STEPS)


def solve_rows(
    pool: Pool | None,
    rows: Sparsity,
    solved: np.ndarray,
    fixed: np.ndarray,
    gram: np.ndarray | None,
    steps: int,
) -> None:
    """Improve each row of `solved` in place by CG steps. A `gram` of None is the identity."""

    def solve_block(block: tuple[int, int]) -> None:
        scratch = np.empty(WIDTH, np.float32)
        _conjugate_gradients(
            *block, rows.starts, rows.others, solved, fixed, gram, ALPHA, steps, scratch
        )

    pool.map(solve_block, rows.blocks) if pool else solve_block((0, len(rows)))


def weighted_sums(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """Return the weighted sum of the factors of each row's columns."""
    sums = np.empty((len(starts) - 1, WIDTH), np.float32)
    _weighted_sums(starts, columns, weights, factors, sums)
    return sums


@kernel
def _weighted_sums(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, Q: np.ndarray, sums: np.ndarray
) -> None:
    """Write into each row of `sums` the weighted sum of Q's rows at that row's `columns`."""
    for row in range(len(sums)):
        result = full(load(Q, 0, WIDTH), 0.0)
        for entry in range(starts[row], starts[row + 1]):
            result += weights[entry] * load(Q, columns[entry], WIDTH)
        store(sums, row, result)


@kernel
def _conjugate_gradients(
    first: int,
    stop: int,
    starts: np.ndarray,
    others: np.ndarray,
    solved: np.ndarray,
    fixed: np.ndarray,
    common: np.ndarray | None,
    alpha: float,
    steps: int,
    scratch: np.ndarray,
) -> None:
    """Take up to `steps` CG steps in rows `first` to `stop` of `solved`, in place."""
    for row in range(first, stop):
        picked = others[starts[row] : starts[row + 1]]
        p = load(solved, row, WIDTH)
        residual = -_apply(p, common, fixed, picked, alpha, 1 + alpha, scratch)
        direction, size = residual, total(residual * residual)
        for _ in range(steps):
            if size < 1e-12:
                break
            product = _apply(direction, common, fixed, picked, alpha, 0.0, scratch)
            length = size / total(direction * product)
            p += length * direction
            residual -= length * product
            size, previous = total(residual * residual), size
            direction = residual + size / previous * direction
        store(solved, row, p)


@formula
def _apply(
    x: Vector,
    common: np.ndarray | None,
    fixed: np.ndarray,
    picked: np.ndarray,
    alpha: float,
    target: float,
    scratch: np.ndarray,
) -> Vector:
    """Return common · x + Σ (α q·x − target) q, over the picked rows q of `fixed`."""
    result = x
    if common is not None:
        store(scratch, 0, x)
        result = full(x, 0.0)
        for k in range(WIDTH):
            result += scratch[k] * load(common, k, WIDTH)
    for at, other in enumerate(picked):
        if fixed.size > CACHED:
            prefetch(fixed, coming(picked, at), WIDTH)
        q = load(fixed, other, WIDTH)
        result += (np.float32(alpha) * total(q * x) - np.float32(target)) * q
    return result
