"""From 1M to 100M generated ratings: `python -m benchmarks.scale [default] [bayesian]`.

default    the time for a sweep; and the time and peak memory of `mmmf fit`, beside version 1.0's
bayesian   `mmmf fit --bayes` on 100M ratings, killed after its first checkpoint and run again
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import harness
from mmmf.synthetic import generate

SIZES = [(6_000, 4_000, 10**6), (70_000, 10_000, 10**7), (500_000, 20_000, 10**8)]


def write_and_sweep(folder):
    """Nanoseconds for a rating and sweep. The sizes take turns: the machine's speed drifts."""
    sets = [generate(*size) for size in SIZES]
    for ratings in sets:
        ratings.to_frame().to_parquet(folder / f"{len(ratings)}.parquet")
    rounds = [[harness.sweep_seconds(each) / len(each) for each in sets] for _ in range(2)]
    return 1e9 * np.mean(rounds, axis=0)


def default(folder, sweeps):
    rows = []
    with harness.release("1.0") as release:
        for size, sweep in zip(SIZES, sweeps, strict=True):
            job = "fit", folder / f"{size[2]}.parquet", "-o", folder / "model.mmmf", "--quiet"
            for _ in range(2 if size is SIZES[0] else 1):  # the very first run compiles
                ours, theirs = harness.run_command(*job), harness.run_command(*job, **release)
            figures = (f"{figure:.3g}" for figure in (sweep, *ours, *theirs, ours[0] / theirs[0]))
            rows.append((*(f"{n:,}" for n in size), *figures))
    header = "Users", "Items", "Ratings", "ns a rating and sweep", "`mmmf fit`, s", "Its peak, GB"
    harness.print_table([*header, "1.0, s", "1.0's peak, GB", "Share of 1.0's time"], rows)


def bayesian(folder):
    model = folder / "model.mmmf"
    job = "fit", folder / f"{SIZES[-1][2]}.parquet", "--bayes", "-o", model
    start, first = time.perf_counter(), subprocess.Popen([harness.COMMAND, *job, "--quiet"])
    while first.poll() is None and not any(folder.glob("model.mmmf.checkpoint/mmmf-*.npz")):
        time.sleep(1)
    first.kill()
    killed = time.perf_counter() - start
    (checkpoint,) = (file.stat().st_size for file in folder.glob("model.mmmf.checkpoint/mmmf-*"))
    figures = killed, checkpoint / 1e9, *harness.run_command(*job), model.stat().st_size / 1e9
    header = "Killed after, s", "Checkpoint, GB", "Resumed, s", "Its peak, GB", "Model file, GB"
    harness.print_table(header, [[f"{figure:.3g}" for figure in figures]])


def main(parts):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own: a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            sweeps = process.submit(write_and_sweep, Path(folder)).result()
        if "default" in parts:
            default(Path(folder), sweeps)
        if "bayesian" in parts:
            bayesian(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:] or ["default", "bayesian"])
