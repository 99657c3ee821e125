"""The methods that predict ratings."""

from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ratings
from mmmf.errors import InputError
from mmmf.estimators.holder import Fitted
from mmmf.io import read_pairs
from mmmf.model.filling import filled_blocks
from mmmf.model.fitted import quantile
from mmmf.model.prediction import Cells, PairFunction, level_rule, mean_absolute_error


class Predicting(Fitted):
    """`X` is any list of (user, item) pairs: Ratings, a table, a file, an array or tuples."""

    def predict(self, X: Any, *, rule: str = "median") -> np.ndarray:
        """The predicted level of each pair, in the scale's own numbers or words.

        The median minimises absolute error; `rule="mode"` gives the most probable level. A user
        or item that the model has not seen gets a prediction from what is known.
        """
        labels, levels = self._model.scale.labels, level_rule(self._model, rule)
        return self._cells(X).map(lambda *pairs: labels.take(levels(*pairs)), self.n_jobs)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance of each level for each pair; the columns follow `levels_`."""
        return self._cells(X).map(self._model.probabilities, self.n_jobs)

    def predict_frame(
        self,
        X: Any,
        *,
        rule: str = "median",
        probabilities: bool = False,
        interval: float | None = None,
    ) -> pd.DataFrame:
        """A row for each pair: user, item, rating, expected and known.

        probabilities: add the chance of each level, as p_4, p_4.5 and so on.
        interval: add the levels `low` and `high`, which hold the rating with at least this chance.
        """
        if interval is not None and not 0 < interval < 1:
            raise InputError(f"An interval (--interval) lies between 0 and 1, unlike {interval}.")
        model = self._model
        pairs = read_pairs(X)
        cells = self._cells(pairs)
        chances = cells.map(model.probabilities, self.n_jobs)
        columns = {
            "user": pairs.users,
            "item": pairs.items,
            "rating": model.scale.labels[cells.map(level_rule(model, rule), self.n_jobs)],
            "expected": chances @ model.scale.values,
            "known": cells.known,
        }
        if interval is not None:
            shares = {"low": (1 - interval) / 2, "high": (1 + interval) / 2}
            columns |= {
                end: model.scale.labels[quantile(chances, at)] for end, at in shares.items()
            }
        if probabilities:
            columns |= {f"p_{name}": chances[:, k] for k, name in enumerate(model.scale.names)}
        return pd.DataFrame(columns)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean absolute error of `predict`, so that higher is better."""
        model = self._model
        if y is None:
            ratings = X if isinstance(X, Ratings) else self._read(X)
            X, y = ratings, ratings.scale.labels[ratings.codes]
        # A number need not be on the scale: a fold may hold the only rating of a rare level.
        y = np.ravel(y)
        if model.scale.in_words:
            truth = model.scale.values[model.scale.encode(y)]
        else:
            truth = np.asarray(pd.to_numeric(y, errors="coerce"), float)
        if not len(truth) or not np.isfinite(truth).all():
            raise InputError("A score needs ratings, and none of them may be missing or text.")
        cells = self._cells(X)
        if len(truth) != len(cells.rows):
            raise InputError(f"X has {len(cells.rows):,} pairs, but y has {len(truth):,} ratings.")
        return -mean_absolute_error(model, cells, truth, self.n_jobs)

    def fill(self, *, rule: str = "median") -> pd.DataFrame:
        """The users × items table of levels: the given ratings, and predictions for the rest."""
        return self._filled(level_rule(self._model, rule))

    def _filled(self, levels: PairFunction) -> pd.DataFrame:
        model = self._model
        codes = np.vstack([block.codes for block in filled_blocks(model, levels, self.n_jobs)])
        users, items = model.users.index.rename("user"), model.items.index.rename("item")
        return pd.DataFrame(model.scale.labels[codes], users, items, copy=False)

    def _cells(self, X: Any) -> Cells:
        model = self._model
        if isinstance(X, Ratings):
            return Cells.of(X, model)
        return Cells.of_pairs(read_pairs(X), model, self.n_jobs)
