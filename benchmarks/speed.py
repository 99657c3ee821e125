"""What levels, tuning, threads, long rows and prediction cost."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness
from mmmf.synthetic import generate


def sweep_alone(_):
    return harness.sweep_seconds(ml_1m(), threads=1, sweeps=15)


@cache
def ml_1m():
    return harness.split("ml-1m")[0]


def sweeps():
    """Seconds a sweep in five settings. They take turns, since the machine's speed drifts."""
    five, ten = (generate(6000, 4000, 10**6, levels) for levels in (5, 10))
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:

        def one_round():
            jobs = (five, 2), (ten, 2), (ml_1m(), 1), (ml_1m(), 2)
            here = [harness.sweep_seconds(*job, sweeps=15) for job in jobs]
            return *here, 1 / sum(1 / each for each in processes.map(sweep_alone, range(2)))

        return np.median([one_round() for _ in range(8)][1:], axis=0)


def prediction_seconds(model, train, test):
    rng = np.random.default_rng(0)
    rows, columns = (rng.integers(n, size=10**7, dtype=np.int32) for n in train.shape)
    pairs = np.c_[train.users.index[rows], train.items.index[columns]]
    given = harness.as_arrays(train, test) | {"test_rows": rows, "test_columns": columns}
    peer = harness.run_peer("cmfrec", **given, runs=5)["seconds"]
    return harness.median_seconds(lambda: model.predict(pairs)), float(peer)


def one_item_seconds():
    """A sweep when a million users have each rated only the same item."""
    ordinary, users = generate(6000, 4000, 10**6), np.arange(10**6)
    frame = pd.DataFrame({"user": users, "item": 0, "rating": ordinary.codes + 1})
    return harness.sweep_seconds(mmmf.read_ratings(frame)), harness.sweep_seconds(ordinary)


def long_row_seconds():
    """A sweep when a million users have each rated two items, and one item is the same for all."""
    random, users = np.random.default_rng(0), np.arange(10**6).repeat(2)
    items = random.integers(2000, size=len(users)) + np.tile([0, 2000], 10**6)
    frame = pd.DataFrame(
        {"user": users, "item": items, "rating": random.integers(1, 6, len(users))}
    )
    shared = frame.assign(item=np.where(items < 2000, 0, items))
    return (harness.sweep_seconds(mmmf.read_ratings(each)) for each in (shared, frame))


def main():
    train, test = harness.split("ml-1m")
    five, ten, one, two, apart = sweeps()
    auto = mmmf.MMMF(n_jobs=harness.THREADS)
    fixed = mmmf.MMMF(regularization=auto.fit(train).regularization_, n_jobs=harness.THREADS)
    fits = [harness.median_seconds(lambda model=model: model.fit(train)) for model in (auto, fixed)]
    harness.print_ratios(
        ("A sweep with 10 levels", "5", ten, five),
        ("`auto`", "a fixed fit to convergence", *fits),
        ("A sweep on one thread", "two", one, two),
        ("A sweep on one thread", "two independent processes", one, apart),
        ("A million users of one item", "a million ordinary ratings", *one_item_seconds()),
        ("A million users who share an item", "as many who do not", *long_row_seconds()),
        ("Predicting 10M pairs", "cmfrec", *prediction_seconds(fixed, train, test)),
    )


if __name__ == "__main__":
    main()
