"""How soon a command answers, and what several server processes take together (Linux only)."""

import compileall
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mmmf
from benchmarks.harness import HERE, print_table, run_command, split
from mmmf.synthetic import generate

ROUNDS = 9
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


def commands(folder):
    """Each command is timed in turn with the imports, and the median of their ratios counts."""
    train, test = split("ml-1m")
    test.to_frame()[["user", "item"]].head(1000).to_csv(pairs := folder / "pairs.csv", index=False)
    work = {"`evaluate` on the sample": ["evaluate", HERE.parent / "data" / "sample.csv"]}
    for estimator in mmmf.MMMF(), mmmf.BayesianMMMF(max_iter=32):
        name = type(estimator).__name__
        estimator.fit(train).save(model := folder / name)
        work[f"`predict`, `{name}`"] = ["predict", model, pairs]
        work[f"`recommend --for`, `{name}`"] = ["recommend", model, "--for", 1]
    rows = []
    for name, arguments in work.items():
        run_command(*arguments)
        runs = [(run_command(*arguments)[0], importing()) for _ in range(ROUNDS)]
        seconds = statistics.median(ours for ours, _ in runs)
        ratio = statistics.median(ours / theirs for ours, theirs in runs)
        cold, _ = run_command(*arguments, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))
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


def memory(folder):
    rows, ratings = [], generate(300_000, 20_000, 10_000_000)
    for estimator in mmmf.MMMF(regularization=17, max_iter=1), mmmf.BayesianMMMF(32, max_iter=8):
        name = type(estimator).__name__
        estimator.fit(ratings).save(large := folder / "large")
        (libraries, one), (_, four) = (shared_memory(folder / name, large, n) for n in (1, 4))
        figures = large.stat().st_size / 1e6, one, four, libraries
        rows.append((f"`{name}`", *(f"{megabytes:.0f}" for megabytes in figures)))
    header = ["Model", "File, MB", "In one process", "In four together", "Python and libraries"]
    print_table(header, rows)


if __name__ == "__main__":
    compileall.compile_dir(Path(mmmf.__file__).parent, quiet=1)  # as pip does when it installs
    with tempfile.TemporaryDirectory() as name:
        commands(Path(name))
        memory(Path(name))
