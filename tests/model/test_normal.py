"""The normal distribution on lanes, against scipy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import LANES, load, store
from mmmf.model.normal import FAR, interval, log_mass, standard_normals, truncated

BOUNDS = [(-FAR, FAR), (-1, 2), (0.1, 0.11), (-FAR, 0), (-FAR, 3), (3, 4), (8, 8.5)]
BOUNDS += [(start, FAR) for start in (5, 15, 40, 90)] + [(30, 30.02)]
BOUNDS += [(-high, -low) for low, high in BOUNDS[4:]]


@kernel
def _draw(lows, highs, uniforms, draws, log_masses):
    for i in range(0, len(lows), LANES):
        low, high = load(lows, i, LANES), load(highs, i, LANES)
        below, mass, boost = interval(low, high)
        store(draws, i, truncated(low, high, below, mass, boost, load(uniforms, i, LANES)))
        store(log_masses, i, log_mass(mass, boost))


def draw(low, high, uniforms):
    uniforms = np.asarray(uniforms, np.float32)
    arrays = [np.full_like(uniforms, each) for each in (low, high, uniforms, 0, 0)]
    _draw(*arrays)
    return arrays[3], arrays[4][0]


@pytest.mark.parametrize(("low", "high"), BOUNDS)
def test_truncated_draws_have_scipys_quantiles_far_into_the_tails(low, high):
    uniforms = (np.arange(1024) + 0.5) / 1024
    draws, _ = draw(low, high, uniforms)
    assert_allclose(stats.truncnorm(low, high).cdf(np.sort(draws)), uniforms, atol=4e-3)


@pytest.mark.parametrize(("low", "high"), BOUNDS)
def test_an_intervals_log_mass_is_scipys(low, high):
    near, far = special.log_ndtr([min(high, -low), min(low, -high)])
    expected = near + np.log1p(-np.exp(far - near))
    assert draw(low, high, np.zeros(LANES))[1] == pytest.approx(expected, rel=1e-5, abs=2e-4)


@pytest.mark.parametrize(("low", "high"), [*BOUNDS, (2, 2), (500, FAR)])
def test_the_extreme_uniform_numbers_give_draws_near_the_mass(low, high):
    draws, _ = draw(low, high, [0, 1 - 2.0**-24] * (LANES // 2))
    assert ((np.float32(low) <= draws) & (draws <= np.float32(high))).all()
    assert np.abs(draws - np.clip(0, low, high)).max() < 6


def test_standard_normals_are_normal():
    numbers = standard_normals(np.random.default_rng(0), (2001, 101))
    assert numbers.shape == (2001, 101)
    assert stats.kstest(numbers.ravel(), "norm").pvalue > 0.01
    assert np.mean(numbers**4) == pytest.approx(3, abs=0.06)
