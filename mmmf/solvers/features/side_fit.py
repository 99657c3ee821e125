"""Learn each side's features from its table and from who rated what."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings
from mmmf.data.csr import STRIP, Incidence
from mmmf.errors import InputError
from mmmf.model.side_features import SideFeatures, behaviour
from mmmf.solvers.features.side_tables import fit_encoding

_POWER_STEPS = 2
# A guess from the table is shrunk as if by this many more rows, at which it is 0.
_GUESS_RIDGE = 10.0
# The share of ratings to come that are taken to be by new users, or of new items.
_SHARE_OF_NEW = 0.01


def with_described(
    ratings: Ratings, user_features: pd.DataFrame | None, item_features: pd.DataFrame | None
) -> Ratings:
    """The same ratings, whose ids go on to those that have features and no ratings."""
    for name, table in {"users": user_features, "items": item_features}.items():
        if table is None:
            continue
        ids: Ids = getattr(ratings, name)
        if (ids.locate(table.index) < 0).all():
            raise InputError(
                f"No id in the table of {name[:-1]} features is among the {name} that have "
                f"ratings: it starts with {table.index[:3].tolist()}, and they with "
                f"{ids.index[:3].tolist()}. The ids are its first column, or a DataFrame's index;"
                " give a matrix as (ids, matrix)."
            )
        ratings = replace(ratings, **{name: ids.extend(Ids(table.index))})  # type: ignore[arg-type]
    return ratings


def fit_side(
    ids: Ids,
    rated: Incidence,
    transposed: Incidence,
    features: pd.DataFrame | None,
    width: int,
    random: np.random.Generator,
    pool: Pool | None,
) -> SideFeatures:
    """The recipe for the side whose rows are `rated`; `transposed` is the other side's.

    The pattern has `width` columns, a multiple of 32, of which a small matrix leaves some at 0.
    """
    seen = rated.counts > 0
    projection = _projection(rated, transposed, width, random, pool)
    observed = behaviour(rated, projection, pool)[seen]
    centre = observed.mean(axis=0)
    observed -= centre

    described = Ids([] if features is None else features.index)
    found = described.locate(ids.index[seen[: len(ids)]])
    table, encoding = np.zeros((0, 0), np.float32), None
    if features is not None:
        encoding = fit_encoding(features, found[found >= 0])
        table = encoding(features)
    stated = np.pad(table, [(0, 1), (0, 0)])[found]
    guess, doubt = _guess(stated, observed, rated.counts[seen])
    return SideFeatures(described, table, projection, centre, guess, doubt, encoding)


def _guess(
    stated: np.ndarray, observed: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The regression that stands in for a row's missing ratings, and its errors' variances.

    Someone asks about such a row either because it is rare, like those with a single rating (Good
    and Turing's estimate), or because it is new, and then as popular as that of a random rating.
    """
    weights = (counts == 1) + _SHARE_OF_NEW * counts
    weights = (weights / weights.mean()).astype(np.float32)
    stated = np.hstack([np.ones((len(stated), 1), np.float32), stated])
    ridge = np.diag(np.append(0, np.full(stated.shape[1] - 1, _GUESS_RIDGE))).astype(np.float32)
    weighted = stated.T * weights
    guess = np.linalg.solve(weighted @ stated + ridge, weighted @ observed)
    errors = stated @ guess
    errors -= observed
    doubt = weights @ np.square(errors, out=errors) / len(weights)
    return guess, np.pad(doubt, (stated.shape[1], 0))


def _projection(
    rated: Incidence,
    transposed: Incidence,
    width: int,
    random: np.random.Generator,
    pool: Pool | None,
) -> np.ndarray:
    """What maps a row to its leading left singular vectors, each with a mean square of 1.

    The binary matrix has its rows scaled by count^−½ and its columns by count^−¼. The vectors
    come from subspace iteration; a regression needs their span more than their exact values.
    """
    n_rows, n_columns = np.count_nonzero(rated.counts), np.count_nonzero(transposed.counts)
    rank = min(width, int(n_rows) // 4, int(n_columns) // 2)
    width = -(-rank // STRIP) * STRIP
    if not rank:
        return np.zeros((len(transposed), 0), np.float32)
    row_scale = np.maximum(rated.counts, 1).astype(np.float32)[:, None] ** -0.5
    column_scale = np.maximum(transposed.counts, 1).astype(np.float32)[:, None] ** -0.25
    left = random.standard_normal((len(rated), width), np.float32)
    for step in range(_POWER_STEPS + 1):
        left *= row_scale
        projection = transposed.sums(left, pool)
        projection *= column_scale
        projection = projection @ _whitening(projection, rank)
        projection *= column_scale
        left = rated.sums(projection, pool)
        left *= row_scale
        rotation = _whitening(left, rank)
        if step < _POWER_STEPS:
            left = left @ rotation
    return projection @ (rotation * np.float32(n_rows**0.5))


def _whitening(vectors: np.ndarray, rank: int) -> np.ndarray:
    """The map to `rank` orthonormal principal axes, largest first, followed by columns of 0."""
    variances, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    variances, axes = variances[::-1], axes[:, ::-1]
    # Below this share of the largest, a variance is single precision's rounding error.
    kept = (variances > 1e-6 * variances[0]) & (np.arange(len(variances)) < rank)
    return (axes * kept / np.sqrt(np.where(kept, variances, 1))).astype(np.float32)
