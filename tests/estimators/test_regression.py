import mord
import numpy as np
import pandas as pd
import pytest
from reference import LOSSES, finite_differences, loss_of
from scipy import sparse
from scipy.optimize import LinearConstraint, minimize
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from mmmf import InputError, MMMFWarning, OrdinalRegression
from mmmf.losses.ordistic import Ordistic
from mmmf.solvers.regression.goal import Goal, loss_behind
from mmmf.solvers.regression.network import Network
from mmmf.solvers.regression.regression_objective import RegressionObjective

NAMES = "all-threshold immediate-threshold ordistic squared multi-class binary ranking".split()  # noqa: SIM905


def planted(n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal([0, 3, -1, 0], [1, 0.5, 2, 1], (n, 4))
    z = (X - [0, 3, -1, 0]) @ [1.5, -2, 0.5, 0]
    return X, 1 + np.searchsorted([-2.5, -1, 0.5, 2.5], z + rng.logistic(size=n))


X, y = planted()


def unordered_checks(estimator):
    if estimator.loss == "multi-class":
        return {}
    return {
        "check_classifiers_train": "wants a score for each class, and the likeliest predicted",
        "check_classifiers_classes": "wants a score for each class, and words in no order",
    }


@parametrize_with_checks(
    [OrdinalRegression(), OrdinalRegression("multi-class")], expected_failed_checks=unordered_checks
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips itself
    check(estimator)


class TestAgainstOtherLibraries:
    @pytest.mark.filterwarnings("ignore:.*disp")
    @pytest.mark.parametrize(
        ("loss", "peer"),
        [("all-threshold", mord.LogisticAT), ("immediate-threshold", mord.LogisticIT)],
    )
    def test_mord(self, loss, peer):
        weights = np.random.default_rng(0).uniform(0, 2, len(y))
        ours = OrdinalRegression(loss, regularization=3).fit(X, y, weights)
        theirs = peer(alpha=3).fit(X, y, weights)
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
        np.testing.assert_allclose(ours.thresholds_, theirs.theta_, atol=1e-3)
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))

    def test_squared_error_is_ridge_regression(self):
        ours = OrdinalRegression("squared", regularization=20).fit(X, y**2)
        ridge = Ridge(20).fit(X, y**2)
        np.testing.assert_allclose(ours.decision_function(X), ridge.predict(X), atol=1e-3)
        np.testing.assert_allclose(ours.thresholds_, [2.5, 6.5, 12.5, 20.5])

    def test_multi_class_is_one_against_the_rest(self):
        ours = OrdinalRegression("multi-class").fit(X, y)
        theirs = OneVsRestClassifier(LogisticRegression(tol=1e-8)).fit(X, y)
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)

    def test_binary_is_logistic_regression_at_its_level(self):
        ours = OrdinalRegression("binary", high=3).fit(X, y)
        theirs = LogisticRegression(tol=1e-8).fit(X, y >= 3)
        np.testing.assert_allclose(
            ours.decision_function(X), theirs.decision_function(X), atol=1e-3
        )
        high = ours.predict_proba(X)[:, 2:].sum(axis=1)
        np.testing.assert_allclose(high, theirs.predict_proba(X)[:, 1], atol=1e-4)
        np.testing.assert_array_equal(ours.predict(X) >= 3, theirs.predict(X))

    def test_the_binary_hinge_is_a_support_vector_machine(self):
        wide = np.hstack([X, np.random.default_rng(1).normal(size=(len(y), 60))])
        ours = OrdinalRegression("binary", "hinge", regularization=10, high=4).fit(wide, y)
        theirs = SVC(kernel="linear", C=0.1, tol=1e-6).fit(wide, y >= 4)
        np.testing.assert_allclose(ours.coef_, theirs.coef_[0], atol=3e-3)


@pytest.mark.parametrize("loss", LOSSES[:-1], ids=str)
def test_no_general_optimiser_improves_on_the_fit(loss):
    if isinstance(loss, Ordistic):
        options = {"loss": "ordistic", "priors": "learned" if loss.learn_priors else "fixed"}
    else:
        name = type(loss).__name__.removesuffix("Threshold").lower()
        options = {"loss": f"{name}-threshold", "penalty": loss.penalty}
    model = OrdinalRegression(**options).fit(X[:40], y[:40])

    def objective(point):
        weights, intercept, cuts = np.split(point, [4, 5])
        entries = zip(X[:40] @ weights + intercept, y[:40] - 1, strict=True)
        return sum(loss_of(loss, *entry, cuts) for entry in entries) + weights @ weights / 2

    found = np.r_[model.coef_, model.intercept_, model._regression.cuts]
    n_ordered, bound = loss.limits(len(found) - 5)
    ordered = np.eye(len(found))[5 : 5 + n_ordered]
    rules = LinearConstraint(np.diff(ordered, axis=0), 0), LinearConstraint(ordered, -bound, bound)
    best = minimize(objective, found, method="SLSQP", constraints=rules).fun
    assert objective(found) == pytest.approx(best, rel=1e-3 if "hinge" in str(loss) else 1e-6)


