"""BayesianMMMF on ml-1m: its accuracy and time beside myFM, its costs, and its calibration."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness
from mmmf import metrics
from mmmf.model.fitted import quantile

bayesian = partial(harness.estimator, mmmf.BayesianMMMF)
SETTINGS = {
    "defaults": {},
    **{f"defaults, seed {seed}": {"random_state": seed} for seed in range(1, 5)},
    "rank 32, 32 sweeps": {"rank": 32, "max_iter": 32},
    "288 sweeps": {"max_iter": 288},
    "rank 96, 1,000 sweeps": {"rank": 96, "max_iter": 1000},
}


def errors(chances, test):
    """The MAE of the median, the RMSE of the mean, and the log-loss."""
    values = test.scale.values
    figures = (
        metrics.mean_absolute_error(test.values, values[quantile(chances, 0.5)]),
        metrics.root_mean_squared_error(test.values, chances @ values),
        metrics.log_loss(chances[np.arange(len(test)), test.codes]),
    )
    return [f"{figure:.4f}" for figure in figures]


def race(sweeps=200):
    """Accuracy and time beside myFM's Gibbs sampler, whose `--sweeps` take about 2 s each."""
    (train, test), rows = harness.split("ml-1m"), []
    peer = harness.run_peer(
        "myfm", sweeps=harness.size(sweeps, 8), **harness.as_arrays(train, test)
    )
    theirs = float(peer["seconds"])
    if peer:
        figures = *errors(peer["chances"], test), f"{theirs:.1f}", 1
        rows.append((f"myFM, rank 32, {sweeps} sweeps", *figures))
    bayesian(rank=4, max_iter=64).fit(train)  # compiles the kernels
    for name in harness.few(SETTINGS):
        model = bayesian(**SETTINGS[name])
        ours = harness.seconds_of(model.fit, train)
        figures = *errors(model.predict_proba(test), test), f"{ours:.1f}", f"{theirs / ours:.0f}"
        rows.append((f"BayesianMMMF, {name}", *figures))
    harness.print_table(["System", "MAE", "RMSE", "Log-loss", "Seconds", "Times faster"], rows)


def costs():
    """What timestamps and levels add to a fit. Fits take turns, as the machine's speed drifts."""

    def seconds(*sets, **settings):
        fit, rounds = bayesian(**settings).fit, harness.few(range(3))
        return np.median([[harness.seconds_of(fit, each) for each in sets] for _ in rounds], axis=0)

    dated = harness.split("ml-100k")[0]
    rows = [("ml-100k with timestamps", "without", *seconds(dated, replace(dated, times=None)))]
    for shape in harness.few([(6000, 4000, 10**6), (20_000, 2000, 400_000)]):
        five, *more = seconds(
            *(harness.generate(*shape, levels) for levels in (5, 10, 100)), max_iter=32
        )
        for levels, took in zip((10, 100), more, strict=True):
            rows.append((f"{levels} levels, {shape[2] // shape[0]} ratings a user", 5, took, five))
    harness.print_ratios(*rows)


def footprint():
    """The time, peak memory and file size of `mmmf fit --bayes`."""
    with tempfile.TemporaryDirectory() as folder:
        model, (train, _) = Path(folder, "model.mmmf"), harness.split_files("ml-1m")
        seconds, peak = harness.run_command(
            "fit", train, "--bayes", "-o", model, "--quiet", *harness.SWEEP_FLAGS
        )
        row = "`mmmf fit --bayes`", f"{seconds:.1f}", f"{peak:.2f}", model.stat().st_size // 10**6
    harness.print_table(["Command", "Seconds", "Peak GB", "Model file MB"], [row])


def calibration():
    """On ml-1m: the chance of 4 or more in each tenth of the predictions, and the intervals."""
    train, test = harness.split("ml-1m")
    table = bayesian().fit(train).predict_frame(test, probabilities=True, interval=0.9)
    table["chance"], table["high rating"] = table.p_4 + table.p_5, test.values >= 4
    tenths = table.groupby(pd.qcut(table.chance, 10, labels=False) + 1)[["chance", "high rating"]]
    harness.print_table(["Tenth", "Predicted", "Observed"], tenths.mean().round(3).itertuples())

    table["covered"] = (table.low <= test.values) & (test.values <= table.high)
    counts = table["item"].map(train.to_frame()["item"].value_counts()).fillna(0)
    bands = table.groupby(pd.cut(counts, [0, 10, 100, 1000, np.inf], right=False), observed=True)
    rows = bands[["spread", "covered"]].mean().astype(float).round(3).itertuples()
    harness.print_table(["Ratings of the film", "Spread", "In the 90% interval"], rows)


PARTS = race, costs, footprint, calibration

if __name__ == "__main__":
    harness.main(PARTS)
