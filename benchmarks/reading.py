"""How fast ratings are read, and in how much memory.

The peer is pyarrow's CSV reader followed by dictionary encoding of the two id columns. It checks
nothing, while mmmf also finds the scale and any repeated pairs. Rows are shuffled, since sorted
ones are quicker to check.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.csv

from benchmarks import harness
from benchmarks.harness import few, generate, print_table
from mmmf.io import read_ratings, write_table

# In a new process, the growth of resident memory from after the imports to its peak (Linux).
PEAK = """
import re, sys
from pathlib import Path
from mmmf.io import read_ratings
def kilobytes(field):
    return int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
read_ratings(sys.argv[2])
before = kilobytes("VmRSS")
ratings = read_ratings(sys.argv[1])
print((kilobytes("VmHWM") - before) * 1024 / len(ratings))
"""


def table(n_ratings):
    ratings = generate(n_ratings // 100, 10_000, n_ratings)
    return ratings.take(np.random.default_rng(0).permutation(len(ratings))).to_frame()


def with_pyarrow(path):
    read = pyarrow.csv.read_csv(path)
    return [read[name].dictionary_encode() for name in ("user", "item")]


def medians(source, *readers, runs=5):
    """Each reader's median time, taking turns so that all meet the same machine."""
    seconds = [[] for _ in readers]
    for _ in range(runs + 1):
        for reader, own in zip(readers, seconds, strict=True):
            start = time.perf_counter()
            reader(source)
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in seconds]


def peak(path, tiny):
    if sys.platform != "linux":
        return "not measured"
    command = [sys.executable, "-c", PEAK, path, tiny]
    return f"{float(subprocess.check_output(command)):.0f}"


def files(ratings=10_000_000):
    """The time and peak memory to read each kind of file."""
    plain = table(ratings)
    dated = plain.assign(timestamp=np.random.default_rng(0).integers(1e9, 1.7e9, len(plain)))
    worded = plain.assign(user="u" + plain.user.astype(str), item="i" + plain.item.astype(str))
    cases = [
        ("CSV, integer ids", plain, ".csv"),
        ("CSV, with timestamps", dated, ".csv"),
        ("CSV, text ids", worded, ".csv"),
        ("Parquet, integer ids", plain, ".parquet"),
        ("Parquet, with timestamps", dated, ".parquet"),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, frame, suffix in few(cases):
            path, tiny = Path(folder, "ratings" + suffix), Path(folder, "tiny" + suffix)
            write_table(frame, path)
            write_table(frame[:2000], tiny)
            if suffix == ".csv":
                ours, theirs = medians(path, read_ratings, with_pyarrow)
                times = [f"{figure:.2f}" for figure in (ours, theirs, ours / theirs)]
            else:
                times = [f"{medians(path, read_ratings)[0]:.2f}", "", ""]
            rows.append([name, *times, peak(path, tiny)])
    print_table(
        [f"{len(plain):,} ratings", "mmmf, s", "pyarrow, s", "Ratio", "Peak bytes a rating"], rows
    )


PARTS = [files]

if __name__ == "__main__":
    harness.main(PARTS)
