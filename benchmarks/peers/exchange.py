"""A peer's end of `harness.run_peer`. Peer scripts run without mmmf, in their own environment."""

import statistics
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def receive():
    arrays = np.load(Path(sys.argv[1], "inputs.npz"))
    return SimpleNamespace(**{k: v if v.ndim else v.item() for k, v in arrays.items()})


def send(**outputs):
    np.savez(Path(sys.argv[1], "outputs.npz"), **outputs)


def timed(work, runs):
    """The median time of `work()`, and what it last gave."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def trace(given, fit, predict):
    """Send the time and the test predictions of `fit(epochs)` for each of `given.epochs`."""
    fits = [timed(lambda n=n: fit(int(n)), given.runs) for n in given.epochs]
    send(seconds=[fit[0] for fit in fits], predictions=[predict(fit[1]) for fit in fits])
