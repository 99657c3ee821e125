"""The rules by which a model's chances become one predicted rating."""

from collections.abc import Callable

import numpy as np

from mmmf.data.pairs import Cells
from mmmf.errors import InputError
from mmmf.model.fitted import Model

PairFunction = Callable[[Cells], np.ndarray]


def level_rule(model: Model, rule: str) -> PairFunction:
    """Return the function that predicts `Cells` by the rule "median", "mode" or "mean".

    For the mean it returns numbers, and otherwise codes of levels.
    """
    if rule == "median":
        return model.levels
    if rule == "mode":
        return lambda cells: model.probabilities(cells).argmax(axis=1).astype(np.uint8)
    if rule != "mean":
        raise InputError(f"`rule=` must be 'median', 'mode' or 'mean', not {rule!r}.")
    if model.scale.in_words:
        raise InputError(
            'Levels that are words have no mean: use `rule="median"` or `rule="mode"`.'
        )
    return model.expected


def labelled(model: Model, predicted: np.ndarray) -> np.ndarray:
    """Turn the result of a `level_rule` into the scale's own numbers or words."""
    return predicted if predicted.dtype.kind == "f" else model.scale.labels.take(predicted)


def mean_absolute_error(
    model: Model, cells: Cells, truth: np.ndarray, weights: np.ndarray | None, n_jobs: int | None
) -> float:
    """Return the weighted MAE of the model's predicted levels for `cells` against `truth`."""
    predicted = model.values_of(cells.map(model.levels, n_jobs), cells.columns)
    return float(np.average(np.abs(predicted - truth), weights=weights))
