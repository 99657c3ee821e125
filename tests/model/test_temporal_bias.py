"""The temporal bias between and beyond ratings, against the Gaussian process's formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import mmmf
from mmmf.model.axes import select
from mmmf.model.temporal_bias import MEMORIES, TemporalBias

TIMES = np.array([0.0, 50, 4e3, 2e7, 2.1e7])
ASKED = np.array([-1e9, -30.0, 0, 20, 50, 3e3, 1e7, 2e7, 2.05e7, 3e7, 1e9])
BIAS = TemporalBias(
    spans=np.array([[0, 5], [0, 0]]),
    times=TIMES,
    means=np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32),
    usual=np.zeros(2, np.float32),
    amplitudes=np.float32([0.3, 0.5, 0.8]),
    variance=0.5,
    variance_left=0.0,
    forgets=True,
)


def test_the_mean_and_the_variance_are_the_gaussian_processs():
    mean = variance = 0
    for memory, values, amplitude in zip(MEMORIES, BIAS.means.T, BIAS.amplitudes, strict=True):
        across = np.exp(-np.abs(ASKED[:, None] - TIMES) / memory)
        weights = across @ np.linalg.inv(np.exp(-np.abs(TIMES[:, None] - TIMES) / memory))
        mean += weights @ values
        variance += amplitude**2 * (1 - (weights * across).sum(axis=1))
    assert_allclose(BIAS.at(np.zeros(len(ASKED), int), ASKED), [mean, variance], atol=1e-6)


def test_a_pair_without_a_time_gets_the_usual_bias_and_a_new_user_the_prior():
    assert_allclose(BIAS.at(np.array([0, -1]), np.array([np.nan, 0])), [[0, 0], [0.5, 0.98]])


def test_a_fitted_model_is_less_sure_far_from_a_users_ratings():
    random = np.random.default_rng(0)
    users, items = np.nonzero(np.ones((40, 60)))
    sittings = items % 3
    latents = random.normal(size=(40, 3))[users, sittings] + random.normal(0, 0.4, len(users))
    table = {"user": users, "item": items, "rating": np.digitize(latents, [-1, 0, 1])}
    ratings = pd.DataFrame(table).assign(time=1e9 + 86400 * sittings)
    model = mmmf.BayesianMMMF(rank=2, max_iter=240).fit(ratings)._model
    near, far = (model.temporal_bias.at(users, np.full(len(users), t))[1] for t in (1e9, 2e9))
    assert_allclose(far, np.square(model.temporal_bias.amplitudes).sum(), rtol=1e-5)
    assert (far > 3 * near).all()


def test_taking_users_leaves_no_other_time_behind():
    bias = replace(BIAS, spans=np.array([[3, 5], [0, 1], [1, 3], [0, 0]]), usual=np.arange(4.0))
    kept = select(bias, users=np.array([0, 2])).pruned(None)
    assert_array_equal(kept.times, TIMES[[3, 4, 1, 2]])
    assert_array_equal(kept.at(np.array([0, 1]), ASKED[4:6]), bias.at(np.array([0, 2]), ASKED[4:6]))

    left = mmmf.read_ratings([(0, 0, 1), (1, 0, 2)])
    kept = select(bias, users=np.array([0, 2])).pruned(replace(left, times=TIMES[[4, 2]]))
    assert_array_equal(kept.times, TIMES[[4, 2]])
    assert_array_equal(kept.spans, [[0, 1], [1, 2], [2, 2]])
