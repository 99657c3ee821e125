"""The package as it is shipped: built into a wheel, and run away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
JOB = """
import sys, mmmf, mmmf.cli
assert mmmf.__file__.startswith(sys.argv[1]), mmmf.__file__
mmmf.datasets.sample().to_frame().to_csv("ratings.csv", index=False)
sys.argv[1:] = ["evaluate", "ratings.csv", "--json"]
mmmf.cli.main()
"""


def test_a_wheel_holds_every_file_and_runs_the_main_job(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    sources = [path for path in ROOT.glob("mmmf/**/*.*") if "__pycache__" not in path.parts]
    assert [path for path in sources if not (site / path.relative_to(ROOT)).exists()] == []

    environment = os.environ | {"PYTHONPATH": str(site)}
    output = subprocess.check_output(
        [sys.executable, "-c", JOB, site], cwd=tmp_path, env=environment
    )
    assert json.loads(output)["mae"] < 0.75
