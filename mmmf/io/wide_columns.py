"""Convert a wide table's columns for imputation, keeping every distinct value and name."""

from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import numbers
from mmmf.data.columns import BLANK, MISSING, Column
from mmmf.data.scale import Scale
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.covariates import Covariate
from mmmf.io.infer.kinds import values_recur
from mmmf.io.infer.questions import columns_matching

# A nominal column's categories: each as `Covariate.values` has it, and its commonest spelling.
Names = dict[str, Any]
_FEW_NAMES = 20


def ordered_column(answers: Answers, scale: Scale, cells: np.ndarray, whole: Scale) -> Column:
    """Return a question as a `Column`. `cells` has each row's code on the `whole` table's scale.

    A quantity keeps the distinct values that were observed when its bands were cut. Any other value
    counts as the nearest of those.
    """
    if answers.bands:
        values = numbers(answers.bands.donors)
        _, firsts, inverse = np.unique(answers.which, return_index=True, return_inverse=True)
        given = numbers(pd.Index(answers.sheet.as_written(answers.column).iloc[firsts].tolist()))
        places = np.searchsorted(values[:-1] / 2 + values[1:] / 2, given)[inverse]
    else:
        values, places = scale.values, np.searchsorted(whole.encode(scale.labels), cells)
    return _column(answers, "ordered", values, np.where(cells < 0, cells, places))


def names_of(covariate: Covariate) -> Names:
    """Return the categories with which a nominal column can be filled: none, if it is free text."""
    answers = covariate.answers
    declared = [
        *columns_matching(answers.sheet, answers.options.nominal),
        *columns_matching(answers.sheet, answers.options.by),
    ]
    if not (
        answers.column in declared or len(answers.cells) <= _FEW_NAMES or values_recur(answers)
    ):
        return {}
    _, firsts, counts = np.unique(answers.which, return_index=True, return_counts=True)
    firsts = firsts[np.argsort(counts, kind="stable")]
    names, cells = covariate.values[firsts].dropna(), answers.cells.tolist()
    return dict(sorted({name: cells[answers.which[row]] for row, name in names.items()}.items()))


def nominal_column(covariate: Covariate, names: Names) -> Column:
    """Return a nominal column. A value that is not among `names` is coded as MISSING."""
    answers = covariate.answers
    codes = pd.Index(list(names)).get_indexer(covariate.values)
    codes[(codes < 0) & (np.append(answers.absences, BLANK)[answers.which] != BLANK)] = MISSING
    kind = (
        "groups"
        if answers.column in columns_matching(answers.sheet, answers.options.by)
        else "nominal"
    )
    return _column(answers, kind, np.arange(len(names), dtype=float), codes)


def _column(answers: Answers, kind: Any, values: np.ndarray, codes: np.ndarray) -> Column:
    """Return a `Column` whose codes are stored in the smallest integer type that holds them."""
    return Column(
        str(answers.name), kind, values, codes.astype(np.min_scalar_type(-len(values) - 2))
    )
