"""Fit who picks what by weighted one-class least squares (Hu, Koren and Volinsky, 2008).

Minimise  Σ_rated (1 + α) (1 − p·q)²  +  Σ_unrated (p·q)²  +  λ (‖P‖² + ‖Q‖²).

With Q fixed, a user's p solves  (Q'Q + λI + α Σ qq') p = (1 + α) Σ q,  both sums over the items
that they rated; so the unrated cells cost nothing. The items' half is the same, transposed.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from mmmf import progress
from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import CACHED, Vector, coming, full, load, prefetch, store, total
from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.csr import CSR, group
from mmmf.lists.implicit import WIDTH, ImplicitFactors

# These three were chosen together on validation parts of five data sets: see docs/lists.md.
ALPHA = 3.0
_SHRINKAGE = 2.2
_FEW_PICKS = 15

SWEEPS, _SWEEPS_FROM_A_START = 12, 2
_STEPS, _STEPS_FROM_ZERO = 3, 24
# Beyond this many ratings, fewer steps are taken, preconditioned. That takes a third of the time;
# on ml-1m it costs .001 of NDCG@10.
_MANY, _QUICK_SWEEPS, _QUICK_STEPS = 2_000_000, 5, 2


def fit_implicit(
    ratings: Ratings, n_jobs: int | None, start: ImplicitFactors | None = None, sweeps: int = 0
) -> ImplicitFactors:
    """`start` is a fit of most of the same ratings, whose users and items come first."""
    n_users, n_items = ratings.shape
    users = group(ratings.rows, ratings.columns, ratings.codes, n_users)
    items = group(ratings.columns, ratings.rows, ratings.codes, n_items)
    with Pool(n_jobs) as pool:

        def solve(by_user: bool, *system: Any) -> None:
            solve_rows(pool, users if by_user else items, *system)

        return alternate_implicit(n_users, items.counts, solve, start, sweeps)


def alternate_implicit(
    n_users: int,
    item_counts: np.ndarray,
    solve: Callable[..., None],
    start: ImplicitFactors | None = None,
    sweeps: int = 0,
) -> ImplicitFactors:
    """The sweeps, wherever the ratings are kept.

    `solve(by_user, solved, fixed, gram, regularization, steps)` does what `solve_rows` does.
    """
    P, Q = aligned_zeros((n_users, WIDTH)), aligned_zeros((len(item_counts), WIDTH))
    if start is None:
        Q[:] = np.random.default_rng(0).normal(0, 0.1, Q.shape)
    else:
        P[: len(start.user_factors)] = start.user_factors
        Q[: len(start.item_factors)] = start.item_factors
        Q[item_counts == 0] = 0
    regularization = _regularization(n_users, item_counts)
    is_quick = not sweeps and item_counts.sum() > _MANY
    if not sweeps:
        sweeps = _SWEEPS_FROM_A_START if start else _QUICK_SWEEPS if is_quick else SWEEPS
    identity = np.eye(WIDTH, dtype=np.float32)

    def half_sweep(by_user: bool, solved: np.ndarray, fixed: np.ndarray) -> None:
        if not is_quick:
            return solve(by_user, solved, fixed, fixed.T @ fixed, regularization, _STEPS)
        # In these coordinates, the part of the system that all rows share is the identity.
        root = np.linalg.cholesky(fixed.T @ fixed + regularization * identity)
        inverse, whitened = np.linalg.inv(root), aligned_zeros(fixed.shape)
        solved @= root
        solve(by_user, solved, np.matmul(fixed, inverse.T, out=whitened), identity, 0, _QUICK_STEPS)
        solved @= inverse

    with progress.task("Learning who picks what", sweeps) as advance:
        for _ in range(sweeps):
            half_sweep(True, P, Q)
            half_sweep(False, Q, P)
            advance()
    return ImplicitFactors(P, Q, _popularity(n_users, item_counts), regularization)


def fold_in_implicit(
    implicit: ImplicitFactors, by_user: CSR, n_jobs: int | None
) -> ImplicitFactors:
    """The picks of just these users, with the items fixed."""
    P = np.zeros((len(by_user), WIDTH), np.float32)
    Q, gram = implicit.item_factors, implicit.item_gram
    with Pool(n_jobs) if len(by_user) > 1 else nullcontext() as pool:
        solve_rows(pool, by_user, P, Q, gram, implicit.regularization, _STEPS_FROM_ZERO)
    return replace(implicit, user_factors=P)


def _regularization(n_users: int, item_counts: np.ndarray) -> float:
    """λ shrinks every singular value of PQ', so it should follow the largest that chance makes.

    For picks scattered at random, that is √(picks per user) + √(picks per item).
    """
    return _SHRINKAGE * float(np.sqrt(item_counts.sum() / n_users) + np.sqrt(item_counts.mean()))


def _popularity(n_users: int, item_counts: np.ndarray) -> np.ndarray:
    """The share of users who picked each item, weighted to take over where users pick few.

    There the factors learn little more than each user's own picks, and alone they would make
    worse lists than the most popular items do.
    """
    picks_per_user = item_counts.sum() / n_users
    return ((_FEW_PICKS / picks_per_user) ** 2 * item_counts / n_users).astype(np.float32)


def solve_rows(
    pool: Pool | None,
    rows: CSR,
    solved: np.ndarray,
    fixed: np.ndarray,
    gram: np.ndarray,
    regularization: float,
    steps: int,
) -> None:
    """Move each row of `solved` toward its best value, given `fixed` and its Gram matrix."""
    common = gram + np.float32(regularization) * np.eye(WIDTH, dtype=np.float32)

    def solve_block(block: tuple[int, int]) -> None:
        scratch = np.empty(WIDTH, np.float32)
        _conjugate_gradients(
            *block, rows.starts, rows.others, solved, fixed, common, ALPHA, steps, scratch
        )

    pool.map(solve_block, rows.blocks) if pool else solve_block((0, len(rows)))


@kernel
def _conjugate_gradients(
    first: int,
    stop: int,
    starts: np.ndarray,
    others: np.ndarray,
    solved: np.ndarray,
    fixed: np.ndarray,
    common: np.ndarray,
    alpha: float,
    steps: int,
    scratch: np.ndarray,
) -> None:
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
    common: np.ndarray,
    fixed: np.ndarray,
    picked: np.ndarray,
    alpha: float,
    target: float,
    scratch: np.ndarray,
) -> Vector:
    """common · x + Σ (α q·x − target) q, over the picked rows q of `fixed`."""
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
