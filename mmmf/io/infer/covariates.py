"""Background columns, which help to predict. Those that have an order can be filled too."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmf.data.cells import numbers, word
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.kinds import Kind


class Covariate(NamedTuple):
    answers: Answers
    kind: Kind

    @property
    def is_ordered(self) -> bool:
        return self.kind is not Kind.NOMINAL

    @property
    def values(self) -> pd.Series:
        """Each row's number or category, as a side table has it; NaN where there is no answer."""
        own = self.answers
        if self.is_ordered:
            scores = own.scores
            if own.scale and not own.declared:
                scores = np.where(own.absences == 0, own.scale.locate(own.cells), np.nan)
            return pd.Series(np.append(scores, np.nan)[own.which])
        # A code is one category, whether the column holds it as 1 or as 1.0.
        codes = zip(own.cells.tolist(), numbers(own.cells), strict=True)
        texts = [word(cell) if np.isnan(n) else f"#{n:.15g}" for cell, n in codes]
        categories = np.array([*texts, None], object)
        categories[:-1][own.absences != 0] = None
        return pd.Series(categories[own.which])

    def as_question(self) -> Answers:
        """An ordered column, on its scale of words or in bands."""
        own = self.answers
        return own if own.scale and own.scale.in_words else own.in_bands()
