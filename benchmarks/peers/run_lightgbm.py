"""Gradient boosting on what was known of the user and the item before each rating's period."""

from itertools import pairwise

import lightgbm
import numpy as np
import pandas as pd
from exchange import receive, send

given = receive()
train = pd.DataFrame({k: getattr(given, k) for k in ("rows", "columns", "values", "times")})
test = pd.DataFrame({k: getattr(given, f"test_{k}") for k in ("rows", "columns", "times")})


def features(past, asked):
    past = past.assign(residual=past["values"] - past["values"].mean())
    recency = 0.5 ** (10 * (1 - past["times"].rank(pct=True)))
    columns = []
    for side in "columns", "rows":
        groups = past.assign(weight=recency, recent=recency * past.residual).groupby(side)
        sums, count = groups[["residual", "recent", "weight"]].sum(), groups.size()
        bias = sums.residual / (count + 5)
        facts = [bias, sums.recent / (sums.weight + 5), count, sums.weight]
        facts += [groups["values"].agg(how) for how in ("std", "median")]
        columns += [asked[side].map(fact) for fact in facts]
        columns += [
            asked["times"] - asked[side].map(groups["times"].agg(e)) for e in ("min", "max")
        ]
        past = past.assign(residual=past.residual - past[side].map(bias))
    return np.column_stack(columns)


cuts = np.quantile(train["times"], np.linspace(0.3, 1, 8))
periods = [
    (train[train["times"] <= start], train[train["times"].between(start, stop, "right")])
    for start, stop in pairwise(cuts)
]
data = np.vstack([features(*each) for each in periods])
labels = np.concatenate([asked["values"] for _, asked in periods])
predictions = []
for objective in "l1", "l2":
    settings = {"objective": objective, "learning_rate": 0.05, "num_leaves": 15, "verbose": -1}
    settings |= {"min_data_in_leaf": 200, "num_threads": given.threads}
    model = lightgbm.train(settings, lightgbm.Dataset(data, labels), 300)
    predictions += [model.predict(features(train, test), num_iteration=n) for n in (50, 100, 300)]
send(predictions=predictions)
