"""Background columns, which help to predict. Those that have an order can be filled too."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmf.data.cells import numbers, word
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.kinds import Kind


class Covariate(NamedTuple):
    """A background column of a wide table, and the kind of values that it holds."""

    answers: Answers
    kind: Kind

    @property
    def is_ordered(self) -> bool:
        return self.kind is not Kind.NOMINAL

    @property
    def values(self) -> pd.Series:
        """Each row's number or category, as a side table has it; NaN where there is no answer."""
        column = self.answers
        if self.is_ordered:
            scores = column.scores
            if column.scale and not column.declared:
                scores = np.where(column.absences == 0, column.scale.locate(column.cells), np.nan)
            return pd.Series(np.append(scores, np.nan)[column.which])
        # A code is one category, whether the column holds it as 1 or as 1.0.
        codes = zip(column.cells.tolist(), numbers(column.cells), strict=True)
        texts = [word(cell) if np.isnan(n) else f"#{n:.15g}" for cell, n in codes]
        categories = np.array([*texts, None], object)
        categories[:-1][column.absences != 0] = None
        return pd.Series(categories[column.which])

    def as_question(self) -> Answers:
        """Return an ordered covariate as a question, on its scale of words or in bands."""
        column = self.answers
        return column if column.scale and column.scale.in_words else column.in_bands()
