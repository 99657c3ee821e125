import os
import platform
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import mmmf
from mmmf.compute.threads import Pool
from mmmf.data import Ids, Ratings, Scale
from mmmf.data.csr import group

FORMULA = """
from mmmf.compute.kernels import formula
@formula
def answer():
    return {}
"""
PROGRAM = """
from formulas import answer
from mmmf.compute.kernels import formula
from mmmf.compute.kernels import kernel
from mmmf.compute.simd import load, total
import numpy as np
def make(term):
    @formula
    def one_lane(values):
        return term() * total(load(values, 0, 1))
    @kernel
    def compute(values):
        return int(one_lane(values))
    return compute
compute = make(answer)
print(compute(np.ones(1)), len(compute.compiled.stats.cache_hits))
"""


def run_program(folder, value, **environment):
    (folder / "formulas.py").write_text(FORMULA.format(value))
    if not (folder / "program.py").exists():
        (folder / "program.py").write_text(PROGRAM)
    command, environment = [sys.executable, "-Bc", "import program"], os.environ | environment
    return subprocess.check_output(command, text=True, cwd=folder, env=environment).strip()


def test_the_disk_cache_hits_until_a_formula_in_another_file_changes(tmp_path):
    assert [run_program(tmp_path, value) for value in (1, 1, 2)] == ["1 0", "1 1", "2 0"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The processors named are x86-64.")
def test_a_cache_made_for_a_named_processor_serves_another_host(tmp_path):
    """The recipe in docs/production.md. The program pretends to be on each host in turn."""
    host = (
        "import llvmlite.binding as b, os\nb.get_host_cpu_name = lambda: os.environ['HOST_CPU']\n"
    )
    (tmp_path / "program.py").write_text(host + PROGRAM)
    named = {"NUMBA_CPU_NAME": "x86-64-v2", "NUMBA_CPU_FEATURES": ""}
    runs = [run_program(tmp_path, 1, HOST_CPU=cpu, **named) for cpu in ("znver3", "skylake")]
    assert runs == ["1 0", "1 1"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # A file in the folder's place stops even root.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert [run_program(tmp_path, 1, **homes) for _ in range(2)] == ["1 0", "1 0"]


def test_a_full_disk_costs_only_the_compiling(tmp_path):
    pytest.importorskip("resource")
    no_room = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    (tmp_path / "program.py").write_text(no_room + PROGRAM)
    assert [run_program(tmp_path, 1) for _ in range(2)] == ["1 0", "1 0"]


def test_a_pool_keeps_order_and_passes_errors_on():
    with Pool(3) as pool:
        assert pool.map(lambda n: n * n, range(200)) == [n * n for n in range(200)]
        with pytest.raises(ZeroDivisionError):
            pool.map(lambda n: 1 / (n - 150), range(200))


def test_grouping_is_a_stable_sort_and_blocks_cover_the_rows():
    rng = np.random.default_rng(0)
    rows, others = rng.integers(5000, size=(2, 200_000), dtype=np.int32)
    grouped = group(rows, others, others.astype(np.uint8), 5003)
    np.testing.assert_array_equal(grouped.others, others[np.argsort(rows, kind="stable")])
    np.testing.assert_array_equal(grouped.counts, np.bincount(rows, minlength=5003))
    assert len(grouped.blocks) > 1
    assert [row for block in grouped.blocks for row in range(*block)] == list(range(5003))


def test_one_huge_row_does_not_cost_memory_for_each_thread():
    n = 200_000
    users = np.tile(np.arange(n, dtype=np.int32), 2)
    items = np.r_[np.zeros(n), 1 + np.arange(n) % 999].astype(np.int32)
    codes = np.random.default_rng(0).integers(5, size=2 * n, dtype=np.uint8)
    ratings = Ratings(
        Ids(np.arange(n)), Ids(np.arange(1000)), Scale.of(range(5)), users, items, codes
    )

    def peak(threads):
        tracemalloc.start()
        mmmf.MMMF(rank=8, regularization=5, max_iter=1, n_jobs=threads).fit(ratings)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # compiles
    assert peak(8) < 1.1 * peak(1)
