"""R-hat and the effective sample size, on processes for which they are known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from mmmf.solvers.gibbs.convergence import r_hat_and_ess


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_an_autoregression_has_its_known_effective_size(memory):
    normals = np.random.default_rng(0).normal(size=(4, 2000, 30))
    r_hat, ess = r_hat_and_ess(lfilter([1], [1, -memory], normals, axis=1))
    assert r_hat.max() < 1.05
    assert np.median(ess) == pytest.approx(8000 * (1 - memory) / (1 + memory), rel=0.1)


def test_the_figures_are_those_of_arviz():
    """They come from `array_stats.rhat` and `array_stats.ess` of arviz-stats 0.8."""
    noise = np.sin(0.7 * np.arange(1, 405).reshape(4, 101) ** 2)
    slow, last = lfilter([1], [1, -0.8], noise, axis=1), np.array([[0], [0], [0], [1]])
    wider, heavy_tailed, tied = (
        noise * (1 + 3 * last),
        np.tan(1.57 * noise) + 2 * last,
        slow.round(),
    )
    r_hat, ess = r_hat_and_ess(np.stack([noise, slow, wider, heavy_tailed, tied], axis=-1))
    assert r_hat == pytest.approx([1.003019, 1.052459, 1.263266, 1.01118, 1.05655], abs=1e-5)
    assert ess == pytest.approx([373.3, 67.9, 352.9, 345.2, 58.8], rel=0.03)


def test_r_hat_sees_chains_that_differ_drift_or_are_stuck():
    traces = np.random.default_rng(0).normal(size=(2, 400, 5))
    traces[0, :, 0] += 2
    traces[:, 200:, 1] += 2
    traces[0, :, 2] *= 5  # the same centre, so only folding shows it
    traces[:, :, 3] = [[1], [2]]
    traces[:, :, 4] = 7
    r_hat, _ = r_hat_and_ess(traces)
    assert (r_hat[:4] > 1.2).all()
    assert np.isfinite(r_hat).tolist() == [True] * 4 + [False]
