"""What weights mean to whole fits. test_objective.py checks them in the objective."""

from dataclasses import replace

import numpy as np
import pytest
from reference import loss_of
from scipy.optimize import minimize

import mmmf
from mmmf.synthetic import generate


@pytest.fixture(scope="module")
def ratings():
    return generate(200, 80, 6000, rank=3)


def weighted(ratings, weights):
    return replace(ratings, weights=np.full(len(ratings), weights, np.float32))


@pytest.mark.parametrize("weight", [2.0, 2.0**-14])
@pytest.mark.parametrize("options", [{}, {"solver": "joint"}, {"plain": True}], ids=str)
def test_one_weight_for_all_only_scales_the_regularization(ratings, options, weight):
    plain, scaled = (mmmf.MMMF(4, **options).fit(r) for r in (ratings, weighted(ratings, weight)))
    assert scaled.regularization_ == pytest.approx(weight * plain.regularization_, rel=1e-3)
    np.testing.assert_allclose(
        scaled.predict_proba(ratings), plain.predict_proba(ratings), atol=2e-3
    )


@pytest.mark.parametrize("method", ["fit", "update"])
def test_corrupt_ratings_of_little_weight_do_little_harm(method):
    train, test = generate(600, 200, 40_000, rank=3).split(0.3)
    corrupt = np.random.default_rng(0).random(len(train)) < 0.4
    train = replace(train, codes=np.where(corrupt, 4 - train.codes, train.codes))

    def error(ratings):
        model = mmmf.MMMF(4).fit(train.take(~corrupt))
        return -getattr(model, method)(ratings).score(test)

    clean, light = error(train.take(~corrupt)), error(weighted(train, np.where(corrupt, 0.001, 1)))
    assert light < clean + 0.01 < error(train) - 0.1


def test_a_weighted_user_is_folded_in_at_the_minimum_of_the_counted_losses(ratings):
    estimator = mmmf.MMMF(2, plain=True, regularization=2).fit(ratings)
    model, times = estimator._model, [1, 2, 3, 1, 2, 1, 1, 4, 2, 1]
    items, codes = np.arange(10), np.array([0, 1, 2, 3, 4, 4, 2, 1, 3, 0])
    person = mmmf.read_ratings([("new", *one) for one in zip(items, codes + 1, strict=True)])
    folded = estimator.fold_in(weighted(person, times))

    def objective(x):
        scores = model.item_factors[items, :2] @ x[:2]
        listed = zip(scores.repeat(times), codes.repeat(times), strict=True)
        return sum(loss_of(model.loss, z, y, x[2:]) for z, y in listed) + x[:2] @ x[:2]

    found = np.r_[folded.user_factors_.loc["new"], folded.thresholds_.loc["new"]]
    np.testing.assert_allclose(found, minimize(objective, np.zeros(6)).x, atol=2e-3)


@pytest.mark.parametrize("heavy", [[0], [7], [1, 50, 900, 2000, 5000]], ids=str)
def test_a_few_very_heavy_ratings_do_not_decide_the_regularization(heavy):
    train, test = generate(400, 150, 12_000, rank=3).split(0.2)
    weights = np.ones(len(train))
    weights[heavy] = 10_000
    plain, weighted = (
        mmmf.MMMF(8).fit(train, sample_weight=w) for w in (np.ones_like(weights), weights)
    )
    assert weighted.regularization_ == pytest.approx(plain.regularization_, rel=0.15)
    assert weighted.score(test) == pytest.approx(plain.score(test), abs=0.02)
