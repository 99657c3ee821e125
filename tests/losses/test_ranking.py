from itertools import pairwise

import numpy as np
import pytest

from mmmf.losses.ranking import margin_ranking, rank_groups


def double_loop(z, codes, margin, width=0.0, weights=None):
    weights = np.ones(len(z)) if weights is None else weights
    value, slopes = 0.0, np.zeros(len(z))
    for higher in range(len(z)):
        for lower in range(len(z)):
            if codes[higher] <= codes[lower]:
                continue
            shortfall = margin - (z[higher] - z[lower])
            if abs(shortfall) < width / 2:
                depth = shortfall + width / 2
                cost, slope = depth**2 / (2 * width), depth / width
            else:
                cost, slope = max(0, shortfall), shortfall > 0
            share = weights[higher] * weights[lower] / weights.sum()
            value += share * cost
            slopes[higher] -= share * slope
            slopes[lower] += share * slope
    return value, slopes


@pytest.mark.parametrize("K", [1, 2, 5, 11])
@pytest.mark.parametrize("width", [0, 0.01, 0.5])
@pytest.mark.parametrize("margin", [-1, 0, 1])
def test_it_matches_the_double_loop(K, width, margin):
    rng = np.random.default_rng(K)
    codes = rng.integers(K, size=60).astype(np.uint8)
    tied, far_from_zero = rng.integers(-8, 8, 60) / 4, rng.normal(1000, 1, 60)
    for z in tied, far_from_zero:
        for weights in None, rng.uniform(0, 2, 60):
            values, slopes = margin_ranking(z, codes, margin, width, weights)
            expected = double_loop(z, codes, margin, width, weights)
            assert values.sum() == pytest.approx(expected[0], abs=1e-9)
            np.testing.assert_allclose(slopes, expected[1], atol=1e-9)


def test_a_weight_is_a_repetition():
    rng = np.random.default_rng(0)
    z, codes, counts = rng.normal(size=30), rng.integers(4, size=30, dtype=np.uint8), [0, 1, 3] * 10
    weighted = margin_ranking(z, codes, 1, 0.2, np.array(counts, float))[0]
    repeated = margin_ranking(z.repeat(counts), codes.repeat(counts), 1, 0.2)[0]
    assert weighted.sum() == pytest.approx(repeated.sum())


def test_a_block_of_groups_in_single_precision():
    rng = np.random.default_rng(0)
    starts = np.array([0, 4, 4, 5, 45, 70, 80])
    z, codes = rng.normal(size=80).astype(np.float32), rng.integers(5, size=80, dtype=np.uint8)
    values, slopes = np.full((2, 80), np.nan, np.float32)
    rank_groups(starts[1:-1], z, codes, None, 1.0, 0.25, values, slopes)
    assert np.isnan(slopes[:4]).all() and np.isnan(slopes[70:]).all()
    for group in (slice(*ends) for ends in pairwise(starts[1:-1])):
        expected = double_loop(z[group].astype(float), codes[group], 1, 0.25)
        assert values[group].sum() == pytest.approx(expected[0], abs=1e-5)
        np.testing.assert_allclose(slopes[group], expected[1], atol=1e-6)


def test_more_pairs_than_any_loop_could_visit():
    n = 400_000
    values, slopes = margin_ranking(np.zeros(n), (np.arange(n) % 2).astype(np.uint8), 1)
    assert values.sum() == pytest.approx(n / 4)
    np.testing.assert_allclose(slopes[:2], [0.5, -0.5])
