"""The tables of neighbours and the kernels that read them, against slow dense versions."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mmmf.compute.threads import Pool
from mmmf.lists import neighbour_fit
from mmmf.lists.history import History, Interactions
from mmmf.lists.neighbours import Neighbours, move_largest_first

N_ITEMS = 40


@pytest.fixture
def picks():
    random = np.random.default_rng(0)
    rows, columns = (random.random((30, N_ITEMS)) < 0.6).nonzero()
    order = random.permutation(len(rows))
    likings, times = (
        random.choice(np.float32([0, 1, np.nan]), len(rows)),
        np.arange(len(rows)) + 0.0,
    )
    return Interactions(30, *np.int32([rows, columns])[:, order], likings, times).by_user()


def dense(table):
    matrix = np.zeros((N_ITEMS, N_ITEMS))
    np.add.at(matrix, (table.sources, table.columns), table.values)
    return matrix


def test_counted_neighbours_are_the_pairs_within_twenty_places(picks):
    expected = np.zeros((N_ITEMS, N_ITEMS))
    for user in range(picks.n_users):
        own = picks.take(picks.rows == user)
        for a, b in permutations(range(len(own.rows)), 2):
            weight = (
                abs(a - b) ** -0.7 * (1 if b > a else 0.6) * (0.4 if own.likings[b] == 0 else 1)
            )
            expected[own.columns[a], own.columns[b]] += weight * (abs(a - b) <= 20)
    table = neighbour_fit.counted(picks, np.ones(N_ITEMS, bool), Pool(1))
    assert_allclose(dense(table), expected / (expected.sum(axis=1, keepdims=True) + 5), rtol=1e-4)


def test_regressed_neighbours_are_a_ridge_regression_on_the_other_items(picks):
    X = np.zeros((picks.n_users, N_ITEMS))
    X[picks.rows, picks.columns] = 1
    expected = np.linalg.solve(
        X[:, 1:].T @ X[:, 1:] + 400 * np.eye(N_ITEMS - 1), X[:, 1:].T @ X[:, 0]
    )
    assert_allclose(dense(neighbour_fit.regressed(picks, N_ITEMS))[1:, 0], expected, atol=1e-6)


def test_lifts_are_the_largest_sums_among_other_items(picks):
    table = neighbour_fit.regressed(picks, N_ITEMS)
    history = History.of(picks, np.ones(N_ITEMS), None)
    weights = np.random.default_rng(0).random(len(picks.rows), np.float32)
    own = np.zeros((picks.n_users, N_ITEMS))
    own[picks.rows, picks.columns] = weights
    expected = (own @ dense(table) * (own == 0)).clip(0)
    lifts = table.lifts(history, weights, 5)
    assert_allclose(np.sort(lifts.values), np.sort(expected)[:, -5:], rtol=1e-5)
    assert_allclose(lifts.values, np.take_along_axis(expected, lifts.columns, 1), rtol=1e-5)


@pytest.mark.parametrize("size", range(12))
def test_quickselect_agrees_with_a_sort_where_values_tie(size):
    for most in range(1, 8):
        given = np.random.default_rng(most).integers(4, size=size)
        keys, values = np.arange(size), given.copy()
        move_largest_first(keys, values, size, most)
        assert_array_equal(given[keys], values)
        assert sorted(values[:most]) == sorted(given)[-most:]


@pytest.mark.parametrize(("starts", "column"), [([0, 1, 1], 2), ([0, 2, 1], 0), ([0, 0, 0], 0)])
def test_a_damaged_table_is_refused_before_a_kernel_reads_it(starts, column):
    table = Neighbours(np.array(starts), np.int32([column]), np.float32([1]), np.uint8([1]))
    with pytest.raises(ValueError):
        table.check_values()
