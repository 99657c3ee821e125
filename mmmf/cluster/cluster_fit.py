"""From shards to a model, by the solvers of one machine."""

from functools import partial
from pathlib import Path

from mmmf.cluster.checkpoint import Checkpoint
from mmmf.cluster.sharded import Sharded
from mmmf.cluster.sharded_passes import ClusterPasses
from mmmf.cluster.workers import plain_failures
from mmmf.compute.threads import Pool
from mmmf.model.point import PointModel
from mmmf.solvers.cg.factorize import Monitor, Start, describe, factorize
from mmmf.solvers.cg.fit_state import Fit, Settings


@plain_failures()
def fit_shards(
    settings: Settings,
    ratings: Sharded,
    monitor: Monitor,
    folder: Path | None,
) -> PointModel:
    """A model without ratings. `folder` is for a checkpoint."""
    start: Start = Fit.start
    if folder:
        checkpoint = Checkpoint(folder, settings, ratings)
        start, monitor = checkpoint.start, partial(checkpoint.watch, monitor)
    with Pool() as pool:
        sides = partial(describe, pool=pool)
        return factorize(settings, ClusterPasses(ratings), sides, monitor, start)
