"""The cluster, as worker processes on loopback, with `--ratings` generated ratings.

Bytes are counted on the loopback interface, so nothing else should be using it.
"""

import time
from contextlib import contextmanager
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait

import mmmf
from benchmarks import harness
from benchmarks.harness import (
    THREADS,
    as_arrays,
    estimator,
    generate,
    median_seconds,
    print_table,
    rounded_mae,
    run_peer,
    split,
)
from mmmf.cluster.sharding import shard_frame
from mmmf.cluster.workers import Cluster, local_cluster
from mmmf.data.cells import counted
from tests.slow_link import HOST, workers_behind_links

RANK = 32
RATINGS = 20_000_000
FILES = harness.size(16, 2)
SWEEPS = 12
LINKS = (0, np.inf), (0, 100), (0, 30), (25, np.inf), (25, 100)  # ms each way, and Mbit/s
SPARK_REGULARIZATIONS = 0.03, 0.045, 0.06, 0.09, 0.13
SPARK_ITERATIONS = 3, 5, 10, 20
# Spark counts as having reached its best MAE once it is this close.
SPARK_LEEWAY = 0.001
# What the search finds: λ, whether the ratings are centred, and the iterations.
SPARK_ON_ML_1M, SPARK_ON_GENERATED = (0.045, False, 20), (0.045, True, 5)


