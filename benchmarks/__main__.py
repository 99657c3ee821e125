"""Run every benchmark, each module in a fresh process."""

import subprocess
import sys

from benchmarks import MODULES

for name in MODULES:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
