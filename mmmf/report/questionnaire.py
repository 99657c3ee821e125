"""The plots and figures of a questionnaire's report, which is about its gaps."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from mmmf.data.columns import BLANK, MISSING
from mmmf.estimators.imputing import Imputation
from mmmf.estimators.state import model_of
from mmmf.evaluation import Evaluation
from mmmf.model import psychometrics
from mmmf.model.posterior import Posterior
from mmmf.report import accuracy, gap_plots
from mmmf.report.missing_data import NOT_FILLED, MissingData
from mmmf.report.style import INK, LOW_TO_HIGH, MODEL, MOST_QUESTIONS, as_label, bare, by_question

_ROWS_SHOWN = 20  # of the table of gaps, before the rest are folded away
_REACH = 3.0  # standard deviations, to each side
_STYLES = {
    "acquiescence": "Leans low … leans high",
    "extremity": "Keeps to the middle … to the ends",
    "consistency": "Erratic … consistent",
}
_NAMES = accuracy.NAMES | {
    "user and item biases": "Person and question averages",
    "item median": "Each question's usual answer",
    "overall median": "One answer for everything",
}


def is_questionnaire(model: Any) -> bool:
    """Return whether this is a Bayesian model in which each question has its own thresholds."""
    return isinstance(model, Posterior) and model.by_item


def missing_data(evaluation: Evaluation) -> MissingData | None:
    """Return the gaps of an evaluation's answers, unless those are too sparse to be imputed."""
    is_table = Imputation.of_ratings(evaluation.model) is not None
    return MissingData.of_evaluation(evaluation) if is_table else None


def plots(evaluation: Evaluation, data: MissingData | None) -> dict[str, Figure]:
    """Return the plots of what the model learned of the questions, and those of any gaps."""
    model = model_of(evaluation.model)
    assert isinstance(model, Posterior)
    names = list(map(str, model.items.index[:MOST_QUESTIONS]))
    levels = [model.scale.scales[kind].names for kind in model.item_kinds[: len(names)]]
    if data:  # these have the file's labels, and none for a quantity
        answers = {question.column.name: question.answers for question in data.questions}
        levels = [answers.get(name) or [] for name in names]
    found = {
        "errors_by_item": accuracy.errors_by_item(_without_quantities(evaluation, data), _NAMES),
        "loadings": _loadings(psychometrics.loadings(model)[:MOST_QUESTIONS], names),
        "item_thresholds": _thresholds(psychometrics.question_thresholds(model), names, levels),
        "styles": _styles(psychometrics.response_styles(model)),
        "gaps": gap_plots.pattern(data or MissingData.of_evaluation(evaluation)),
    }
    if data:
        found["convergence"] = gap_plots.convergence(data)
        if len(data.losses):
            found["missing_information"] = gap_plots.missing_information(data)
            found["imputed"] = gap_plots.imputed(data)
    return found


def _without_quantities(evaluation: Evaluation, data: MissingData | None) -> Evaluation:
    """Return the evaluation without its continuous columns, whose errors are counted in bands."""
    quantities = [q.column.name for q in data.questions if not q.answers] if data else []
    is_kept = ~evaluation._items.astype(str).isin(quantities)[evaluation._rows["item"]]
    return evaluation._where(is_kept) if is_kept.any() else evaluation


def facts(evaluation: Evaluation, data: MissingData, warned: Sequence[str]) -> dict[str, Any]:
    """Return the values for the page's template. `warned` are the reader's warnings."""
    evaluation = _without_quantities(evaluation, data)
    table, gaps, on_errors = data.table, data.codes == BLANK, evaluation._contests["mae"]
    worst = next(data.losses.itertuples(), None)
    return {
        "table": table,
        "rows_shown": _ROWS_SHOWN if len(table) > 1.5 * _ROWS_SHOWN else len(table),
        "most_shown": MOST_QUESTIONS,
        "most_losses": gap_plots.MOST_LOSSES,
        "longest_bar": max(table["share"].max(), 0.1),
        "has_unasked": table["not_asked"].any(),
        "has_unfilled": (table["treatment"] == NOT_FILLED).any(),
        "knows_who_was_asked": data.knows_who_was_asked,
        "people": gaps.shape[1],
        "n_questions": len(gaps),
        "n_gaps": int(gaps.sum()),
        "n_with_gaps": int(gaps.any(axis=1).sum()),
        "share": gaps.sum() / (data.codes != MISSING).sum(),
        "complete": 1 - gaps.any(axis=0).mean(),
        "worst": worst,
        "n_draws": len(data.drawn[0]),
        "draws_needed": worst and max(20, 10 * math.ceil(10 * worst.fmi)),
        "doubts": [*warned, *data.doubts()],
        "r_hat": data.diagnostics["r_hat"].max(),
        "ess": data.diagnostics["ess"].min(),
        "result": evaluation,
        "on_errors": on_errors,
        "guess": _NAMES[on_errors.baseline],
    }


def _loadings(table: pd.DataFrame, names: list[str]) -> Figure:
    """Plot each question's loadings on the factors, as a heat map."""
    figure, (axes, rest) = by_question(
        names, [min(table.shape[1], 7), max(7 - table.shape[1], 0.01)]
    )
    rest.set_axis_off()
    axes.imshow(table, "RdBu", vmin=-1.1, vmax=1.1, aspect="auto")
    for (row, column), loading in np.ndenumerate(table):
        if abs(loading) >= 0.3:
            colour = "white" if abs(loading) > 0.6 else INK
            axes.text(column, row, f"{loading:.2f}", color=colour, ha="center", va="center", size=8)
    axes.set_xticks(range(table.shape[1]), map(str, range(1, table.shape[1] + 1)))
    axes.set_xlabel("Factor")
    return figure


def _thresholds(table: pd.DataFrame, names: list[str], levels: list) -> Figure:
    """Plot the range of opinion that each answer to each question covers."""
    plotted = [place for place, answers in enumerate(levels) if len(answers)]
    figure, (axes,) = by_question([names[place] for place in plotted], [1])
    for row, place in enumerate(plotted):
        scale, cuts = levels[place], table.to_numpy()[place]
        edges = np.clip([-_REACH, *cuts[: len(scale) - 1], _REACH], -_REACH, _REACH)
        colours = colormaps[LOW_TO_HIGH](np.linspace(0.2, 0.8, len(scale)))
        axes.barh(row, np.diff(edges), 0.85, edges[:-1], color=colours, edgecolor="white")
        for name, low, high in zip(scale, edges, edges[1:], strict=False):
            if (room := int(13 * (high - low))) >= min(len(name), 4):  # 13 letters to a unit
                label = as_label(name, room)
                axes.text((low + high) / 2, row, label, ha="center", va="center", size=8)
    axes.set(xlim=(-_REACH, _REACH), xlabel="Opinion, in standard deviations from the average")
    return figure


def _styles(table: pd.DataFrame) -> Figure:
    """Plot a histogram of each response style across the people."""
    figure = Figure(figsize=(7.2, 2.1), layout="constrained")
    for axes, (style, meaning) in zip(figure.subplots(1, 3), _STYLES.items(), strict=True):
        reach = max(table[style].abs().quantile(0.995), 0.05)
        axes.hist(table[style].clip(-reach, reach), 25, range=(-reach, reach), color=MODEL)
        axes.set_title(style.capitalize(), fontsize=10)
        axes.set_xlabel(meaning, fontsize=8.5)
        axes.set_yticks([])
        bare(axes)
    return figure
