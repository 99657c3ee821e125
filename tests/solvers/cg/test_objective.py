"""The kernels against a slow dense objective, written from the documentation's formula."""

from dataclasses import replace

import numpy as np
import pytest
from reference import LOSSES, finite_differences, loss_of

import mmmf
from mmmf.compute.threads import Pool
from mmmf.data.pairs import Cells
from mmmf.losses.ordistic import Ordistic
from mmmf.losses.squared import Squared
from mmmf.losses.thresholds import AllThreshold, ImmediateThreshold
from mmmf.solvers.cg.conjugate import conjugate_gradient
from mmmf.solvers.cg.extend import fold_in
from mmmf.solvers.cg.factorize import describe
from mmmf.solvers.cg.fit_state import Fit
from mmmf.solvers.cg.initialization import natural_regularization
from mmmf.solvers.cg.joint import evaluate
from mmmf.solvers.cg.passes import LocalPasses
from mmmf.solvers.cg.ranking_term import RankingTerm

# One user's row is longer than a tile of lanes.
TABLE = np.random.default_rng(0).integers(1, 5, (4, 19)).astype(float)
TABLE[1:][np.random.default_rng(1).random((3, 19)) < 0.6] = np.nan
WEIGHTS = np.random.default_rng(3).uniform(0.2, 3, TABLE.shape).astype(np.float32)


def random_fit(loss, weighted=False, **options):
    settings = replace(mmmf.MMMF(rank=3, **options)._settings(), loss=loss)
    ratings = mmmf.read_ratings(TABLE)
    weights = WEIGHTS[ratings.rows, ratings.columns] if weighted else None
    passes = LocalPasses(replace(ratings, weights=weights), Pool(1))
    regularization = replace(natural_regularization(loss, passes, settings.plain), factors=0.7)
    fit = Fit.start(settings, passes, describe(passes, passes.pool), regularization)
    rng = np.random.default_rng(2)
    fit.x.users.factors[:, :3] = rng.normal(size=(4, 3))
    fit.x.items.factors[:, :3] = rng.normal(0, 0.3, (19, 3))
    fit.x.cuts[:] += loss.learns_cuts * rng.uniform(-0.05, 0.05, fit.x.cuts.shape)
    if not settings.plain:
        fit.x.users.offsets[:], fit.x.items.offsets[:] = rng.normal(size=4), rng.normal(size=19)
    return fit


def dense_objective(fit, point):
    x, regularization = fit.x.like(point.astype(float)), fit.objective.regularization
    X = x.users.factors @ x.items.factors.T + x.users.offsets[:, None] + x.items.offsets
    seen = ~np.isnan(TABLE)
    cuts = np.broadcast_to(x.cuts, (len(X), x.cuts.shape[1]))
    times = (
        np.ones(X.shape) if fit.objective.passes.ratings.weights is None else WEIGHTS.astype(float)
    )
    value = sum(
        times[user, item]
        * loss_of(fit.objective.loss, X[user, item], int(TABLE[user, item]) - 1, cuts[user])
        for user, item in np.argwhere(seen)
    )

    def ridge_cost(targets, weights, log_counts, ridge):
        design = (
            regularization.prior_means
            * np.c_[np.ones(len(targets)), log_counts - log_counts.mean()]
        )
        left = np.vstack([design * weights[:, None] ** 0.5, np.diag(ridge) ** 0.5])
        right = np.vstack([targets * weights[:, None] ** 0.5, np.zeros((2, targets.shape[1]))])
        return ((left @ np.linalg.lstsq(left, right)[0] - right) ** 2).sum() / 2

    for side, counts in (x.users, seen.sum(axis=1)), (x.items, seen.sum(axis=0)):
        weights, logs = (counts / counts.mean()) ** regularization.count_power, np.log(counts)
        ridge = np.full(2, 100 + 0.4 * weights.sum())
        value += regularization.factors * ridge_cost(side.factors, weights, logs, ridge)
        value += regularization.offsets * ridge_cost(
            side.offsets[:, None], weights**0, logs, [1, 100]
        )
    return value + regularization.pull * ((cuts - cuts.mean(axis=0)) ** 2).sum() / 2


