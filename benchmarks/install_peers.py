"""Install the libraries that mmmf is measured against, at the versions behind the figures.

They go into environments of their own, and building them needs gcc. Spark also needs Java and
OpenBLAS. R's mice is installed apart: `micromamba install -c conda-forge r-mice=3.19`.
"""

import os
import subprocess
import venv

from benchmarks.harness import PEERS_HOME, RECTOOLS_HOME

PEERS = [
    "cmfrec==3.5.1.post14",
    "crowd-kit==1.4.2",
    "implicit==0.7.3",
    "lightgbm==4.7.0",
    "myfm==0.4.0",
    "pyspark==4.3.0",
    "scikit-surprise==1.1.5",
    "sureal==0.9.0",
]
LIBMF = "libmf==0.9.2"
RECTOOLS = "rectools[torch]==0.19.0"  # needs older libraries than the other peers do
# A default build of LIBMF has neither AVX nor OpenMP, and takes twice as long.
# This one is for the processor that builds it: on another, delete .peers.
LIBMF_FLAGS = "-O3 -march=native -DUSEAVX -DUSEOMP -fopenmp"


def install(home, *arguments, **environment):
    if not home.exists():
        venv.create(home, with_pip=True)
    command = [home / "bin" / "python", "-m", "pip", "install", "--quiet", *arguments]
    subprocess.run(command, check=True, env=os.environ | environment)


if __name__ == "__main__":
    install(PEERS_HOME, *PEERS)
    flags = {"CFLAGS": LIBMF_FLAGS, "CXXFLAGS": LIBMF_FLAGS, "LDFLAGS": "-fopenmp"}
    install(PEERS_HOME, "--no-cache-dir", "--no-binary", "libmf", LIBMF, **flags)
    install(RECTOOLS_HOME, RECTOOLS)
