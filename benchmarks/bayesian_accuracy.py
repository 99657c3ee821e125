"""The accuracy of what BayesianMMMF adds: calibration and imputation."""

import argparse

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness


def scores(model, test):
    found = mmmf.evaluate(model, test)
    return [f"{figure:.4f}" for figure in (found.mae, found.rmse, found.log_loss)]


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


def imputation():
    """On bfi with a fifth of the answers hidden, against the table with none hidden."""
    train, test = harness.split("bfi")
    truth = train.merge(test).to_frame().pivot(index="user", columns="item", values="rating")
    model = mmmf.BayesianMMMF().fit(train)
    pairs = np.triu_indices(truth.shape[1], 1)
    rows = []
    for name, tables in {"medians": [model.fill()], "10 draws": model.fill(draws=10)}.items():
        tables = [table.reindex_like(truth).where(truth.notna()) for table in tables]
        ratios = np.mean([table.var() / truth.var() for table in tables], axis=0)
        errors = np.abs(np.mean([table.corr() - truth.corr() for table in tables], axis=0))[pairs]
        figures = ratios.mean(), np.abs(ratios - 1).max(), errors.mean(), errors.max()
        rows.append((name, *(f"{figure:.3f}" for figure in figures)))
    header = ["Filled with", "Variance / true", "Worst error", "Correlation error", "Worst error"]
    harness.print_table(header, rows)


if __name__ == "__main__":
    measures = {each.__name__: each for each in (calibration, imputation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    for name in parser.parse_args().only:
        measures[name]()
