"""The look that all the plots share. Nothing here touches pyplot or the user's own settings."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from mmmf.data import Scale
from mmmf.text import printable

MODEL, BASELINE, ACCENT, INK = "#2563a8", "#a3adba", "#d9772b", "#1f2933"
LOW_TO_HIGH = "RdYlBu"
FAINT = "#e8ecf0"
MOST_LABELS = 11
MOST_QUESTIONS = 120  # in one plot


def new_plot(x_label: str, y_label: str = "", height: float = 3.4) -> tuple[Figure, Axes]:
    """Return a new figure and its one pair of axes, in the report's style."""
    figure = Figure(figsize=(7.2, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(BASELINE)
    axes.tick_params(color=BASELINE)
    return figure, axes


def as_label(text: object, width: int = 28) -> str:
    """Return a user's text, shortened, and escaped so that matplotlib reads no formula in it."""
    label = printable(text)
    if len(label) > width:
        label = label[: width - 1] + "…"
    return label.replace("$", r"\$")


def mark_levels(axis: Axis, scale: Scale) -> None:
    """Label positions 0 to K − 1 with the levels, or with every few of a long scale's."""
    step = math.ceil(len(scale) / MOST_LABELS)
    axis.set_ticks(range(0, len(scale), step), [as_label(name) for name in scale.names[::step]])
    if scale.in_words and isinstance(axis, XAxis):
        slant_labels(axis)


def slant_labels(axis: Axis) -> None:
    for label in axis.get_ticklabels():
        label.set(rotation=25, horizontalalignment="right", rotation_mode="anchor")


def short_name(name: str) -> str:
    """Return a name as a label. A grid's questions start alike, so a long one keeps its end too."""
    return as_label(name if len(name) <= 24 else f"{name[:10]}…{name[-13:]}", 24)


def by_question(names: list[str], widths: list[float], margin: float = 0.8) -> tuple[Figure, Any]:
    """Return a figure and its panels, side by side, with a row for each question."""
    figure = Figure(figsize=(7.2, margin + 0.19 * max(len(names), 6)), layout="constrained")
    panels = figure.subplots(1, len(widths), sharey=True, width_ratios=widths, squeeze=False)[0]
    panels[0].set_yticks(range(len(names)), map(short_name, names), fontsize=9)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    for panel in panels:
        bare(panel)
    return figure, panels


def bare(axes: Axes) -> None:
    """Remove all of a plot's frame but its bottom line."""
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(BASELINE)
    axes.tick_params(left=False, color=BASELINE)
