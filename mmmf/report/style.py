"""The look that all the plots share. Nothing here touches pyplot or the user's own settings."""

import math

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from mmmf.data import Scale
from mmmf.text import printable

MODEL, BASELINE, ACCENT, INK = "#2563a8", "#a3adba", "#d9772b", "#1f2933"
LOW_TO_HIGH = "RdYlBu"
MOST_LABELS = 11


def new_plot(x_label: str, y_label: str = "", height: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7.2, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(BASELINE)
    axes.tick_params(color=BASELINE)
    return figure, axes


def as_label(text: object, width: int = 28) -> str:
    """A user's text, cut to length, that matplotlib will not read as a formula."""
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
