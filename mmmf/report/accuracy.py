"""Plots of how the predictions compare with the test ratings."""

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateFormatter, AutoDateLocator
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mmmf import metrics
from mmmf.data.cells import counted
from mmmf.evaluation import Evaluation
from mmmf.evaluation.splits import SMALLEST_DATE
from mmmf.metrics import STANDARD_ERRORS
from mmmf.report.style import BASELINE, INK, MODEL, MOST_LABELS, as_label, mark_levels, new_plot

NAMES = {
    "model": "This model",
    "user and item biases": "User and item averages",
    "neighbours in time": "What others rated next",
    "EASE": "What the same people rated",
    "most liked lately": "The most liked lately",
    "item median": "Each item's usual rating",
    "random sample median": "The random sample's usual rating",
    "overall median": "One rating for everything",
}
LIST_NAMES = NAMES | {"item median": "The most liked of all time"}
# For each measure that predictors are ranked by: its axis, and the predictors' names.
AXES = {
    "mae": ("Average error", NAMES),
    "ndcg_at_10": ("Quality of the lists", LIST_NAMES),
}
MOST_QUESTIONS = 60
FEWEST_IN_A_GROUP = 10


def errors(evaluation: Evaluation) -> Figure:
    """Plot the mean absolute error of the model and of each baseline."""
    return _bars(evaluation, "mae", "shorter is better")


def lists(evaluation: Evaluation) -> Figure:
    """Plot the NDCG@10 of the model's lists and of each baseline's."""
    return _bars(evaluation, "ndcg_at_10", "NDCG@10: longer is better")


def coverage(evaluation: Evaluation) -> Figure:
    """Plot how many different items are in the lists of the model and of each baseline."""
    plotted, total = (
        _predictors_with(evaluation, "coverage_at_10", LIST_NAMES),
        len(evaluation._catalogue),
    )
    label = f"Share of the {total:,} items that are in any list"
    figure, axes = new_plot(label, height=0.85 + 0.45 * len(plotted))
    shares = [one.coverage_at_10 for one in plotted.values()]
    bars = axes.barh(list(plotted), shares, 0.65, color=[MODEL] + [BASELINE] * (len(plotted) - 1))
    axes.bar_label(bars, [counted(round(share * total), "item") for share in shares], padding=5)
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.set_xlim(0, 1)
    axes.invert_yaxis()
    return figure


def _predictors_with(
    evaluation: Evaluation, measure: str, names: dict[str, str]
) -> dict[str, Evaluation]:
    """Return the model and the baselines that have this measure, under the report's names."""
    every = evaluation._predictors
    return {names[key]: every[key] for key in names if key in every and every[key]._has(measure)}


def _bars(evaluation: Evaluation, measure: str, advice: str) -> Figure:
    """Plot one measure for the model and the baselines, as bars with 95% intervals."""
    label, names = AXES[measure]
    plotted = _predictors_with(evaluation, measure, names)
    figure, axes = new_plot(f"{label} ({advice})", height=0.85 + 0.45 * len(plotted))
    spreads = np.nan_to_num(
        [metrics.standard_error(one._losses(measure)) for one in plotted.values()]
    )
    bars = axes.barh(
        list(plotted),
        [getattr(one, measure) for one in plotted.values()],
        height=0.65,
        xerr=STANDARD_ERRORS * spreads,
        color=[MODEL] + [BASELINE] * (len(plotted) - 1),
        ecolor=INK,
    )
    axes.bar_label(bars, fmt="{:.3f}", padding=5)
    axes.margins(x=0.1)
    axes.invert_yaxis()
    return figure


def over_time(evaluation: Evaluation, measure: str) -> Figure:
    """Plot a measure for each window of a replay, for the model and the best baseline."""
    label, names = AXES[measure]
    figure, axes = new_plot("", label, height=3)
    folds = evaluation._rows["fold"].to_numpy()
    windows = [evaluation._where(folds == fold) for fold in range(evaluation.n_fits)]
    times = evaluation._rows.groupby("fold")["time"].median()
    if times.abs().min() >= SMALLEST_DATE:
        times = pd.to_datetime(times, unit="s")
    for name, colour in _compared_lines(evaluation, measure):
        values = [getattr(window._predictors[name], measure) for window in windows]
        axes.plot(times, values, "o-", color=colour, markersize=4, label=names[name])
    if times.dtype.kind == "M":
        axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(AutoDateFormatter(dates))
    figure.legend(loc="outside upper right", ncols=2, frameon=False, reverse=True)
    return figure


