"""What an evaluation reports.

To add a measure, add one `@measure` method to `Evaluation`. It then appears in Python, in
`mmmf evaluate` and its JSON, in `compare`, and for the baselines.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mmmf import metrics
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.lists import TOP

LABELS: dict[str, str] = {}


def measure(label: str) -> Callable[[Callable[["Evaluation"], float]], "cached_property[float]"]:
    """List a method among the measures. It returns NaN where the test ratings cannot tell."""

    def register(method: Callable[["Evaluation"], float]) -> "cached_property[float]":
        LABELS[method.__name__] = label
        return cached_property(method)

    return register


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How well a model predicted test ratings. Errors are in the scale's own units."""

    model: Factorization  # of the last fold, if there were several
    high: Any  # the lowest level that counts as liking an item
    n_train: int | None  # for one fit; None if the model does not carry its ratings
    fit_seconds: float | None  # for one fit; None if the model came fitted
    _rows: pd.DataFrame  # one for each test rating: see `scoring.score`
    baselines: dict[str, "Evaluation"] = field(default_factory=dict)
    n_fits: int = 1

    @measure("MAE")
    def mae(self) -> float:
        """The mean absolute error of the predicted level."""
        return metrics.mean_absolute_error(*self._columns("truth", "level"))

    @measure("MAE, standard error")
    def mae_se(self) -> float:
        return metrics.standard_error(self._errors)

    @measure("NMAE")
    def nmae(self) -> float:
        """MAE over the mean distance between two levels drawn uniformly."""
        guessing = metrics.guessing_error(self.model._model.scale.values)
        return self.mae / guessing if guessing else math.nan

    @measure("Zero-one error")
    def zoe(self) -> float:
        """The share of predicted levels that are wrong."""
        return metrics.zero_one_error(*self._columns("truth", "level"))

    @measure("RMSE")
    def rmse(self) -> float:
        """The root mean squared error of the expected rating."""
        return metrics.root_mean_squared_error(*self._columns("truth", "expected"))

    @measure("Log-loss")
    def log_loss(self) -> float:
        return metrics.log_loss(*self._columns("chance"))

    @measure("ROC AUC, {high} or above")
    def auc(self) -> float:
        """How well the chance of a high rating tells high ratings from the others."""
        return metrics.roc_auc(*self._columns("is_high", "high_chance"))

    @measure("NDCG, each user's test ratings")
    def ndcg(self) -> float:
        """How well the expected rating orders each user's test ratings."""
        users, truth, expected = self._columns("group", "truth", "expected")
        lowest = min(truth.min(), self.model._model.scale.values[0])
        return metrics.per_user_ndcg(users, truth - lowest, expected)

    @measure(f"NDCG@{TOP}, recommendations")
    def ndcg_at_10(self) -> float:
        """How well the recommended lists find the items rated high. Only if asked for."""
        if "place" not in self._rows:
            return math.nan
        users, relevant, places = self._columns("group", "is_high", "place")
        hits = np.zeros((users.max() + 1, TOP), bool)
        found = relevant & (places < TOP)
        hits[users[found], places[found]] = True
        return metrics.top_n_ndcg(hits, np.bincount(users[relevant], minlength=len(hits)))

    @property
    def n_test(self) -> int:
        return len(self._rows)

    @property
    def n_new_users(self) -> int:
        """Test users whom the model had not seen. Their ratings are scored like any other."""
        return self._rows["user"][self._rows["new_user"]].nunique()

    @property
    def n_new_items(self) -> int:
        return self._rows["item"][self._rows["new_item"]].nunique()

    @property
    def n_unknown(self) -> int:
        """Test ratings by a new user or of a new item."""
        return int((self._rows["new_user"] | self._rows["new_item"]).sum())

    def to_dict(self) -> dict[str, Any]:
        """All of it as JSON can hold it, with None for what was not measured."""
        counts = "n_fits", "n_train", "n_test", "n_new_users", "n_new_items", "n_unknown"
        return {
            **self._measures(),
            **{name: getattr(self, name) for name in (*counts, "fit_seconds", "high")},
            "baselines": {name: other._measures() for name, other in self.baselines.items()},
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for the model and one for each baseline; a column for each measure taken."""
        rows = {name: one._measures() for name, one in {"model": self, **self.baselines}.items()}
        frame = pd.DataFrame.from_dict(rows, orient="index", dtype=float)
        unasked = [] if "place" in self._rows else ["ndcg_at_10"]
        return frame.drop(columns=unasked).rename_axis("predictor")

    def __repr__(self) -> str:
        return self._labelled().to_string(float_format="{:.4f}".format, na_rep="")

    def _labelled(self) -> pd.DataFrame:
        """The table as people read it: measures down, in words, and predictors across."""
        table = self.to_frame().rename_axis(None).T.dropna(how="all")
        return table.rename(lambda name: LABELS[name].format(high=self._high_name))

    def _measures(self) -> dict[str, float | None]:
        values = {name: getattr(self, name) for name in LABELS}
        return {name: None if math.isnan(value) else value for name, value in values.items()}

    def _columns(self, *names: str) -> list[np.ndarray]:
        return [self._rows[name].to_numpy() for name in names]

    @property
    def _high_name(self) -> str:
        return f"{self.high:g}" if isinstance(self.high, float) else str(self.high)

    @property
    def _errors(self) -> np.ndarray:
        return np.abs(np.subtract(*self._columns("truth", "level")))
