"""Margin penalties f(m), from section 2.1 of Rennie and Srebro (2005).

A penalty's formula takes margins, as a vector or an array, and gives the value, the slope and a
curvature. The curvature only sizes Newton steps, which the solvers check before they take them, so
where f'' vanishes a positive stand-in serves better than the truth.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmmf.compute.kernels import formula
from mmmf.compute.simd import Vector, exp, log1p, maximum, minimum, where

Terms = tuple[Vector, Vector, Vector]


@formula
def logistic(m: Vector) -> Terms:
    """f(m) = log(1 + e^-m)"""
    tail = exp(-abs(m))
    likelier = 1 / (1 + tail)
    rarer = tail * likelier
    return log1p(tail) - minimum(m, 0), -where(m < 0, likelier, rarer), likelier * rarer


@formula
def hinge(m: Vector) -> Terms:
    """f(m) = max(0, 1 - m). The curvature, capped, comes from the tightest parabola above f."""
    shortfall = 1 - m
    slope = where(shortfall > 0, -1, 0 * m)
    return maximum(shortfall, 0), slope, 0.5 / maximum(abs(shortfall), 0.25)


@formula
def smooth_hinge(m: Vector) -> Terms:
    """f(m) = 0 from 1 up, (1 - m)²/2 between 0 and 1, and 1/2 - m from 0 down."""
    bend = minimum(maximum(1 - m, 0), 1)
    return 0.5 * bend * bend - minimum(m, 0), -bend, 1 / maximum(4 * (m - 0.5) * (m - 0.5), 1)


@formula
def modified_least_squares(m: Vector) -> Terms:
    """f(m) = max(0, 1 - m)²"""
    shortfall = maximum(1 - m, 0)
    return shortfall * shortfall, -2 * shortfall, 2 / maximum(m * abs(m), 1)


@dataclass(frozen=True)
class Penalty:
    """A margin penalty: its formula, and the typical size of its margins."""

    terms: Callable[[Vector], Terms]
    # Roughly the margin that stands for one unit of log odds. It only sets where fits start.
    unit: float


PENALTIES = {
    "logistic": Penalty(logistic, unit=1.0),
    "smooth-hinge": Penalty(smooth_hinge, unit=0.5),
    "hinge": Penalty(hinge, unit=0.7),
    "modified-least-squares": Penalty(modified_least_squares, unit=0.4),
}


def zero_one(m: np.ndarray) -> np.ndarray:
    """Return 1 where the margin is not positive. It has no slope, so it is for evaluation only."""
    return (m <= 0).astype(float)


def margin_error(m: np.ndarray) -> np.ndarray:
    """Return 1 where the margin is under 1. It is for evaluation only."""
    return (m < 1).astype(float)
