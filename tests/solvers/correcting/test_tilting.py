import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax

from mmmf.solvers.correcting.tilting import fit_tilt

POSITIONS = np.linspace(-1.4, 1.4, 5)


def drawn(n, levels, slope):
    random = np.random.default_rng(0)
    chances, features = random.dirichlet(np.full(5, 2), n), random.normal(size=(n, 1))
    true = np.exp(log_softmax(np.log(chances) + levels + slope * features * POSITIONS, axis=1))
    return chances, random.multinomial(20, true), features


def test_much_data_gives_the_maximum_likelihood_tilt():
    chances, counts, features = drawn(2000, np.array([1.5, 0.5, 0.7, -1, -2]), 0.4)

    def logs(x):
        return log_softmax(np.log(chances) + x[:5] + x[5] * features * POSITIONS, axis=1)

    best = minimize(lambda x: -(counts * logs(x)).mean(), np.zeros(6), tol=1e-9).x
    tilt = fit_tilt(chances, counts, features, POSITIONS)
    assert_allclose(tilt(chances, features), np.exp(logs(best)), atol=3e-3)


def test_levels_that_agree_with_the_chances_leave_them_alone():
    chances, counts, features = drawn(20, np.zeros(5), 0)
    tilt = fit_tilt(chances, counts, features, POSITIONS)
    assert_allclose(tilt(chances, features), chances, atol=2e-3)


def test_a_level_that_is_impossible_stays_so_and_one_never_seen_stays_possible():
    chances = np.tile([0, 0.25, 0.25, 0.25, 0.25], (50, 1))
    counts, features = np.tile([0, 0, 0, 0, 1], (50, 1)), np.zeros((50, 1))
    tilted = fit_tilt(chances, counts, features, POSITIONS)(chances, features)[0]
    assert tilted[0] == 0
    assert 0 < tilted[1] < 0.8 < tilted[4]
