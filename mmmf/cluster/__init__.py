"""The CG solvers on a Dask cluster. This is the only package that imports Dask.

The workers read the ratings (sharding.py) and keep them twice, in shards of users and in shards of
items (shards.py, sharded.py). With the other side fixed, every row is a problem of its own, so a
pass runs one machine's kernel on each shard (exchange.py, sharded_passes.py) and gives the same
bits. The solver runs in the process that asked for the fit, the driver, which holds the parameters.
"""

from importlib.util import find_spec

from mmmf.errors import InputError

if not find_spec("distributed"):
    raise InputError("A cluster needs Dask: pip install 'mmmf[cluster]'")
