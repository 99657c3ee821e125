"""A wide table's columns as imputation sees them: each value apart, and names as well."""

from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import numbers
from mmmf.data.columns import BLANK, MISSING, Column
from mmmf.data.scale import Scale
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.covariates import Covariate
from mmmf.io.infer.kinds import names_recur
from mmmf.io.infer.questions import matching

# A nominal column's names, each as `Covariate.values` has it, with its commonest spelling.
Names = dict[str, Any]
_FEW_NAMES = 20


def ordered_column(own: Answers, scale: Scale, cells: np.ndarray, whole: Scale) -> Column:
    """Return an item's column. `cells` has each row's position in the `whole` scale, if any.

    A quantity's values are its bands' donors, and a value that is new counts as the nearest.
    """
    if own.bands:
        values = numbers(own.bands.donors)
        _, firsts, inverse = np.unique(own.which, return_index=True, return_inverse=True)
        given = numbers(pd.Index(own.sheet.as_written(own.column).iloc[firsts].tolist()))
        places = np.searchsorted(values[:-1] / 2 + values[1:] / 2, given)[inverse]
    else:
        values, places = scale.values, np.searchsorted(whole.encode(scale.labels), cells)
    return _column(own, "ordered", values, np.where(cells < 0, cells, places))


def names_of(covariate: Covariate) -> Names:
    """Return the names with which a nominal column can be filled: none, if it is free text."""
    own = covariate.answers
    declared = [*matching(own.sheet, own.options.nominal), *matching(own.sheet, own.options.by)]
    if not (own.column in declared or len(own.cells) <= _FEW_NAMES or names_recur(own)):
        return {}
    _, firsts, counts = np.unique(own.which, return_index=True, return_counts=True)
    firsts = firsts[np.argsort(counts, kind="stable")]
    names, cells = covariate.values[firsts].dropna(), own.cells.tolist()
    return dict(sorted({name: cells[own.which[row]] for row, name in names.items()}.items()))


def nominal_column(covariate: Covariate, names: Names) -> Column:
    """Return a nominal column. A name that is not among `names` stays, and tells nothing."""
    own = covariate.answers
    codes = pd.Index(list(names)).get_indexer(covariate.values)
    codes[(codes < 0) & (np.append(own.absences, BLANK)[own.which] != BLANK)] = MISSING
    kind = "groups" if own.column in matching(own.sheet, own.options.by) else "nominal"
    return _column(own, kind, np.arange(len(names), dtype=float), codes)


def _column(own: Answers, kind: Any, values: np.ndarray, codes: np.ndarray) -> Column:
    return Column(str(own.name), kind, values, codes.astype(np.min_scalar_type(-len(values) - 2)))
