"""How soon a command answers, and what several server processes take together (Linux only)."""

import compileall
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mmmf
from benchmarks import harness
from benchmarks.harness import SAMPLE, estimator, few, generate, print_table, run_command, split

ROUNDS = harness.size(9, 1)
FOLDER = harness.BUILD / "start"
KINDS = mmmf.MMMF, mmmf.BayesianMMMF
SERVER = """
import sys, mmmf
def taken():
    return int(open("/proc/self/smaps_rollup").read().split("Pss:")[1].split()[0]) / 1e3
def serve(path):
    model = mmmf.load(path).set_params(n_jobs=1)
    model.recommend(range(100))
    model.fold_in({1: 5, 2: 1}, user="me").recommend("me")
    return model
serve(sys.argv[1])  # a small model first, so that the libraries are counted apart
print(flush=True), input(), print(before := taken(), flush=True), input()
model = serve(sys.argv[2])
print(flush=True), input(), print(taken() - before, flush=True), input()
"""


def importing():
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import numpy, pandas"], check=True)
    return time.perf_counter() - start


def small_model(kind):
    """Fit ml-1m, and return the path of the model."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    estimator(kind, max_iter=32).fit(split("ml-1m")[0]).save(path := FOLDER / kind.__name__)
    return path


def commands():
    """The time of each command, and the median of its ratios to importing NumPy and pandas."""
    compileall.compile_dir(Path(mmmf.__file__).parent, quiet=1)  # as pip does when it installs
    pairs, work = FOLDER / "pairs.csv", {}
    for kind in few(KINDS):
        model = small_model(kind)
        work[f"`predict`, `{kind.__name__}`"] = ["predict", model, pairs]
        work[f"`recommend --for`, `{kind.__name__}`"] = ["recommend", model, "--for", 1]
    work["`evaluate` on the sample"] = ["evaluate", SAMPLE]
    split("ml-1m")[1].to_frame()[["user", "item"]].head(1000).to_csv(pairs, index=False)
    rows = []
    for name, arguments in few(work.items()):
        run_command(*arguments)
        runs = [(run_command(*arguments)[0], importing()) for _ in range(ROUNDS)]
        seconds = statistics.median(ours for ours, _ in runs)
        ratio = statistics.median(ours / theirs for ours, theirs in runs)
        with tempfile.TemporaryDirectory() as empty:
            cold, _ = run_command(*arguments, NUMBA_CACHE_DIR=empty)
        rows.append((name, f"{seconds:.2f}", f"{ratio:.1f}", f"{cold:.2f}"))
    print_table(["Command", "Seconds", "Times the imports", "With an empty cache"], rows)


def shared_memory(small, large, n_processes):
    """The MB that the libraries and the model take, summed over processes that serve at once."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-W", "ignore", "-c", SERVER, small, large]
    servers = [subprocess.Popen(command, **pipes) for _ in range(n_processes)]
    steps = []
    for _ in range(4):
        steps.append([server.stdout.readline() for server in servers])
        for server in servers:
            print(file=server.stdin)
    for server in servers:
        server.wait()
    return [sum(map(float, steps[at])) for at in (1, 3)]


def memory():
    """The memory that one server process takes for a large model, and that four take together."""
    rows, ratings = [], generate(300_000, 20_000, 10_000_000)
    models = [
        estimator(mmmf.MMMF, regularization=harness.REGULARIZATION, max_iter=1),
        estimator(mmmf.BayesianMMMF, 32, max_iter=8),
    ]
    for model in few(models):
        small = small_model(type(model))
        with tempfile.TemporaryDirectory() as folder:
            model.fit(ratings).save(large := Path(folder, "large"))
            taken = [shared_memory(small, large, n) for n in few([1, 4])]
            figures = large.stat().st_size / 1e6, taken[0][0], *(mb for _, mb in taken)
        rows.append((f"`{type(model).__name__}`", *(f"{megabytes:.0f}" for megabytes in figures)))
    header = ["Model", "File, MB", "Python and libraries", "In one process", "In four together"]
    print_table(header, rows)


PARTS = commands, memory

if __name__ == "__main__":
    harness.main(PARTS)
