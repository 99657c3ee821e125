"""How well BayesianMMMF's chances and intervals are calibrated."""

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness


def calibration():
    """On ml-1m: the chance of 4 or more in each tenth of the predictions, and the intervals."""
    train, test = harness.split("ml-1m")
    table = mmmf.BayesianMMMF().fit(train).predict_frame(test, probabilities=True, interval=0.9)
    table["chance"], table["high rating"] = table.p_4 + table.p_5, test.values >= 4
    tenths = table.groupby(pd.qcut(table.chance, 10, labels=False) + 1)[["chance", "high rating"]]
    harness.print_table(["Tenth", "Predicted", "Observed"], tenths.mean().round(3).itertuples())

    table["covered"] = (table.low <= test.values) & (test.values <= table.high)
    counts = table["item"].map(train.to_frame()["item"].value_counts()).fillna(0)
    bands = table.groupby(pd.cut(counts, [0, 10, 100, 1000, np.inf], right=False), observed=True)
    rows = bands[["spread", "covered"]].mean().astype(float).round(3).itertuples()
    harness.print_table(["Ratings of the film", "Spread", "In the 90% interval"], rows)


if __name__ == "__main__":
    calibration()