CASES = [(loss, {}) for loss in LOSSES] + [
    *((loss, {"weighted": True}) for loss in (AllThreshold(), Ordistic(), Squared())),
    (AllThreshold(), {"plain": True}),
    (AllThreshold(), {"thresholds": "shared"}),
]


@pytest.mark.parametrize(("loss", "options"), CASES, ids=str)
def test_value_and_gradient_match_the_dense_objective(loss, options):
    fit = random_fit(loss, **options)
    value, gradient, curvature = evaluate(fit.objective, fit.x, None, fit.x.flat)
    assert value == pytest.approx(dense_objective(fit, fit.x.flat), rel=1e-5)
    assert (curvature > 0).all()
    expected = fit.x.like(finite_differences(lambda p: dense_objective(fit, p), fit.x.flat))
    expected.cuts[:] *= loss.learns_cuts
    if options.get("plain"):
        expected.users.offsets[:] = expected.items.offsets[:] = 0
    np.testing.assert_allclose(gradient, expected.flat, atol=2e-3)


@pytest.mark.parametrize("solver", ["alternating", "joint"])
@pytest.mark.parametrize(("loss", "options"), CASES, ids=str)
def test_solvers_report_the_true_objective_and_never_raise_it(loss, options, solver):
    fit = random_fit(loss, solver=solver, **options)
    values = [dense_objective(fit, fit.x.flat)]

    def watch(iteration, value):
        values.append(dense_objective(fit, fit.x.flat))
        assert value == pytest.approx(values[-1], rel=1e-3)
        limits = loss.limits(fit.x.cuts.shape[1])
        assert (np.diff(fit.x.cuts[:, : limits.ordered]) >= 0).all()
        return False

    fit.run(12, 0, watch)
    assert (np.diff(values) <= 1e-5 * values[0]).all()
    assert values[-1] < 0.7 * values[0]
    assert not fit.x.users.factors[:, 3:].any()


@pytest.mark.parametrize("loss", [AllThreshold(), ImmediateThreshold(), Ordistic()], ids=str)
def test_solvers_reach_the_same_minimum_where_fold_in_stays(loss):
    fits = [random_fit(loss, solver=solver) for solver in ("alternating", "joint")]
    for fit in fits:
        fit.run(3000, 1e-8, lambda iteration, value: False)
    values = [dense_objective(fit, fit.x.flat) for fit in fits]
    assert values[0] == pytest.approx(values[1], rel=2e-3)
    model, passes = fits[0].model(), fits[0].objective.passes
    pairs = Cells(passes.ratings.rows, passes.ratings.columns)
    folded = fold_in(model, passes.ratings, True, passes.pool)
    np.testing.assert_allclose(folded.probabilities(pairs), model.probabilities(pairs), atol=0.01)


@pytest.mark.parametrize("weighted", [False, True])
def test_ranking_term_has_the_gradient_of_its_value(weighted):
    fit = random_fit(AllThreshold(), weighted)
    term, gradient = RankingTerm(fit.objective.passes, 2.0, 1.0), fit.x.like()
    assert term(fit.x, gradient) > 0

    def value(point):
        return term(fit.x.like(point.astype(np.float32)), fit.x.like())

    np.testing.assert_allclose(
        gradient.flat, finite_differences(value, fit.x.flat, 3e-3), atol=0.01
    )


def test_conjugate_gradient_finds_a_constrained_minimum():
    from scipy.optimize import nnls

    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(30, 12)) * np.geomspace(0.1, 10, 12), rng.normal(size=30)

    def least_squares(x):
        return ((A @ x - b) ** 2).sum() / 2, A.T @ (A @ x - b), (A**2).sum(axis=0)

    steps = conjugate_gradient(least_squares, np.ones(12), lambda x, _: np.maximum(x, 0, out=x))
    np.testing.assert_allclose(list(steps)[-1][0], nnls(A, b)[0], atol=1e-5)
