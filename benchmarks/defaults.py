"""What default settings cost: `python -m benchmarks.defaults [PART ...]`. It takes four minutes.

fits      both models on the real sets, against ten epochs of LIBMF
tail      `MMMF` on a generated long tail, against the same
rows      a million users with two ratings each, against ordinary ratings
sample    `evaluate` on the sample, with and without `--bayes`
compile   what an empty kernel cache adds to a first command, against version 1.1
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness
from mmmf.synthetic import generate

SAMPLE = harness.HERE.parent / "data" / "sample.csv"
MODELS = mmmf.MMMF, mmmf.BayesianMMMF


def seconds_to_fit(model, train):
    start = time.perf_counter()
    model.fit(train)
    return time.perf_counter() - start


def against_libmf(sets, models, runs):
    for model in models:  # so that the kernels are compiled and loaded
        model(max_iter=2).fit(generate(3000, 1000, 200_000))
    rows = []
    for name, (train, test) in sets.items():
        peer = harness.run_peer("libmf", **harness.as_arrays(train, test), epochs=[10], runs=runs)
        theirs, error = peer["seconds"][0], harness.rounded_mae(peer["predictions"][0], test)
        rows.append((name, "LIBMF", f"{error:.4f}", f"{theirs:.2f}", 1))
        for model in (each(n_jobs=harness.THREADS) for each in models):
            n_fits = runs if isinstance(model, mmmf.MMMF) else 1
            ours = statistics.median(seconds_to_fit(model, train) for _ in range(n_fits))
            figures = f"{-model.score(test):.4f}", f"{ours:.2f}", f"{ours / theirs:.1f}"
            rows.append((name, f"`{type(model).__name__}`", *figures))
    harness.print_table(["Data", "System", "MAE", "Seconds", "Times LIBMF's"], rows)


def fits():
    names = "amazon-toys", "x-wines", "movietweetings-100k"
    sets = {name: harness.sparse_split(name) for name in names}
    against_libmf(sets | {"ml-1m": harness.split("ml-1m")}, MODELS, runs=5)


def tail():
    against_libmf({"long tail": harness.sparse_split("long tail")}, MODELS[:1], runs=1)


def rows():
    """Times are for a million ratings. The short rows' ratings are noise."""
    random, users = np.random.default_rng(0), np.arange(10**6).repeat(2)
    items = random.integers(2000, size=len(users)) + np.tile([0, 2000], 10**6)
    levels = random.integers(1, 6, len(users))
    short = mmmf.read_ratings(pd.DataFrame({"user": users, "item": items, "rating": levels}))
    ordinary, model = generate(6000, 4000, 10**6), mmmf.MMMF(n_jobs=harness.THREADS)
    sweeps = harness.sweep_seconds(short) / 2, harness.sweep_seconds(ordinary, sweeps=15)
    whole = seconds_to_fit(model, short) / 2, harness.median_seconds(lambda: model.fit(ordinary), 3)
    harness.print_ratios(
        ("A sweep, with two ratings a user", "ordinary ratings", *sweeps),
        ("A default fit of those", "ordinary ratings", *whole),
    )


def sample():
    def both():
        return [
            harness.run_command("evaluate", SAMPLE, "-q", *flag)[0] for flag in (["--bayes"], [])
        ]

    seconds = np.median([both() for _ in range(4)][1:], axis=0)
    harness.print_ratios(("`evaluate --bayes` on the sample", "`evaluate`", *seconds))


def compiling(job, **environment):
    """The seconds that a command takes with an empty kernel cache, less those with a full one."""
    with tempfile.TemporaryDirectory() as empty:
        environment["NUMBA_CACHE_DIR"] = empty
        first, second = (harness.run_command(*job, **environment)[0] for _ in range(2))
    return first - second


def compile_():
    with harness.release("1.1") as release, tempfile.TemporaryDirectory() as folder:
        survey = harness.data_folder("surveys") / "gss" / "train.csv"
        jobs = {
            "`evaluate`": ["evaluate", SAMPLE, "-q"],
            "`evaluate --bayes`": ["evaluate", SAMPLE, "-q", "--bayes", "--max-iter", 32],
            "`fill`": ["fill", survey, "-q", "-o", Path(folder, "filled.csv")],
        }
        harness.run_command("--help", **release)  # so that Python has compiled its own part
        harness.print_ratios(
            *(
                (f"Compiling for {name}", "version 1.1", compiling(job), compiling(job, **release))
                for name, job in jobs.items()
            )
        )


if __name__ == "__main__":
    parts = {"fits": fits, "tail": tail, "rows": rows, "sample": sample, "compile": compile_}
    for name in sys.argv[1:] or parts:
        parts[name]()
