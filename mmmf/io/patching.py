"""Putting answers into the holes of a column, which keeps its type and its other cells."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf.data.cells import numbers


@dataclass(frozen=True)
class Patch:
    """A column, ready to be filled many times: each distinct cell is typed only once."""

    cells: pd.Series  # the answers that may be put in, and then the distinct cells that stay
    rows: np.ndarray  # each row's position in `cells`
    holes: np.ndarray

    @classmethod
    def of(
        cls,
        column: pd.Series,
        which: np.ndarray,
        holes: np.ndarray,
        answers: list,
        decimal_mark: str | None,
    ) -> Self:
        """`which` tells equal cells. Only a delimited file, all text, has a `decimal_mark`."""
        answers = answers if holes.any() else []
        _, firsts, inverse = np.unique(which[~holes], return_index=True, return_inverse=True)
        staying = column[~holes].iloc[firsts].tolist()
        rows = np.zeros(len(column), np.min_scalar_type(len(answers) + len(staying)))
        rows[~holes] = len(answers) + inverse
        if decimal_mark is None:
            return cls(in_type(answers, staying, column.dtype), rows, holes)
        texts = [
            a if isinstance(a, str) else f"{a:.15g}".replace(".", decimal_mark) for a in answers
        ]
        return cls(_as_numbers(pd.Series(texts + staying, dtype=object)), rows, holes)

    def put(self, answers: np.ndarray) -> pd.Series:
        """The column with the answers at these positions in its holes."""
        rows = self.rows.copy()
        rows[self.holes] = answers
        return self.cells.take(rows).reset_index(drop=True)


def in_type(answers: list, staying: list, dtype: Any) -> pd.Series:
    """The cells in the column's own type, if that can hold the answers."""
    if staying and all(isinstance(cell, bool) or cell is None for cell in staying):
        answers = [bool(answer) if answer in (0, 1) else answer for answer in answers]
    cells, wanted = pd.Series(answers + staying, dtype=object), numbers(pd.Index(answers))
    if isinstance(dtype, pd.CategoricalDtype):
        return cells.astype(dtype) if {*answers} <= {*dtype.categories} else cells.infer_objects()
    with suppress(TypeError, ValueError):
        typed = cells.astype(dtype)
        if np.allclose(numbers(pd.Index(typed[: len(answers)])), wanted, 1e-3, equal_nan=True):
            return typed
    return cells.infer_objects()


def _as_numbers(texts: pd.Series) -> pd.Series:
    """Text as numbers, where those would be written just the same."""
    values = numbers(pd.Index(texts))
    if not np.isfinite(values).all() or texts.tolist() != [f"{value:.10g}" for value in values]:
        return texts
    is_whole = (values % 1 == 0).all() and abs(values).max(initial=0) < 2**53
    return pd.Series(values.astype(np.int64) if is_whole else values)
