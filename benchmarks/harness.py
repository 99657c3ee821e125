"""What the benchmarks share: the peers' environment, the reference splits, clocks and tables."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf
from mmmf.synthetic import generate

HERE = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("mmmf")
RELEASES = {"1.0": "9fcd085", "1.1": "6374c2a"}
THREADS = 2
# What "auto" chooses on ml-1m, without seeing the test ratings.
REGULARIZATION = 17
PEERS = [
    "cmfrec",
    "crowd-kit",
    "implicit",
    "lightgbm",
    "myfm",
    "pandas",
    "pyspark",
    "scikit-surprise",
    "sureal",
]
# A default build of LIBMF has neither AVX nor OpenMP, and takes twice as long.
# This one is for the processor that builds it: on another, delete .peers.
LIBMF_FLAGS = "-O3 -march=native -DUSEAVX -DUSEOMP -fopenmp"


@cache
def peer_python():
    """The interpreter that has the peers. They are installed on first use, which needs gcc."""
    home = Path(os.environ.get("MMMF_PEERS", HERE.parent / ".peers"))
    python, finished = home / "bin" / "python", home / "installed"
    if not finished.exists():
        venv.create(home, with_pip=True)
        install = [python, "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, *PEERS], check=True)
        flags = {"CFLAGS": LIBMF_FLAGS, "CXXFLAGS": LIBMF_FLAGS, "LDFLAGS": "-fopenmp"}
        from_source = ["--no-cache-dir", "--no-binary", "libmf", "libmf"]
        subprocess.run([*install, *from_source], check=True, env=os.environ | flags)
        finished.touch()
    return python


@cache
def rectools_python():
    """The interpreter that has RecTools, which needs older libraries than the other peers do."""
    home = Path(os.environ.get("MMMF_RECTOOLS", HERE.parent / ".peers-rectools"))
    python, finished = home / "bin" / "python", home / "installed"
    if not finished.exists():
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "rectools[torch]"], check=True)
        finished.touch()
    return python


def run_peer(name, **inputs):
    """Run peers/run_NAME.py on these arrays and numbers, and return those that it sends back."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "inputs.npz"), **{"threads": THREADS, **inputs})
        # Each peer runs its own threads, and a threaded BLAS beneath them would slow it.
        environment = os.environ | {
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_NUM_THREADS": str(inputs.get("threads", THREADS)),
        }
        python = rectools_python() if name == "rectools" else peer_python()
        command = [python, HERE / "peers" / f"run_{name}.py", folder]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{name} failed with status {done.returncode}:\n{done.stderr}")
        return dict(np.load(Path(folder, "outputs.npz")))


def data_folder(name):
    """A MovieLens set is downloaded if need be. Any other must be under MMMF_DATA."""
    return (
        mmmf.datasets.folder(name)
        if name.startswith("ml-")
        else Path(os.environ["MMMF_DATA"], name)
    )


def split_files(name):
    """The training and test files of a data set under MMMF_DATA; see benchmarks/splits.py."""
    if name == "ml-100k":
        return [mmmf.datasets.folder(name) / file for file in ("u1.base", "u1.test")]
    from benchmarks.splits import prepared

    return prepared(name)


def split(name):
    train, test = split_files(name)
    train = mmmf.read_ratings(train)
    return train, mmmf.read_ratings(test, levels=train.scale)


def sparse_split(name):
    """A random tenth of a sparse set as the test, without times. "long tail" is generated."""
    if name == "movietweetings-100k":
        return split(name)
    if name == "long tail":
        frame = generate(900_000, 200_000, 3_000_000).to_frame()
    else:
        frame = pd.read_csv(data_folder(name) / "ratings.csv").iloc[:, :3]
    frame.columns = ["user", "item", "rating"]
    frame = frame.drop_duplicates(["user", "item"], keep="last").sample(frac=1, random_state=0)
    train = mmmf.read_ratings(frame[len(frame) // 10 :])
    return train, mmmf.read_ratings(frame[: len(frame) // 10], levels=train.scale)


def as_arrays(train, test):
    """A split as the peers take it. A test user or item that training lacks gets a new position."""
    users, items = train.users.extend(test.users), train.items.extend(test.items)
    return {
        "rows": train.rows,
        "columns": train.columns,
        "values": train.values,
        "test_rows": users.locate(test.users.index)[test.rows],
        "test_columns": items.locate(test.items.index)[test.columns],
    }


def rounded_mae(predictions, test):
    """The MAE of a peer's real-valued predictions, each moved to the nearest level."""
    values = test.scale.values
    nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, predictions)]
    return float(np.abs(nearest - test.values).mean())


def median_seconds(work, runs=5):
    """The median time of `work()`, after one run to warm up."""
    work()
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def print_table(header, rows):
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def sweep_seconds(ratings, threads=THREADS, sweeps=5):
    """The median time of an alternating sweep at rank 32."""
    model = mmmf.MMMF(regularization=REGULARIZATION, max_iter=1 + sweeps, tol=0, n_jobs=threads)
    return float(model.fit(ratings).history_["seconds"].diff().median())


def run_command(*arguments, **environment):
    """Run `mmmf` with these arguments. Gives its seconds, and its peak memory in GB."""
    start = time.perf_counter()
    command = [COMMAND, *map(str, arguments)]
    process = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


@contextmanager
def release(version):
    """The environment in which `run_command` runs an earlier version, taken from git."""
    with tempfile.TemporaryDirectory() as folder:
        code = subprocess.check_output(
            ["git", "archive", RELEASES[version], "mmmf"], cwd=HERE.parent
        )
        subprocess.run(["tar", "-x", "-C", folder], input=code, check=True)
        yield {"PYTHONPATH": folder}


def print_ratios(*rows):
    """Each row is (some work, what it is compared with, the seconds of the one and the other)."""
    lines = [(*names, f"{a:.3g}", f"{b:.3g}", f"{a / b:.2f}") for *names, a, b in rows]
    print_table(["Work", "Compared with", "The work, s", "The other, s", "Ratio"], lines)