@cache
def generated(n_ratings):
    """Training and test parts, with as many ratings a user and an item as MovieLens 20M has."""
    total = n_ratings + n_ratings // 20
    ratings = generate(n_ratings // 145, n_ratings // 740, total)
    return ratings.split(len(ratings) * (total - n_ratings) // total)


def in_threads(n_workers):
    """Return workers inside this process, which start at once."""
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=False,
        host=HOST,
        protocol="tcp://",
        dashboard_address=f"{HOST}:0",
    )


@contextmanager
def on_cluster(train, n_workers=THREADS):
    """A client of one-thread workers, and the ratings as a frame of Parquet files."""
    start = harness.size(local_cluster, in_threads)
    with TemporaryDirectory() as folder, start(n_workers) as processes:
        frame = train.to_frame()
        for number, rows in enumerate(np.array_split(np.arange(len(frame)), FILES)):
            frame.iloc[rows].to_parquet(Path(folder, f"{number:02}.parquet"), index=False)
        del frame
        with Client(processes) as client:
            yield client, dd.read_parquet(folder)


def sweep(ratings=RATINGS):
    """A sweep on one-thread workers against two threads in one process, and its bytes."""
    train, rows = generated(ratings)[0], []

    def measure(ratings):
        """The median seconds and loopback bytes of a sweep."""
        marks = []

        def mark(step):
            interfaces = psutil.net_io_counters(pernic=True)
            loopback = interfaces.get("lo") or interfaces["lo0"]
            marks.append((time.perf_counter(), loopback.bytes_sent))

        model = estimator(mmmf.MMMF, RANK, regularization=15, max_iter=SWEEPS, tol=0)
        model.fit(ratings, callback=mark)
        return np.median(np.diff(marks, axis=0), axis=0)

    here = measure(train)[0]
    for n_workers in harness.few([THREADS, 2 * THREADS]):
        with on_cluster(train, n_workers) as (_, frame):
            seconds, sent = measure(frame)
        times = f"{here:.2f}", f"{seconds:.2f}", f"{seconds / here:.2f}"
        rows.append([n_workers, *times, f"{sent / 1e6:.1f}"])
    print(f"{len(train):,} ratings, {len(train.users):,} users, {len(train.items):,} items\n")
    print_table(["Workers", f"{THREADS} threads, s", "Cluster, s", "Ratio", "MB a sweep"], rows)


def memory(ratings=RATINGS):
    """A worker's memory for ratings, with four workers against two."""

    def resident():
        return psutil.Process().memory_info().rss

    train, found = generated(ratings)[0], []
    for n_workers in 2, 4:
        with on_cluster(train, n_workers) as (client, frame):
            cluster = Cluster(client)
            wait(shard_frame(cluster, frame.sample(frac=0.001)).item_shards)  # loads code
            idle = client.run(resident)
            shards = shard_frame(cluster, frame)
            wait(shards.item_shards)
            time.sleep(harness.size(3, 0))  # for the workers to drop what the shuffle left
            held = client.run(lambda dask_worker: dask_worker.state.nbytes)
            grown = [now - idle[worker] for worker, now in client.run(resident).items()]
            found.append((max(held.values()), max(grown)))
    names = "Shards, MB", "Growth of the process, MB"
    rows = [
        [name, f"{two / 1e6:.0f}", f"{four / 1e6:.0f}", f"{four / max(two, 1):.2f}"]
        for name, two, four in zip(names, *found, strict=True)
    ]
    print_table(["The fullest worker", "2 workers", "4 workers", "Ratio"], rows)


def link(ratings=RATINGS):
    """A sweep with delay and a bandwidth cap on each worker, against what its bytes predict.

    The estimate adds the time that the busiest worker's bytes need to an unhindered sweep.
    """
    frame, rows = generate(50_000, 10_000, min(ratings, 1_000_000)).to_frame(), []
    times, n_workers = [], harness.size(THREADS, 1)
    with (
        LocalCluster(n_workers=0, host=HOST, dashboard_address=f"{HOST}:0") as cluster,
        workers_behind_links(cluster.scheduler_address, n_workers) as links,
        Client(cluster) as client,
    ):
        client.wait_for_workers(n_workers)
        shards = shard_frame(Cluster(client), dd.from_pandas(frame, npartitions=FILES))
        for delay, megabits in harness.few(LINKS):
            for one in links:
                one.delay, one.rate = delay / 1000, megabits * 1e6 / 8
            marks = []

            def mark(step, marks=marks):
                marks.append((time.perf_counter(), *(one.carried["out"] for one in links)))

            estimator(mmmf.MMMF, RANK, regularization=15, max_iter=8, tol=0).fit(
                shards, callback=mark
            )
            seconds, *sent = np.median(np.diff(marks, axis=0), axis=0)
            times.append(seconds)
            estimate = times[0] + max(sent) / links[0].rate
            figures = max(sent) / 1e6, estimate, seconds
            rows.append([delay, megabits, *(f"{figure:.2f}" for figure in figures)])
    print_table(["Delay, ms", "Mbit/s", "MB from a worker", "Estimate, s", "A sweep, s"], rows)


def run_spark(train, test, settings):
    """The seconds and the MAE of each (regularization, whether centred, iterations)."""
    answer = run_peer("spark", **as_arrays(train, test), rank=RANK, settings=settings, runs=1)
    if not answer:
        return np.full((2, len(settings)), np.nan)
    return answer["seconds"], np.array([rounded_mae(p, test) for p in answer["predictions"]])


def spark_at_its_best(train, test, for_tuning):
    """The quickest setting near Spark's best MAE.

    λ is chosen on test ratings. Whether centring helps depends on the size, so both ways are run.
    """
    grid = list(product((False, True), SPARK_REGULARIZATIONS))
    errors = run_spark(*for_tuning, [(weight, centred, 10) for centred, weight in grid])[1]
    if np.isnan(errors).all():
        return None
    best = np.take(SPARK_REGULARIZATIONS, errors.reshape(2, -1).argmin(axis=1)).tolist()
    settings = [(best[centred], centred, n) for centred in (0, 1) for n in SPARK_ITERATIONS]
    seconds, errors = run_spark(train, test, settings)
    rows = [
        (*one, f"{e:.4f}", f"{s:.1f}") for one, e, s in zip(settings, errors, seconds, strict=True)
    ]
    print_table(["Spark's λ", "Centred", "Iterations", "MAE", "Seconds"], rows)
    quickest = np.where(errors <= errors.min() + SPARK_LEEWAY, seconds, np.inf).argmin()
    return settings[quickest]


def search(ratings=RATINGS):
    """The search behind Spark's settings. It takes half an hour, and runs only if named."""
    movielens = split("ml-1m")
    print("ml-1m:", spark_at_its_best(*movielens, movielens))
    # Spark scales λ by each row's count, and the counts are the same at every size.
    smaller = generated(min(ratings, 1_000_000))
    print("Generated:", spark_at_its_best(*generated(ratings), smaller))


def against_spark(name, train, test, setting):
    """Neither side's search for its regularization is timed, except in a default fit."""
    (seconds,), (error,) = run_spark(train, test, [setting])
    (weight, centred, n), goal = setting, error - SPARK_LEEWAY
    about = f"Spark ALS, λ {weight}, {'centred' if centred else 'not centred'}, {n} iterations"
    rows = [[name, about, f"{error:.4f}", f"{seconds:.2f}", ""]]

    def add(about, model, frame):
        took = median_seconds(lambda: model.fit(frame), runs=3 if model.max_iter else 1)
        mae, ratio = -model.score(test), seconds / took
        rows.append([name, about, f"{mae:.4f}", f"{took:.2f}", f"{ratio:.1f}"])

    with on_cluster(train) as (client, frame):
        wait(frame := client.persist(frame))
        add("mmmf, defaults", default := estimator(mmmf.MMMF, RANK), frame)
        model = estimator(mmmf.MMMF, RANK, regularization=default.regularization_)
        model.fit(frame, validation=test, callback=lambda s: s["validation_mae"] <= goal)
        sweeps = len(model.history_)
        add(f"mmmf, that λ, {counted(sweeps, 'sweep')}", model.set_params(max_iter=sweeps), frame)
    return rows


def spark(ratings=RATINGS):
    """The time to Spark ALS's best MAE, on ml-1m and on generated ratings."""
    cases = [
        ("ml-1m", *split("ml-1m"), SPARK_ON_ML_1M),
        (f"{ratings:,} generated", *generated(ratings), SPARK_ON_GENERATED),
    ]
    rows = [row for case in harness.few(cases) for row in against_spark(*case)]
    print_table(["Data", "System", "MAE", "Seconds", "Times faster"], rows)


PARTS = sweep, memory, link, spark
ON_REQUEST = [search]

if __name__ == "__main__":
    harness.main(PARTS, ON_REQUEST)
