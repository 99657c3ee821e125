"""Gather the plots, and write them into one page that needs no other file and runs no script."""

import base64
import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

import mmmf
from mmmf.data import Ids
from mmmf.errors import InputError
from mmmf.estimators.factorization import Factorization
from mmmf.estimators.scores import Scores
from mmmf.estimators.state import model_of
from mmmf.evaluation import Evaluation
from mmmf.evaluation.splits import date_of
from mmmf.io import read_titles
from mmmf.io.atomic import atomic
from mmmf.model.fitted import Model
from mmmf.report import accuracy, learned, questionnaire, scores
from mmmf.report.missing_data import MissingData

_HEADING = "Predicting ratings"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mmmf", "report"), autoescape=True, undefined=jinja2.StrictUndefined
)


def figures(evaluation: Evaluation, *, titles: Any = None) -> dict[str, Figure]:
    """Draw the plots of an evaluation's report.

    Parameters
    ----------
    evaluation
        The result of `evaluate` or `cross_evaluate`, for an `MMMF` or a `BayesianMMMF`.
    titles
        A table of item ids and their titles, by which the plots name the items.

    Returns
    -------
    dict
        A matplotlib `Figure` for each plot that suits the evaluation, by name.

    Examples
    --------
    >>> import mmmf
    >>> result = mmmf.cross_evaluate(mmmf.MMMF(), mmmf.datasets.sample())
    >>> mmmf.report.figures(result)["confusion"].savefig("confusion.png")
    """
    plots = _rating_plots(evaluation, titles)
    if questionnaire.is_questionnaire(_model(evaluation)):
        plots |= questionnaire.plots(evaluation, questionnaire.missing_data(evaluation))
    return plots


def _rating_plots(evaluation: Evaluation, titles: Any) -> dict[str, Figure]:
    """Return the plots of the ordinary report, which is about predicting ratings."""
    model = _model(evaluation)
    model.training("A report")
    plots = {
        "errors": accuracy.errors(evaluation),
        "errors_by_activity": accuracy.errors_by_activity(evaluation),
        "training": learned.training(evaluation.model.history_),
    }
    has_lists = not np.isnan(evaluation.ndcg_at_10)
    if has_lists:
        plots |= {"lists": accuracy.lists(evaluation), "coverage": accuracy.coverage(evaluation)}
    if evaluation.split == "replay":
        plots["errors_over_time"] = accuracy.over_time(evaluation, "mae")
        if has_lists:
            plots["lists_over_time"] = accuracy.over_time(evaluation, "ndcg_at_10")
    if model.scale.is_mixed:
        return plots | {"errors_by_item": accuracy.errors_by_item(evaluation)}
    return plots | {
        "levels": learned.levels(model),
        "confusion": accuracy.confusion(evaluation),
        "calibration": accuracy.calibration(evaluation),
        "thresholds": learned.thresholds(model),
        "item_map": learned.item_map(model, _item_names(model.items, titles)),
    }


def save(
    evaluation: Evaluation,
    path: str | Path,
    *,
    heading: str = _HEADING,
    titles: Any = None,
) -> None:
    """Write the report as one self-contained HTML page.

    A model with thresholds for each question gets a page about the questionnaire's gaps, unless
    its lists were tested or its answers have times.

    Parameters
    ----------
    evaluation
        The result of `evaluate` or `cross_evaluate`, for an `MMMF` or a `BayesianMMMF`.
    path
        The HTML file to write.
    heading
        The page's title.
    titles
        A table of item ids and their titles, by which the page names the items.

    Examples
    --------
    >>> import mmmf
    >>> result = mmmf.cross_evaluate(mmmf.MMMF(), mmmf.datasets.sample())
    >>> mmmf.report.save(result, "report.html", titles=mmmf.datasets.sample_items())
    """
    model, rows = _model(evaluation), evaluation._rows
    given, is_by_item = model.training("A report"), questionnaire.is_questionnaire(model)
    is_about_gaps = is_by_item and np.isnan(evaluation.ndcg_at_10) and "time" not in rows
    if is_about_gaps and (data := questionnaire.missing_data(evaluation)):
        heading = "The gaps in a questionnaire" if heading == _HEADING else heading
        return save_questionnaire(evaluation, data, path, heading)
    plots = _rating_plots(evaluation, titles)
    found = None if is_by_item else scores.of_evaluation(evaluation, given)
    _write(
        "page.html",
        path,
        plots,
        found,
        titles,
        heading=heading,
        result=evaluation,
        on_errors=evaluation._contests["mae"],
        on_lists=evaluation._contests.get("ndcg_at_10"),
        names=accuracy.NAMES,
        list_names=accuracy.LIST_NAMES,
        flattered=evaluation._is_flattered,
        period=[date_of(time) for time in rows["time"].agg(["min", "max"]).dropna()]
        if "time" in rows
        else [],
        nearly_right=np.mean(evaluation._errors < 1.001 * np.diff(model.scale.values).min()),
        tenths="calibration" in plots and accuracy.calibration_table(evaluation),
        ratings=model.ratings,
        table=evaluation._labelled().rename(columns=accuracy.NAMES),
        subsets=evaluation._subsets_table(),
    )


def save_questionnaire(
    evaluation: Evaluation,
    data: MissingData,
    path: str | Path,
    heading: str,
    warned: Sequence[str] = (),
) -> None:
    """Write the page about a questionnaire's gaps. `warned` are the reader's warnings."""
    plots, facts = (
        questionnaire.plots(evaluation, data),
        questionnaire.facts(evaluation, data, warned),
    )
    _write("questionnaire.html", path, plots, None, None, heading=heading, **facts)


def save_scores(found: Scores, path: str | Path, heading: str, titles: Any) -> None:
    """Write the report's sections on scores as a page of their own."""
    _write("scores_page.html", path, {}, found, titles, heading=heading)


def _write(
    template: str,
    path: str | Path,
    plots: dict[str, Figure],
    found: Scores | None,
    titles: Any,
    **facts: Any,
) -> None:
    """Fill a template with these plots and facts, and with those of any scores `found`."""
    more, facts["scores"] = (
        scores.contents(found, _item_names(found.ratings.items, titles)) if found else ({}, None)
    )
    urls = {name: _data_url(plot) for name, plot in (plots | more).items()}
    page = _TEMPLATES.get_template(template).render(plots=urls, version=mmmf.__version__, **facts)
    with atomic(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _model(evaluation: Evaluation) -> Model:
    """Return an evaluation's fitted model. Raise InputError if it is not one of mmmf's."""
    if not isinstance(evaluation.model, Factorization):
        raise InputError(
            "A report shows what MMMF or BayesianMMMF learned, so it cannot describe"
            f" {type(evaluation.model).__name__}. Print the evaluation instead."
        )
    return model_of(evaluation.model)


def _item_names(items: Ids, titles: Any) -> list[object]:
    """Return each item's title if `titles` has one, and otherwise its id."""
    names = list(items.index)
    if titles is not None:
        table = read_titles(titles)
        for position, title in zip(items.locate(table.index), table, strict=True):
            if position >= 0:
                names[position] = title
    return names


def _data_url(figure: Figure) -> str:
    """Return the figure as an SVG data URL. Text stays text, which the browser's fonts draw."""
    svg = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mmmf"}),
        warnings.catch_warnings(action="ignore", category=UserWarning),  # of matplotlib's own fonts
    ):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
