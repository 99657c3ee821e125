"""Draw the penalties and the losses, from the formulas that the solvers use.

python examples/plot_losses.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

# These modules are private: they are imported here so that the pictures cannot drift from them.
from mmmf.losses import PENALTIES, make_loss
from mmmf.losses.derivatives import derivatives
from mmmf.losses.penalties import margin_error, zero_one
from mmmf.losses.ranking import margin_ranking

BLUE, GREY = "#2563a8", "#7b8794"
THRESHOLDS = np.array([-4.0, -1.5, 1.0, 4.0])


def panels(count: int, x_label: str) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(9, 2.5), layout="constrained")
    row = figure.subplots(1, count)
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(x_label, fontsize="medium")
    return figure, row


def penalties() -> Figure:
    figure, row = panels(len(PENALTIES), "Margin. Grey: zero-one error, and margin error (dotted)")
    margins = np.linspace(-2, 3, 501)
    for axes, (name, penalty) in zip(row, PENALTIES.items(), strict=True):
        axes.plot(margins, zero_one(margins), color=GREY, linewidth=0.8)
        axes.plot(margins, margin_error(margins), ":", color=GREY)
        axes.plot(margins, penalty.terms(margins)[0], color=BLUE)
        axes.set(title=name, ylim=(-0.1, 3.1), yticks=range(4))
    return figure


def losses() -> Figure:
    figure, row = panels(4, "Score, for a rating of 4 out of 5. Shaded: where 4 is predicted")
    shown = {
        "all-threshold": (make_loss("all-threshold", "hinge"), THRESHOLDS, (-6, 8)),
        "immediate-threshold": (make_loss("immediate-threshold", "hinge"), THRESHOLDS, (-6, 8)),
        "ordistic": (make_loss("ordistic"), np.array([-0.5, 0, 0.5, 0, 1, 1.5, 1, -1]), (-6, 8)),
        "squared": (make_loss("squared"), np.arange(1.0, 6), (0, 6)),
    }
    row[1].sharey(row[0])
    for axes, (name, (loss, cuts, span)) in zip(row, shown.items(), strict=True):
        z, thresholds = np.linspace(*span, 281), loss.thresholds(cuts)
        axes.axvspan(*thresholds[2:], color=BLUE, alpha=0.1, linewidth=0)
        for threshold in thresholds:
            axes.axvline(threshold, color=GREY, linewidth=0.6)
        axes.plot(z, derivatives(loss, z, np.full(len(z), 3), cuts).values, color=BLUE)
        axes.set(title=name)
    return figure


def ranking() -> Figure:
    figure, row = panels(3, "Score of the higher-rated less score of the lower-rated")
    gaps, levels = np.linspace(-3, 3, 61), np.array([1, 0], np.uint8)
    for axes, margin in zip(row, (-1, 0, 1), strict=True):
        # The term is divided by the number of entries, which is 2.
        costs = [2 * margin_ranking(np.array([gap, 0]), levels, margin)[0].sum() for gap in gaps]
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.plot(gaps, costs, color=BLUE)
        axes.set(title=f"margin {margin}", ylim=(-0.1, 4.1))
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for draw in penalties, losses, ranking:
        draw().savefig(folder / f"{draw.__name__}.png", dpi=90)
        print(folder / f"{draw.__name__}.png")
