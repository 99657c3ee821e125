"""What an evaluation reports.

To add a measure, add one `@measure` method to `Evaluation`. It then appears in Python, in
`mmmf evaluate` and its JSON, in `compare`, and for the baselines.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any

import numpy as np
import pandas as pd

from mmmf import metrics
from mmmf.data import Scale
from mmmf.data.ratings import is_dated
from mmmf.estimators.factorization import Factorization
from mmmf.estimators.state import model_of
from mmmf.evaluation import wording
from mmmf.evaluation.personal import TOP
from mmmf.evaluation.splits import RANDOM_SPLITS

LABELS: dict[str, str] = {}
LIST_MEASURES = "ndcg_at_10", "recall_at_10", "coverage_at_10"
SUBSET_MEASURES = "mae", "mae_se", "rmse", "log_loss", "mean_error", *LIST_MEASURES
# A questionnaire has few enough answers for one confident miss to decide its log-loss.
LEAST_CHANCE_OF_ANSWER = 1e-4

Method = Callable[["Evaluation"], float]


def measure(label: str, needs: str = "level") -> Callable[[Method], "cached_property[float]"]:
    """Register a method as a measure, which is NaN if the rows lack the column it `needs`."""

    def register(method: Method) -> "cached_property[float]":
        @wraps(method)
        def if_possible(self: "Evaluation") -> float:
            return method(self) if needs in self._rows else math.nan

        LABELS[method.__name__] = label
        return cached_property(if_possible)

    return register


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How well a model predicted test ratings and listed the liked ones, beside simple baselines.

    `evaluate` and `cross_evaluate` return one. Errors are in the scale's own units. A measure that
    the test or the model leaves undefined is NaN.

    Each measure is an attribute, such as `mae`, `rmse`, `log_loss` or `ndcg_at_10`.

    Attributes
    ----------
    model
        The fitted model, from the last fold if there were several.
    baselines
        An `Evaluation` of each baseline on the same test ratings, by name.
    high
        The lowest level that counts as liking an item, or None if the items' scales differ.

    Examples
    --------
    >>> import mmmf
    >>> result = mmmf.cross_evaluate(mmmf.MMMF(), mmmf.datasets.sample())
    >>> result.n_test
    3600
    >>> result.to_frame()["mae"].idxmin()
    'model'
    """

    model: Any  # of the last fold, if there were several
    high: Any  # the lowest level that counts as liking an item; None where scales are mixed
    n_train: int | None  # for that fit; None if the model does not carry its ratings
    fit_seconds: float | None  # for one fit; None if the model came fitted
    _rows: pd.DataFrame  # one for each test rating: see `scoring.score`
    _users: pd.Index  # the ids of the positions in the column `user` of `_rows`
    _items: pd.Index  # the ids of the positions in the column `item`
    _scale: Scale  # the model's
    _catalogue: pd.Index  # the items that the model knows
    _listed: pd.DataFrame | None = None  # the `group` and `item` of each entry in the lists
    baselines: dict[str, "Evaluation"] = field(default_factory=dict)
    n_fits: int = 1
    split: str | None = None  # None if the test ratings were given

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_scale" not in state:  # a pickle from version 1.1
            model = model_of(state["model"])
            state |= {"_scale": model.scale, "_catalogue": model.items.index}
        vars(self).update(state)

    @measure("MAE")
    def mae(self) -> float:
        """The mean absolute error of the predicted level."""
        return metrics.mean_absolute_error(*self._columns("truth", "level"))

    @measure("MAE, standard error")
    def mae_se(self) -> float:
        """The standard error of `mae`, over the test ratings."""
        return metrics.standard_error(self._errors)

    @measure("NMAE")
    def nmae(self) -> float:
        """MAE, with each error over the mean distance between two levels drawn uniformly."""
        guessing = np.array([metrics.guessing_error(scale.values) for scale in self._scale.scales])
        return float(np.mean(self._errors / np.where(guessing, guessing, 1)[self._rows["kind"]]))

    @measure("Zero-one error")
    def zoe(self) -> float:
        """The share of predicted levels that are wrong."""
        return metrics.zero_one_error(*self._columns("truth", "level"))

    @measure("RMSE")
    def rmse(self) -> float:
        """The root mean squared error of the expected rating."""
        return metrics.root_mean_squared_error(*self._columns("truth", "expected"))

    @measure("Log-loss", needs="chance")
    def log_loss(self) -> float:
        """The mean of −ln p, where p is the chance that was given to the true level."""
        floor = {"least": LEAST_CHANCE_OF_ANSWER} if self._scale.is_mixed else {}
        return metrics.log_loss(self._rows["chance"].to_numpy(), **floor)

    @measure("ROC AUC, {high} or above", needs="high_chance")
    def auc(self) -> float:
        """How well the chance of a high rating tells high ratings from the others."""
        return metrics.roc_auc(*self._columns("is_high", "high_chance"))

    @measure("NDCG, each user's test ratings", needs="high_chance")
    def ndcg(self) -> float:
        """How well the expected rating orders each user's test ratings."""
        users, truth, expected = self._columns("group", "truth", "expected")
        return metrics.per_user_ndcg(users, truth - min(truth.min(), *self._scale.values), expected)

    @measure(f"NDCG@{TOP}, recommendations", needs="place")
    def ndcg_at_10(self) -> float:
        """How well the recommended lists find the items rated high, and how near their top."""
        return metrics.mean(self._list_ndcgs)

    @measure(f"Recall@{TOP}", needs="place")
    def recall_at_10(self) -> float:
        """The share of a user's high test ratings that their list holds, averaged over users."""
        liked = self._rows[self._rows["is_high"]]
        return float((liked["place"] < TOP).groupby(liked["group"]).mean().mean())

    @measure(f"Catalogue coverage@{TOP}", needs="place")
    def coverage_at_10(self) -> float:
        """The share of the model's items that are in any of the scored lists."""
        assert self._listed is not None
        scored = self._listed["group"].isin(self._rows["group"][self._rows["is_high"]])
        covered = self._catalogue.isin(self._listed["item"][scored])
        return float(covered.mean()) if scored.any() else math.nan

    @measure("Mean error")
    def mean_error(self) -> float:
        """The expected rating less the true one: above 0 where predictions run too high."""
        return metrics.mean(np.subtract(*self._columns("expected", "truth")))

    @property
    def n_test(self) -> int:
        """The number of test ratings."""
        return len(self._rows)

    @property
    def n_new_users(self) -> int:
        """The number of test users whom the model had not seen. Their ratings are scored too."""
        return self._rows["user"][self._rows["new_user"]].nunique()

    @property
    def n_new_items(self) -> int:
        """The number of items in the test that training lacked."""
        return self._rows["item"][self._rows["new_item"]].nunique()

    @property
    def n_unknown(self) -> int:
        """The number of test ratings by a new user or of a new item."""
        return int((self._rows["new_user"] | self._rows["new_item"]).sum())

    @cached_property
    def subsets(self) -> dict[str, "Evaluation"]:
        """An evaluation of each subset of the test ratings, by name.

        The subsets are "known users", "new users", "known items", "new items" and, where the items'
        scales differ, each scale. One with no test ratings is left out.
        """
        users, items, kinds = self._columns("new_user", "new_item", "kind")
        masks = {"known users": ~users, "new users": users}
        masks |= {"known items": ~items, "new items": items}
        if self._scale.is_mixed:
            masks |= {
                f"scale {scale}": kinds == k for k, scale in enumerate(self._scale.scales[:-1])
            }
        return {name: self._where(mask) for name, mask in masks.items() if mask.any()}

    @property
    def notes(self) -> list[str]:
        """Warnings for the reader, such as that a baseline wins or that the split flatters."""
        return self._notes("the model's")

    def to_dict(self) -> dict[str, Any]:
        """Return all the results in a form that JSON can hold.

        Returns
        -------
        dict
            The measures, the baselines' and the subsets', and facts about the test. A measure that
            was not taken is None.
        """
        counts = "n_fits", "n_train", "n_test", "n_new_users", "n_new_items", "n_unknown"
        facts = *counts, "fit_seconds", "high", "split", "notes"
        return {
            **self._with_baselines(LABELS),
            **{name: getattr(self, name) for name in facts},
            "subsets": {
                name: {"n_test": subset.n_test, **subset._with_baselines(SUBSET_MEASURES)}
                for name, subset in self.subsets.items()
            },
        }

    def to_frame(self) -> pd.DataFrame:
        """Return the measures as a table.

        Returns
        -------
        pandas.DataFrame
            A row for the model and for each baseline, and a column for each measure.
        """
        has_lists = any("place" in one._rows for one in self._predictors.values())
        names = [name for name in LABELS if has_lists or name not in LIST_MEASURES]
        rows = {name: one._measures(names) for name, one in self._predictors.items()}
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("predictor")

    def __repr__(self) -> str:
        tables = map(wording.as_text, (self._labelled(), self._subsets_table()))
        return "\n\n".join(filter(None, [*tables, *self.notes]))

    def _labelled(self) -> pd.DataFrame:
        """Return the table for people to read: a labelled row for each measure."""
        table = self.to_frame().rename_axis(None).T.dropna(how="all")
        return table.rename(lambda name: LABELS[name].format(high=self._high_name))

    def _notes(self, whose: str) -> list[str]:
        """Return the warnings for the reader. `whose` names the model in them: "the model's"."""
        is_ours = isinstance(self.model, Factorization)
        is_corrected = is_ours and self.split and model_of(self.model).selection is not None
        cautions = {wording.FLATTERED: self._is_flattered, wording.CORRECTED: is_corrected}
        return wording.defeats(self._contests, whose) + [s for s in cautions if cautions[s]]

    def _subsets_table(self) -> pd.DataFrame:
        """Return a table of each subset's measures, beside those of its best baseline."""
        rows: dict[str, dict[str, Any]] = {}
        for group, subset in self.subsets.items():
            if subset.n_test < self.n_test:
                rows[group] = row = {"ratings": subset.n_test, "mean error": subset.mean_error}
                for name, label in wording.CONTESTED.items():
                    match = subset._contests.get(name)
                    row[label] = getattr(subset, name)
                    row[f"best baseline's {label}"] = match.theirs if match else np.nan
        return pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")

    @cached_property
    def _contests(self) -> dict[str, wording.Contest]:
        """The model against its best baseline, on MAE and on NDCG@10 where both have them."""
        contests = {}
        for name in wording.CONTESTED:
            rivals = {key: one for key, one in self.baselines.items() if one._has(name)}
            if rivals and self._has(name):
                best = min(rivals, key=lambda key: rivals[key]._losses(name).mean())
                excess = self._losses(name) - rivals[best]._losses(name)
                margin = metrics.STANDARD_ERRORS * metrics.standard_error(excess)
                lost, clear = bool(excess.mean() > 1e-12), bool(abs(excess.mean()) > margin)
                figures = getattr(rivals[best], name), getattr(self, name)
                contests[name] = wording.Contest(best, *figures, lost, clear)
        return contests

    @property
    def _is_flattered(self) -> bool:
        """Whether dated ratings were split at random, which lets the model see the future."""
        times = self._rows["time"].to_numpy() if "time" in self._rows else None
        return self.split in RANDOM_SPLITS and is_dated(times)

    def _has(self, measure: str) -> bool:
        """Return whether this measure could be computed, and so is not NaN."""
        return not math.isnan(getattr(self, measure))

    def _where(self, mask: np.ndarray) -> "Evaluation":
        """Return the evaluation of just the test ratings under this mask."""
        baselines = {name: other._where(mask) for name, other in self.baselines.items()}
        return replace(self, _rows=self._rows[mask], baselines=baselines)

    def _measures(self, names: Iterable[str]) -> dict[str, Any]:
        """Return these measures by name, with None in place of NaN."""
        values = {name: getattr(self, name) for name in names}
        return {name: None if math.isnan(value) else value for name, value in values.items()}

    def _with_baselines(self, names: Iterable[str]) -> dict[str, Any]:
        """Return these measures by name, with the baselines' measures under "baselines"."""
        baselines = {name: other._measures(names) for name, other in self.baselines.items()}
        return {**self._measures(names), "baselines": baselines}

    def _columns(self, *names: str) -> list[np.ndarray]:
        """Return these columns of the table of test ratings, as arrays."""
        return [self._rows[name].to_numpy() for name in names]

    def _losses(self, name: str) -> np.ndarray:
        """Return the terms for a paired test: each rating's error, or minus each list's NDCG."""
        return self._errors if name == "mae" else -self._list_ndcgs

    @property
    def _predictors(self) -> dict[str, "Evaluation"]:
        """The evaluations of the model and of each baseline, by name."""
        return {"model": self, **self.baselines}

    @property
    def _high_name(self) -> str:
        """The lowest level that counts as liking an item, as text."""
        return f"{self.high:g}" if isinstance(self.high, float) else str(self.high)

    @property
    def _errors(self) -> np.ndarray:
        """The absolute error of the predicted level, for each test rating."""
        return np.abs(np.subtract(*self._columns("truth", "level")))

    @property
    def _list_ndcgs(self) -> np.ndarray:
        """The NDCG@10 of each list whose user rated some test item high."""
        groups, relevant, places = self._columns("group", "is_high", "place")
        return metrics.list_ndcgs(groups[relevant], places[relevant], TOP)
