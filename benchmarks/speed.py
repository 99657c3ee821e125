"""What levels and threads do to a sweep of `MMMF`, and how fast it predicts."""

import numpy as np

import mmmf
from benchmarks import harness
from mmmf.compute.threads import Pool


def sweeps():
    """A sweep in four settings. They take turns, since the machine's speed drifts."""
    ml_1m = harness.split("ml-1m")[0]
    five, ten = (harness.generate(6000, 4000, 10**6, levels) for levels in (5, 10))
    jobs = [
        ("ml-1m", ml_1m, 1),
        ("ml-1m", ml_1m, 2),
        ("A million, by 6,000 users", five, 2),
        ("The same on 10 levels, not 5", ten, 2),
    ]
    rounds = [
        [harness.sweep_seconds(ratings, n, sweeps=15) for _, ratings, n in jobs]
        for _ in harness.few(range(7))
    ]
    medians = zip(jobs, np.median(rounds, axis=0), strict=True)
    rows = [(name, n, f"{1000 * seconds:.0f}") for (name, _, n), seconds in medians]
    harness.print_table(["Ratings", "Threads", "A sweep, ms"], rows)


def threads():
    """How a sweep over 10M generated ratings speeds up with threads, up to the number of cores."""
    ratings, cores = harness.generate(70_000, 10_000, 10**7), Pool().threads
    seconds = {2**k: harness.sweep_seconds(ratings, 2**k, 9) for k in range(cores.bit_length())}
    rows = [(n, f"{each:.3f}", f"{seconds[1] / each:.1f}") for n, each in seconds.items()]
    harness.print_table(["Threads", "Seconds a sweep", "Speed-up"], rows)


def prediction():
    """Predicting 10M pairs of ml-1m's users and items, beside cmfrec."""
    (train, test), random = harness.split("ml-1m"), np.random.default_rng(0)
    model = harness.estimator(mmmf.MMMF, regularization=harness.REGULARIZATION).fit(train)
    n_pairs = harness.size(10**7, 1000)
    rows, columns = (random.integers(n, size=n_pairs, dtype=np.int32) for n in train.shape)
    pairs = np.c_[train.users.index[rows], train.items.index[columns]]
    given = harness.as_arrays(train, test) | {"test_rows": rows, "test_columns": columns}
    theirs = float(harness.run_peer("cmfrec", **given, runs=5)["seconds"])
    ours = harness.median_seconds(lambda: model.predict(pairs))
    harness.print_ratios((f"Predicting {n_pairs:,} pairs", "cmfrec", ours, theirs))


PARTS = sweeps, threads, prediction

if __name__ == "__main__":
    harness.main(PARTS)
