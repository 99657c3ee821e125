"""The frames that an imputer is given, as wide tables whose people are known by their answers."""

from dataclasses import astuple, replace
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from mmmf.data import Ids, Scale
from mmmf.data.bands import Bands
from mmmf.data.columns import Column
from mmmf.errors import warn_about
from mmmf.io import Wide
from mmmf.io.formats import open_sheet
from mmmf.io.guesses import reporting_guesses
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.covariates import Covariate
from mmmf.io.infer.item_scales import read_answers
from mmmf.io.infer.kinds import Kind
from mmmf.io.infer.levels import BLANK
from mmmf.io.infer.questions import columns_matching, declared_by_name, declared_scales, item_ids
from mmmf.io.infer.sorting import sort_columns
from mmmf.io.keywords import Options
from mmmf.io.wide_columns import Names


class Questionnaire(TypedDict):
    """How the columns of the frame in `fit` were understood, by their positions.

    An imputer's pickle is this and a model file. It names no class of ours, so that it lasts.
    """

    keywords: dict[str, Any]
    levels: dict[int, np.ndarray]
    bands: dict[int, tuple]
    found: set[int]  # the columns whose scale was not declared
    background: set[int]  # those named in `covariates`
    unordered: list[int]
    learned: np.ndarray  # which of `levels` had answers
    # Pickles of release 1.1 lack these.
    names: NotRequired[dict[int, Names]]
    people: NotRequired[np.ndarray]  # their ids
    columns: NotRequired[list[tuple]]  # their answers, as the fields of `Wide.columns`


def read_like(known: Questionnaire, frame: pd.DataFrame) -> Wide:
    """Read a new frame with the scales and kinds of column that `fit` settled on."""
    options = Options(**known["keywords"])
    sheet, questions = open_sheet(frame.reset_index(drop=True), options), []
    declared, named = declared_scales(sheet, options), declared_by_name(sheet, options)
    for column, levels in known["levels"].items():
        bands, scale = known["bands"].get(column), Scale(levels)
        column_scale = declared[column] if column in named else None if bands else scale
        answers = Answers.of(sheet, column, options, column_scale)
        if bands:
            answers = answers.in_bands(Bands(*bands))
        questions.append(_nearest(answers, scale) if column in known["found"] else answers)
    others = [Answers.of(sheet, column, options, None) for column in known["unordered"]]
    return replace(
        _wide(questions, others), learned=known["learned"], learned_names=known.get("names", {})
    )


def learn_questionnaire(
    frame: pd.DataFrame, keywords: dict[str, Any]
) -> tuple[Questionnaire, Wide]:
    """Sort the frame's columns as `mmmf fill` does, and keep what is needed to read more rows."""
    options = Options(**keywords, whole=True)
    sheet = open_sheet(frame.reset_index(drop=True), options)
    with reporting_guesses(sheet.source, sheet.guesses):
        questions, covariates, _ = sort_columns(sheet, options)
        questions += [covariate.as_question() for covariate in covariates if covariate.is_ordered]
        questions.sort(key=lambda question: question.column)
        wide = _wide(
            questions, [covariate.answers for covariate in covariates if not covariate.is_ordered]
        )
    questionnaire = Questionnaire(
        keywords=keywords,
        levels={
            question.column: on.labels for question, on in zip(questions, wide.scales, strict=True)
        },
        bands={
            question.column: astuple(question.bands) for question in questions if question.bands
        },
        found={question.column for question in questions if question.scale is None},
        background=set(columns_matching(sheet, options.covariates)),
        unordered=[covariate.answers.column for covariate in wide.covariates],
        learned=wide.cells.max(axis=1) >= 0,
        names=wide.names,
        people=wide.users.index.to_numpy(),
        columns=[astuple(column) for column in wide.columns],
    )
    return questionnaire, wide


def with_earlier_people(known: Questionnaire, wide: Wide) -> list[Column]:
    """Return the table's columns, with those people of the fit whom it lacks added at the end."""
    absent = wide.users.locate(known["people"]) < 0
    both = zip(wide.columns, (Column(*fields).codes for fields in known["columns"]), strict=True)
    return [replace(column, codes=np.append(column.codes, codes[absent])) for column, codes in both]


def alike(wide: Wide) -> Wide:
    """Merge people who gave identical answers into one user, so that their best guesses agree."""
    which, patterns = pd.factorize(_patterns(wide.cells, wide.covariates))
    return replace(wide, users=Ids(patterns), row_users=which.astype(np.int32))


def _nearest(answers: Answers, scale: Scale) -> Answers:
    """Replace each answer with the nearest level of `scale`, and warn of any that is far off.

    The fit may not have seen a rare level, as happens in cross-validation.
    """
    answers.require_numbers()
    levels = scale.values
    nearest = levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, answers.scores)]
    far = answers.scores[abs(answers.scores - nearest) > max(2, np.ptp(levels) / 2)]
    warn_about(far, f"Taken for the nearest level of {answers.name}, which are {scale}")
    return replace(answers, cells=pd.Index(nearest))


def _wide(questions: list[Answers], unordered: list[Answers]) -> Wide:
    items, covariates = (
        item_ids(questions),
        [Covariate(answers, Kind.NOMINAL) for answers in unordered],
    )
    scale, cells = read_answers(questions, items, may_differ=True)
    patterns = pd.Series(_patterns(cells, covariates))
    return Wide(
        sheet=questions[0].sheet,
        questions=questions,
        covariates=covariates,
        users=Ids((patterns + patterns.groupby(patterns).cumcount()).to_numpy()),
        items=items,
        scale=scale,
        row_users=np.arange(len(patterns), dtype=np.int32),
        cells=cells,
    )


def _patterns(cells: np.ndarray, covariates: list[Covariate]) -> np.ndarray:
    """Return a hash of each person's answers, as an id: a frame's index may mean nothing."""
    columns = [
        *np.maximum(cells, BLANK),
        *(covariate.values.fillna("") for covariate in covariates),
    ]
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False)
    return (hashes.to_numpy() >> np.uint64(2)).astype(np.int64)
