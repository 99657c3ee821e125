"""Plots of a questionnaire's gaps, and of what a model with item thresholds has learned of it."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mmmf.data import Ids, Scale
from mmmf.data.pairs import Cells
from mmmf.estimators.imputing import diagnostics
from mmmf.evaluation import Evaluation
from mmmf.model import psychometrics
from mmmf.model.posterior import Posterior
from mmmf.report.style import ACCENT, BASELINE, INK, LOW_TO_HIGH, MODEL, as_label, slant_labels
from mmmf.solvers.gibbs.convergence import FEWEST_EFFECTIVE, WORST_R_HAT, unsettled

MOST_SHOWN = 120  # questions, from the first on
_STRIPES = 600  # across the plot of gaps: each is one person, or the mean of several
_MOST_GAPS = 5000  # of a question, over which its imputed answers are averaged
_REACH = 3.0  # standard deviations, to each side
_STYLES = {
    "acquiescence": "Leans low … leans high",
    "extremity": "Keeps to the middle … to the ends",
    "consistency": "Erratic … consistent",
}


def is_questionnaire(model: Any) -> bool:
    return isinstance(model, Posterior) and model.by_item


def plots(evaluation: Evaluation) -> dict[str, Figure]:
    model, gaps = evaluation.model._model, _gaps(evaluation)[:MOST_SHOWN]
    names = [_short(str(name)) for name in model.items.index[:MOST_SHOWN]]
    kinds = model.scale.kinds_of(model.items)[: len(names)]
    scales = [model.scale.scales[kind] for kind in kinds]
    imputed = {"imputed": _imputed(model, gaps, names, scales)} if gaps.any() else {}
    return imputed | {
        "gaps": _pattern(gaps, names),
        "loadings": _loadings(psychometrics.loadings(model)[:MOST_SHOWN], names),
        "item_thresholds": _thresholds(psychometrics.question_thresholds(model), names, scales),
        "styles": _styles(psychometrics.response_styles(model)),
        "convergence": _convergence(diagnostics(evaluation.model)[:MOST_SHOWN], names),
    }


def facts(evaluation: Evaluation) -> dict[str, Any]:
    """The numbers that the page's text gives."""
    gaps, found = _gaps(evaluation), diagnostics(evaluation.model)
    return {
        "gaps": gaps.mean(),
        "complete": 1 - gaps.any(axis=0).mean(),
        "shown": min(len(gaps), MOST_SHOWN),
        "r_hat": found["r_hat"].max(),
        "ess": found["ess"].min(),
        "poor": int(unsettled(found.to_numpy()).sum()),
    }


def _gaps(evaluation: Evaluation) -> np.ndarray:
    """Questions × people: where there is no answer. One that was hidden for the test is no gap."""
    model, rows = evaluation.model._model, evaluation._rows
    given = model.training("A report")
    everyone = model.users.extend(Ids(evaluation._users))
    gaps = np.ones((len(model.items) + 1, len(everyone)), bool)
    gaps[given.columns, given.rows] = False
    questions, people = model.items.locate(evaluation._items), everyone.locate(evaluation._users)
    gaps[questions[rows["item"]], people[rows["user"]]] = False
    return gaps[:-1]


def _short(name: str) -> str:
    """The questions of a grid start alike, so a long name keeps its end too."""
    return as_label(name if len(name) <= 24 else f"{name[:10]}…{name[-13:]}", 24)


def _by_question(names: list[str], widths: list[float], margin: float = 0.8) -> tuple[Figure, Any]:
    """Panels side by side, with a row for each question."""
    figure = Figure(figsize=(7.2, margin + 0.19 * max(len(names), 6)), layout="constrained")
    panels = figure.subplots(1, len(widths), sharey=True, width_ratios=widths, squeeze=False)[0]
    panels[0].set_yticks(range(len(names)), names, fontsize=9)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    for panel in panels:
        _bare(panel)
    return figure, panels


def _bare(axes: Axes) -> None:
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(BASELINE)
    axes.tick_params(left=False, color=BASELINE)


def _pattern(gaps: np.ndarray, names: list[str]) -> Figure:
    figure, (cells, shares) = _by_question(names, [4, 1])
    people = np.lexsort([*gaps[np.argsort(gaps.sum(axis=1))], gaps.sum(axis=0)])
    stripes = [
        gaps[:, some].mean(axis=1) for some in np.array_split(people, min(len(people), _STRIPES))
    ]
    colours = LinearSegmentedColormap.from_list("gaps", ["#e8ecf0", ACCENT])
    extent = 0, len(people), len(names) - 0.5, -0.5
    image = cells.imshow(np.transpose(stripes), colours, aspect="auto", extent=extent)
    image.set(clim=(0, 1), interpolation="nearest")
    cells.hlines(np.arange(len(names) - 1) + 0.5, 0, len(people), "white")
    cells.set_xlabel("People, from the fewest gaps to the most")
    shares.barh(range(len(names)), gaps.mean(axis=1), 0.7, color=ACCENT)
    shares.set(xlabel="Unanswered", xlim=(0, max(0.05, 1.05 * gaps.mean(axis=1).max())))
    shares.xaxis.set_major_formatter(PercentFormatter(1, 0))
    shares.locator_params("x", nbins=3)
    return figure


