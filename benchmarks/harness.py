"""What the benchmarks share: their command line, the toy size, the peers, data, and clocks."""

import argparse
import inspect
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf
from benchmarks import splits
from mmmf import synthetic

HERE = Path(__file__).parent
SAMPLE = HERE.parent / "data" / "sample.csv"
COMMAND = Path(sys.executable).with_name("mmmf")
PEERS_HOME = Path(os.environ.get("MMMF_PEERS", HERE.parent / ".peers"))
RECTOOLS_HOME = Path(os.environ.get("MMMF_RECTOOLS", HERE.parent / ".peers-rectools"))
RELEASES = {"1.0": "9fcd085", "1.1": "6374c2a"}
THREADS = 2
# LIBMF's threads now and then deadlock, so it is started again after this many seconds.
LIBMF_PATIENCE = 120
# What "auto" chooses on ml-1m, without seeing the test ratings.
REGULARIZATION = 17

# A toy run shows that a benchmark still works. Its data sets are cut down, its repeats, sweeps and
# samples are few, and whatever it writes goes to a temporary folder. Its figures mean nothing.
TOY = os.environ.get("MMMF_TOY") == "1"
TOY_RATINGS, TOY_SWEEPS = 5000, 4
RATINGS_FILES = r"(ratings|events|train|test|random-sample)\.\w+|u\.data|u1\.\w+"
_scratch = tempfile.TemporaryDirectory() if TOY else None
BUILD = Path(_scratch.name) if TOY else HERE.parent / "build"
IMAGES = BUILD if TOY else HERE.parent / "docs" / "images"
SWEEP_FLAGS = ["--max-iter", str(TOY_SWEEPS)] if TOY else []


def size(full, toy):
    """Return `toy` in a toy run, and otherwise `full`."""
    return toy if TOY else full


def few(cases):
    """Return the cases as a list, which in a toy run has only the first."""
    return list(cases)[: size(None, 1)]


def estimator(kind, *arguments, **settings):
    """Return an estimator of this class with the benchmarks' threads, and a toy run's sweeps."""
    if TOY:
        settings["max_iter"] = min(settings.get("max_iter") or TOY_SWEEPS, TOY_SWEEPS)
    return kind(*arguments, **{"n_jobs": THREADS, **settings})


def generate(n_users, n_items, n_ratings, levels=5):
    """Return synthetic ratings. A toy run has fewer, with about as many for each user."""
    if TOY:
        n_users, n_items = max(n_users * TOY_RATINGS // n_ratings, 50), min(n_items, 500)
    return synthetic.generate(n_users, n_items, size(n_ratings, TOY_RATINGS), levels)


def main(parts, on_request=()):
    """Run the parts that the command line names, or else all but those `on_request`.

    A part is a function. Its docstring is its help, and its keywords are its options.
    """
    by_name = {part.__name__.rstrip("_"): part for part in (*parts, *on_request)}
    keywords = {part: inspect.signature(part).parameters for part in by_name.values()}
    listing = (f"{name:12}{part.__doc__.splitlines()[0]}" for name, part in by_name.items())
    parser = argparse.ArgumentParser(
        description=sys.modules["__main__"].__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help="\n".join(listing).replace("%", "%%")
    )
    for name, default in {
        k: p.default for own in keywords.values() for k, p in own.items()
    }.items():
        forms = {bool: {"action": "store_true"}, tuple: {"nargs": "+"}}
        form = forms.get(type(default), {"type": type(default)})
        parser.add_argument(f"--{name.replace('_', '-')}", **form)
    options = vars(parser.parse_args())
    named = options.pop("parts", [])
    if unknown := [name for name in named if name not in by_name]:
        parser.error(f"There is no part {unknown[0]!r}. The parts are {', '.join(by_name)}.")
    warnings.simplefilter("ignore", mmmf.MMMFWarning)
    for part in [by_name[name] for name in named] or parts:
        part(**{name: value for name, value in options.items() if name in keywords[part]})


class NotRun(dict):
    """The results of a peer that is missing. They are false, and each figure in them is NaN."""

    def __init__(self, name):
        print(f"{name} is not installed, so its figures are nan or left out.\n")

    def __missing__(self, key):
        return np.nan


def run_peer(name, **inputs):
    """Run peers/run_NAME.py on these arrays and numbers. Return those that it sends, or NotRun."""
    python = (RECTOOLS_HOME if name == "rectools" else PEERS_HOME) / "bin" / "python"
    if not python.exists():
        return NotRun(name)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "inputs.npz"), **{"threads": THREADS, **inputs})
        # Each peer runs its own threads, and a threaded BLAS beneath them would slow it.
        environment = os.environ | {
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_NUM_THREADS": str(inputs.get("threads", THREADS)),
        }
        command = [python, HERE / "peers" / f"run_{name}.py", folder]
        run = partial(subprocess.run, command, env=environment, capture_output=True, text=True)
        try:
            done = run(timeout=LIBMF_PATIENCE if name == "libmf" else None)
        except subprocess.TimeoutExpired:
            done = run(timeout=LIBMF_PATIENCE)
        if absent := re.search("ModuleNotFoundError: No module named (.*)", done.stderr):
            return NotRun(absent[1])
        if done.returncode:
            raise RuntimeError(f"{name} failed with status {done.returncode}:\n{done.stderr}")
        return dict(np.load(Path(folder, "outputs.npz")))


