"""What default settings cost."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness
from benchmarks.harness import SAMPLE, estimator, few, generate, seconds_of

MODELS = mmmf.MMMF, mmmf.BayesianMMMF


def against_libmf(sets, models, runs):
    for model in models:  # so that the kernels are compiled and loaded
        estimator(model, max_iter=2).fit(generate(3000, 1000, 200_000))
    rows = []
    for name, (train, test) in sets.items():
        peer = harness.run_peer("libmf", **harness.as_arrays(train, test), epochs=[10], runs=runs)
        theirs = peer["seconds"][0] if peer else np.nan
        if peer:
            error = harness.rounded_mae(peer["predictions"][0], test)
            rows.append((name, "LIBMF", f"{error:.4f}", f"{theirs:.2f}", 1))
        for model in map(estimator, models):
            n_fits = runs if isinstance(model, mmmf.MMMF) else 1
            ours = statistics.median(seconds_of(model.fit, train) for _ in few(range(n_fits)))
            figures = f"{-model.score(test):.4f}", f"{ours:.2f}", f"{ours / theirs:.1f}"
            rows.append((name, f"`{type(model).__name__}`", *figures))
    harness.print_table(["Data", "System", "MAE", "Seconds", "Times LIBMF's"], rows)


def fits(data=("amazon-toys", "x-wines", "movietweetings-100k", "ml-1m")):
    """Both models on the real sets, against ten epochs of LIBMF."""
    against_libmf({name: harness.sparse_split(name) for name in few(data)}, MODELS, runs=5)


def tail():
    """`MMMF` on a generated long tail, against ten epochs of LIBMF."""
    against_libmf({"long tail": harness.sparse_split("long tail")}, MODELS[:1], runs=1)


def rows():
    """A million users with two ratings each, against ordinary ratings.

    Times are for a million ratings. The short rows' ratings are noise.
    """
    n_users = harness.size(10**6, harness.TOY_RATINGS)
    random, users = np.random.default_rng(0), np.arange(n_users).repeat(2)
    items = random.integers(2000, size=len(users)) + np.tile([0, 2000], n_users)
    levels = random.integers(1, 6, len(users))
    short = mmmf.read_ratings(pd.DataFrame({"user": users, "item": items, "rating": levels}))
    ordinary, model = generate(6000, 4000, 10**6), estimator(mmmf.MMMF)
    sweeps = harness.sweep_seconds(short) / 2, harness.sweep_seconds(ordinary, sweeps=15)
    whole = seconds_of(model.fit, short) / 2, harness.median_seconds(lambda: model.fit(ordinary), 3)
    harness.print_ratios(
        ("A sweep, with two ratings a user", "ordinary ratings", *sweeps),
        ("A default fit of those", "ordinary ratings", *whole),
    )


def sample():
    """`mmmf evaluate` on the sample, with and without `--bayes`."""

    def both():
        job = "evaluate", SAMPLE, "-q", *harness.SWEEP_FLAGS
        return [harness.run_command(*job, *flag)[0] for flag in (["--bayes"], [])]

    seconds = np.median([both() for _ in few(range(4))][-3:], axis=0)
    harness.print_ratios(("`evaluate --bayes` on the sample", "`evaluate`", *seconds))


def compiling(job, **environment):
    """The seconds that a command takes with an empty kernel cache, less those with a full one."""
    with tempfile.TemporaryDirectory() as empty:
        environment["NUMBA_CACHE_DIR"] = empty
        first, second = (harness.run_command(*job, **environment)[0] for _ in range(2))
    return first - second


def compile_():
    """What an empty kernel cache adds to a first command, against version 1.1."""
    with tempfile.TemporaryDirectory() as folder:
        survey = harness.data_folder("surveys/gss") / "train.csv"
        jobs = {
            "`evaluate`": ["evaluate", SAMPLE, "-q"],
            "`evaluate --bayes`": ["evaluate", SAMPLE, "-q", "--bayes", "--max-iter", 32],
            "`fill`": ["fill", survey, "-q", "-o", Path(folder, "filled.csv")],
        }
        jobs = harness.size(jobs, {"`--version`, which has no kernel": ["--version"]})
        harness.run_command("--help", release="1.1")  # so that Python has compiled its own part
        harness.print_ratios(
            *(
                (
                    f"Compiling for {name}",
                    "version 1.1",
                    compiling(job),
                    compiling(job, release="1.1"),
                )
                for name, job in jobs.items()
            )
        )


PARTS = fits, tail, rows, sample, compile_

if __name__ == "__main__":
    harness.main(PARTS)
