"""Plots of how the predictions compare with the test ratings."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mmmf.evaluation import Evaluation
from mmmf.metrics import STANDARD_ERRORS
from mmmf.report.style import BASELINE, INK, MODEL, MOST_LABELS, as_label, mark_levels, new_plot

NAMES = {
    "model": "This model",
    "item median": "Each item's usual rating",
    "overall median": "One rating for everything",
}


def errors(evaluation: Evaluation) -> Figure:
    figure, axes = new_plot("Average error (shorter is better)", height=2.2)
    table = evaluation.to_frame().reindex(index=list(NAMES), columns=["mae", "mae_se"])
    bars = axes.barh(
        list(NAMES.values()),
        table["mae"],
        height=0.65,
        xerr=STANDARD_ERRORS * table["mae_se"].fillna(0),
        color=[MODEL, BASELINE, BASELINE],
        ecolor=INK,
    )
    axes.bar_label(bars, fmt="{:.3f}", padding=5)
    axes.margins(x=0.1)
    axes.invert_yaxis()
    return figure


def confusion(evaluation: Evaluation) -> Figure:
    figure, axes = new_plot("Predicted rating", "True rating", height=4.6)
    scale, rows = evaluation.model._model.scale, evaluation._rows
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
    """The mean predicted chance and the observed share, in each tenth of the predictions."""
    rows = evaluation._rows[["high_chance", "is_high"]].sort_values("high_chance", kind="stable")
    return rows.groupby(np.arange(len(rows)) * 10 // len(rows)).mean()


def errors_by_activity(evaluation: Evaluation) -> Figure:
    figure, axes = new_plot("Ratings that the user had given before", "Average error")
    counts = evaluation._rows["n_rated"].to_numpy()
    # Six groups of about as many users, and one more for any users who had given none.
    per_user = evaluation._rows.drop_duplicates("user")["n_rated"]
    edges = np.quantile(per_user, np.arange(1, 6) / 6, method="lower")
    groups = np.unique(np.searchsorted([0, *edges], counts), return_inverse=True)[1]
    spans = pd.Series(counts).groupby(groups).agg(["min", "max"]).to_numpy()
    labels = [f"{low:,}" if low == high else f"{low:,}–{high:,}" for low, high in spans]
    for name, scored, colour in [
        ("item median", evaluation.baselines["item median"], BASELINE),
        ("model", evaluation, MODEL),
    ]:
        error = pd.Series(scored._errors).groupby(groups)
        spread = STANDARD_ERRORS * error.sem().fillna(0)
        axes.errorbar(labels, error.mean(), spread, fmt="o-", color=colour, label=NAMES[name])
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False, loc="lower left")
    return figure
