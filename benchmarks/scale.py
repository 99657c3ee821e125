"""From 1M to 100M generated ratings: time for a sweep, and the peak memory of `mmmf fit`."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import harness
from mmmf.synthetic import generate

SIZES = [(6_000, 4_000, 10**6), (70_000, 10_000, 10**7), (500_000, 20_000, 10**8)]


def measure(size, path):
    ratings = generate(*size)
    ratings.to_frame().to_parquet(path)
    return harness.sweep_seconds(ratings, sweeps=3 if len(ratings) > 10**7 else 9) / len(ratings)


def main():
    rows = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "ratings.parquet")
            # In a process of its own: a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                sweep = process.submit(measure, size, path).result()
            seconds, peak = harness.run_command("fit", path, "-o", Path(folder, "model.mmmf"))
        rows.append(
            (*(f"{n:,}" for n in size), f"{sweep * 1e9:.1f}", f"{seconds:.0f}", f"{peak:.2f}")
        )
    header = "Users", "Items", "Ratings", "ns a rating and sweep", "`mmmf fit`, s", "Its peak, GB"
    harness.print_table(header, rows)


if __name__ == "__main__":
    main()
