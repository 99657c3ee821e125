"""The programs behind every figure in the manual, most of them beside other libraries.

    python -m benchmarks.install_peers    # once
    python -m benchmarks                  # everything
    python -m benchmarks.race             # one module; --help lists its parts and options
    python -m benchmarks.replay live      # one part

The data sets are read from the folder that MMMF_DATA names. With MMMF_TOY=1, everything runs at a
toy size, which shows that it works and measures nothing.
"""

MODULES = (
    "accuracy",
    "bayesian",
    "behaviour",
    "cluster",
    "defaults",
    "inference",
    "later",
    "orders",
    "race",
    "reading",
    "replay",
    "scale",
    "scores",
    "serving",
    "speed",
    "start",
    "surveys",
)