def _imputed(model: Posterior, gaps: np.ndarray, names: list[str], scales: list[Scale]) -> Figure:
    """For each question with gaps, the shares of its levels: as given, and as drawn in those."""
    given, shown = model.training("A report"), np.flatnonzero(gaps.any(axis=1))
    across = min(len(shown), 3 if model.scale.in_words else 4)
    down = math.ceil(len(shown) / across)
    height = 0.4 + down * (1.8 if model.scale.in_words else 1.15)
    figure = Figure(figsize=(7.2, height), layout="constrained")
    for place, item in enumerate(shown, 1):
        axes, scale = figure.add_subplot(down, across, place), scales[item]
        codes, people = model.scale.encode(scale.labels), np.flatnonzero(gaps[item])
        counts = np.bincount(given.codes[given.columns == item], minlength=len(model.scale))[codes]
        some = people[:: math.ceil(len(people) / _MOST_GAPS)]
        some = np.where(some < len(model.users), some, -1)  # all of whose answers were hidden
        drawn = model.probabilities(Cells(some, np.full(len(some), item))).mean(axis=0)[codes]
        levels = np.arange(len(scale))
        axes.bar(levels - 0.2, counts / max(counts.sum(), 1), 0.4, color=MODEL, label="Given")
        axes.bar(levels + 0.2, drawn, 0.4, color=ACCENT, label="Imputed")
        axes.set_title(f"{names[item]} ({len(people):,})", fontsize=9, loc="left", pad=3)
        step = math.ceil(len(scale) / 7)
        labels = [as_label(name, 16) for name in scale.names[::step]]
        axes.set_xticks(levels[::step], labels, fontsize=8)
        if scale.in_words:
            slant_labels(axes.xaxis)
        axes.set_yticks([])
        _bare(axes)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return figure


def _loadings(table: pd.DataFrame, names: list[str]) -> Figure:
    figure, (axes, rest) = _by_question(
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


def _thresholds(table: pd.DataFrame, names: list[str], scales: list[Scale]) -> Figure:
    figure, (axes,) = _by_question(names, [1])
    for row, (scale, cuts) in enumerate(zip(scales, table.to_numpy(), strict=False)):
        edges = np.clip([-_REACH, *cuts[: len(scale) - 1], _REACH], -_REACH, _REACH)
        colours = colormaps[LOW_TO_HIGH](np.linspace(0.2, 0.8, len(scale)))
        axes.barh(row, np.diff(edges), 0.85, edges[:-1], color=colours, edgecolor="white")
        for name, low, high in zip(scale.names, edges, edges[1:], strict=False):
            if (room := int(13 * (high - low))) >= min(len(name), 4):  # 13 letters to a unit
                label = as_label(name, room)
                axes.text((low + high) / 2, row, label, ha="center", va="center", size=8)
    axes.set(xlim=(-_REACH, _REACH), xlabel="Opinion, in standard deviations from the average")
    return figure


def _styles(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.2, 2.1), layout="constrained")
    for axes, (style, meaning) in zip(figure.subplots(1, 3), _STYLES.items(), strict=True):
        reach = max(table[style].abs().quantile(0.995), 0.05)
        axes.hist(table[style].clip(-reach, reach), 25, range=(-reach, reach), color=MODEL)
        axes.set_title(style.capitalize(), fontsize=10)
        axes.set_xlabel(meaning, fontsize=8.5)
        axes.set_yticks([])
        _bare(axes)
    return figure


def _convergence(table: pd.DataFrame, names: list[str]) -> Figure:
    figure, panels = _by_question(names, [1, 1])
    limits = {"r_hat": ("R-hat", WORST_R_HAT), "ess": ("Effective sample size", FEWEST_EFFECTIVE)}
    for axes, (column, (name, limit)) in zip(panels, limits.items(), strict=True):
        colours = np.where(unsettled(table.to_numpy()), ACCENT, MODEL)
        axes.scatter(table[column], range(len(names)), 22, colours, zorder=2)
        axes.axvline(limit, color=BASELINE, linestyle="--")
        axes.grid(axis="y", color="#e8ecf0")
        axes.set_xlabel(name)
    panels[1].set_xlim(0, None)
    return figure
