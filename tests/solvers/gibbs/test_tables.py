"""The sweeps over a table, against closed forms and against the answers that were hidden."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mmmf.data.columns import BLANK, MISSING, Column
from mmmf.solvers.gibbs.tables.imputing import Sampler
from mmmf.solvers.gibbs.tables.regressions import Regressions, Term

N = 2000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def columns_of(whole, hidden, kinds):
    columns = []
    for name in whole:
        values, codes = np.unique(whole[name], return_inverse=True)
        codes[hidden.get(name, [])] = BLANK
        columns.append(Column(name, kinds.get(name, "ordered"), values.astype(float), codes))
    return columns


def sampler_of(columns, n_jobs=1):
    """With no factors, so that all that is found is found by these sweeps."""
    return Sampler(columns, np.zeros((len(columns), 1)), 2, 60, np.random.default_rng(1), n_jobs)


def imputed(whole, hidden, delta=None, **kinds):
    columns = columns_of(whole, hidden, kinds)
    return [
        pd.DataFrame({own.name: own.values[at] for own, at in zip(columns, codes, strict=True)})
        for codes in islice(sampler_of(columns).draws(delta or {}, 4), 8)
    ]


def pooled(statistic, tables):
    return np.mean([statistic(table) for table in tables], axis=0)


def test_the_weights_of_groups_have_their_closed_form_posterior(random):
    """The shapes hold each precision at 1. The Cauchy priors' variances are put back each time."""
    x = np.column_stack([np.ones(40), random.normal(size=(40, 2))])
    groups = np.arange(40) // 25
    y = x @ [0.5, 1, -1] + groups * x[:, 1] + random.normal(size=40)
    both = np.column_stack([x, y])
    grams = np.array([both[groups == g].T @ both[groups == g] for g in (0, 1)])
    terms = [
        Term(np.array(levels), np.full((1, 4), variance), np.array([1e9]))
        for levels, variance in (([0, 0], 2.0), ([0, 1], 0.1))
    ]
    state, found = Regressions(np.zeros((1, 4)), np.ones(1), terms), []
    for _ in range(3000):
        state._rows.variances[:] = state._scales
        state.draw(grams, np.bincount(groups), random)
        found.append(-state.contrasts[:, 0, :3].ravel())

    design = np.hstack([x * (groups == g)[:, None] for g in (0, 1)])
    prior = np.kron(2.0 + 0.1 * np.eye(2), np.eye(3))
    covariance = np.linalg.inv(design.T @ design + np.linalg.inv(prior))
    assert_allclose(np.mean(found, axis=0), covariance @ design.T @ y, atol=0.015)
    assert_allclose(np.cov(np.transpose(found)), covariance, atol=0.006)


def test_skewed_columns_keep_their_mean_and_correlation_where_gaps_follow_another(random):
    logs = random.normal(size=(N, 1)) + [0.5, 0.15, 0.15] * random.normal(size=(N, 3))
    whole = pd.DataFrame(np.exp(logs / 2).round(3), columns=["a", "b", "c"])
    hidden = {name: random.random(N) < 1 / (1 + np.exp(1 - logs[:, 0])) for name in "bc"}
    tables = imputed(whole, hidden)
    assert whole.b.mean() - whole.b[~hidden["b"]].mean() > 0.1
    assert pooled(lambda t: t.b.mean(), tables) == pytest.approx(whole.b.mean(), abs=0.015)
    assert pooled(lambda t: t.b.corr(t.c), tables) == pytest.approx(whole.b.corr(whole.c), abs=0.01)


def test_names_keep_their_shares_and_their_means_in_no_order(random):
    party = random.choice(3, N, p=[0.5, 0.3, 0.2])
    whole = pd.DataFrame({"party": party, "view": (random.normal(size=N) + (party == 1)).round()})
    hidden = {name: random.random(N) < 0.35 for name in whole}

    def summary(table):
        return table.groupby("party").view.agg(["mean", "size"]) / [1, N / 4]

    assert_allclose(
        pooled(summary, imputed(whole, hidden, party="nominal")), summary(whole), atol=0.1
    )


def test_groups_keep_opposite_slopes_with_gaps_among_them_and_a_group_of_one(random):
    group, x = np.append(np.arange(N - 1) % 2, 2), random.normal(size=N)
    y = (np.where(group == 1, x, -x) + group + random.normal(size=N)).round()
    whole = pd.DataFrame({"group": group, "x": x, "y": y})
    hidden = {"y": np.r_[random.random(N - 1) < 0.4, True], "group": np.arange(N) < 40}
    tables = imputed(whole, hidden, group="groups")

    def slopes(table):
        return [
            np.polyfit(own.x, own.y, 1)[0] for _, own in table[table.group < 2].groupby("group")
        ]

    assert_allclose(pooled(slopes, tables), slopes(whole), atol=0.08)
    assert pooled(lambda t: t.group[:40], tables).std() > 0.1


def test_clusters_keep_their_share_of_the_variance_and_their_gaps_are_filled(random):
    school = random.integers(80, size=N)
    scores = random.normal(size=(80, 2))[school] + random.normal(size=(N, 2)) * [1, 0.3]
    whole = pd.DataFrame({"school": school, "score": scores[:, 0], "size": scores[:, 1]})
    hidden = {"score": random.random(N) < 0.4, "school": np.arange(N) < 200}
    tables = imputed(whole, hidden, school="nominal")

    def within(table):
        return table.groupby("school")[["score", "size"]].var().mean()

    assert_allclose(pooled(within, tables), within(whole), rtol=0.1)


def test_delta_moves_the_gaps_of_its_own_column_alone(random):
    whole = pd.DataFrame(
        random.normal(size=(N, 1)) + random.normal(size=(N, 2)), columns=["a", "b"]
    )
    hidden = {name: random.random(N) < 0.3 for name in whole}
    plain, lower = (pd.concat(imputed(whole, hidden, {"a": shift})) for shift in (0, -0.5))
    moved, gaps = (lower.a - plain.a).to_numpy() / whole.a.std(), np.tile(hidden["a"], 8)
    assert moved[gaps].mean() == pytest.approx(-0.5, abs=0.04)
    assert not moved[~gaps].any() and lower.b.equals(plain.b)


@pytest.mark.parametrize("cause", [MISSING, BLANK])
def test_an_age_is_drawn_widely_where_it_drives_gaps_and_narrowly_where_it_routes(random, cause):
    age = random.integers(18, 85, N)
    whole = pd.DataFrame({"age": age, "job": random.integers(5, size=N)})
    columns = columns_of(whole, {"age": np.arange(35)}, {})
    columns[1].codes[age > 60] = cause
    drawn = 18 + np.array([codes[0][:35] for codes in islice(sampler_of(columns).draws({}), 8)])
    assert drawn.std() == pytest.approx(age.std(), rel=0.2)
    assert cause == BLANK or np.mean((drawn > 60) == (age[:35] > 60)) > 0.9


def test_cells_that_were_not_asked_are_not_traced_and_threads_change_nothing(random):
    whole = pd.DataFrame(random.integers(4, size=(8000, 2)), columns=["a", "b"])
    columns = columns_of(whole, {"a": np.arange(100)}, {})
    columns[1].codes[200:] = MISSING
    one, two = sampler_of(columns), sampler_of(columns, n_jobs=2)
    assert one.diagnostics.r_hat.notna().tolist() == [True, False]
    assert_array_equal(next(one.draws({})), next(two.draws({})))
