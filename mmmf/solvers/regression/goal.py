"""The losses that a regression can minimise, each built on one of the factorization's losses."""

from dataclasses import dataclass

import numpy as np

from mmmf.data.shares import smoothed
from mmmf.errors import InputError
from mmmf.losses import Loss, check_choice, make_loss

# The loss behind each name. With two levels, all-threshold is the plain binary loss.
_BUILT_ON = {
    "all-threshold": "all-threshold",
    "immediate-threshold": "immediate-threshold",
    "ordistic": "ordistic",
    "squared": "squared",
    "multi-class": "all-threshold",
    "binary": "all-threshold",
    "ranking": "all-threshold",
}


@dataclass(frozen=True)
class Goal:
    """What a regression minimises: the `loss=` that was named, and the `Loss` that computes it."""

    name: str
    loss: Loss
    values: np.ndarray  # each of the K levels as a number
    high: int = 1  # the binary loss separates this level and those above it from the rest
    ranking_weight: float = 0.0
    ranking_margin: float = 1.0

    def __post_init__(self) -> None:
        if self.name == "multi-class" and self.ranking_weight:
            raise InputError(
                "The multi-class loss has no single score to rank by. Leave out `ranking_weight=`."
            )
        if self.name == "ranking" and self.ranking_margin <= 0:
            raise InputError(
                "The ranking loss needs a positive `ranking_margin=`, such as 1. Without one,"
                " giving every sample the same score would cost nothing."
            )

    @property
    def per_level(self) -> bool:
        """Whether each level has its own score (one against the rest). Two levels need only one."""
        return self.name == "multi-class" and len(self.values) > 2

    def targets(self, codes: np.ndarray) -> np.ndarray:
        """Return the codes that `loss` is evaluated on, with a column for each score."""
        column = codes[:, None]
        if self.per_level:
            return (column == np.arange(len(self.values))).astype(np.uint8)
        return (column >= self.high).astype(np.uint8) if self.name == "binary" else column

    def start(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the initial cuts, which suit scores of zero."""
        values = np.arange(2.0) if self.per_level or self.name == "binary" else self.values
        counts = np.bincount(targets.ravel(), weights.repeat(targets.shape[1]), len(values))
        return self.loss.start(smoothed(counts, 1e-3 * counts.sum()), values)

    def interval(self, z: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Return the code of each score's threshold interval, or of the best-scoring level."""
        return z.argmax(axis=1) if self.per_level else self.loss.interval(z, cuts)


def loss_behind(name: str, penalty: str, priors: str) -> Loss:
    """Return the `Loss` that computes the regression loss called `name`."""
    check_choice("loss", name, _BUILT_ON)
    if name == "ranking" and penalty != "logistic":
        raise InputError(
            "The ranking loss takes no penalty. Leave out `penalty=`, or choose a threshold loss."
        )
    return make_loss(_BUILT_ON[name], penalty, priors)
