"""Gather the plots, and write them into one page that needs no other file and runs no script."""

import base64
import io
import warnings
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

import mmmf
from mmmf import metrics
from mmmf.evaluation import Evaluation
from mmmf.io import read_titles
from mmmf.io.atomic import atomic
from mmmf.model.fitted import Model
from mmmf.report import accuracy, learned

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mmmf", "report"), autoescape=True, undefined=jinja2.StrictUndefined
)


def figures(evaluation: Evaluation, *, titles: Any = None) -> dict[str, Figure]:
    """The report's plots by name. `titles` is a table of item ids and their names, for the map."""
    model = evaluation.model._model
    return {
        "levels": learned.levels(model),
        "errors": accuracy.errors(evaluation),
        "confusion": accuracy.confusion(evaluation),
        "calibration": accuracy.calibration(evaluation),
        "errors_by_activity": accuracy.errors_by_activity(evaluation),
        "thresholds": learned.thresholds(model),
        "item_map": learned.item_map(model, _item_names(model, titles)),
        "training": learned.training(evaluation.model.history_),
    }


def save(
    evaluation: Evaluation,
    path: str | Path,
    *,
    heading: str = "Predicting ratings",
    titles: Any = None,
) -> None:
    """Write the report as one self-contained HTML page."""
    model, baseline = evaluation.model._model, evaluation.baselines.get("item median")
    plots = {name: _data_url(plot) for name, plot in figures(evaluation, titles=titles).items()}
    assert baseline is not None  # the plots refuse a model without its ratings
    savings = baseline._errors - evaluation._errors
    tenths = accuracy.calibration_table(evaluation)
    page = _TEMPLATES.get_template("page.html").render(
        heading=heading,
        plots=plots,
        result=evaluation,
        baseline=baseline,
        clear=abs(savings.mean()) > accuracy.STANDARD_ERRORS * metrics.standard_error(savings),
        nearly_right=np.mean(evaluation._errors < 1.001 * np.diff(model.scale.values).min()),
        miscalibration=(tenths["high_chance"] - tenths["is_high"]).abs().mean(),
        ratings=model.ratings,
        table=evaluation._labelled().rename(columns=accuracy.NAMES),
        version=mmmf.__version__,
    )
    with atomic(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _item_names(model: Model, titles: Any) -> list[object]:
    names = list(model.items.index)
    if titles is not None:
        table = read_titles(titles)
        for position, title in zip(model.items.locate(table.index), table, strict=True):
            if position >= 0:
                names[position] = title
    return names


def _data_url(figure: Figure) -> str:
    """The figure as SVG whose text the browser draws, in any script that it has a font for."""
    svg = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mmmf"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