@cache
def data_folder(name):
    """Return a data set's folder. MovieLens is downloaded; any other must be under MMMF_DATA."""
    is_fetched = name.startswith("ml-")
    folder = mmmf.datasets.folder(name) if is_fetched else Path(os.environ["MMMF_DATA"], name)
    return cut_down(folder, BUILD / "data" / name) if TOY else folder


def cut_down(folder, copy):
    """Copy a data set, keeping the same few users in each of its files of ratings."""
    copy.mkdir(parents=True)
    tables = {
        path.name: path.read_bytes().splitlines(keepends=True)
        for path in folder.iterdir()
        if re.fullmatch(RATINGS_FILES, path.name)
    }
    one_in = 1 + max(map(len, tables.values()), default=0) // TOY_RATINGS
    for path in folder.iterdir():
        if path.name in tables:
            first, *lines = tables[path.name]  # the first may be a header
            user = re.compile(rb"\w*").match
            kept = (line for line in lines if zlib.crc32(user(line)[0]) % one_in == 0)
            (copy / path.name).write_bytes(first + b"".join(kept))
        else:
            (copy / path.name).symlink_to(path)
    return copy


def split_files(name):
    """Return the training and test files of a data set, as benchmarks/splits.py defines them."""
    return splits.prepared(name, data_folder(name), BUILD / "splits" / name)


def split(name):
    train, test = split_files(name)
    train = mmmf.read_ratings(train)
    return train, mmmf.read_ratings(test, levels=train.scale)


def sparse_split(name):
    """A random tenth of a sparse set as the test, without times. "long tail" is generated."""
    if name in ("movietweetings-100k", "ml-1m"):  # these have splits of their own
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


def seconds_of(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def median_seconds(work, runs=5):
    """The median time of `work()`, after one run to warm up."""
    work()
    return statistics.median(seconds_of(work) for _ in few(range(runs)))


def print_table(header, rows):
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def sweep_seconds(ratings, threads=THREADS, sweeps=5):
    """The median time of an alternating sweep at rank 32."""
    model = estimator(
        mmmf.MMMF, regularization=REGULARIZATION, max_iter=1 + sweeps, tol=0, n_jobs=threads
    )
    return float(model.fit(ratings).history_["seconds"].diff().median())


# A child's peak memory starts from its parent's, so a small process starts and times the command.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_command(*arguments, release=None, **environment):
    """Run `mmmf`, or an earlier release of it. Return its seconds, and its peak memory in GB."""
    if release and TOY:
        print(f"A toy run does not compile version {release}, so its figures are nan.\n")
        return np.nan, np.nan
    if release:
        environment["PYTHONPATH"] = released_code(release)
    command = [sys.executable, "-c", LAUNCHER, COMMAND, *map(str, arguments)]
    seconds, kilobytes = subprocess.check_output(command, env=os.environ | environment).split()
    return float(seconds), int(kilobytes) * 1024 / 1e9


@cache
def released_code(version):
    """Take an earlier release's package from git, and return the folder that holds it."""
    (folder := BUILD / "releases" / version).mkdir(parents=True, exist_ok=True)
    code = subprocess.check_output(["git", "archive", RELEASES[version], "mmmf"], cwd=HERE.parent)
    subprocess.run(["tar", "-x", "-C", folder], input=code, check=True)
    return str(folder)


def print_ratios(*rows):
    """Each row is (some work, what it is compared with, the seconds of the one and the other)."""
    lines = [(*names, f"{a:.3g}", f"{b:.3g}", f"{a / b:.2f}") for *names, a, b in rows]
    print_table(["Work", "Compared with", "The work, s", "The other, s", "Ratio"], lines)
