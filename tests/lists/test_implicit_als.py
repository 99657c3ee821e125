"""The one-class factorization, against dense linear algebra."""

import numpy as np
from numpy.testing import assert_allclose
from serving import train

from mmmf.data.csr import group
from mmmf.lists import implicit_als
from mmmf.lists.implicit_als import ALPHA, fit_implicit, fold_in_implicit

PICKED = np.zeros(train.shape)
PICKED[train.rows, train.columns] = 1
WEIGHTS = 1 + ALPHA * PICKED


def best_users(implicit):
    Q = implicit.item_factors.astype(float)
    ridge = implicit.regularization * np.eye(Q.shape[1])
    systems = zip(WEIGHTS, PICKED, strict=True)
    return np.array([np.linalg.solve(Q.T * w @ Q + ridge, Q.T @ (w * y)) for w, y in systems])


def objective(implicit):
    P, Q = implicit.user_factors, implicit.item_factors
    penalty = implicit.regularization * (np.sum(P**2) + np.sum(Q**2))
    return np.sum(WEIGHTS * (PICKED - P @ Q.T) ** 2) + penalty


def test_folding_in_solves_the_weighted_least_squares():
    implicit = fit_implicit(train, n_jobs=1)
    by_user = group(train.rows, train.columns, train.codes, len(train.users))
    assert_allclose(
        fold_in_implicit(implicit, by_user, 1).user_factors, best_users(implicit), atol=1e-4
    )


def test_a_fit_ends_near_a_stationary_point_and_a_warm_start_goes_on_from_it():
    first = fit_implicit(train, n_jobs=1)
    second = fit_implicit(train, n_jobs=1, start=first)
    assert 0.99 * objective(first) < objective(second) < objective(first)
    assert_allclose(first.user_factors, best_users(first), atol=0.02)


def test_the_quick_fit_of_a_large_table_comes_near_the_same_point(monkeypatch):
    full = fit_implicit(train, n_jobs=1)
    monkeypatch.setattr(implicit_als, "_MANY", 0)
    quick = fit_implicit(train, n_jobs=1)
    assert objective(full) != objective(quick) < 1.02 * objective(full)
