"""What an evaluation comes to, in words that the terminal, the JSON and the report share."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from mmmf import metrics
from mmmf.data.ratings import is_dated
from mmmf.evaluation.splits import RANDOM_SPLITS

if TYPE_CHECKING:
    from mmmf.evaluation.measures import Evaluation

# The measures by which predictors are ranked: of the ratings, and of the lists.
CONTESTED = {"mae": "MAE", "ndcg_at_10": "NDCG@10"}


class Contest(NamedTuple):
    """The model against the best of the baselines, on one measure."""

    baseline: str
    theirs: float
    ours: float
    lost: bool
    clear: bool  # whether the paired 95% interval of the difference leaves out 0


def contest(result: "Evaluation", name: str) -> Contest | None:
    """None if no baseline has this measure."""
    losses = {
        baseline: other._losses(name)
        for baseline, other in result.baselines.items()
        if not math.isnan(getattr(other, name))
    }
    if not losses:
        return None
    best = min(losses, key=lambda baseline: losses[baseline].mean())
    excess = result._losses(name) - losses[best]
    clear = abs(excess.mean()) > metrics.STANDARD_ERRORS * metrics.standard_error(excess)
    theirs, ours = getattr(result.baselines[best], name), getattr(result, name)
    return Contest(best, theirs, ours, bool(excess.mean() > 1e-12), bool(clear))


def findings(result: "Evaluation", whose: str = "the model's") -> list[str]:
    found = []
    for name, label in CONTESTED.items():
        if (match := contest(result, name)) and match.lost:
            found.append(
                f'A baseline wins on {label}: "{match.baseline}" scores {match.theirs:.4f}, against'
                f" {whose} {match.ours:.4f}{'' if match.clear else ', a gap that could be chance'}."
            )
    if is_flattered(result):
        found.append(
            "These ratings have times, so a random split flatters the model by showing it the"
            ' future: test with `split="replay"`.'
        )
    if result.split and result.model._model.selection is not None:
        found.append(
            "The model is corrected for items that nobody chose, but was tested on ratings that"
            " people chose to give. Test it on more of those asked for at random, with `test=`."
        )
    return found


def is_flattered(result: "Evaluation") -> bool:
    times = result._rows["time"].to_numpy() if "time" in result._rows else None
    return result.split in RANDOM_SPLITS and is_dated(times)


def subsets_table(result: "Evaluation") -> pd.DataFrame:
    """A row for each subset that is less than the whole, beside its own best baselines."""
    rows: dict[str, dict[str, Any]] = {}
    for group, subset in result.subsets.items():
        if subset.n_test < result.n_test:
            rows[group] = row = {"ratings": subset.n_test, "mean error": subset.mean_error}
            for name, label in CONTESTED.items():
                match = contest(subset, name)
                row[label] = getattr(subset, name)
                row[f"best baseline's {label}"] = match.theirs if match else np.nan
    return pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")


def as_text(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.4f}".format, na_rep="") if len(table) else ""
