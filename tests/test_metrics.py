import math

import numpy as np
import pytest
from sklearn import metrics as reference

from mmmf import metrics


def test_errors_on_a_worked_example():
    truth, predicted = np.array([1.0, 3, 5, 4]), np.array([2.0, 3, 2, 4])
    assert metrics.mean_absolute_error(truth, predicted) == 1
    assert metrics.zero_one_error(truth, predicted) == 0.5
    assert metrics.root_mean_squared_error(truth, predicted) == math.sqrt(10 / 4)
    assert metrics.standard_error(np.array([1.0, 0, 3, 0])) == pytest.approx(math.sqrt(2) / 2)


@pytest.mark.parametrize(
    ("levels", "distance"), [([1, 2, 3, 4, 5], 1.6), ([0, 1], 0.5), (range(1, 7), 35 / 18)]
)
def test_guessing_error(levels, distance):
    assert metrics.guessing_error(np.array(levels, dtype=float)) == pytest.approx(distance)


def test_log_loss_is_scikit_learns_and_stays_finite():
    rng = np.random.default_rng(0)
    probabilities, codes = rng.dirichlet(np.ones(4), 200), rng.integers(4, size=200)
    chances = probabilities[np.arange(200), codes]
    assert metrics.log_loss(chances) == pytest.approx(reference.log_loss(codes, probabilities))
    assert math.isfinite(metrics.log_loss(np.zeros(1, dtype=np.float32)))


def test_roc_auc_is_scikit_learns_with_ties():
    rng = np.random.default_rng(1)
    positive = rng.random(500) < 0.3
    scores = np.round(positive + rng.normal(size=500))
    assert metrics.roc_auc(positive, scores) == pytest.approx(
        reference.roc_auc_score(positive, scores)
    )


def test_per_user_ndcg_is_scikit_learns_one_user_at_a_time():
    rng = np.random.default_rng(2)
    users, gains = 2 * rng.integers(80, size=300), rng.integers(3, size=300).astype(np.uint8)
    scores = np.round(gains + rng.normal(size=300))
    own = [users == user for user in np.unique(users)]
    each = [reference.ndcg_score([gains[m]], [scores[m]]) for m in own if np.ptp(gains[m]) > 0]
    assert len(each) < len(own)
    assert metrics.per_user_ndcg(users, gains, scores) == pytest.approx(np.mean(each))


def test_list_ndcgs_on_a_worked_example():
    users, places = np.array([0, 1, 1, 3, 3, 3, 3]), np.array([0, 2, 3, 0, 1, 2, 3])
    second = (1 / 2) / (1 + 1 / math.log2(3))
    assert metrics.list_ndcgs(users, places, 3) == pytest.approx([1, second, 1])


def test_sign_test_is_two_tailed_and_drops_ties():
    errors, other = np.array([0] * 9 + [2] + [1] * 30), np.ones(40)
    assert metrics.sign_test(errors, other) == (9, 1, pytest.approx(2 * 11 / 1024))
    assert metrics.sign_test(other, other) == (0, 0, 1)


def test_undefined_measures_are_nan():
    one = np.ones(1)
    assert math.isnan(metrics.standard_error(one))
    assert math.isnan(metrics.roc_auc(one, one))
    assert math.isnan(metrics.per_user_ndcg(np.zeros(3, dtype=int), np.ones(3), np.arange(3)))
    assert math.isnan(metrics.mean(one[:0]))
