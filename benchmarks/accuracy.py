"""Test MAE on six data sets with default settings, through `mmmf fit` and then `mmmf predict`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness

DATA = "ml-1m", "ml-100k", "ml-latest-small", "filmtrust", "movietweetings-100k", "bfi"
MODELS = {"MMMF": [], "`--who-rated`": ["--who-rated"], "`--bayes`": ["--bayes"]}


def error(name, options):
    train, test = harness.split_files(name)
    with tempfile.TemporaryDirectory() as folder:
        model, predictions = Path(folder, "model.mmmf"), Path(folder, "predictions.csv")
        harness.run_command("fit", train, "-o", model, "--quiet", *options, *harness.SWEEP_FLAGS)
        harness.run_command("predict", model, test, "-o", predictions, "--quiet")
        truth = pd.read_csv(test, sep="\t", header=None)[2]
        return np.abs(pd.read_csv(predictions)["rating"] - truth).mean()


def errors(data=DATA):
    """The MAE of each model on each set."""
    models = harness.few(MODELS)
    rows = [
        (name, *(f"{error(name, MODELS[m]):.4f}" for m in models)) for name in harness.few(data)
    ]
    harness.print_table(["Data", *models], rows)


PARTS = [errors]

if __name__ == "__main__":
    harness.main(PARTS)
