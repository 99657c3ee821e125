import numpy as np
import pytest
from reference import LOSSES, PENALTY, finite_differences, loss_of
from scipy.optimize import isotonic_regression

from mmmf.errors import InputError
from mmmf.losses import PENALTIES, make_loss
from mmmf.losses.calibration import fit_sharpness
from mmmf.losses.derivatives import derivatives
from mmmf.losses.loss import Limits
from mmmf.losses.order import put_rows_in_order
from mmmf.losses.ordistic import Ordistic
from mmmf.losses.penalties import margin_error, zero_one
from mmmf.losses.thresholds import AllThreshold, ImmediateThreshold


def problem(loss, K, n=37):
    rng = np.random.default_rng(K)
    cuts = loss.start(rng.dirichlet(np.full(K, 5)), np.arange(K, dtype=float))
    return rng.normal(0, 2, n), rng.integers(K, size=n), cuts, rng.uniform(0, 2, n)


@pytest.mark.parametrize("K", [2, 5, 11])
@pytest.mark.parametrize("loss", LOSSES, ids=str)
class TestEveryLoss:
    def test_value_and_slopes_match_the_paper(self, loss, K):
        z, y, cuts, weights = problem(loss, K)

        def values(z, cuts):
            return weights * [loss_of(loss, *entry, cuts) for entry in zip(z, y, strict=True)]

        found = derivatives(loss, z, y, cuts, weights)
        np.testing.assert_allclose(found.values, values(z, cuts), atol=1e-10)
        slopes = (values(z + 1e-6, cuts) - values(z - 1e-6, cuts)) / 2e-6
        np.testing.assert_allclose(found.slopes, slopes, atol=1e-6)
        if loss.learns_cuts:
            slopes = finite_differences(lambda cuts: values(z, cuts).sum(), cuts)
            np.testing.assert_allclose(found.cut_slopes, slopes, atol=1e-5)

    def test_extreme_scores_stay_finite(self, loss, K):
        z, y, cuts, _ = problem(loss, K)
        found = derivatives(loss, 1e4 * z, y, cuts)
        assert all(np.isfinite(part).all() for part in found)
        assert (found.curvatures >= 0).all()

    def test_probabilities_sum_to_one_and_rise_with_the_score(self, loss, K):
        z, _, cuts, _ = problem(loss, K)
        chances = loss.probabilities(np.sort(z), cuts, 1.5)
        assert chances.shape == (len(z), K)
        assert (chances >= 0).all()
        np.testing.assert_allclose(chances.sum(axis=1), 1)
        assert (np.diff(chances @ np.arange(K)) > 0).all()

    def test_the_interval_is_the_median_or_else_the_mode(self, loss, K):
        z, _, cuts, _ = problem(loss, K)
        chances = loss.probabilities(z, cuts)
        median = (chances.cumsum(axis=1) < 0.5).sum(axis=1)
        expected = median if loss.median_is_interval else chances.argmax(axis=1)
        np.testing.assert_array_equal(loss.interval(z, cuts), expected)


@pytest.mark.parametrize("loss", [AllThreshold(), ImmediateThreshold(), Ordistic()], ids=str)
def test_smooth_losses_give_their_true_curvature(loss):
    z, y, cuts, _ = problem(loss, 5)
    above, below = (derivatives(loss, z + h, y, cuts).slopes for h in (1e-6, -1e-6))
    found = derivatives(loss, z, y, cuts).curvatures
    np.testing.assert_allclose(found, (above - below) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("penalty", PENALTY)
def test_constructions_bound_their_errors(penalty):
    z, y, cuts, _ = problem(AllThreshold(), 6, n=2000)
    predicted = AllThreshold().interval(z, cuts)
    for loss, error in (AllThreshold, abs(predicted - y)), (ImmediateThreshold, predicted != y):
        bound = derivatives(loss(penalty), z, y, cuts).values / PENALTY[penalty](0)
        assert (bound >= error).all()


@pytest.mark.parametrize("penalty", PENALTIES)
def test_penalties_run_on_arrays_and_have_the_slope_of_their_value(penalty):
    f, margins = PENALTIES[penalty].terms, np.linspace(-3.01, 3.03, 50)
    slopes = (f(margins + 1e-6)[0] - f(margins - 1e-6)[0]) / 2e-6
    np.testing.assert_allclose(f(margins)[1], slopes, atol=1e-6)
    assert (f(margins)[2] > 0).all()


def test_counting_penalties():
    margins = np.array([-1, 0, 0.5, 1])
    assert zero_one(margins).tolist() == [1, 1, 0, 0]
    assert margin_error(margins).tolist() == [1, 1, 1, 0]


def test_two_level_ordistic_is_logistic_in_twice_the_score():
    z, y, cuts, _ = problem(Ordistic(False), 2)
    found = derivatives(Ordistic(False), z, y, cuts).values
    np.testing.assert_allclose(found, np.logaddexp(0, -(2 * y - 1) * 2 * z), atol=1e-12)


def test_ordering_is_isotonic_regression():
    rng = np.random.default_rng(0)
    cuts, weights = rng.normal(size=(50, 8)), rng.uniform(0.1, 3, (50, 8))
    expected = cuts.copy()
    for row, weight in zip(expected, weights, strict=True):
        row[:6] = isotonic_regression(row[:6], weights=weight[:6]).x.clip(-0.5, 0.5)
    put_rows_in_order(cuts, weights, Limits(6, 0.5))
    np.testing.assert_allclose(cuts, expected)


def test_a_planted_sharpness_is_recovered():
    rng = np.random.default_rng(0)
    z, cuts = rng.normal(size=20_000), np.array([-1.0, 0, 0.7])
    y = np.searchsorted(cuts, z + rng.logistic(size=len(z)) / 2.5)
    assert fit_sharpness(AllThreshold("hinge"), z, y, cuts) == pytest.approx(2.5, rel=0.04)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["cubic"], "loss must be one of"),
        (["all-threshold", "zero-one"], "penalty must be one of"),
        (["ordistic", "hinge"], "takes no penalty"),
        (["squared", "logistic", "fixed"], "no priors"),
    ],
)
def test_meaningless_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        make_loss(*options)
