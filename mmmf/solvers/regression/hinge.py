"""The hinge loss, with its kink rounded off.

A regression's best weights put many margins exactly on the kink, where a gradient method stops too
early. So the solver minimises ever narrower roundings of the hinge instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from mmmf.compute.kernels import formula
from mmmf.compute.simd import Vector
from mmmf.losses import Loss
from mmmf.losses.penalties import Terms, smooth_hinge
from mmmf.losses.thresholds import AllThreshold, ImmediateThreshold, construction


@cache
def _rounded_hinge(width: float) -> Callable[[Vector], Terms]:
    @formula
    def rounded_hinge(m: Vector) -> Terms:
        """Return the terms of a smooth hinge that bends only within width/2 of a margin of 1."""
        value, slope, curvature = smooth_hinge(0.5 + (m - 1) / width)
        return width * value, slope, curvature / width

    return rounded_hinge


@dataclass(frozen=True)
class _Rounded(AllThreshold):
    """A threshold loss whose hinge is rounded off over `width`."""

    immediate: bool = False
    width: float = 1.0

    @property
    def terms(self) -> Callable[..., Terms]:
        return construction(_rounded_hinge(self.width), self.immediate)


def approaches(loss: Loss, widths: tuple[float, ...]) -> list[Loss]:
    """Return the losses to minimise in turn: ever narrower roundings of a hinge, or just `loss`."""
    if not isinstance(loss, AllThreshold) or loss.penalty != "hinge":
        return [loss]
    return [_Rounded("hinge", isinstance(loss, ImmediateThreshold), width) for width in widths]
