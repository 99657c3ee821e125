"""From shards to a model, by the solvers of one machine."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mmmf.cluster.checkpoint import Checkpoint
from mmmf.cluster.passes import ClusterPasses
from mmmf.cluster.sharded import Sharded
from mmmf.cluster.workers import plain_failures
from mmmf.kernels import Pool
from mmmf.model.point import PointModel
from mmmf.solvers.factorize import describe, factorize
from mmmf.solvers.fitting import Fit, Settings


@plain_failures()
def fit_shards(
    settings: Settings,
    ratings: Sharded,
    monitor: Callable[..., bool],
    folder: Path | None,
) -> PointModel:
    """A model without ratings. `folder` is for a checkpoint."""
    checkpoint = folder and Checkpoint(folder, settings, ratings)

    def watch(iteration: int, value: float, snapshot: Any) -> bool:
        # The parameters of a replayed iteration are gone, so there is nothing to validate.
        is_gone = checkpoint and checkpoint.is_replaying
        return monitor(iteration, value, (lambda: None) if is_gone else snapshot)

    with Pool() as pool:
        start = checkpoint.start if checkpoint else Fit.start
        return factorize(
            settings, ClusterPasses(ratings), partial(describe, pool=pool), watch, start
        )
