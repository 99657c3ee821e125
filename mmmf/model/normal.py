"""The standard normal distribution on lanes, accurate in single precision far into the tails.

Two smooth functions are interpolated once, from scipy's exact ones: Mills' ratio, and the distance
of a quantile from √(−2 log p).
"""

from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, ndtri_exp

from mmmf.kernels import formula
from mmmf.lanes import Vector, exp, full, log, maximum, minimum, sqrt, where

# Stands for an infinite bound.
FAR = 1e4
_TINY = 1e-30


def _coefficients(function: object, degree: int, domain: tuple[float, float]) -> tuple[float, ...]:
    series = Chebyshev.interpolate(function, degree, domain)  # type: ignore[type-var]
    return tuple(series.convert(kind=Polynomial).coef[::-1].tolist())


# Φ(−x) e^(x²/2) / t, in t = 1 / (1 + 0.3 x).
_MILLS = _coefficients(lambda t: erfcx((1 / t - 1) / 0.3 / 2**0.5) / 2 / t, 8, (0, 1))
# r + Φ⁻¹(e^(−r²/2)), in s = r^−½, from the median out to a hundred standard deviations.
_QUANTILE = _coefficients(lambda s: s**-2 + ndtri_exp(-(s**-4) / 2), 9, (0.1, 0.922))


@formula
def _horner(coefficients: tuple[float, ...], x: Vector) -> Vector:
    result = full(x, coefficients[0])
    for power in range(1, len(coefficients)):
        result = result * x + coefficients[power]
    return result


@formula
def cdf(x: Vector, boost: Vector) -> Vector:
    """Φ(x) e^boost. The boost keeps a far tail from underflowing, and must be 0 where x > 0."""
    t = 1 / (1 + 0.3 * abs(x))
    tail = exp(boost - 0.5 * x * x) * t * _horner(_MILLS, t)
    return where(x > 0, 1 - tail, tail)


@formula
def interval(low: Vector, high: Vector) -> tuple[Vector, Vector, Vector]:
    """(below, mass, boost) of an interval, mirrored if its middle is above 0.

    `below` is the chance of falling short of it and `mass` of falling in it, both times e^boost.
    """
    low, high = minimum(low, -high), minimum(high, -low)
    nearest = minimum(high, 0)
    boost = 0.5 * nearest * nearest
    below = cdf(low, boost)
    return below, maximum(cdf(high, boost) - below, _TINY), boost


@formula
def log_mass(mass: Vector, boost: Vector) -> Vector:
    """log(Φ(high) − Φ(low)), from the parts of `interval`."""
    return log(mass) - boost


@formula
def truncated(
    low: Vector, high: Vector, below: Vector, mass: Vector, boost: Vector, uniform: Vector
) -> Vector:
    """A draw between `low` and `high`, by inverting the distribution of their `interval`."""
    # A uniform number of 24 bits can be 0; half a step keeps the draw off an infinite bound.
    p = below + (uniform + 2.0**-25) * mass
    r = sqrt(2 * (boost - log(maximum(minimum(p, maximum(1 - p, 2.0**-25)), _TINY))))
    distance = r - _horner(_QUANTILE, 1 / sqrt(r))
    draw = where(p > 0.5, distance, -distance)
    draw = where(low + high > 0, -draw, draw)
    return minimum(maximum(draw, low), high)
