"""From 1M to 100M generated ratings."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import harness

SIZES = [(6_000, 4_000, 10**6), (70_000, 10_000, 10**7), (500_000, 20_000, 10**8)]


def sweeps():
    """The nanoseconds for a rating and sweep. Sizes take turns, as the machine's speed drifts."""
    sets = [harness.generate(*size) for size in harness.few(SIZES)]
    rounds = [[harness.sweep_seconds(each) / len(each) for each in sets] for _ in range(2)]
    times = zip(sets, 1e9 * np.mean(rounds, axis=0), strict=True)
    rows = [(f"{len(each):,}", f"{nanoseconds:.3g}") for each, nanoseconds in times]
    harness.print_table(["Ratings", "ns a rating and sweep"], rows)


def fit_command(folder, size):
    """Write ratings of this size into the folder, and return the arguments that fit them."""
    ratings = harness.generate(*size)
    ratings.to_frame().to_parquet(path := Path(folder, "ratings.parquet"))
    return ["fit", path, "-o", Path(folder, "model.mmmf"), "--quiet", *harness.SWEEP_FLAGS]


def default():
    """The time and peak memory of `mmmf fit`, beside version 1.0's."""
    rows = []
    for size in harness.few(SIZES):
        with tempfile.TemporaryDirectory() as folder:
            job = fit_command(folder, size)
            for _ in harness.few(range(2 if size is SIZES[0] else 1)):  # the first run compiles
                ours, theirs = harness.run_command(*job), harness.run_command(*job, release="1.0")
        figures = (f"{figure:.3g}" for figure in (*ours, *theirs, ours[0] / theirs[0]))
        rows.append((*(f"{n:,}" for n in size), *figures))
    header = "Users", "Items", "Ratings", "`mmmf fit`, s", "Its peak, GB"
    harness.print_table([*header, "1.0, s", "1.0's peak, GB", "Share of 1.0's time"], rows)


def bayesian():
    """`mmmf fit --bayes` on 100M ratings, killed after its first checkpoint and run again."""
    with tempfile.TemporaryDirectory() as folder:
        job, model = [*fit_command(folder, SIZES[-1]), "--bayes"], Path(folder, "model.mmmf")
        checkpoints = Path(folder, "model.mmmf.checkpoint")
        start, first = time.perf_counter(), subprocess.Popen([harness.COMMAND, *job])
        while first.poll() is None and not any(checkpoints.glob("mmmf-*.npz")):
            time.sleep(0.2)
        first.kill()
        killed = time.perf_counter() - start
        checkpoint = sum(file.stat().st_size for file in checkpoints.glob("mmmf-*.npz"))
        figures = killed, checkpoint / 1e9, *harness.run_command(*job), model.stat().st_size / 1e9
    header = "Killed after, s", "Checkpoint, GB", "Resumed, s", "Its peak, GB", "Model file, GB"
    harness.print_table(header, [[f"{figure:.3g}" for figure in figures]])


PARTS = sweeps, default, bayesian

if __name__ == "__main__":
    harness.main(PARTS)
