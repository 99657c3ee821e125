"""The standard normal distribution on vectors, accurate in single precision far into the tails.

Two smooth functions are interpolated from exact ones: Mills' ratio, and the distance
of a quantile from √(−2 log p).
"""

import math

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import (
    LANES,
    Vector,
    exp,
    full,
    interpolated,
    load,
    log,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)

# A finite number that stands for an infinite bound.
FAR = 1e4
_TINY = 1e-30
# A uniform number of 24 bits can be 0; half a step keeps its quantile finite.
_HALF_STEP = 2.0**-25


@interpolated(degree=8, domain=(0, 1))
def _mills(t: Vector) -> Vector:
    """Return Mills' ratio in a smooth form, Φ(−x) e^(x²/2) / t, where t = 1 / (1 + 0.3 x)."""
    return np.vectorize(_erfcx)((1 / t - 1) / 0.3 / 2**0.5) / 2 / t


def _erfcx(x: float) -> float:
    """Return e^(x²) erfc(x), from its asymptotic series where the first factor overflows."""
    if x < 25:
        return math.exp(x * x) * math.erfc(x)
    return (1 - 0.5 / x**2 + 0.75 / x**4) / (x * math.sqrt(math.pi))


@interpolated(degree=9, domain=(0.1, 0.922))
def _quantile(s: Vector) -> Vector:
    """Return r + Φ⁻¹(e^(−r²/2)), where s = r^−½, from the median to 100 standard deviations."""
    from scipy.special import ndtri_exp

    return s**-2 + ndtri_exp(-(s**-4) / 2)


@formula
def cdf(x: Vector, boost: Vector) -> Vector:
    """Return Φ(x) e^boost. The boost keeps a far tail from underflowing, and is 0 if x > 0."""
    t = 1 / (1 + 0.3 * abs(x))
    tail = exp(boost - 0.5 * x * x) * t * _mills(t)
    return where(x > 0, 1 - tail, tail)


@formula
def interval(low: Vector, high: Vector) -> tuple[Vector, Vector, Vector]:
    """Return (below, mass, boost) for the interval from `low` to `high` of a standard normal.

    `below` is the probability under the interval and `mass` that within it, both times e^boost so
    that they do not underflow. An interval whose middle is above 0 is first mirrored.
    """
    low, high = minimum(low, -high), minimum(high, -low)
    nearest = minimum(high, 0)
    boost = 0.5 * nearest * nearest
    below = cdf(low, boost)
    return below, maximum(cdf(high, boost) - below, _TINY), boost


@formula
def log_mass(mass: Vector, boost: Vector) -> Vector:
    """Return log(Φ(high) − Φ(low)), from the results of `interval`."""
    return log(mass) - boost


@formula
def inverse_cdf(p: Vector, boost: Vector) -> Vector:
    """Return the x at which `cdf(x, boost)` is p."""
    r = sqrt(2 * (boost - log(maximum(minimum(p, maximum(1 - p, _HALF_STEP)), _TINY))))
    distance = r - _quantile(1 / sqrt(r))
    return where(p > 0.5, distance, -distance)


@formula
def truncated(
    low: Vector, high: Vector, below: Vector, mass: Vector, boost: Vector, uniform: Vector
) -> Vector:
    """Draw a normal number between `low` and `high`, from the results of their `interval`."""
    draw = inverse_cdf(below + (uniform + _HALF_STEP) * mass, boost)
    return minimum(maximum(where(low + high > 0, -draw, draw), low), high)


def standard_normals(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Draw standard normal numbers in single precision, in under half of NumPy's time."""
    size = math.prod(shape)
    numbers = random.random(size + LANES, np.float32)
    _to_normal(numbers)
    return numbers[:size].reshape(shape)


@kernel
def _to_normal(numbers: np.ndarray) -> None:
    """Replace uniform numbers by standard normal ones. The last `LANES` numbers are padding."""
    for i in range(0, len(numbers) - LANES, LANES):
        uniform = load(numbers, i, LANES)
        store(numbers, i, inverse_cdf(uniform + _HALF_STEP, full(uniform, 0)))
