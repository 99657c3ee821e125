"""Summarise a table's gaps for the report: where they are, and what information they lose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mmmf.data import Ids
from mmmf.data.cells import listed
from mmmf.data.columns import BLANK, MISSING, Column
from mmmf.estimators.imputing import Imputation, rating_columns
from mmmf.estimators.state import model_of
from mmmf.evaluation import Evaluation
from mmmf.evaluation.pooling import pool
from mmmf.io import Wide
from mmmf.io.infer.answers import Answers
from mmmf.solvers.gibbs.convergence import unsettled

NOT_FILLED = "not filled"
HIGH_FMI, LARGE_SHIFT = 0.5, 0.5
_FEWEST_FOR_A_SHIFT = 30  # gaps
_MANY_SILENT = 0.02  # of the people
# With 100 draws, a fraction of missing information is known to within a seventh of itself.
_DRAWS, _DRAWS_IF_LARGE, _LARGE, _SPACING = 100, 30, 1_000_000, 3


class Question(NamedTuple):
    """A column that is imputed, with the words by which the report shows it."""

    column: Column
    answers: list[str] | None  # the name of each value; None for a quantity
    wording: str = ""

    @property
    def treatment(self) -> str:
        return "quantity" if self.answers is None else self.column.kind


@dataclass(frozen=True)
class MissingData:
    """A table's columns, and what drawing its gaps many times shows."""

    estimator: Any
    questions: list[Question]
    unfilled: Sequence[tuple[str, str, int, int]] = ()  # name, wording, answers and gaps
    knows_who_was_asked: bool = True

    @classmethod
    def of_table(cls, estimator: Any, wide: Wide) -> Self:
        """Describe every column of a table as it was read."""
        sheet, present = wide.sheet, wide.row_users >= 0
        given = [
            None if answers.bands else scale.labels.tolist()
            for answers, scale in zip(wide.questions, wide.scales, strict=True)
        ]
        given += [list(names.values()) for names in wide.names.values()]
        places = [*(answers.column for answers in wide.questions), *wide.names]

        def wording(place: int) -> str:
            variable = sheet.codebook.get(sheet.names[place])
            return (variable and variable.label) or ""

        def named(place: int, values: list) -> list[str]:
            variable = sheet.codebook.get(sheet.names[place])
            labels = variable.value_labels if variable else {}
            return [labels.get(value) or str(value).removesuffix(".0") for value in values]

        questions = [
            Question(column, values and named(place, values), wording(place))
            for column, place, values in zip(wide.columns, places, given, strict=True)
            if column.counts.any()
        ]
        filled = {
            at for at, column in zip(places, wide.columns, strict=True) if column.counts.any()
        }
        unfilled = []
        for place in sorted(set(range(len(sheet.names))) - filled):
            cells = Answers.of(sheet, place, wide.questions[0].options, None)
            absences = np.append(cells.absences, BLANK)[cells.which[present]]
            counts = int((absences == 0).sum()), int((absences == BLANK).sum())
            unfilled.append((str(sheet.names[place]), wording(place), *counts))
        return cls(estimator, questions, unfilled)

    @classmethod
    def of_evaluation(cls, evaluation: Evaluation) -> Self:
        """Describe an evaluation's answers. One that was hidden for the test is no gap."""
        model, rows = model_of(evaluation.model), evaluation._rows
        people = model.users.extend(Ids(evaluation._users))
        items = model.items.locate(evaluation._items)[rows["item"]]
        users, truth = people.locate(evaluation._users)[rows["user"]], rows["truth"].to_numpy()
        questions = []
        for item, column in enumerate(rating_columns(model, len(people))):
            tested = items == item
            column.codes[users[tested]] = abs(column.values - truth[tested, None]).argmin(axis=1)
            questions.append(Question(column, model.scale.scales[model.item_kinds[item]].names))
        return cls(evaluation.model, questions, knows_who_was_asked=False)

    @cached_property
    def codes(self) -> np.ndarray:
        """Questions × people: a value's position, BLANK for a gap, or MISSING if not asked."""
        return np.array([question.column.codes for question in self.questions])

    @cached_property
    def _sampler(self) -> Any:
        return Imputation(
            self.estimator, [question.column for question in self.questions]
        ).sampler()

    @property
    def diagnostics(self) -> pd.DataFrame:
        return self._sampler.diagnostics

    @cached_property
    def drawn(self) -> list[np.ndarray]:
        """For each question, draws × values: how many of its gaps got each value."""
        count = _DRAWS if self.codes.size <= _LARGE else _DRAWS_IF_LARGE
        count = min(count, max(self._sampler.sweeps, 10))  # a short `max_iter` asks for haste
        gaps = [np.flatnonzero(row == BLANK) for row in self.codes]
        tallies = [
            np.zeros((count, len(question.column.values)), np.int32) for question in self.questions
        ]
        tables = self._sampler.draws({}, _SPACING) if any(map(len, gaps)) else ()
        for draw, table in enumerate(islice(tables, count)):
            for tally, rows, codes in zip(tallies, gaps, table, strict=True):
                filled = codes[rows]
                tally[draw] = np.bincount(filled[filled >= 0], minlength=tally.shape[1])
        return tallies

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each column of the file: the filled ones first, by their share of gaps."""
        rows: list[dict] = [
            {
                "name": question.column.name,
                "wording": question.wording,
                "treatment": question.treatment,
                "answered": int(question.column.counts.sum()),
                "gaps": int((question.column.codes == BLANK).sum()),
                "fmi": missing_information(question.column, drawn),
                "shift": _shift(question.column, drawn),
            }
            for question, drawn in zip(self.questions, self.drawn, strict=True)
        ]
        fields = "name", "wording", "answered", "gaps"
        rows += [dict(zip(fields, row, strict=True), treatment=NOT_FILLED) for row in self.unfilled]
        table = pd.DataFrame(rows)
        asked = table["answered"] + table["gaps"]
        table["not_asked"] = self.codes.shape[1] - asked
        table["share"] = table["gaps"] / asked.clip(lower=1)
        table["is_filled"] = table["treatment"] != NOT_FILLED
        return table.sort_values(["is_filled", "share"], ascending=False)

    @cached_property
    def losses(self) -> pd.DataFrame:
        """The rows of `table` that have imputed gaps, by falling fraction of
        missing information.
        """
        table = self.table[self.table["fmi"].notna() & (self.table["gaps"] > 0)]
        return table.sort_values("fmi", ascending=False, kind="stable")

    def doubts(self) -> Iterator[str]:
        """Yield each reason, found in the imputations, not to trust them as they are."""
        table = self.table
        if poor := list(self.diagnostics.index[unsettled(self.diagnostics.to_numpy())]):
            yield f"The chains had not settled for {listed(poor)}. Raise --max-iter."
        if high := list(table["name"][table["fmi"] > HIGH_FMI]):
            yield (
                f"More than half of the information is missing for {listed(high)}. Estimates"
                " that involve them rest more on the model than on the answers."
            )
        is_shifted = (table["shift"].abs() > LARGE_SHIFT) & (table["gaps"] >= _FEWEST_FOR_A_SHIFT)
        if shifted := list(table["name"][is_shifted]):
            yield (
                f"The imputed answers to {listed(shifted)} lie over half a standard deviation from"
                " the given ones, on average. The people with gaps differ much in their other"
                " answers, so the model reaches beyond what it has seen."
            )
        are_asked = (self.codes != MISSING).any(axis=0)
        if (silent := (are_asked & (self.codes < 0).all(axis=0)).mean()) > _MANY_SILENT:
            yield (
                f"{silent:.0%} of the people answered nothing. Imputing their answers adds no"
                " information: consider leaving them out, and weighting the rest."
            )


def missing_information(column: Column, drawn: np.ndarray) -> float:
    """Return the fraction of missing information in a column's mean among those who were asked.

    `drawn` is draws × values. Names have no mean, so the fractions for their shares are averaged,
    each weighted by its share.
    """
    counts = column.counts + drawn
    if (size := counts[0].sum()) < 2 or np.count_nonzero(column.counts) < 2:
        return np.nan
    shares = counts / size
    if column.kind == "ordered":
        centred = column.values - column.values @ shares[0]
        means, weights = (shares @ centred)[:, None], np.ones(1)
        spreads = (shares @ centred**2)[:, None] - means**2
    else:
        means = shares[:, column.counts > 0]
        spreads, weights = means * (1 - means), means.mean(axis=0)
    return float(np.average(pool(means, spreads / (size - 1))["fmi"], weights=weights))


def _shift(column: Column, drawn: np.ndarray) -> float:
    """Return how far the imputed answers' mean is above the given ones', in standard deviations."""
    if column.kind != "ordered" or not drawn.any() or np.count_nonzero(column.counts) < 2:
        return np.nan
    centred = column.values - np.average(column.values, weights=column.counts)
    spread = np.sqrt(np.average(centred**2, weights=column.counts))
    return float(np.average(centred, weights=drawn.sum(axis=0)) / spread)
