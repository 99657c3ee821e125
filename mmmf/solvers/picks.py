"""Fit who picks what by weighted one-class least squares (Hu, Koren and Volinsky, 2008).

Minimise  Σ_rated (1 + α) (1 − p·q)²  +  Σ_unrated (p·q)²  +  λ (‖P‖² + ‖Q‖²).

With Q fixed, a user's p solves  (Q'Q + λI + α Σ qq') p = (1 + α) Σ q,  both sums over the items
that they rated; so the unrated cells cost nothing. The items' half is the same, transposed.
"""

from dataclasses import replace

import numpy as np

from mmmf import progress
from mmmf.kernels import Pool, aligned_zeros, formula, kernel
from mmmf.lanes import Vector, full, load, store, total
from mmmf.model.picks import WIDTH, Picks
from mmmf.ratings import Ratings
from mmmf.ratings.index import Rows, group

# These three were chosen together on validation parts of five data sets: see docs/using.md.
ALPHA = 3.0
_SHRINKAGE = 2.2
_FEW_PICKS = 15

_SWEEPS, _SWEEPS_FROM_A_START = 12, 2
_STEPS, _STEPS_FROM_ZERO = 3, 24


def fit_picks(ratings: Ratings, n_jobs: int | None, start: Picks | None = None) -> Picks:
    """`start` is a fit of most of the same ratings, whose users and items come first."""
    n_users, n_items = ratings.shape
    by_user = group(ratings.rows, ratings.columns, ratings.codes, n_users)
    by_item = group(ratings.columns, ratings.rows, ratings.codes, n_items)
    P, Q = aligned_zeros((n_users, WIDTH)), aligned_zeros((n_items, WIDTH))
    if start is None:
        Q[:] = np.random.default_rng(0).normal(0, 0.1, Q.shape)
    else:
        P[: len(start.user_factors)] = start.user_factors
        Q[: len(start.item_factors)] = start.item_factors
    regularization = _regularization(ratings)
    sweeps = _SWEEPS if start is None else _SWEEPS_FROM_A_START
    with Pool(n_jobs) as pool, progress.task("Learning who picks what", sweeps) as advance:
        for _ in range(sweeps):
            _solve(pool, by_user, P, Q, Q.T @ Q, regularization, _STEPS)
            _solve(pool, by_item, Q, P, P.T @ P, regularization, _STEPS)
            advance()
    return Picks(P, Q, _popularity(by_item, n_users), regularization)


def fold_in_picks(picks: Picks, by_user: Rows, n_jobs: int | None) -> Picks:
    """The picks of just these users, with the items fixed."""
    P = np.zeros((len(by_user), WIDTH), np.float32)
    with Pool(n_jobs) as pool:
        Q, gram = picks.item_factors, picks.item_gram
        _solve(pool, by_user, P, Q, gram, picks.regularization, _STEPS_FROM_ZERO)
    return replace(picks, user_factors=P)


def _regularization(ratings: Ratings) -> float:
    """λ shrinks every singular value of PQ', so it should follow the largest that chance makes.

    For picks scattered at random, that is √(picks per user) + √(picks per item).
    """
    return _SHRINKAGE * float(np.sqrt(len(ratings) / np.array(ratings.shape)).sum())


def _popularity(by_item: Rows, n_users: int) -> np.ndarray:
    """The share of users who picked each item, weighted to take over where users pick few.

    There the factors learn little more than each user's own picks, and alone they would make
    worse lists than the most popular items do.
    """
    picks_per_user = len(by_item.others) / n_users
    return ((_FEW_PICKS / picks_per_user) ** 2 * by_item.counts / n_users).astype(np.float32)


def _solve(
    pool: Pool,
    rows: Rows,
    solved: np.ndarray,
    fixed: np.ndarray,
    gram: np.ndarray,
    regularization: float,
    steps: int,
) -> None:
    common = gram + np.float32(regularization) * np.eye(WIDTH, dtype=np.float32)

    def solve_block(block: tuple[int, int]) -> None:
        scratch = np.empty(WIDTH, np.float32)
        _conjugate_gradients(
            *block, rows.starts, rows.others, solved, fixed, common, ALPHA, steps, scratch
        )

    pool.map(solve_block, rows.blocks)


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
    """Move each row of `solved` toward the solution of its system."""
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
    for other in picked:
        q = load(fixed, other, WIDTH)
        result += (np.float32(alpha) * total(q * x) - np.float32(target)) * q
    return result
