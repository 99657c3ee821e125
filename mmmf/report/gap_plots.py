"""Plots of a questionnaire's gaps, and of the answers that are drawn for them."""

import math

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from mmmf.data.columns import BLANK, MISSING
from mmmf.report.missing_data import MissingData, Question
from mmmf.report.style import (
    ACCENT,
    BASELINE,
    FAINT,
    MODEL,
    MOST_LABELS,
    MOST_QUESTIONS,
    as_label,
    bare,
    by_question,
    short_name,
    slant_labels,
)
from mmmf.solvers.gibbs.convergence import FEWEST_EFFECTIVE, WORST_R_HAT, unsettled

MOST_LOSSES = 30
_STRIPES = 600  # columns in the plot of gaps: each is one person, or the mean of several
_MOST_NAMES, _BINS = 8, 12


def pattern(data: MissingData) -> Figure:
    """Plot who has a gap in which question, and who was not asked it."""
    codes = data.codes[:MOST_QUESTIONS]
    gaps, unasked = codes == BLANK, codes == MISSING
    figure, (axes,) = by_question(
        [question.column.name for question in data.questions[: len(codes)]], [1]
    )
    keys = [*unasked, *gaps[np.argsort(gaps.sum(axis=1))], gaps.sum(axis=0)]
    stripes = np.array_split(np.lexsort(keys), min(codes.shape[1], _STRIPES))
    palette = np.array([to_rgb(colour) for colour in (FAINT, ACCENT, "white")])
    image = np.stack([palette[(gaps + 2 * unasked)[:, some]].mean(axis=1) for some in stripes], 1)
    extent = 0, codes.shape[1], len(codes) - 0.5, -0.5
    axes.imshow(image, aspect="auto", extent=extent, interpolation="nearest")
    axes.hlines(np.arange(len(codes) - 1) + 0.5, 0, codes.shape[1], "white")
    axes.set_xlabel("People, from the fewest gaps to the most")
    return figure


def missing_information(data: MissingData) -> Figure:
    """Plot each column's fraction of missing information beside its share of gaps."""
    table = data.losses[:MOST_LOSSES]
    figure, (axes,) = by_question(list(table["name"]), [1], margin=1.0)
    rows = range(len(table))
    axes.plot(table["share"], rows, "o", color=BASELINE, label="Share of gaps")
    axes.plot(table["fmi"], rows, "o", color=ACCENT, label="Fraction of missing information")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlim(0, None)
    axes.grid(axis="y", color=FAINT)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def imputed(data: MissingData) -> Figure:
    """Plot the shares of each question's answers: as given, and as drawn for its gaps."""
    plotted = [each for each in zip(data.questions, data.drawn, strict=True) if each[1].any()]
    bars = [_bars(question, drawn.sum(axis=0)) for question, drawn in plotted[:MOST_QUESTIONS]]
    are_long = [any(len(name) > 4 for name in names) for names, _ in bars]
    across = min(len(bars), 3 if any(are_long) else 4)
    down = math.ceil(len(bars) / across)
    height = 0.4 + down * (1.7 if any(are_long) else 1.15)
    figure = Figure(figsize=(7.2, height), layout="constrained")
    for place, (names, counts) in enumerate(bars):
        axes, (question, drawn) = figure.add_subplot(down, across, place + 1), plotted[place]
        given, filled = counts / counts.sum(axis=1, keepdims=True)
        places = np.arange(len(names))
        axes.bar(places - 0.2, given, 0.4, color=MODEL, label="Given")
        axes.bar(places + 0.2, filled, 0.4, color=ACCENT, label="Imputed")
        title = f"{short_name(question.column.name)} ({drawn[0].sum():,})"
        axes.set_title(title, fontsize=9, loc="left", pad=3)
        most = 3 if question.answers is None else 7 if question.column.kind == "ordered" else 99
        step = math.ceil(len(names) / most)
        axes.set_xticks(places[::step], [as_label(name, 18) for name in names[::step]], fontsize=8)
        if are_long[place] and question.answers is not None:
            slant_labels(axes.xaxis)
        axes.set_yticks([])
        bare(axes)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return figure


def _bars(question: Question, drawn: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the names of a question's bars, and 2 × bars: the given and the drawn answers.

    A quantity is counted in even ranges, of which the outer two take its extremes. The rarer
    categories of a nominal column share one bar.
    """
    column, counts = question.column, np.array([question.column.counts, drawn])
    if question.answers is None:
        if len(column.values) <= MOST_LABELS:
            return [f"{value:g}" for value in column.values], counts
        low, high = np.quantile(
            column.values, [0.01, 0.99], weights=column.counts, method="inverted_cdf"
        )
        edges = np.linspace(low, high, _BINS + 1)
        places = np.searchsorted(edges[1:-1], column.values, "right")
        names = [_rounded(middle) for middle in (edges[:-1] + edges[1:]) / 2]
        return names, np.array([np.bincount(places, row, _BINS) for row in counts])
    if column.kind == "ordered" or len(column.values) <= _MOST_NAMES:
        return question.answers, counts
    common, rare = np.split(np.argsort(-column.counts, kind="stable"), [_MOST_NAMES - 1])
    names = [*(question.answers[place] for place in common), "the rest"]
    return names, np.column_stack([counts[:, common], counts[:, rare].sum(axis=1)])


def _rounded(number: float) -> str:
    """Return a number in few characters: 37, 1987 or 36k."""
    if abs(number) >= 10_000:
        return EngFormatter(sep="")(float(f"{number:.2g}"))
    return f"{number:.0f}" if abs(number) >= 10 else f"{number:.2g}"


def convergence(data: MissingData) -> Figure:
    """Plot each question's R-hat and effective sample size, beside the limits for them."""
    table = data.diagnostics[:MOST_QUESTIONS]
    figure, panels = by_question(list(table.index), [1, 1])
    limits = {"r_hat": ("R-hat", WORST_R_HAT), "ess": ("Effective sample size", FEWEST_EFFECTIVE)}
    colours = np.where(unsettled(table.to_numpy()), ACCENT, MODEL)
    for axes, (column, (name, limit)) in zip(panels, limits.items(), strict=True):
        axes.scatter(table[column], range(len(table)), 22, colours, zorder=2)
        axes.axvline(limit, color=BASELINE, linestyle="--")
        axes.grid(axis="y", color=FAINT)
        axes.set_xlabel(name)
    panels[1].set_xlim(0, None)
    return figure
