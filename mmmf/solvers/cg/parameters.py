"""The parameters that the CG solvers fit, and the tuples in which kernels receive them."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple, Self

import numpy as np

from mmmf.compute.alignment import aligned_zeros
from mmmf.losses.loss import Limits, Loss


class Embedding(NamedTuple):
    """The factors and offsets of one side. Factors are zero-padded to whole SIMD vectors."""

    factors: np.ndarray
    offsets: np.ndarray


class Prior(NamedTuple):
    """A normal prior: each row costs precision/2 · |factors - mean|², and likewise its offset.

    The means are the row's features, in `design`, times the weights.
    """

    design: np.ndarray
    factor_weights: np.ndarray
    offset_weights: np.ndarray
    precisions: np.ndarray
    offset_precision: float  # 0: the model has no offsets, and they stay as they are


class Pull(NamedTuple):
    """The pull of each user's cuts toward shared ones: strength/2 · |cuts - shared|²."""

    shared: np.ndarray
    strength: float
    limits: Limits
    personal: bool  # whether users have cuts of their own to fit
    are_thresholds: bool  # whether raising all of them is the same as lowering the scores
    floor: float  # added to curvatures, for where the loss is flat and nothing pulls

    @classmethod
    def of(
        cls, loss: Loss, shared: np.ndarray, strength: float, personal: bool, weight: float = 1.0
    ) -> Self:
        """Return the pull for this loss. `weight` is the ratings' mean weight."""
        limits, floor = loss.limits(len(shared)), 1e-3 * weight
        return cls(shared, strength, limits, personal, loss.cuts_are_thresholds, floor)


class Half(NamedTuple):
    """One side's rows as separate convex problems, with the other side held fixed."""

    free: Embedding  # the side that is being solved for
    other: Embedding  # the side that is held fixed
    by_user: bool
    cuts: np.ndarray  # a row for each user, or one row for all
    prior: Prior
    pull: Pull
    spread: np.ndarray  # the mean square of each of the other side's factors: the preconditioner


class Effort(NamedTuple):
    """How much work `improve` does on each row. Little is best while the other side moves."""

    newton_steps: int
    cg_steps: int
    tolerance: float = 0.0  # stop at a step that gains less than this share of the row's objective
    sample: int = 2**31  # the most entries from which a row's Hessian is estimated
    relaxation: float = 1.0  # a step's length, in Newton steps
    # A step that moves the scores by a smaller mean square than this is not checked, and is the
    # last. The row's loss is then the quadratic model's, and its other measures are from before.
    trust: float = 0.0
    few: int = 0  # a row with no more entries than this takes one CG step, and is trusted more
    turn: int = 0  # picks the sample, which changes every sweep so that its errors do not build up


class Measures(NamedTuple):
    """Each row's loss and its derivatives, summed over the row's entries by a pass."""

    losses: np.ndarray  # float64
    curvatures: np.ndarray  # in the score
    cut_terms: np.ndarray  # rows × (slope, curvature) × cuts

    @classmethod
    def empty(cls, n_rows: int, n_cuts: int) -> Self:
        cut_terms = np.empty((n_rows, 2, n_cuts), np.float32)
        return cls(np.empty(n_rows), np.empty(n_rows, np.float32), cut_terms)


@dataclass(frozen=True)
class Parameters:
    """All the parameters, as views into one flat float32 vector, which joint CG optimises."""

    flat: np.ndarray
    users: Embedding
    items: Embedding
    cuts: np.ndarray

    @classmethod
    def zeros(cls, n_users: int, n_items: int, width: int, cuts: tuple[int, ...]) -> "Parameters":
        shapes = [(n_users, width), (n_items, width), (n_users,), (n_items,), cuts]
        return cls._over(aligned_zeros((sum(map(prod, shapes)),)), shapes)

    def like(self, flat: np.ndarray | None = None) -> "Parameters":
        """Return parameters of the same shapes, as views into `flat` or into new zeros."""
        users, items = self.users, self.items
        parts = users.factors, items.factors, users.offsets, items.offsets, self.cuts
        flat = aligned_zeros(self.flat.shape) if flat is None else flat
        return self._over(flat, [part.shape for part in parts])

    @classmethod
    def _over(cls, flat: np.ndarray, shapes: list[tuple[int, ...]]) -> "Parameters":
        parts = np.split(flat, np.cumsum([prod(shape) for shape in shapes[:-1]]))
        U, V, user_offsets, item_offsets, cuts = map(np.reshape, parts, shapes)
        return cls(flat, Embedding(U, user_offsets), Embedding(V, item_offsets), cuts)