@pytest.mark.parametrize("hidden_units", [0, 3])
@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_is_the_slope_of_the_objective(name, hidden_units):
    rng = np.random.default_rng(0)
    loss, codes = loss_behind(name, "logistic", "learned"), (y - 1).astype(np.uint8)
    goal = Goal(name, loss, np.arange(5.0), 3, ranking_weight=0.7 * (name != "multi-class"))
    weights, targets = rng.uniform(0, 2, len(y)), goal.targets(codes)
    network = Network(X, weights, hidden_units, targets.shape[1])
    objective = RegressionObjective(goal, loss, network, codes, weights, 2.0)
    point = np.r_[rng.normal(0, 0.5, network.size), goal.start(targets, weights)]
    free = slice(None if loss.learns_cuts else network.size)
    slopes = finite_differences(lambda point: objective.evaluate(point)[0], point)
    np.testing.assert_allclose(objective.evaluate(point)[1][free], slopes[free], atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
class TestEveryLoss:
    def test_probabilities_come_near_the_planted_model(self, name):
        train, test = planted(2000, seed=1), planted(2000, seed=2)
        chances = OrdinalRegression(name).fit(*train).predict_proba(test[0])
        z = (test[0] - [0, 3, -1, 0]) @ [1.5, -2, 0.5, 0]
        at_most = 1 / (1 + np.exp(z[:, None] - [-np.inf, -2.5, -1, 0.5, 2.5, np.inf]))
        allowed = 0.08 if name in ("multi-class", "squared") else 0.02
        assert log_loss(test[1], chances) < log_loss(test[1], np.diff(at_most)) + allowed

    def test_weights_are_repetitions_and_sparse_is_dense(self, name):
        counts, thinned = np.arange(len(y)) % 3, np.maximum(X, 0)
        weighted = OrdinalRegression(name).fit(sparse.coo_array(thinned), y, counts)
        repeated = OrdinalRegression(name).fit(thinned.repeat(counts, axis=0), y.repeat(counts))
        np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-3)

    def test_a_rare_second_level_stays_rare(self, name):
        model = OrdinalRegression(name).fit(X, y == 5)
        assert model.predict(X).mean() < 1.2 * (y == 5).mean()
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx((y == 5).mean(), abs=0.04)

    def test_levels_that_never_occur(self, name):
        model = OrdinalRegression(name, levels=range(7), max_iter=5000).fit(X[y != 3], y[y != 3])
        chances = model.predict_proba(X)
        assert chances.shape == (len(y), 7)
        np.testing.assert_allclose(chances.sum(axis=1), 1)
        assert (chances >= 0).all()
        assert model.score(X[y != 3], y[y != 3]) > -1


def test_features_of_any_size_and_offset():
    plain = OrdinalRegression(regularization=0).fit(X, y)
    awkward = np.column_stack([X * [1e-4, 1, 1e5, 1] + [0, 2000, 0, 0], np.ones(len(y))])
    model = OrdinalRegression(regularization=0).fit(awkward, y)
    np.testing.assert_allclose(model.predict_proba(awkward), plain.predict_proba(X), atol=1e-4)


def test_a_hidden_layer_learns_what_no_line_can():
    rings = np.digitize(np.hypot(X[:, 0], X[:, 3]), [0.8, 1.5])
    plane = X[:, [0, 3]]
    assert OrdinalRegression().fit(plane, rings).score(plane, rings) < -0.5
    model = OrdinalRegression(regularization=0.1, hidden_units=6).fit(plane[:200], rings[:200])
    assert model.score(plane[200:], rings[200:]) > -0.15
    z = np.tanh(plane @ model.hidden_coef_ + model.hidden_intercept_) @ model.coef_
    np.testing.assert_allclose(z + model.intercept_, model.decision_function(plane))


