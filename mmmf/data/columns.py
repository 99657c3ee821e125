"""The columns of a table with every distinct value kept, as imputation needs them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

# The codes of a cell without an answer: one that is to be filled, and one that is to stay.
BLANK, MISSING = -1, -2
MOST_COLUMNS = 1500


def is_table(n_people: int, n_columns: int, n_answers: int) -> bool:
    """Return whether the answers are dense enough to be stored as a full people × columns array."""
    return n_columns <= MOST_COLUMNS and n_people * n_columns <= 16 * n_answers


@dataclass(frozen=True, eq=False)
class Column:
    """Each person's answer to one column, as a position among the values that the column takes."""

    name: str
    kind: Literal["ordered", "nominal", "groups"]  # "groups" is a column of `by=`
    values: np.ndarray  # in rising order; for a nominal column, 0, 1, 2...
    codes: np.ndarray  # a position in `values`, BLANK or MISSING

    @cached_property
    def counts(self) -> np.ndarray:
        """How many people gave each value."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    @property
    def n_unknown(self) -> int:
        """How many people gave no value."""
        return len(self.codes) - int(self.counts.sum())
