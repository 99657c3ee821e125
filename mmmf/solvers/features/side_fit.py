"""Learn the users' or the items' features, from their side table and from who rated what."""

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
# The ridge penalty of the regression from the side table to the who-rated-what features.
_BEHAVIOUR_RIDGE = 10.0
# The assumed share of future ratings that are by new users, or of new items.
_SHARE_OF_NEW = 0.01


def with_table_ids(
    ratings: Ratings, user_features: pd.DataFrame | None, item_features: pd.DataFrame | None
) -> Ratings:
    """Return the ratings with extra ids for the users and items that have only features."""
    for name, table in {"users": user_features, "items": item_features}.items():
        if table is None:
            continue
        ids: Ids = getattr(ratings, name)
        if (ids.locate(table.index) < 0).all():
            raise InputError(
                f"No id in the table of {name[:-1]} features is among the {name} that have "
                f"ratings: the table starts with {table.index[:3].tolist()}, and the {name} with "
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
    """Learn how to compute the features of one side (the users, or the items).

    `rated` is the pattern of ratings with a row for each of `ids`, and `transposed` is its
    transpose. The pattern gives up to `width` features, a multiple of 32. On a small matrix, some
    of them are zero.
    """
    seen = rated.counts > 0
    projection = _projection(rated, transposed, width, random, pool)
    observed = behaviour(rated, projection, pool)[seen]
    centre = observed.mean(axis=0)
    observed -= centre

    table_ids = Ids([] if features is None else features.index)
    found = table_ids.locate(ids.index[seen[: len(ids)]])
    table, encoding = np.zeros((0, 0), np.float32), None
    if features is not None:
        encoding = fit_encoding(features, found[found >= 0])
        table = encoding(features)
    design = np.pad(table, [(0, 1), (0, 0)])[found]
    coefficients, variances = _regress_behaviour(design, observed, rated.counts[seen])
    return SideFeatures(table_ids, table, projection, centre, coefficients, variances, encoding)


def _regress_behaviour(
    design: np.ndarray, observed: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the who-rated-what features on the side table, for rows that have no ratings.

    Return the coefficients and the variances of the errors. The weights favour the rows that
    resemble an unrated one. Such a row is either rare, like the rows with a single rating (Good and
    Turing's estimate), or new, and then as popular as the row of a random rating.
    """
    weights = (counts == 1) + _SHARE_OF_NEW * counts
    weights = (weights / weights.mean()).astype(np.float32)
    design = np.hstack([np.ones((len(design), 1), np.float32), design])
    ridge = np.diag(np.append(0, np.full(design.shape[1] - 1, _BEHAVIOUR_RIDGE))).astype(np.float32)
    weighted = design.T * weights
    coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ observed)
    errors = design @ coefficients
    errors -= observed
    variances = weights @ np.square(errors, out=errors) / len(weights)
    return coefficients, np.pad(variances, (design.shape[1], 0))


def _projection(
    rated: Incidence,
    transposed: Incidence,
    width: int,
    random: np.random.Generator,
    pool: Pool | None,
) -> np.ndarray:
    """Return the matrix that projects a row's pattern onto the leading singular vectors.

    Each resulting feature has a mean square of 1.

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
    """Return the matrix that turns `vectors` into `rank` orthonormal principal components.

    The largest comes first, and any further columns are zero.
    """
    variances, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    variances, axes = variances[::-1], axes[:, ::-1]
    # Below this share of the largest, a variance is single precision's rounding error.
    kept = (variances > 1e-6 * variances[0]) & (np.arange(len(variances)) < rank)
    return (axes * kept / np.sqrt(np.where(kept, variances, 1))).astype(np.float32)
