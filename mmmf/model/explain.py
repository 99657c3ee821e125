"""Find which of a user's ratings moved a prediction most.

A rating's effect is measured: the user is folded in with it and without it. That costs a fold-in
for each rating, so for a user with many, one Newton step first picks out those worth measuring.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmmf.data import Ratings
from mmmf.data.pairs import Cells
from mmmf.model.fitted import Model

_FEWEST_MEASURED = 64
_COPIED_RATINGS = 1 << 22  # the most that are folded in at once
_STEP = 0.25  # on the scores' scale, for the slope of the expected rating

FoldIn = Callable[[Model, Ratings], Model]


def effects(
    model: Model, row: int, column: int, n: int, fold_in: FoldIn
) -> tuple[Ratings, np.ndarray]:
    """Return the `n` ratings of user `row` that most affect their expected rating of `column`.

    Also return each one's effect: the expected rating with it, minus that without it.
    """
    model.training("explain")
    model.require_weights("explain")
    user_ratings = model.ratings_of(np.array([row]))
    estimates = np.abs(_influence(model, user_ratings, row, column))
    suspects = np.argsort(-estimates, kind="stable")[: max(_FEWEST_MEASURED, 4 * n)]

    left_out = np.append(suspects, -1)
    parts = np.array_split(
        left_out, min(len(left_out), 1 + len(left_out) * len(user_ratings) // _COPIED_RATINGS)
    )
    expected = np.concatenate(
        [_expected_without(model, user_ratings, p, row, column, fold_in) for p in parts]
    )
    changes = expected[-1] - expected[:-1]
    largest = np.argsort(-np.abs(changes), kind="stable")[:n]
    return user_ratings.take(suspects[largest]), changes[largest]


def _expected_without(
    model: Model,
    user_ratings: Ratings,
    left_out: np.ndarray,
    row: int,
    column: int,
    fold_in: FoldIn,
) -> np.ndarray:
    """Return the expected rating of `column` with each rating in `left_out` removed in turn.

    A copy of the user is folded in for each. An entry of -1 removes no rating.
    """
    copies, entries = np.nonzero(left_out[:, None] != np.arange(len(user_ratings)))
    rows = np.arange(len(left_out), dtype=np.int32)
    # Every copy has the user's own id, by which a model finds their features.
    users = user_ratings.users.take(np.full_like(rows, row))
    folded = fold_in(model, replace(user_ratings.take(entries), users=users, rows=rows[copies]))
    return folded.expected(Cells(rows, np.full_like(rows, column)))


def _influence(model: Model, user_ratings: Ratings, row: int, column: int) -> np.ndarray:
    """Estimate what each rating adds to the score of `column`:  x' (Σ⁻¹ + X'WX)⁻¹ x_j g_j.

    x is an item's factors and a 1; Σ is the spread of the users' factors and offsets; g and W are
    the slope and curvature in z of the rating's quasi-likelihood, which every model has.
    """
    factors, values = model.factors, model.scale.values
    users = np.column_stack([factors.user_factors, factors.user_offsets])
    columns = np.append(user_ratings.columns, column)
    items = np.column_stack([factors.item_factors[columns], np.ones(len(columns))])
    X, x = items[:-1], items[-1]
    z = X @ users[row] + factors.item_offsets[user_ratings.columns]

    below, at, above = (
        model.probabilities_at(user_ratings.rows, z + step) for step in (-_STEP, 0, _STEP)
    )
    slope = (above - below) @ values / (2 * _STEP)
    mean = at @ values
    gain = slope / np.maximum(at @ values**2 - mean**2, 1e-4)
    apart = users - users.mean(axis=0)
    spread = apart.T @ apart / len(users)
    system = np.eye(len(x)) + spread @ (X.T * gain * slope) @ X
    return X @ np.linalg.solve(system, spread @ x) * gain * (user_ratings.values - mean)
