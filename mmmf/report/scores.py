"""The report's page on scores: the items with their intervals, who moved most, and the raters."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mmmf.data import Ids, Ratings
from mmmf.errors import InputError, MMMFWarning
from mmmf.estimators.scores import Scores, lone_winner
from mmmf.evaluation import Evaluation
from mmmf.report.style import ACCENT, BASELINE, INK, MODEL, as_label, new_plot

# How many of the best and worst items are drawn, and how many rows a table takes from each end.
_BEST, _WORST, _ROWS = 20, 10, 5
_MOST_DOTS = 1500
# Beyond this many ratings, scores would take most of a report's time. `mmmf scores` has no limit.
_MOST_RATINGS = 3_000_000


def of_evaluation(evaluation: Evaluation, training: Ratings) -> Scores | None:
    """Score the items on the training and test ratings together, if those can support scores."""
    if len(training) > _MOST_RATINGS or training.scale.is_mixed:
        return None
    rows, scale = evaluation._rows.drop_duplicates(["user", "item"]), training.scale
    codes = np.searchsorted(scale.values[:-1], rows["truth"] - 1e-4).astype(np.uint8)
    pairs = rows["user"].to_numpy(), rows["item"].to_numpy()
    test = Ratings(Ids(evaluation._users), Ids(evaluation._items), scale, *pairs, codes)
    ratings = replace(training.merge(test), weights=None)
    try:
        with warnings.catch_warnings(action="ignore", category=MMMFWarning):  # the page says it
            return Scores.of(ratings, reverse="none", n_jobs=evaluation.model.n_jobs)
    except InputError:
        return None


def contents(scores: Scores, names: list[object]) -> tuple[dict[str, Figure], dict[str, Any]]:
    """Return the page's plots and facts. `names` has a name for each of the scored items."""
    items, raters = scores.items.copy(), scores.users.sort_values("score")
    items["name"] = [names[at] for at in scores.ratings.items.locate(items["item"])]
    # Plain means often tie, and an item has moved only if it leaves the places that its tie holds.
    first, last = (items["mean"].rank(method=end, ascending=False) for end in ("min", "max"))
    items["first_by_mean"], items["last_by_mean"] = first.astype(int), last.astype(int)
    rises = items["rank"].clip(first, last) - items["rank"]
    careless = raters[raters["careless"] > 0.5].sort_values("careless", ascending=False)
    listed = raters
    if len(raters) > 6 * _ROWS:
        careful = raters.drop(careless.index)
        listed = pd.concat([_ends(careful, _ROWS, _ROWS), careless.head(_ROWS)])
    plotted = _ends(items, _BEST, _WORST)
    facts = {
        "ratings": scores.ratings,
        "interval": scores.interval,
        "doubts": list(filter(None, [scores.warning, lone_winner(items)])),
        "reversed": list(scores.ratings.items.index[scores.is_reversed]),
        "best": items.iloc[0],
        "rivals": int((items["rank_low"].iloc[1:] == 1).sum()),
        "is_cut": len(plotted) < len(items) and (_BEST, _WORST),
        "movers": items.loc[
            _ends(rises[rises != 0].sort_values(ascending=False), _ROWS, _ROWS).index
        ],
        "raters": listed,
        "n_careless": len(careless),
    }
    return {"scores": _intervals(plotted, len(items)), "raters": _raters(raters)}, facts


def _ends(table: Any, first: int, last: int) -> Any:
    """Return the first and the last rows of a table, or all of a short one."""
    return table if len(table) <= first + last else pd.concat([table[:first], table[-last:]])


def _intervals(items: pd.DataFrame, n_items: int) -> Figure:
    """Draw each item's score with its interval, beside its plain mean."""
    figure, axes = new_plot("Score", height=1.3 + 0.25 * len(items))
    rows = np.arange(len(items))
    rows[_BEST:] += len(items) < n_items  # an empty row stands for the items between
    axes.hlines(rows, items["low"], items["high"], color=MODEL, linewidth=2, alpha=0.45)
    axes.plot(items["score"], rows, "o", color=MODEL, markersize=5, label="Score", zorder=3)
    axes.plot(items["mean"], rows, "x", color=ACCENT, markersize=5, label="Plain mean")
    labels = [f"{one.rank:,}. {as_label(one.name, 32)}" for one in items.itertuples()]
    axes.set(yticks=rows, yticklabels=labels, ylim=(rows[-1] + 0.7, -0.7))
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.grid(axis="x", color=BASELINE, alpha=0.3)
    ranks = axes.secondary_yaxis("right")
    spans = [f"{one.rank_low:,}–{one.rank_high:,}" for one in items.itertuples()]
    ranks.set_ticks(rows, spans, fontsize=9)
    ranks.tick_params(length=0)
    ranks.spines[:].set_visible(False)
    axes.annotate("Ranks", (1, 1), (4, 2), "axes fraction", "offset points", fontsize=9, color=INK)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def _raters(raters: pd.DataFrame) -> Figure:
    """Draw each rater's leniency against their consistency, with the careless set apart."""
    figure, axes = new_plot("The mean rating that they would give to all the items", "Consistency")
    raters = raters.sample(min(len(raters), _MOST_DOTS), random_state=0)
    is_careless, size = raters["careless"] > 0.5, np.clip(4000 / len(raters), 6, 36)
    for chosen, color, label in (~is_careless, MODEL, "Careful"), (is_careless, ACCENT, "Careless"):
        if chosen.any():
            group = raters[chosen]
            axes.scatter(
                group["score"], group["consistency"], size, color, alpha=0.6, lw=0, label=label
            )
    axes.set_ylim(-0.04, 1.04)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
