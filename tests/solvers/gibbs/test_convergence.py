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


def test_r_hat_sees_chains_that_disagree_and_a_chain_that_drifts():
    traces = np.random.default_rng(0).normal(size=(2, 4000, 3))
    traces[0, :, 0] += 2  # the halves' means are 2, 2, 0 and 0, whose variance is 4/3
    traces[:, 2000:, 1] += 2
    traces[:, :, 2] = 7
    r_hat, ess = r_hat_and_ess(traces)
    assert r_hat[:2] == pytest.approx((1 + 4 / 3) ** 0.5, rel=0.03)
    assert (ess[:2] < 10).all()
    assert np.isnan(r_hat[2])
