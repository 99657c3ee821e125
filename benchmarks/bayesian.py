"""BayesianMMMF beside myFM's Gibbs sampler on ml-1m: accuracy, time, memory and file size."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import mmmf
from benchmarks import harness
from mmmf import metrics
from mmmf.model.fitted import quantile
from mmmf.synthetic import generate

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


def race(sweeps):
    train, test = harness.split("ml-1m")
    peer = harness.run_peer("myfm", sweeps=sweeps, **harness.as_arrays(train, test))
    theirs = float(peer["seconds"])
    rows = [(f"myFM, rank 32, {sweeps} sweeps", *errors(peer["chances"], test), f"{theirs:.1f}", 1)]
    mmmf.BayesianMMMF(rank=4, max_iter=64).fit(train)  # compiles the kernels
    for name, settings in SETTINGS.items():
        start = time.perf_counter()
        model = mmmf.BayesianMMMF(n_jobs=harness.THREADS, **settings).fit(train)
        ours = time.perf_counter() - start
        figures = *errors(model.predict_proba(test), test), f"{ours:.1f}", f"{theirs / ours:.0f}"
        rows.append((f"BayesianMMMF, {name}", *figures))
    harness.print_table(["System", "MAE", "RMSE", "Log-loss", "Seconds", "Times faster"], rows)


def costs():
    """What timestamps and levels add to a fit. Fits take turns, as the machine's speed drifts."""

    def seconds(*sets, **settings):
        def fit(ratings):
            start = time.perf_counter()
            mmmf.BayesianMMMF(n_jobs=harness.THREADS, **settings).fit(ratings)
            return time.perf_counter() - start

        return np.median([[fit(ratings) for ratings in sets] for _ in range(3)], axis=0)

    dated = harness.split("ml-100k")[0]
    rows = [("ml-100k with timestamps", "without", *seconds(dated, replace(dated, times=None)))]
    for shape in (6000, 4000, 10**6), (20_000, 2000, 400_000):
        five, *more = seconds(*(generate(*shape, levels) for levels in (5, 10, 100)), max_iter=32)
        for levels, took in zip((10, 100), more, strict=True):
            rows.append((f"{levels} levels, {shape[2] // shape[0]} ratings a user", 5, took, five))
    harness.print_ratios(*rows)


def footprint():
    with tempfile.TemporaryDirectory() as folder:
        model, (train, _) = Path(folder, "model.mmmf"), harness.split_files("ml-1m")
        seconds, peak = harness.run_command("fit", train, "--bayes", "-o", model, "--quiet")
        row = "`mmmf fit --bayes`", f"{seconds:.1f}", f"{peak:.2f}", model.stat().st_size // 10**6
    harness.print_table(["Command", "Seconds", "Peak GB", "Model file MB"], [row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=200, help="myFM's, at about 2 s each")
    footprint()  # first, since a child's peak memory counts what its parent held
    race(parser.parse_args().sweeps)
    costs()
