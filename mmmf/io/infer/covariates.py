"""Background columns, which help to predict. Those that have an order can be filled too."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmf.data.cells import numbers, shown, word
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.questions import declared_by_name, declared_scales
from mmmf.io.keywords import Options

_UNORDERED = (
    "region country state province county city district zip zipcode postcode race ethnicity"
    " religion occupation marital maritalstatus language nationality site clinic school"
)


class Covariate(NamedTuple):
    answers: Answers
    is_ordered: bool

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


def read_covariates(sheet: Sheet, options: Options, columns: list[int]) -> list[Covariate]:
    named, declared = declared_by_name(sheet, options), declared_scales(sheet, options)
    found = [Answers.of(sheet, c, options, declared[c] if c in named else None) for c in columns]
    return [Covariate(own, own.column in named or has_order(own)) for own in found if own.size]


def has_order(own: Answers) -> bool:
    """Whether the column holds a quantity or ranked levels, and not just names or their codes."""
    dtype = own.sheet.columns[own.column].dtype
    if own.scale and own.scale.in_words:
        return True
    if dtype.kind in "mM" or own.scored[1].sum() < 0.8 * own.size:
        return False
    own.require_numbers()
    if len(own.scored[0]) <= 2:
        return True
    if isinstance(dtype, pd.CategoricalDtype):
        return bool(dtype.ordered)
    if names.plain(own.name) in _UNORDERED.split():
        evidence = "it is named so"
    elif own.is_nominal:
        evidence = "the file calls it nominal"
    else:
        return True
    what = f"the numbers in {shown(own.name)} are codes with no order"
    remedy = 'If they have one, declare it as in `levels={"NAME": "1..4"}`.'
    own.sheet.guesses.append(Guess(what, evidence, own.cells[:3].tolist(), remedy))
    return False
