"""Plots of the training ratings and of the fitted model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mmmf.data.shares import item_levels
from mmmf.model.fitted import Model
from mmmf.report.style import (
    ACCENT,
    INK,
    LOW_TO_HIGH,
    MODEL,
    MOST_LABELS,
    as_label,
    mark_levels,
    new_plot,
)

RATERS = ["Harshest fifth", "Harsh", "Middle fifth", "Generous", "Most generous fifth"]
MAPPED_ITEMS, NAMED_ITEMS = 600, 30


def levels(model: Model) -> Figure:
    """Plot each level's share of the training ratings."""
    figure, axes = new_plot("Rating", "Share of ratings", height=2.8)
    counts = model.training("A report").level_counts
    bars = axes.bar(range(len(counts)), counts / counts.sum(), color=MODEL)
    if len(counts) <= MOST_LABELS:
        axes.bar_label(bars, fmt="{:.0%}", padding=2)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.margins(y=0.12)
    mark_levels(axes.xaxis, model.scale)
    return figure


def training(history: pd.DataFrame) -> Figure:
    """Plot the objective, and any validation error, after each iteration."""
    figure, axes = new_plot("Passes over the ratings", "Misfit (the objective)", height=3)
    axes.plot(history["iteration"], history["objective"], ".-", color=MODEL)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter("{x:,.10g}")
    if "validation_mae" in history:
        twin = axes.twinx()
        twin.plot(history["iteration"], history["validation_mae"], ".-", color=ACCENT)
        twin.set_ylabel("Average error on validation ratings", color=ACCENT)
        twin.spines["top"].set_visible(False)
    return figure


def thresholds(model: Model) -> Figure:
    """Plot the range of scores that each level covers, from the harshest users to the kindest."""
    figure, axes = new_plot("How much they like the item, from not at all to very much")
    cuts = _thresholds_by_harshness(model)
    margin = 0.15 * np.ptp(cuts) or 1
    ends = np.full((len(cuts), 1), margin)
    edges = np.hstack([cuts.min() - ends, cuts, cuts.max() + ends])
    names = [RATERS[round(i)] for i in np.linspace(0, len(RATERS) - 1, len(cuts))]
    colours = colormaps[LOW_TO_HIGH](np.linspace(0.15, 0.85, len(model.scale)))
    for level, (name, colour) in enumerate(zip(model.scale.names, colours, strict=True)):
        widths = edges[:, level + 1] - edges[:, level]
        bars = axes.barh(names, widths, 0.75, edges[:, level], color=colour, edgecolor="white")
        if not model.scale.in_words:
            fits = 70 * widths / np.ptp(edges) >= len(name)  # the plot is about 70 digits wide
            axes.bar_label(bars, np.where(fits, name, ""), label_type="center", fontsize=9)
    if model.scale.in_words:
        swatches, words = axes.patches[:: len(cuts)], map(as_label, model.scale.names)
        figure.legend(swatches, list(words), loc="outside upper right", ncols=3, frameon=False)
    axes.set(xticks=[], xlim=(edges.min(), edges.max()))
    axes.invert_yaxis()
    return figure


def _thresholds_by_harshness(model: Model) -> np.ndarray:
    """Return the median thresholds of each fifth of the users, harshest first.

    A user's offset, and their factors' liking for the average item, move all their scores alike,
    so both are taken out of the thresholds.
    """
    factors = model.factors
    popularity = item_levels(model.training("A report")).sum(axis=1)
    average_item = np.average(factors.item_factors, axis=0, weights=popularity)
    leniency = factors.user_offsets + factors.user_factors @ average_item
    cuts = factors.thresholds - leniency[:, None]
    fifths = np.array_split(np.argsort(-cuts.mean(axis=1)), min(len(RATERS), len(cuts)))
    return np.array([np.median(cuts[users], axis=0) for users in fifths])


def item_map(model: Model, titles: Sequence[object]) -> Figure:
    """Plot the most rated items on the first two principal components of their factors."""
    figure, axes = new_plot("The strongest difference in taste", "The second strongest", height=5.6)
    counts = item_levels(model.training("A report"))
    popularity = counts.sum(axis=1)
    items = np.argsort(-popularity, kind="stable")[:MAPPED_ITEMS]
    points = _principal_plane(model.factors.item_factors[items])
    dots = axes.scatter(
        points[:, 0],
        points[:, 1],
        s=8 + 110 * popularity[items] / popularity.max(),
        c=counts[items] @ model.scale.values / np.maximum(popularity[items], 1),
        cmap=LOW_TO_HIGH,
        edgecolors="#00000040",
        linewidths=0.5,
    )
    figure.colorbar(dots, label="Average rating", shrink=0.6)
    axes.set(xticks=[], yticks=[])
    axes.margins(0.08)
    _name_points(axes, points, [as_label(titles[item]) for item in items])
    return figure


def _principal_plane(factors: np.ndarray) -> np.ndarray:
    """Return each row's coordinates on the first two principal components."""
    left, spreads, _ = np.linalg.svd(factors - factors.mean(axis=0), full_matrices=False)
    return np.pad(left * spreads, [(0, 0), (0, 2)])[:, :2]


def _name_points(axes: Axes, points: np.ndarray, labels: list[str]) -> None:
    """Label points in their order, passing over any label that would cover an earlier one."""
    spots = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-12)
    taken: list[tuple[float, float, float]] = []
    for point, (x, y), label in zip(points, spots, labels, strict=True):
        width = 0.013 * (len(label) + 3)  # as a share of the plot, at this font size
        left = x - x * width  # slides from starting at the point to ending at it, so it stays in
        if any(
            left < end and start < left + width and abs(y - at) < 0.06 for start, end, at in taken
        ):
            continue
        taken.append((left, left + width, y))
        axes.plot(*point, ".", color=INK, markersize=4)
        axes.annotate(
            label,
            point,
            xytext=((0.5 - x) * 4.2 * len(label), 5),
            textcoords="offset points",
            ha="center",
            fontsize=8,
            bbox={"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.75},
        )
        if len(taken) == NAMED_ITEMS:
            break
