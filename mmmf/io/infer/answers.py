"""One column of a wide table: which of its cells are answers, and what it says of its scale."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mmmf.data.bands import Bands
from mmmf.data.cells import as_list, listed, numbers, quote, word
from mmmf.data.coding import dictionary_encode, tally
from mmmf.data.scale import DECIMALS, Scale
from mmmf.errors import InputError
from mmmf.io.formats.codebook import Variable
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer.levels import (
    BLANK,
    MAX_INFERRED,
    MISSING,
    absences,
    no_and_yes,
    ordered_categories,
)
from mmmf.io.keywords import Options

_NOT_ASKED = re.compile(
    r"\b(not (asked|applicable|in universe)|inapplicable|does(n.t| not) apply|n/a|iap"
    r"|(valid|legitimate) skip|nicht gefragt)\b"
)
_NOT_ANSWERED = re.compile(
    r"\b(refus(ed|al)|do(n.?t| not) know|dk|no (answer|response)|not (answered|stated)|skipped"
    r"|prefer not|declined?( to.*)?$|^missing|can.?t (choose|say)|keine angabe|weiss nicht)\b"
)


@dataclass(frozen=True)
class Answers:
    """One column of a wide table, dictionary-encoded, with its non-answers marked."""

    sheet: Sheet
    column: int
    options: Options
    # each row's position in `cells`, or -1
    which: np.ndarray
    # the distinct cells
    cells: pd.Index
    counts: np.ndarray
    absences: np.ndarray  # for each cell, BLANK or MISSING, or 0 if it is an answer
    declared: Scale | None  # by the options, the codebook or the column's type
    bands: Bands | None = None  # for a quantity, whose `cells` are then its bands

    @classmethod
    def of(cls, sheet: Sheet, column: int, options: Options, declared: Scale | None) -> Self:
        """Read one column of the sheet. `declared` is the scale that the options give it."""
        variable = sheet.codebook.get(sheet.names[column])
        if variable and sheet.columns[column].dtype.kind in "mM":  # its missing codes are no dates
            variable = None
        if variable:
            which, cells = dictionary_encode(sheet.as_written(column), is_text=False)
        else:
            which, cells = sheet.distinct(column)
        is_by_name = any(declared is on for name, on in options.item_scales.items() if name != "*")
        levels = ordered_categories(sheet, column, options) if declared is None else None
        if levels is not None and len(levels):
            declared = Scale.of(_answer_levels(dict(zip(levels, levels, strict=True))) or levels)
        narrow = which.astype(np.min_scalar_type(-len(cells) - 1))
        absent = absences(cells, declared, options.missing, options.impute)
        if is_by_name and declared and not declared.in_words:  # 9 may be a code only elsewhere
            absent[declared.locate(cells) >= 0] = 0
        answers = cls(
            sheet, column, options, narrow, cells, tally(which, len(cells)), absent, declared
        )
        return answers._by_codebook(variable) if variable else answers

    @property
    def name(self) -> Any:
        return self.sheet.names[self.column]

    @cached_property
    def size(self) -> int:
        """The number of rows that have an answer."""
        return int(self.counts[self.absences == 0].sum())

    @cached_property
    def scores(self) -> np.ndarray:
        """Each distinct cell as a number, counting words from 1 on their scale, or else NaN."""
        scores = numbers(self.cells).round(DECIMALS)
        if self.declared and self.declared.in_words:
            codes = self.declared.locate(self.cells)
            scores = np.where(codes < 0, np.nan, codes + 1.0)
        return np.where(self.absences == 0, scores, np.nan)

    @cached_property
    def scored(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the distinct cells that have one, and those cells' counts."""
        are_scored = np.isfinite(self.scores)
        return self.scores[are_scored], self.counts[are_scored]

    @property
    def codes_within(self) -> np.ndarray:
        """The codes for no answer that lie between the column's least and greatest answers."""
        codes, given = numbers(self.cells[self.absences != 0]), self.scored[0]
        return codes[(given.min(initial=np.inf) < codes) & (codes < given.max(initial=-np.inf))]

    @cached_property
    def words(self) -> dict[str, str]:
        """The answers that are neither numbers nor levels, as {`word(cell)`: spelling}."""
        cells = self.cells[np.isnan(self.scores) & (self.absences == 0)].tolist()
        return {word(cell): str(cell).strip() for cell in reversed(cells)}

    @cached_property
    def scale(self) -> Scale | None:
        """The column's declared scale, or No and Yes if those are its words, or else None."""
        return self.declared or no_and_yes(self.words)

    @property
    def is_nominal(self) -> bool:
        """Whether an SPSS file marks the column as nominal, and it has three or more labels.

        SPSS calls every labelled variable nominal, until someone says which are ordinal.
        """
        variable = self.sheet.codebook.get(self.name)
        if variable is None or variable.measure != "nominal" or len(variable.levels) < 3:
            return False
        return any(other.measure == "ordinal" for other in self.sheet.codebook.values())

    @property
    def is_categorical(self) -> bool:
        """Whether the column's own type declares an order."""
        return bool(getattr(self.sheet.columns[self.column].dtype, "ordered", False))

    def spelled(self, cell: Any) -> str:
        """Return a cell as a message quotes it, with its label if the file gives it one."""
        variable = self.sheet.codebook.get(self.name)
        label = variable.value_labels.get(cell) if variable else None
        text = quote(f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip())
        return f"{text} ({quote(label)})" if label else text

    def in_bands(self, bands: Bands | None = None) -> Self:
        """Return a continuous column as a question, with each value replaced by its band.

        Unless `bands` are given, they are cut from the column's values.
        """
        self.require_numbers()
        values, given = numbers(self.cells), self.absences == 0
        bands = bands or Bands.of(self.cells[given], values[given], self.counts[given])
        return replace(self, cells=pd.Index(bands.label(values)), declared=bands.scale, bands=bands)

    def require_numbers(self) -> None:
        """Raise InputError, naming the cell, if any answer is not a number."""
        if self.words:
            first = np.flatnonzero(np.isnan(self.scores) & (self.absences == 0))[0]
            raise InputError(
                f"{self.sheet.where(int(np.argmax(self.which == first)), self.column)}:"
                f" {quote(self.cells[first])} is not a number, but the other cells are. If it"
                " means no answer, pass it to `impute=` to have it filled, or to `missing=` to"
                " leave it."
            )

    def _by_codebook(self, variable: Variable) -> Self:
        """Apply a codebook: mark the codes labelled as non-answers, and take its scale."""
        labels = variable.value_labels
        named = {
            word(name): code
            for code, names in ((MISSING, self.options.missing), (BLANK, self.options.impute))
            for name in as_list(names)
        }
        candidates = {
            code: labels[code]
            for code in variable.levels
            if word(labels[code]) not in named and not _is_listed_non_answer(code, self.options)
        }
        levels, absent, undeclared = _answer_levels(candidates), self.absences.copy(), []
        for position, code in enumerate(self.cells.tolist()):
            label = word(labels.get(code, ""))
            is_undeclared = code in candidates and code not in levels and not self.declared
            if label and label in named:
                absent[position] = named[label]
            elif not absent[position] and (variable.is_missing(code) or is_undeclared):
                absent[position] = MISSING if _NOT_ASKED.search(label) else BLANK
                undeclared += [labels[code]] if is_undeclared else []
        if undeclared:
            what = f"{listed(undeclared)} in {quote(self.name)} is no answer"
            remedy = (
                "`impute=` has such cells filled, `missing=` leaves them, `levels=` keeps them."
            )
            self.sheet.guesses.append(Guess(what, "its label says so", [], remedy))

        scale, codes = self.declared, {word(text): code for code, text in labels.items()}
        if scale is None:
            scale = _labelled_scale(levels, numbers(self.cells[absent == 0]))
        elif scale.in_words and all(word(name) in codes for name in scale.names):
            scale = Scale.of([codes[word(name)] for name in scale.names])
        return replace(self, absences=absent, declared=scale)


def _is_listed_non_answer(code: object, options: Options) -> bool:
    """Return whether `missing=` or `impute=` lists this code."""
    return bool(absences(pd.Index([code]), None, options.non_answers)[0] == MISSING)


def _answer_levels(labels: dict) -> list:
    """Return the codes of `labels`, less any at the ends labelled like "Refused"."""
    texts = map(word, labels.values())
    answers = np.flatnonzero([not (_NOT_ASKED.search(t) or _NOT_ANSWERED.search(t)) for t in texts])
    return list(labels)[answers[0] : answers[-1] + 1] if len(answers) else []


def _labelled_scale(levels: list, given: np.ndarray) -> Scale | None:
    """Return the scale of the labelled levels, or None if the `given` answers do not fit it.

    If only some levels have labels, the scale is the whole numbers from the first to the last.
    """
    if not 2 <= len(levels) <= MAX_INFERRED or isinstance(levels[0], str):
        return None
    if np.isin(given, levels).all():
        return Scale.of(levels)
    if levels[-1] - levels[0] < MAX_INFERRED:
        between = np.arange(levels[0], levels[-1] + 1)
        return Scale.of(between) if np.isin(given, between).all() else None
    return None
