"""What only the Bayesian estimator offers: spread, draws, moods and a warning."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from serving import fit, train

import mmmf
from mmmf.data.pairs import Cells
from mmmf.solvers.gibbs.convergence import settled
from mmmf.synthetic import generate


def test_the_probabilities_are_those_of_a_student_latent():
    model = fit("BayesianMMMF")._model
    rows, columns = np.array([0, 7, -1, 3], np.int32), np.array([5, -1, 2, 3], np.int32)
    random = np.random.default_rng(0)
    u, v = (
        random.normal(side.means[at], side.variances[at] ** 0.5, (100_000, 4, 5))
        for side, at in ((model.user, rows), (model.item, columns))
    )
    scores = (u * v)[..., :-1].sum(axis=-1) + u[..., -1] + v[..., -1]
    variances = scores.var(axis=0) + model.user.noise[rows] * model.item.noise[columns]
    latent = stats.t(20, scores.mean(axis=0)[:, None], np.sqrt(variances * 18 / 20)[:, None])
    expected = np.diff(latent.cdf(model.thresholds.values[rows]), prepend=0, append=1)
    assert_allclose(model.probabilities(Cells(rows, columns)), expected, atol=4e-3)


@pytest.mark.parametrize("n_levels", [2, 5, 11])
def test_the_chances_are_calibrated(n_levels):
    known, hidden = generate(400, 150, 24_000, levels=n_levels, rank=3).split(0.3)
    model = mmmf.BayesianMMMF(rank=8, max_iter=80).fit(known)
    chance = model.predict_proba(hidden)[:, n_levels // 2 :].sum(axis=1)
    for third in np.array_split(np.argsort(chance), 3):
        share = np.mean(hidden.codes[third] >= n_levels // 2)
        assert chance[third].mean() == pytest.approx(share, abs=0.04)


def test_the_spread_widens_with_fewer_ratings():
    scarce = (train.rows < 30) | (train.columns < 12)
    thinned = train.take(~scarce | (np.arange(len(train)) % 15 == 0))
    model = mmmf.BayesianMMMF(rank=4, max_iter=80).fit(thinned)

    def spread(users, items):
        return model.predict_frame(list(product(users, items)), interval=0.9).spread.mean()

    users, items = range(30, 130), range(12, 120)
    assert 1.2 * spread(users, items) < spread(range(30), items) < spread(["new"], items)
    assert 1.2 * spread(users, items) < spread(users, range(12)) < spread(users, ["new"])


def test_drawn_tables_keep_the_variances_and_correlations_that_medians_lose():
    random = np.random.default_rng(0)
    opinions = np.repeat(random.normal(size=(800, 2)), 4, axis=1) + random.normal(size=(800, 8))
    truth = pd.DataFrame(np.digitize(opinions, [-1.5, -0.5, 0.5, 1.5]) + 1)
    hidden = random.random(truth.shape) < 0.3
    model = mmmf.BayesianMMMF(rank=4, max_iter=160).fit(truth.mask(hidden))
    medians, draws = model.fill(), model.fill(draws=5)

    for measure in (pd.DataFrame.var, pd.DataFrame.corr):
        exact, pooled = measure(truth).to_numpy(), np.mean([measure(t) for t in draws], axis=0)
        assert (
            np.abs(pooled - exact).mean() < np.abs(measure(medians).to_numpy() - exact).mean() / 2
        )
    assert all((table.to_numpy() == truth.to_numpy())[~hidden].all() for table in draws)
    assert (draws[0] != draws[1]).to_numpy()[hidden].mean() > 0.4
    pd.testing.assert_frame_equal(model.set_params(n_jobs=1).fill(draws=1)[0], draws[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must"),
        ({"draws": 2, "rule": "mode"}, "rule"),
        ({"draws": 10**5}, "limit"),
    ],
)
def test_senseless_draws_are_refused(options, message):
    with pytest.raises(mmmf.InputError, match=message):
        fit("BayesianMMMF").fill(**options)


@pytest.mark.parametrize("parameters", [{"rank": 0}, {"rank": 2.5}, {"max_iter": 0}])
def test_senseless_parameters_are_refused(parameters):
    with pytest.raises(mmmf.InputError, match=next(iter(parameters))):
        mmmf.BayesianMMMF(**parameters).fit(train)


def test_a_chain_that_has_not_settled_says_so(recwarn):
    mmmf.BayesianMMMF(rank=4, max_iter=100).fit(train)
    assert not recwarn
    with pytest.warns(mmmf.MMMFWarning, match="not settled.*max_iter"):
        mmmf.BayesianMMMF(rank=4, max_iter=5).fit(train)
    random, time = np.random.default_rng(0), np.linspace(0, 1, 40)[:, None]
    scores, drift = random.normal(size=(2, 500))
    trace = scores + random.normal(0, 0.2, (40, 500))
    assert settled(trace)
    assert settled(trace * (1 + 3 * time) + time)  # the thresholds follow such a change of units
    assert not settled(trace + time * drift)


def test_the_spread_is_the_deviation_of_the_expected_rating_and_less_than_the_ratings():
    model = mmmf.BayesianMMMF(rank=4, max_iter=100).fit(train)
    pairs = [(5, 7), (6, 8), ("new", 7), ("new", "new")]
    table = model.predict_frame(pairs, interval=0.9, probabilities=True)
    chances, values = table.filter(like="p_").to_numpy(), model.levels_
    assert (table.spread**2 < chances @ values**2 - table.expected**2).all()

    posterior, cells = model._located(pairs)
    means, variances = posterior.scores(cells)
    noise = posterior.user.noise[cells.rows] * posterior.item.noise[cells.columns]
    draws = means + np.sqrt(variances) * np.random.default_rng(0).normal(size=(3000, 1))
    expected = [posterior._chances(cells, draw, noise) @ values for draw in draws]
    assert_allclose(table.spread, np.std(expected, axis=0), rtol=0.05)


def test_timestamps_help_where_sittings_have_moods_and_are_not_needed_later(tmp_path):
    random = np.random.default_rng(0)
    users, items = np.nonzero(random.random((100, 120)) < 0.5)
    sittings = random.integers(4, size=len(users))
    latents = random.normal(size=120)[items] + random.normal(size=(100, 4))[users, sittings]
    levels = np.digitize(latents + random.normal(0, 0.5, len(users)), [-1.5, -0.5, 0.5, 1.5]) + 1
    times = 1e9 + 86400 * sittings + random.integers(600, size=len(users))
    table = pd.DataFrame({"user": users, "item": items, "rating": levels, "time": times})
    known, hidden = mmmf.read_ratings(table).split(0.2)
    known.times[::50] = np.nan
    timeless = replace(hidden, times=None)

    model = mmmf.BayesianMMMF(rank=4, max_iter=80).fit(known)
    plain = -mmmf.BayesianMMMF(rank=4, max_iter=80).fit(replace(known, times=None)).score(timeless)
    assert -model.score(hidden) < 0.7 * plain
    assert -model.score(timeless) < 1.05 * plain

    model.save(tmp_path / "model")
    loaded = mmmf.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(hidden), model.predict_proba(hidden))
    folded = loaded.fold_in({0: 5, 1: 4}, user="new")
    assert_array_equal(folded.predict_proba(hidden), model.predict_proba(hidden))
    assert -loaded.update([("new", 0)], [5]).score(hidden) < 0.7 * plain
