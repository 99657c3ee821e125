"""What a short command imports, which is nearly all of its time. benchmarks/start.py has those."""

import subprocess
import sys

import pytest

import mmmf

PROGRAM = """
import atexit, sys, mmmf.cli
atexit.register(lambda: print(*sys.modules))
mmmf.cli.main()
"""
SLOW = {"sklearn", "matplotlib", "dask", "scipy.stats", "scipy.optimize"}


def imported_by(folder, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("estimator", [mmmf.MMMF(4), mmmf.BayesianMMMF(4, max_iter=16)], ids=repr)
def test_serving_a_few_needs_no_compiler(estimator, tmp_path):
    estimator.fit(mmmf.datasets.sample()).save(tmp_path / "model")
    (tmp_path / "pairs.csv").write_text("user,item,time\n1,2,2024-01-01 10:30\n3,4,2024-01-01\n")
    for command in ("predict", "model", "pairs.csv"), ("recommend", "model", "--for", "1"):
        assert imported_by(tmp_path, *command) & {"numba", "scipy", "clevercsv", *SLOW} == set()


def test_an_evaluation_needs_no_scikit_learn(tmp_path):
    mmmf.datasets.sample().to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    assert imported_by(tmp_path, "evaluate", "ratings.csv") & SLOW == set()
