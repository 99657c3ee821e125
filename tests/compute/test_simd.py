import numpy as np
import pytest

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import LANES, exp, full, load, log, log1p, maximum, store, total, where


def applied(function):
    @kernel
    def apply(values, out):
        for at in range(0, len(values), LANES):
            store(out, at, function(load(values, at, LANES)))

    return apply


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-6), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("function", "values"),
    [
        (exp, np.linspace(-59, 80, 4096)),
        (log, np.geomspace(1e-30, 1e30, 4096)),
        (log, np.linspace(0.5, 2, 4096)),
        (log1p, np.linspace(0, 1, 4096)),
    ],
)
def test_functions_match_numpy(function, values, dtype, tolerance):
    values = values.astype(dtype)
    out = np.empty_like(values)
    applied(function)(values, out)
    np.testing.assert_allclose(out, function(values.astype(float)), rtol=tolerance)


@pytest.mark.parametrize("width", [1, 6, 8, 40])
def test_arithmetic_matches_numpy(width):
    @kernel
    def compute(table):
        x, y = load(table, 0, width), load(table, (1, 0), width)
        x += full(x, 0.5)
        return total(where((x > y) | (x < 0), 2 * abs(x), -y) / (3 - maximum(y, 0)))

    table = np.random.default_rng(0).uniform(-1, 1, (2, width))
    x, y = table[0] + 0.5, table[1]
    expected = np.where((x > y) | (x < 0), 2 * abs(x), -y) / (3 - np.maximum(y, 0))
    assert compute(table) == pytest.approx(expected.sum())
