"""Put answers into the gaps of a column, without converting any of its other cells."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf.data.cells import numbers
from mmmf.io.formats.sheet import Sheet


@dataclass(frozen=True)
class Patch:
    """One column with gaps, prepared so that it can be filled many times at little cost."""

    answers: pd.Series  # the cells that may be put in
    cells: pd.Series  # the column as its file stores it
    holes: np.ndarray
    rows: np.ndarray | None = None  # each row's position in `cells`, if those are deduplicated

    @classmethod
    def of(
        cls,
        sheet: Sheet,
        column: int,
        which: np.ndarray,
        holes: np.ndarray,
        answers: list,
        decimal_mark: str = ".",
    ) -> Self:
        """Prepare to put any of `answers` into a column's holes.

        `which` holds each row's position among the column's distinct cells.

        An answer that occurs in the column is a copy of that cell, so a column of any type can be
        filled with its own values. Any other answer takes the column's type, if that holds it.
        """
        stored, written = sheet.stored(column), sheet.as_written(column)
        answers = answers if holes.any() else []
        _, firsts, inverse = np.unique(which[~holes], return_index=True, return_inverse=True)
        firsts = np.flatnonzero(~holes)[firsts]
        staying = written.iloc[firsts].tolist()
        if sheet.is_text and written.dtype != object and sheet.codebook.program is None:
            texts = [a if isinstance(a, str) else _numeral(a, decimal_mark) for a in answers]
            cells = _as_numbers(pd.Series(texts + staying, dtype=object))
            rows = np.zeros(len(stored), np.min_scalar_type(len(staying)))
            rows[~holes] = inverse
            return cls(cells.iloc[: len(texts)], cells.iloc[len(texts) :], holes, rows)
        donors = dict(zip(staying, firsts, strict=True))
        new = [answer for answer in answers if answer not in donors]
        donors |= {answer: len(stored) + place for place, answer in enumerate(new)}
        offered = _joined(stored, in_type(new, staying, stored.dtype))
        return cls(offered.iloc[[donors[answer] for answer in answers]], stored, holes)

    def put(self, answers: np.ndarray | int) -> pd.Series:
        """Return the column with its holes filled. `answers` are positions in `self.answers`."""
        rows = np.arange(len(self.cells)) if self.rows is None else self.rows.astype(np.intp)
        rows[self.holes] = len(self.cells) + np.asarray(answers, np.intp)
        return _joined(self.cells, self.answers).take(rows).reset_index(drop=True)


def in_type(answers: list, staying: list, dtype: Any) -> pd.Series:
    """Return the answers as a Series of `dtype` if that holds them exactly, or else as they are.

    `staying` are the cells of the column that are not gaps.
    """
    if staying and all(isinstance(cell, bool) or cell is None for cell in staying):
        answers = [bool(answer) if answer in (0, 1) else answer for answer in answers]
    cells, wanted = pd.Series(answers, dtype=object), numbers(pd.Index(answers))
    if isinstance(dtype, pd.CategoricalDtype):
        spelled = {str(category): category for category in dtype.categories}  # as of `pd.cut`
        typed = pd.Series([spelled.get(answer, answer) for answer in answers], dtype=object)
        return typed.astype(dtype) if {*typed} <= {*dtype.categories} else cells.infer_objects()
    with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
        typed = cells.astype(dtype)
        tolerance = 1e-3 if typed.dtype.kind == "f" else 0  # for the rounding of float16
        if np.allclose(numbers(pd.Index(typed.tolist())), wanted, tolerance, equal_nan=True):
            return typed
    return cells.infer_objects()


def _joined(first: pd.Series, second: pd.Series) -> pd.Series:
    if not len(first) or not len(second):  # pandas would let an empty one change the type
        return first if len(first) else second
    return pd.concat([first, second], ignore_index=True)


def _numeral(answer: Any, decimal_mark: str) -> str:
    """Return a number as a text file would have it: `4`, `3.5` or `3,5`."""
    return repr(float(answer)).removesuffix(".0").replace(".", decimal_mark)


def _as_numbers(texts: pd.Series) -> pd.Series:
    """Return the texts as numbers if those would be written identically, or else unchanged."""
    values = numbers(pd.Index(texts))
    if not np.isfinite(values).all() or texts.tolist() != [f"{value:.10g}" for value in values]:
        return texts
    if any("e" in text or text == "-0" for text in texts):
        return texts
    return pd.Series(values.astype(np.int64) if (values % 1 == 0).all() else values)
