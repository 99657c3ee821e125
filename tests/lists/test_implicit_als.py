"""The one-class factorization, against dense linear algebra."""

import numpy as np
from numpy.testing import assert_allclose
from serving import train

from mmmf.compute.threads import Pool
from mmmf.data.csr import group
from mmmf.lists.implicit_als import ALPHA, WIDTH, by_item_and_user, fit_implicit, solve_rows

PICKED = np.zeros(train.shape)
PICKED[train.rows, train.columns] = 1
WEIGHTS = 1 + ALPHA * PICKED


def fit(start=None):
    return fit_implicit(by_item_and_user(train.rows, train.columns, train.shape), Pool(1), start)


def best_users(implicit):
    Q = implicit.factors.astype(float)
    ridge, systems = implicit.gram - Q.T @ Q, zip(WEIGHTS, PICKED, strict=True)
    return np.array([np.linalg.solve(Q.T * w @ Q + ridge, Q.T @ (w * y)) for w, y in systems])


def objective(implicit):
    P, Q = best_users(implicit), implicit.factors
    penalty = (implicit.gram - Q.T @ Q)[0, 0] * (np.sum(P**2) + np.sum(Q**2))
    return np.sum(WEIGHTS * (PICKED - P @ Q.T) ** 2) + penalty


def test_a_row_solves_its_weighted_least_squares():
    implicit, P = fit(), np.zeros((len(train.users), WIDTH), np.float32)
    solve_rows(None, group(train.rows, train.columns, train.codes, len(P)), P, *implicit, 24)
    assert_allclose(P, best_users(implicit), atol=1e-4)


def test_a_fit_ends_near_a_stationary_point_and_a_warm_start_goes_on_from_it():
    first = fit()
    assert 0.98 * objective(first) < objective(fit(first)) < objective(first)
