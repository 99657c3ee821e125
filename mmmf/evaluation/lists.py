"""Where each test rating's item stands in its user's list of recommendations.

A list draws on every item that the user did not rate in training. Places count from 0, and TOP
stands for an item that is not in the list.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ratings
from mmmf.errors import MMMFWarning
from mmmf.estimators.factorization import Factorization
from mmmf.evaluation.splits import is_later
from mmmf.model.prediction import Cells

TOP = 10


def recommended_places(estimator: Factorization, test: Ratings, high: Any) -> np.ndarray:
    """Places in the lists that the model recommends."""
    by = {} if is_later(test, estimator._model.ratings) else {"by": "picks"}
    with warnings.catch_warnings(action="ignore", category=MMMFWarning):  # of new users
        lists = estimator.recommend(test.compact().users.index, n=TOP, high=high, **by)
    listed = pd.DataFrame(
        {
            "row": test.users.locate(lists["user"]),
            "column": test.items.locate(lists["item"]),
            "place": lists["rank"].to_numpy(np.int64) - 1,
        }
    )
    pairs = pd.DataFrame({"row": test.rows, "column": test.columns})
    return pairs.merge(listed, how="left")["place"].fillna(TOP).to_numpy(np.int64)


def most_liked_places(train: Ratings, cells: Cells, likes: np.ndarray) -> np.ndarray:
    """Places in the chart of items with the most `likes`, less those that the user has rated."""
    chart = np.argsort(np.argsort(-likes, kind="stable"))
    rated = np.sort(train.rows.astype(np.int64) * len(chart) + chart[train.columns])
    first, overall = cells.rows.astype(np.int64) * len(chart), chart[cells.columns]
    rated_above = np.searchsorted(rated, first + overall) - np.searchsorted(rated, first)
    return np.where(cells.columns < 0, TOP, np.minimum(overall - rated_above, TOP))
