"""The model of what comes next, against direct sums and finite differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from serving import train

from mmmf.lists import next_fit
from mmmf.lists.implicit_als import fit_implicit
from mmmf.lists.next_items import COUNT_HALF_LIVES, HISTORY_HALF_LIVES

TIMES = np.sort(np.random.default_rng(0).integers(300, size=len(train))).astype(float)
DATED = replace(train.take(np.random.default_rng(1).permutation(len(train))), times=TIMES)


def decays(times, half_life):
    """2^(−later ratings / half-life), shared equally among the ratings of one time."""
    later = pd.Series(times).rank(method="first", ascending=False) - 1
    return (0.5 ** (later / half_life)).groupby(times).transform("mean").to_numpy()


def test_counts_decay_with_each_later_rating():
    stops = np.searchsorted(TIMES, [100, 180, 250]).tolist()
    *_, features = next_fit._features(DATED, TIMES, stops)
    past = DATED.take(slice(stops[-1]))
    for logs, half_life in zip(features.logs.T, COUNT_HALF_LIVES * len(DATED), strict=False):
        counts = np.bincount(past.columns, decays(past.times, half_life), len(past.items))
        assert_allclose(logs, np.log(counts + 0.5), atol=1e-6)


def test_a_taste_is_a_ridge_regression_on_the_decayed_history():
    implicit, weights = fit_implicit(DATED, 1), np.array([2.0, 0.5])
    own, Q = DATED.take(DATED.rows == 7), implicit.item_factors.astype(float)
    target = np.zeros(len(Q))
    for weight, half_life in zip(weights, HISTORY_HALF_LIVES, strict=True):
        decay = decays(own.times, half_life)
        target[own.columns] += weight * decay / np.sqrt(1 + decay.sum())
    best = np.linalg.solve(Q.T @ Q + implicit.regularization * np.eye(Q.shape[1]), Q.T @ target)
    assert_allclose(next_fit.tastes(DATED, implicit, weights)[7], best, atol=1e-5)


def test_the_gradient_is_that_of_the_loss():
    windows = [known for known, _ in next_fit._replay(DATED, TIMES, 1)][:3]
    weights = next_fit._PRIOR + np.random.default_rng(0).normal(0, 0.2, len(next_fit._PRIOR))
    ahead, behind = (
        approx_fprime(weights, lambda w: next_fit._loss(w, windows)[0], step)
        for step in (0.01, -0.01)
    )
    assert_allclose(next_fit._loss(weights, windows)[1], (ahead + behind) / 2, rtol=0.01, atol=0.03)