def test_the_ranking_term_recovers_the_order_that_the_binary_loss_ignores():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(2200, 30))
    levels = np.digitize(wide.sum(axis=1) + rng.normal(0, 2, 2200), [-6, -2, 2, 9])

    def auc(weight):
        model = OrdinalRegression("binary", high=4, ranking_weight=weight)
        z = model.fit(wide[:200], levels[:200]).decision_function(wide[200:])
        return roc_auc_score(levels[200:] == 4, z)

    assert auc(3) > auc(0) + 0.05


def test_history_falls_and_adds_up():
    model = OrdinalRegression(ranking_weight=2, regularization=4).fit(X, y)
    assert model.history_["objective"].is_monotonic_decreasing
    last = model.history_.loc[model.n_iter_]
    expected = last["loss"] + 2 * last["ranking"] + 2 * model.coef_ @ model.coef_
    assert last["objective"] == pytest.approx(expected)


def test_half_stars_and_words():
    expected = OrdinalRegression().fit(X, y)
    halves = OrdinalRegression().fit(X, y / 2)
    np.testing.assert_array_equal(halves.predict(X), expected.predict(X) / 2)
    words = np.array(["poor", "fair", "good", "great", "best"])
    ordered = pd.Series(pd.Categorical(words[y - 1], words, ordered=True))
    for levels, target in (words, words[y - 1]), (None, ordered):
        model = OrdinalRegression(levels=levels).fit(X, target)
        np.testing.assert_array_equal(model.predict(X), words[expected.predict(X) - 1])
        assert (
            model.score(X, target) == expected.score(X, y) == -abs(expected.predict(X) - y).mean()
        )


def test_levels_that_differ_by_rounding_error_are_one():
    model = OrdinalRegression().fit(X[:4], [0.1, 0.3, 0.1 + 0.2, 0.5])
    assert model.classes_.tolist() == [0.1, 0.3, 0.5]


def test_the_rules_of_prediction():
    model = OrdinalRegression("immediate-threshold").fit(X, y)
    chances = model.predict_proba(X)
    np.testing.assert_array_equal(model.predict(X, rule="mode"), 1 + chances.argmax(axis=1))
    median = 1 + (chances.cumsum(axis=1) < 0.5).sum(axis=1)
    np.testing.assert_array_equal(model.predict(X, rule="median"), median)


@pytest.mark.parametrize("penalty", ["logistic", "hinge"])
def test_running_out_of_iterations_warns(penalty):
    with pytest.warns(MMMFWarning, match="max_iter=2"):
        assert OrdinalRegression(penalty=penalty, max_iter=2).fit(X, y).n_iter_ == 2


@pytest.mark.parametrize(
    ("options", "data", "cause"),
    [
        ({"loss": "cubic"}, (X, y), "loss must be one of"),
        ({"loss": "ranking", "penalty": "hinge"}, (X, y), "takes no penalty"),
        ({"loss": "ranking", "ranking_margin": 0}, (X, y), "positive `ranking_margin="),
        ({"loss": "multi-class", "ranking_weight": 1}, (X, y), "no single score"),
        ({"loss": "binary", "high": 1}, (X, y), "one of the levels 2, 3, 4, 5"),
        ({"high": 4}, (X, y), "for the binary loss"),
        ({"regularization": -1}, (X, y), "regularization must be"),
        ({"levels": [1, 2, 3, 4]}, (X, y), "y holds 5"),
        ({}, (X, np.array(list("abcde"))[y - 1]), "levels="),
        ({}, (X, X[:, 0]), "continuous"),
        ({}, (X * np.nan, y), "NaN"),
        ({}, (X, y, -y), "not negative"),
    ],
)
def test_bad_input_is_refused(options, data, cause):
    with pytest.raises(InputError, match=cause):
        OrdinalRegression(**options).fit(*data)


def test_a_high_level_with_many_decimals():
    features, levels = np.arange(6.0)[:, None], np.repeat([0, 1 / 32, 1 / 16], 2)
    model = OrdinalRegression("binary", high=1 / 32).fit(features, levels)
    assert (model.decision_function(features) > 0).tolist() == (levels > 0).tolist()


@pytest.mark.parametrize("ensemble", [True, False])
def test_calibration_keeps_the_levels_apart(ensemble):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 2))
    y = np.digitize(3 * X[:, 0] + random.logistic(size=600), [-3, 0, 3])
    plain = OrdinalRegression().fit(X, y)
    calibrated = CalibratedClassifierCV(OrdinalRegression(), ensemble=ensemble).fit(X, y)
    assert (calibrated.predict(X) == plain.predict(X, rule="mode")).mean() > 0.85
    assert plain.decision_function(X).shape == (600,)