def errors_by_item(evaluation: Evaluation, names: dict[str, str] = NAMES) -> Figure:
    """Plot the model's and the best baseline's error on each of the most tested questions."""
    items = evaluation._rows["item"]
    plotted = np.sort(items.value_counts().index[:MOST_QUESTIONS])
    figure, axes = new_plot(AXES["mae"][0], height=1.2 + 0.19 * len(plotted))
    for name, colour in _compared_lines(evaluation, "mae"):
        error = pd.Series(evaluation._predictors[name]._errors).groupby(items.to_numpy()).mean()
        axes.plot(error[plotted], range(len(plotted)), "o", color=colour, label=names[name])
    axes.set_yticks(range(len(plotted)), map(as_label, evaluation._items[plotted]), fontsize=9)
    axes.set(xlim=(0, None), ylim=(len(plotted), -1))
    axes.grid(axis="y", color="#e8ecf0")
    figure.legend(loc="outside upper right", ncols=2, frameon=False, reverse=True)
    return figure


def _compared_lines(evaluation: Evaluation, measure: str) -> list[tuple[str, str]]:
    """Return the names and colours of the best baseline and the model, in drawing order."""
    return [(evaluation._contests[measure].baseline, BASELINE), ("model", MODEL)]


def confusion(evaluation: Evaluation) -> Figure:
    """Plot the confusion matrix: how each true level's ratings were predicted."""
    figure, axes = new_plot("Predicted rating", "True rating", height=4.6)
    scale, rows = evaluation._scale, evaluation._rows
    shares = pd.crosstab(rows["truth"], rows["level"], normalize="index")
    grid = shares.reindex(index=scale.values, columns=scale.values, fill_value=0).to_numpy(float)
    image = axes.imshow(grid, cmap="Blues", vmin=0, origin="lower", aspect="auto")
    figure.colorbar(image, format=PercentFormatter(1, 0), label="Share of the row")
    if len(scale) <= MOST_LABELS:
        for row, column in np.argwhere(grid >= 0.005):
            share = grid[row, column]
            colour = "white" if share > 0.6 * grid.max() else INK
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour)
    mark_levels(axes.xaxis, scale)
    mark_levels(axes.yaxis, scale)
    return figure


def calibration(evaluation: Evaluation) -> Figure:
    """Plot how often a rating was high against its predicted probability of being high."""
    event = f"{as_label(evaluation._high_name)} or above"
    figure, axes = new_plot(f"Predicted chance of {event}", "How often it happened", height=3.8)
    tenths = calibration_table(evaluation)
    axes.plot([0, 1], [0, 1], "--", color=BASELINE, label="Perfect")
    axes.plot(tenths["high_chance"], tenths["is_high"], "o-", color=MODEL, label=NAMES["model"])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return figure


def calibration_table(evaluation: Evaluation) -> pd.DataFrame:
    """Return the mean predicted probability and the observed share, for each decile."""
    rows = evaluation._rows[["high_chance", "is_high"]].sort_values("high_chance", kind="stable")
    return rows.groupby(np.arange(len(rows)) * 10 // len(rows)).mean()


def errors_by_activity(evaluation: Evaluation) -> Figure:
    """Plot the error against the number of ratings that the user had given before."""
    figure, axes = new_plot("Ratings that the user had given before", "Average error")
    counts = evaluation._rows["n_rated"].to_numpy()
    # Six groups of about as many users, and one more for any users who had given none.
    per_user = evaluation._rows.drop_duplicates("user")["n_rated"]
    known = per_user[per_user > 0] if per_user.any() else per_user
    edges = np.quantile(known, np.arange(1, 6) / 6, method="lower")
    groups = np.searchsorted([0, *edges], counts)
    # A group of too few test ratings joins the next, or else the last, that has enough.
    enough = np.flatnonzero(np.bincount(groups) >= FEWEST_IN_A_GROUP)
    groups = np.searchsorted(enough[:-1], groups)
    spans = pd.Series(counts).groupby(groups).agg(["min", "max"]).to_numpy()
    labels = [f"{low:,}" if low == high else f"{low:,}–{high:,}" for low, high in spans]
    for name, colour in _compared_lines(evaluation, "mae"):
        error = pd.Series(evaluation._predictors[name]._errors).groupby(groups)
        spread = STANDARD_ERRORS * error.sem().fillna(0)
        axes.errorbar(labels, error.mean(), spread, fmt="o-", color=colour, label=NAMES[name])
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False, loc="lower left")
    return figure
