"""Check what a regression is given: its features, weights and levels."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from mmmf.data import Scale
from mmmf.data.scale import MAX_LEVELS
from mmmf.errors import InputError
from mmmf.io.keywords import require_rising

_MOST_FOUND_LEVELS = 101


def read_samples(estimator: BaseEstimator, *arrays: Any, reset: bool = True) -> Any:
    """Return X, or X and y, after scikit-learn's validation, whose errors become InputError."""
    try:
        return validate_data(estimator, *arrays, reset=reset, accept_sparse="csr", dtype=np.float64)
    except ValueError as error:
        raise InputError(str(error)) from None


def find_classes(y: np.ndarray, levels: Any, dtype: Any, needs_order: bool) -> np.ndarray:
    """Return the levels, lowest first: from `levels`, an ordered `dtype`, or the values of y."""
    if levels is None and getattr(dtype, "ordered", False):
        levels = dtype.categories
    if levels is not None:
        classes = Scale.of(require_rising(levels) if needs_order else levels).labels
    else:
        found = np.unique(pd.Series(y).infer_objects() if y.dtype == object else y)
        classes = found[np.unique(_rounded(found), return_index=True)[1]]
        if len(classes) > _MOST_FOUND_LEVELS:
            raise InputError(
                f"Unknown label type: y has {len(classes)} values, so it looks continuous. "
                "Round it to levels, or declare them with `levels=`."
            )
        if classes.dtype.kind in "USO" and len(classes) > 2 and needs_order:
            raise InputError(
                "y holds words whose order is unknown. List them, lowest first, in `levels=`."
            )
    if len(classes) < 2:
        raise InputError(
            "y has only one class, so there is no order to learn. List the scale in `levels=`."
        )
    if len(classes) > MAX_LEVELS:
        raise InputError(f"A scale has at most {MAX_LEVELS} levels, not {len(classes)}.")
    return classes


def encode(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the position of each element of y in `classes`. Raise InputError if one is absent."""
    codes = pd.Index(_rounded(classes)).get_indexer(_rounded(y))
    if (codes < 0).any():
        raise InputError(f"y holds {y[codes < 0][0]}, which is not among {classes.tolist()}.")
    return codes.astype(np.uint8)


def _rounded(levels: np.ndarray) -> np.ndarray:
    """Round float levels, so that 0.1 + 0.2 and 0.3 are one level."""
    return levels.round(6) if levels.dtype.kind == "f" else levels
